"""Bob's own questions: about the plan, between phases and stories, and on the surface criteria."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext_noop as _

from orchestration.bob import drafts, estimate, explain, signals, surface
from orchestration.bob.surface import Signal
from orchestration.engine.asking import Kind, Option, ask, key_of
from orchestration.engine.feedback import Feedback
from orchestration.models import Session
from sdd.drafts import StorySpec
from sdd.models import FINAL, Phase, Status, Story, Task

PLAN, CHOICE = "plan", "choice"
REASONS: dict[str, str] = {
    Kind.DESTRUCTIVE: _("%(work)s would do something that cannot be undone."),
    Kind.RISK: _("%(work)s carries a high risk."),
    Kind.COST: _("%(work)s will cost more than your limit for going on unasked."),
    Kind.SCOPE: _("%(work)s has grown beyond what was planned."),
    Kind.TESTS: _("%(work)s changes what the tests hold the code to, in files that its plan does not name."),
    Kind.DROPPED: _("In repairing a conflict, %(work)s has dropped lines of one side."),
}
SHOWN = 40
PAUSE: dict[str, str] = {Option.PAUSE: _("Save everything, and go on later.")}
MEND_OR_SKIP: dict[str, str] = {
    Option.REVISE: _("Send it back to the executor, with your comment."),
    Option.SKIP: _("Leave out this task and those that depend on it."),
}
SKIP_STORY: dict[str, str] = {Option.SKIP: _("Leave out this story and those that depend on it.")}


def about_request(session: Session, trunk: Story, raised: list[Signal]) -> None:
    _signalled(session, trunk, raised, {Option.GO: _("Plan it. Nothing is built until you approve the plan."), **PAUSE})


def about_story(session: Session, story: Story, raised: list[Signal]) -> None:
    _signalled(session, story, raised, {Option.GO: _("Allow it, and go on."), **SKIP_STORY})


def about_change(session: Session, task: Task, raised: list[Signal]) -> None:
    options = {Option.GO: _("Allow it, and go on to the reviews."), **MEND_OR_SKIP}
    _signalled(session, task, raised, options, task=task)


def about_doubts(session: Session, task: Task, raised: list[Signal]) -> None:
    """Both reviewers have passed it. One kind of doubt is asked about at a time."""
    raised = [signal for signal in raised if signal.kind == raised[0].kind]
    options: dict[str, str] = {Option.GO: _("Allow it, and land the task.")}
    if raised[0].kind == Kind.TESTS:
        options[Option.GO_ALWAYS] = _("Land it, and let every task of this epic change tests unasked.")
    options |= MEND_OR_SKIP
    verdicts = task.verdicts.filter(revision=task.revision, gate=Phase.REVIEW)
    problems = [
        *(signal.text for signal in raised[:SHOWN]),
        *([f"And {len(raised) - SHOWN:,} more."] if len(raised) > SHOWN else []),
        *(f"The reviewer's opinion: {verdict.judgement.summary}" for verdict in verdicts),
    ]
    _signalled(session, task, raised, options, task=task, problems=problems)


def about_push(session: Session, story: Story, raised: list[Signal]) -> None:
    _signalled(
        session,
        story,
        raised,
        {
            Option.GO: _("Push it, and keep a pull request up to date. Later stories are pushed unasked."),
            Option.ACCEPT: _("Never push this run. The branch in your repository is the delivery."),
        },
        key=Phase.PUSH,
        reason=_("Dera is about to push %(branch)s."),
    )


def plan(session: Session, trunk: Story, stories: Sequence[StorySpec], raised: list[Signal], digest: str) -> None:
    cost = estimate.total(session)
    served = {name for story in stories for name in story.user_stories}
    lines = [
        *(signal.text for signal in raised),
        *(
            f"{story.id} {story.title} (@{story.executor}, judged by @{story.quality_gate}; "
            f"{drafts.task_count(session, story)} task(s){''.join(f'; after {n}' for n in story.depends_on)})"
            for story in stories
        ),
        *(f"No story covers {name}." for name in session.request.user_stories if name not in served),
        *explain.plan(session, stories),
    ]
    ask(
        session,
        trunk,
        raised[0].kind if raised else Kind.PLAN,
        key=PLAN,
        reason=_("The plan is ready. Stories: %(count)s. No code is written until you approve it."),
        facts={"count": len(stories), "cost": "?" if cost is None else f"${cost:.2f}"},
        suggestion=_("Read or edit it on the plan's page, or with `dera documents`. Its cost is unknown.")
        if cost is None
        else _("Read or edit it on the plan's page, or with `dera documents`. It will cost about %(cost)s."),
        options={
            Option.GO: _("Approve the plan, and start building."),
            Option.REVISE: _("Have the stories drafted again, with your comment."),
            **PAUSE,
        },
        problems=lines,
        grants=[digest, *(signal.key for signal in raised), *([f"usd:{cost:.2f}"] if cost else [])],
    )


def between_phases(session: Session, trunk: Story, reason: str) -> None:
    ask(
        session,
        trunk,
        Kind.GO,
        key=Kind.GO,
        reason=reason,
        suggestion=_("What has been written so far is on the plan's page, and in `dera documents`."),
        options={Option.GO: _("Go on to the next phase."), **PAUSE},
        problems=list(trunk.documents.values()),
    )


def debts_or_feature(session: Session, trunk: Story) -> None:
    debts = session.request.debts
    ask(
        session,
        trunk,
        Kind.CHOICE,
        key=CHOICE,
        reason=_("The project is mapped. Technical debts found: %(count)s. What comes next?"),
        facts={"count": len(debts)},
        suggestion=_("The architecture and the debts are on the plan's page, and in `dera documents`."),
        options={
            **({Option.DEBTS: _("Pay the debts that your comment names, or else the most severe.")} if debts else {}),
            Option.FEATURE: _("Build what your comment describes."),
            Option.ACCEPT: _("Finish here, with the documents."),
        },
        problems=["{id} [{severity}] {title}".format(**debt) for debt in debts],
    )


def story_refused(session: Session, story: Story, feedback: Feedback) -> None:
    ask(
        session,
        story,
        Kind.BLOCKED,
        key=key_of(story),
        status=Status.BLOCKED,
        reason=_("%(work)s is still refused by %(gate)s after three redrafts."),
        facts={"work": story.key},
        suggestion=_("Retry with a comment that settles what is unclear."),
        options={
            Option.RETRY: _("Have it drafted again, with your comment."),
            Option.ACCEPT: _("Build it as it is written."),
            **SKIP_STORY,
        },
        gate=feedback.gate,
        problems=_told(session, feedback),
    )


def gate_refused(session: Session, story: Story, feedback: Feedback) -> None:
    ask(
        session,
        story,
        Kind.COMPLETION,
        key=key_of(story),
        status=Status.BLOCKED,
        reason=_("%(work)s does not pass its quality gate, so it is not on the branch."),
        facts={"work": story.key},
        suggestion=_("Retry, to have the problems mended by one more task."),
        options={Option.RETRY: _("Add a task that mends these problems, with your comment as guidance."), **SKIP_STORY},
        gate=feedback.gate,
        problems=_told(session, feedback),
    )


def story_done(session: Session, story: Story, *, in_full: bool = False) -> None:
    """The checkpoint after every story. An estimate that has outgrown the accepted one is put here too."""
    stories = session.stories
    following = stories.filter(status=Status.PENDING).first()
    raised = surface.unanswered(session, signals.of_cost(session)) if following else []
    lines = [
        *(signal.text for signal in raised),
        *session.events.filter(kind="note", message__startswith=f"{story.key}: ").values_list("message", flat=True),
        *([f"Pull request: {session.pull_request}"] if session.pull_request else []),
        *([f"Next: {following} (@{following.executor}, judged by @{following.quality_gate})"] if following else []),
        *([explain.why(following)] if following and session.is_educational else []),
        *(explain.account(story) if in_full else [f"Files changed: {len(story.changed)}"]),
    ]
    last = not stories.exclude(pk=story.pk).exclude(status__in=FINAL).exists()
    ask(
        session,
        story,
        raised[0].kind if raised else Kind.GO,
        key=key_of(story),
        reason=_("%(work)s is finished. Stories finished: %(done)s of %(total)s."),
        facts={
            "work": f"{story.key} ({story.title})",
            "done": stories.filter(joined=True).count(),
            "total": stories.count(),
        },
        suggestion=_("Its work is on %(branch)s."),
        options={
            Option.GO: _("Finish the epic.") if last else _("Go on to the next story."),
            **PAUSE,
            Option.REVIEW: _("Show what was done, and ask again."),
        },
        problems=lines,
        grants=[signal.key for signal in raised],
        pause_at=timezone.now() + timedelta(seconds=session.config.timeouts.checkpoint),
    )


def _signalled(session: Session, work: Task | Story, raised: list[Signal], options: dict[Any, str], **own: Any) -> None:
    usual: dict[str, Any] = {
        "key": key_of(work),
        "reason": REASONS[raised[0].kind],
        "suggestion": _("Your answer covers the points above, and nothing else."),
        "facts": {"work": work.key or work.title},
        "problems": [signal.text for signal in raised],
        "grants": [signal.key for signal in raised],
    }
    ask(session, work, raised[0].kind, options=options, **usual | own)


def _told(session: Session, feedback: Feedback) -> list[str]:
    return feedback.plainly() if session.is_assisted else feedback.problems()
