"""The paths from a request to approved stories. Each is a list of stages, which run under the session's lock."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

from django.utils.translation import gettext_noop as _

from orchestration.bob import asks, cycle, drafts, signals, surface
from orchestration.bob.steps import STEPS, Review
from orchestration.engine.states import move, revive, tell
from orchestration.models import Checkpoint, Request, Session
from sdd.gates import MAX_CORRECTIONS
from sdd.models import FINAL, Phase, Status, Story, Task

Option = Checkpoint.Option
AGAIN = True  # A stage that returns this has asked something, and runs again after the answer.


def first_phase(session: Session) -> str:
    """The trunk's, once the first checks have run."""
    return Phase.PLANNING if session.is_bobs else Phase.DEVELOPMENT


def proceed(session: Session, trunk: Story) -> None:
    """Run the next stage. No planning step is unfinished."""
    request = session.request
    stages = PATHS[request.path]
    names = list(stages)
    stage = request.stage or names[0]
    again = stages[stage](session, trunk)
    if not again and stage != names[-1]:
        stage = names[names.index(stage) + 1]
    request.stage = stage
    request.save(update_fields=["stage"])


def take_answer(session: Session, trunk: Story, checkpoint: Checkpoint) -> None:
    request, answer, comment = session.request, checkpoint.answer, checkpoint.comment
    if answer == Option.REVISE:
        _in_turn(session, trunk, ["stories", "validate_stories"], guidance=comment)
        request.stage = "specify"
    elif answer == Option.FEATURE:
        request.text = comment
    elif answer == Option.DEBTS:
        named = [debt for debt in request.debts if debt["id"].casefold() in re.findall(r"[\w-]+", comment.casefold())]
        chosen = named or [debt for debt in request.debts if debt["severity"] == request.debts[0]["severity"]]
        request.user_stories = {debt["id"]: debt["title"] for debt in chosen}
        request.text = (
            f"Pay these technical debts: {'; '.join(map(': '.join, request.user_stories.items()))}. {comment}"
        )
    elif answer == Option.ACCEPT:
        request.stage = "build"
    request.save()


def send_back(session: Session, task: Task) -> None:
    """If `task` is a review that has refused, the step that it judges runs again first."""
    if isinstance(step := STEPS[task.role], Review):
        _add(session, task.story, step.of, feedback=task.feedback, guidance=task.guidance)


def reviews_of(task: Task) -> list[Task]:
    roles = [role for role, step in STEPS.items() if isinstance(step, Review) and step.of == task.role]
    return list(task.story.tasks.filter(role__in=roles).exclude(status__in=FINAL))


def _add(
    session: Session, trunk: Story, role: str, after: Sequence[str] = (), key: str = "", guidance: str = "", **own: Any
) -> None:
    """A step that has run before runs again, as the same card."""
    fields = {"depends_on": list(after), "errors": 0} | own
    if (task := trunk.tasks.filter(key=key or role).first()) is None:
        facts = {"title": STEPS[role].title, "agent": STEPS[role].agent, "guidance": guidance}
        move(session, trunk.tasks.create(key=key or role, role=role, phase=Phase.PLAN, **facts, **fields), "added")
    elif task.status in FINAL:
        told = task.guidance if guidance in task.guidance else f"{task.guidance}\n{guidance}".strip()
        limit = task.corrections + MAX_CORRECTIONS
        revive(session, task, "runs again", status=Status.PENDING, guidance=told, correction_limit=limit, **fields)


def _in_turn(session: Session, trunk: Story, roles: list[str], guidance: str = "") -> None:
    _add(session, trunk, roles[0], guidance=guidance)
    for earlier, role in pairwise(roles):
        _add(session, trunk, role, [earlier])


def _discover(session: Session, trunk: Story) -> None:
    analyses = [role for role in STEPS if role.startswith("analyze_")]
    for role in analyses:
        _add(session, trunk, role)
    _add(session, trunk, "consolidate", analyses)


def _commit(session: Session, trunk: Story) -> None:
    move(session, trunk, "The documents go on the branch.", phase=Phase.DOCUMENTS)


def _choose(session: Session, trunk: Story) -> None:
    if not session.request.text:
        asks.debts_or_feature(session, trunk)
    elif debts := session.request.debts:  # The request is the choice.
        tell(session, "note", f"Technical debts found: {len(debts)}. They are in {trunk.documents['Technical debt']}.")


def _classify(session: Session, trunk: Story) -> None:
    _add(session, trunk, "classify")


def _weigh(session: Session, trunk: Story) -> bool:
    """Only large work costs much to plan. For any other, the plan's approval is the first question."""
    if session.request.size == "large" and (raised := surface.unanswered(session, signals.of_request(session))):
        asks.about_request(session, trunk, raised)
        return AGAIN
    return False


def _draft(session: Session, trunk: Story) -> None:
    request = session.request
    prd = ["prd"] if request.kind == "new_feature" and request.size == "large" else []
    epic = ["epic"] if request.size != "small" and request.kind != "bug_fix" else []
    _in_turn(session, trunk, [*prd, *epic, "stories", "validate_stories"])


def _specify(session: Session, trunk: Story) -> None:
    for story in drafts.stories(session):
        if story.size == "large":
            _add(session, trunk, "spec", key=f"spec-{story.id}")


def _approve(session: Session, trunk: Story) -> bool:
    if (digest := drafts.digest(session)) in session.granted:
        return False
    stories = drafts.stories(session)
    asks.plan(session, trunk, stories, surface.unanswered(session, signals.of_plan(session, stories)), digest)
    return AGAIN


def _after_bootstrap(session: Session, trunk: Story) -> None:
    asks.between_phases(session, trunk, _("The project is set up. Next, five agents research and design it."))


def _design(session: Session, trunk: Story) -> None:
    _in_turn(session, trunk, ["research", "prd", "journeys", "architecture", "validate_architecture"])


def _after_design(session: Session, trunk: Story) -> None:
    asks.between_phases(session, trunk, _("The design is written. Next, it is split into stories."))


def _shard(session: Session, trunk: Story) -> None:
    _in_turn(session, trunk, ["shard", "stories", "validate_stories"])


Stages = dict[str, Callable[[Session, Story], bool | None]]
ENDING: Stages = {"specify": _specify, "approve": _approve, "commit": _commit, "build": cycle.begin}
ENHANCEMENT: Stages = {"classify": _classify, "weigh": _weigh, "draft": _draft, **ENDING}
PATHS: dict[str, Stages] = {
    Request.Path.ENHANCEMENT: ENHANCEMENT,
    Request.Path.BROWNFIELD: {"discover": _discover, "commit_discovery": _commit, "choose": _choose, **ENHANCEMENT},
    Request.Path.GREENFIELD: {
        "after_bootstrap": _after_bootstrap,
        "design": _design,
        "commit_design": _commit,
        "after_design": _after_design,
        "shard": _shard,
        **ENDING,
    },
}
