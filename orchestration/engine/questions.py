"""Every question that Dera asks, and the work that stops for it."""

from typing import Any

from orchestration.config import FILE
from orchestration.engine.feedback import Feedback
from orchestration.engine.states import move, tell
from orchestration.models import Checkpoint, Session
from sdd.models import CheckRun, Phase, Status, Story, Task

Kind = Checkpoint.Kind
Option = Checkpoint.Option

SKIPS = {
    Option.SKIP: "Leave out this task and those that depend on it.",
    Option.SKIP_ALONE: "Leave out this task, and run those that depend on it all the same.",
}


def blocked(session: Session, task: Task, feedback: Feedback) -> None:
    rounds = f"{task.repairs} repairs" if task.phase == Phase.REPAIR else f"{task.corrections} corrections"
    fix = next((finding.fix for finding in feedback.findings if finding.fix), "")
    as_it_is = (
        {Option.ACCEPT: "It needs no change: have both reviewers judge the branch as it is."}
        if feedback.nothing_changed
        else {}
    )
    advice = f" The reviewer suggests: {fix}" if fix else ""
    _ask(
        session,
        task,
        Kind.BLOCKED,
        key=f"task-{task.pk}",
        status=Status.BLOCKED,
        reason=f"{task.key} is still refused by {feedback.gate} after {rounds}.",
        suggestion=f"Retry with a comment that tells the executor what to do differently.{advice}",
        options={
            Option.RETRY: "Try again, with three more corrections and your comment as guidance.",
            **as_it_is,
            **SKIPS,
        },
        gate=feedback.gate,
        problems=feedback.problems(),
        task=task,
    )


def repeated_errors(session: Session, work: Task | Story, phase: str) -> None:
    task = work if isinstance(work, Task) else None
    endings: dict[str, str] = {Phase.PUSH: "Finish without pushing.", Phase.RECORD: "Go on without writing the marks."}
    _ask(
        session,
        work,
        Kind.ERRORS,
        key=f"task-{task.pk}" if task else phase,
        reason=f"{task.key if task else 'The run'} met {work.errors} errors, the last in {phase}.",
        suggestion="Read `dera logs`, mend the cause, and retry. No work was lost.",
        options={
            Option.RETRY: f"Run {phase} again.",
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
        reason=f"An agent cannot work: {failure.replace('_', ' ')}.",
        suggestion=f"Log in, add credit or correct the model in {FILE}, and retry. `dera doctor` checks the login.",
        options={Option.RETRY: "Start the waiting work again."},
        problems=[detail],
    )


def unusable_checks(session: Session, story: Story, runs: list[CheckRun]) -> None:
    _ask(
        session,
        story,
        Kind.CHECKS,
        key="checks",
        reason=f"Before any agent has run, these checks do not pass: {', '.join(run.name for run in runs)}.",
        suggestion=f"Install what is missing, or correct `setup`, `checks` or `sandbox.env` in {FILE}, and retry. "
        "If the code has to change, commit that and run again with --fresh.",
        options={
            Option.RETRY: "Read the settings again and repeat the checks.",
            Option.CONTINUE: "Start anyway. No task lands until it makes them pass.",
            Option.ACCEPT: "Go on without them until they pass. Tasks show as unverified.",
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
        reason="This project has no tests, so Dera cannot prove its tasks.",
        suggestion=f"Name a command under `checks` in {FILE}, and retry.",
        options={
            Option.RETRY: "Read the settings again and repeat the checks.",
            Option.ACCEPT: "Land on the reviewers' verdicts alone. Tasks show as unverified.",
        },
        waives={run.name: run.result for run in runs},
    )


def no_sandbox(session: Session, story: Story, fault: str) -> None:
    _ask(
        session,
        story,
        Kind.SANDBOX,
        key=Kind.SANDBOX,
        reason="The sandbox cannot start on this machine.",
        suggestion="Run `dera doctor` for the remedy, and retry.",
        options={
            Option.RETRY: "Try the sandbox again.",
            Option.ACCEPT: "Run agents and checks unconfined, with all your rights, for this run.",
        },
        problems=[fault],
    )


def unmet_completion(session: Session, story: Story, feedback: Feedback) -> None:
    _ask(
        session,
        story,
        Kind.COMPLETION,
        key=Kind.COMPLETION,
        reason="Every task has landed, but the plan's completion criteria are not met.",
        suggestion="Retry, to have the problems mended by one more task.",
        options={
            Option.RETRY: "Add a task that mends these problems, with your comment as guidance.",
            Option.ACCEPT: "Finish, and leave the unproven boxes open.",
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
    status: Status = Status.WAITING,
    **fields: Any,
) -> None:
    """Stop `work`. Work that stops for the same `key` shares one question."""
    commit = work.commit if isinstance(work, Task) else work.head
    offered = [*options.items(), (Option.ABORT, "End the run. What has landed stays on the branch.")]
    defaults = {"kind": kind, "commit": commit, "options": offered, **fields}
    checkpoint, new = Checkpoint.objects.get_or_create(session=session, key=key, answer="", defaults=defaults)
    move(session, work, f"{status.label} at checkpoint {checkpoint.pk}.", status=status, waits_for=key)
    if new:
        tell(session, "checkpoint", f"Checkpoint {checkpoint.pk}: {checkpoint.reason}", checkpoint=checkpoint.pk)
