"""Every question that Dera asks, and the work that stops for it."""

from typing import Any

from django.utils.translation import gettext_noop as _
from django.utils.translation import override

from orchestration.agents.protocol import Failure
from orchestration.config import FILE
from orchestration.engine.feedback import Feedback
from orchestration.engine.states import move, tell
from orchestration.models import Checkpoint, Session
from sdd.models import CheckRun, Phase, Status, Story, Task

Kind = Checkpoint.Kind
Option = Checkpoint.Option

NO_ACCESS: dict[str, str] = {
    Failure.NOT_LOGGED_IN: _("An agent cannot work: it is not logged in."),
    Failure.NO_CREDIT: _("An agent cannot work: its account has no credit."),
    Failure.UNKNOWN_MODEL: _("An agent cannot work: its model is unknown."),
}
SKIPS = {
    Option.SKIP: _("Leave out this task and those that depend on it."),
    Option.SKIP_ALONE: _("Leave out this task, and run those that depend on it all the same."),
}


def blocked(session: Session, task: Task, feedback: Feedback) -> None:
    repairing = task.phase == Phase.REPAIR
    fix = next((finding.fix for finding in feedback.findings if finding.fix), "")
    as_it_is = (
        {Option.ACCEPT: _("It needs no change: have both reviewers judge the branch as it is.")}
        if feedback.nothing_changed
        else {}
    )
    _ask(
        session,
        task,
        Kind.BLOCKED,
        key=f"task-{task.pk}",
        status=Status.BLOCKED,
        reason=_("%(task)s is still refused by %(gate)s after %(rounds)s repairs.")
        if repairing
        else _("%(task)s is still refused by %(gate)s after %(rounds)s corrections."),
        suggestion=_("Retry with a comment for the executor. The reviewer suggests: %(fix)s")
        if fix
        else _("Retry with a comment that tells the executor what to do differently."),
        facts={"task": task.key, "rounds": task.repairs if repairing else task.corrections, "fix": fix},
        options={
            Option.RETRY: _("Try again, with three more corrections and your comment as guidance."),
            **as_it_is,
            **SKIPS,
        },
        gate=feedback.gate,
        problems=feedback.problems(),
        task=task,
    )


def repeated_errors(session: Session, work: Task | Story, phase: str) -> None:
    task = work if isinstance(work, Task) else None
    endings: dict[str, str] = {
        Phase.PUSH: _("Finish without pushing."),
        Phase.RECORD: _("Go on without writing the marks."),
    }
    _ask(
        session,
        work,
        Kind.ERRORS,
        key=f"task-{task.pk}" if task else phase,
        reason=_("%(work)s met %(errors)s errors, the last in %(gate)s."),
        facts={"work": task.key if task else work.title, "errors": work.errors},
        suggestion=_("Read `dera logs`, mend the cause, and retry. No work was lost."),
        options={
            Option.RETRY: _("Run that phase again."),
            **(SKIPS if task else {Option.ACCEPT: endings[phase]} if phase in endings else {}),
        },
        gate=phase,
        problems=[work.last_error],
        task=task,
    )


def missing_access(session: Session, work: Task | Story, failure: str, detail: str) -> None:
    _ask(
        session,
        work,
        Kind.ACCESS,
        key=f"access-{failure}",
        reason=NO_ACCESS[failure],
        suggestion=_("Log in, add credit or correct the model in %(file)s, and retry. `dera doctor` checks the login."),
        options={Option.RETRY: _("Start the waiting work again.")},
        problems=[detail],
    )


def unusable_checks(session: Session, story: Story, runs: list[CheckRun]) -> None:
    _ask(
        session,
        story,
        Kind.CHECKS,
        key="checks",
        reason=_("Before any agent has run, these checks do not pass: %(checks)s."),
        facts={"checks": ", ".join(run.name for run in runs)},
        suggestion=_(
            "Install what is missing, or correct `setup`, `checks` or `sandbox.env` in %(file)s, and retry. "
            "If the code has to change, commit that and run again with --fresh."
        ),
        options={
            Option.RETRY: _("Read the settings again and repeat the checks."),
            Option.CONTINUE: _("Start anyway. No task lands until it makes them pass."),
            Option.ACCEPT: _("Go on without them until they pass. Tasks show as unverified."),
        },
        problems=Feedback.from_checks("checks", "", runs, {}).problems(),
        waives={run.name: run.result for run in runs},
    )


def no_tests(session: Session, task: Task, runs: list[CheckRun]) -> None:
    _ask(
        session,
        task,
        Kind.NO_TESTS,
        key=Kind.NO_TESTS,
        reason=_("This project has no tests, so Dera cannot prove its tasks."),
        suggestion=_("Name a command under `checks` in %(file)s, and retry."),
        options={
            Option.RETRY: _("Read the settings again and repeat the checks."),
            Option.ACCEPT: _("Land on the reviewers' verdicts alone. Tasks show as unverified."),
        },
        waives={run.name: run.result for run in runs},
    )


def no_sandbox(session: Session, story: Story, fault: str) -> None:
    _ask(
        session,
        story,
        Kind.SANDBOX,
        key=Kind.SANDBOX,
        reason=_("The sandbox cannot start on this machine."),
        suggestion=_("Run `dera doctor` for the remedy, and retry."),
        options={
            Option.RETRY: _("Try the sandbox again."),
            Option.ACCEPT: _("Run agents and checks unconfined, with all your rights, for this run."),
        },
        problems=[fault],
    )


def unmet_completion(session: Session, story: Story, feedback: Feedback) -> None:
    _ask(
        session,
        story,
        Kind.COMPLETION,
        key=Kind.COMPLETION,
        reason=_("Every task has landed, but the plan's completion criteria are not met."),
        suggestion=_("Retry, to have the problems mended by one more task."),
        options={
            Option.RETRY: _("Add a task that mends these problems, with your comment as guidance."),
            Option.ACCEPT: _("Finish, and leave the unproven boxes open."),
        },
        gate=feedback.gate,
        problems=feedback.problems(),
    )


def _ask(
    session: Session,
    work: Task | Story,
    kind: Kind,
    *,
    key: str,
    options: dict[Option, str],
    reason: str,
    suggestion: str,
    facts: dict[str, Any] | None = None,
    status: Status = Status.WAITING,
    **fields: Any,
) -> None:
    """Stop `work`. Work that stops for the same `key` shares one question."""
    commit = work.commit if isinstance(work, Task) else work.head
    offered = [*options.items(), (Option.ABORT, _("End the run. What has landed stays on the branch."))]
    wording = {"reason": reason, "suggestion": suggestion, "facts": {"file": FILE, **(facts or {})}}
    defaults = {"kind": kind, "wording": wording, "commit": commit, "options": offered, **fields}
    checkpoint, new = Checkpoint.objects.get_or_create(session=session, key=key, answer="", defaults=defaults)
    move(session, work, f"{status} at checkpoint {checkpoint.pk}.", status=status, waits_for=key)
    if new:
        with override(None):
            context = {"checkpoint": checkpoint.pk, "reason": checkpoint.reason, "options": list(checkpoint.offered)}
        surface = {"criteria": kind, "action": "present_options", "context": context}
        tell(session, "checkpoint", f"Checkpoint {checkpoint.pk}: {context['reason']}", **surface)
