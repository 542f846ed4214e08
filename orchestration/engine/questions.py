"""The questions that the engine asks a person. Those of planning and of stories are Bob's."""

from django.utils.translation import gettext_noop as _

from orchestration.accounts import OTHER_ACCOUNT
from orchestration.agents.protocol import Failure
from orchestration.agents.replies import Question
from orchestration.engine.asking import Kind, Option, ask, key_of
from orchestration.engine.feedback import MERGE, Feedback
from orchestration.models import Session
from sdd.models import CheckRun, Phase, Status, Story, Task

NO_ACCESS: dict[str, str] = {
    Failure.NOT_LOGGED_IN: _("An agent cannot work: it is not logged in."),
    Failure.NO_CREDIT: _("An agent cannot work: its account has no credit."),
    Failure.UNKNOWN_MODEL: _("An agent cannot work: its model is unknown."),
    OTHER_ACCOUNT: _("An agent cannot work: another account would pay for it."),
}
CAPPED = {
    "task": _("%(task)s has used what one task may."),
    "epic": _("This epic has used what one epic may."),
    "agent": _("The agent %(agent)s has used what one agent may in 24 hours."),
    "day": _("Agents have used what they may in 24 hours."),
}
INDISPENSABLE = "stories"  # the one planning step without which there is nothing to build
SKIPS: dict[str, str] = {
    Option.SKIP: _("Leave out this task and those that depend on it."),
    Option.SKIP_ALONE: _("Leave out this task, and run those that depend on it all the same."),
}


def blocked(session: Session, task: Task, feedback: Feedback) -> None:
    repairing = task.phase == Phase.REPAIR
    fix = next((finding.fix for finding in feedback.findings if finding.fix), "")
    waivers: dict[str, str] = {}
    if task.phase == Phase.REPRODUCE:
        waivers[Option.ACCEPT] = _("No test can show this bug: go on to the fix without one.")
    elif feedback.nothing_changed:
        waivers[Option.ACCEPT] = _("It needs no change: have both reviewers judge the branch as it is.")
    plain = session.is_assisted
    ask(
        session,
        task,
        Kind.BLOCKED,
        key=key_of(task),
        status=Status.BLOCKED,
        reason=_("%(task)s and the work that was finished before it do not fit together yet. Nothing is lost.")
        if plain and feedback.gate == MERGE
        else _("%(task)s is still refused by %(gate)s after %(rounds)s repairs.")
        if repairing
        else _("%(task)s is still refused by %(gate)s after %(rounds)s corrections."),
        suggestion=_("Retry with a comment for the executor. The reviewer suggests: %(fix)s")
        if fix
        else _("Retry with a comment that tells the executor what to do differently."),
        facts={"task": task.key, "rounds": task.repairs if repairing else task.corrections, "fix": fix},
        options={
            Option.RETRY: _("Try again, with three more corrections and your comment as guidance."),
            **waivers,
            **_skips(task),
        },
        gate=feedback.gate,
        problems=feedback.plainly() if plain else feedback.problems(),
        task=task,
    )


def repeated_errors(session: Session, work: Task | Story, phase: str) -> None:
    task = work if isinstance(work, Task) else None
    endings: dict[str, str] = {
        Phase.PUSH: _("Finish without pushing."),
        Phase.RECORD: _("Go on without writing the marks."),
        Phase.CATCH_UP: _("Finish without fitting the branch to your newer commits."),
        Phase.DOCUMENTS: _("Go on without committing the documents."),
        Phase.SELF_HEALING: _("Go on to the quality gate without this scan."),
    }
    ask(
        session,
        work,
        Kind.ERRORS,
        key=key_of(work) if work.key and phase != Phase.PUSH else phase,
        reason=_("%(work)s met %(errors)s errors, the last in %(gate)s."),
        facts={"work": work.key or work.title, "errors": work.errors},
        suggestion=_("All work is on the branch in your repository. Mend the cause and retry, or push it yourself.")
        if phase == Phase.PUSH
        else _("Read `dera logs`, mend the cause, and retry. No work was lost."),
        options={
            Option.RETRY: _("Run that phase again."),
            **({Option.ACCEPT: endings[phase]} if phase in endings else _skips(work)),
        },
        gate=phase,
        problems=[work.last_error],
        task=task,
    )


def missing_access(session: Session, work: Task | Story, failure: str, detail: str, adapter: str) -> None:
    ask(
        session,
        work,
        Kind.ACCESS,
        key=access_key(failure, adapter),
        reason=NO_ACCESS[failure],
        suggestion=_("Log in, add credit or correct the model in %(file)s, and retry. `dera doctor` checks the login."),
        options={Option.RETRY: _("Start the waiting work again.")},
        problems=[f"{adapter}: {detail}"],
    )


def access_key(failure: str, adapter: str) -> str:
    return f"access-{failure}-{adapter}"


def capped(session: Session, work: Task | Story, scope: str, key: str, reached: list[str], agent: str) -> None:
    task = work if scope == "task" and isinstance(work, Task) else None
    ask(
        session,
        work,
        Kind.CAP,
        key=key,
        reason=CAPPED[scope],
        facts={"task": work.key, "agent": agent},
        suggestion=_("All work so far is kept. To raise the cap for good, change `caps` in %(file)s, and retry."),
        options={
            Option.GO: _("Allow as much again."),
            Option.RETRY: _("Read the settings again, and go on if they allow it."),
            **(_skips(task) if task else {}),
        },
        problems=reached,
        task=task,
    )


def unusable_checks(session: Session, story: Story, runs: list[CheckRun]) -> None:
    ask(
        session,
        story,
        Kind.CHECKS,
        key="checks",
        reason=_("Before any agent has run, these checks do not pass: %(checks)s."),
        facts={
            "checks": ", ".join(run.name for run in runs),
            "afresh": "--session discard" if session.is_bobs else "--fresh",
        },
        suggestion=_(
            "Install what is missing, or correct `setup`, `checks` or `sandbox.env` in %(file)s, and retry. "
            "If the code has to change, commit that and run again with %(afresh)s."
        ),
        options={
            Option.RETRY: _("Read the settings again and repeat the checks."),
            Option.CONTINUE: _("Start anyway. No task lands until it makes them pass."),
            Option.ACCEPT: _("Go on without them until they pass. Tasks show as unverified."),
        },
        problems=Feedback.from_checks("checks", "", runs, {}).problems(),
        waives={run.name: run.result for run in runs},
    )


def by_hand(session: Session, task: Task) -> None:
    steps = task.description[:2000]
    ask(
        session,
        task,
        Kind.BY_HAND,
        key=key_of(task),
        reason=_("%(task)s is for a person to do: %(steps)s"),
        suggestion=_("Do it, and then accept."),
        facts={"task": task.key, "steps": f"\n{steps}" if "\n" in steps else steps.removeprefix("- ")},
        options={
            Option.ACCEPT: _("It has been done: tick it in the plan."),
            Option.RETRY: _("Have an agent do it after all, with your comment as guidance."),
            **_skips(task),
        },
    )


def no_tests(session: Session, task: Task, runs: list[CheckRun]) -> None:
    ask(
        session,
        task,
        Kind.NO_TESTS,
        key=Kind.NO_TESTS,
        reason=_("This project has no tests that Dera knows how to run, so it cannot prove its tasks."),
        suggestion=_("Name a command under `checks` in %(file)s, and retry."),
        options={
            Option.RETRY: _("Read the settings again and repeat the checks."),
            Option.ACCEPT: _("Land on the reviewers' verdicts alone. Tasks show as unverified."),
        },
        waives={run.name: run.result for run in runs},
    )


def no_sandbox(session: Session, story: Story, fault: str) -> None:
    ask(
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
    ask(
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


def from_agent(session: Session, task: Task, question: Question) -> None:
    """The task goes on from where it is, with the answer."""
    access = question.kind == "access"
    choices = {str(number): text for number, text in enumerate(question.options[:9], 1)}
    ask(
        session,
        task,
        Kind.ACCESS if access else Kind.CHOICE,
        key=key_of(task),
        reason=_("%(task)s needs access: %(question)s") if access else _("%(task)s has a question: %(question)s"),
        facts={"task": task.key, "question": question.text[:2000]},
        suggestion=_("Provide it outside Dera, list its variable under `sandbox.env`, and retry. Paste no secret here.")
        if access
        else _("Choose an option, or reply in your own words."),
        options={
            **({Option.RETRY: _("It is there now: go on.")} if access else choices),
            Option.REPLY: _("Go on, with your comment as the answer."),
            **_skips(task),
        },
        task=task,
    )


def _skips(work: Task | Story) -> dict[str, str]:
    if isinstance(work, Story):
        return {Option.SKIP: _("Leave out this story and those that depend on it.")} if work.key else {}
    if work.role:
        return {} if work.role == INDISPENSABLE else {Option.SKIP: _("Go on planning without this step.")}
    return SKIPS
