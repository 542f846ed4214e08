"""How the stories of an approved plan come to be, take their turns, and start over."""

from typing import Any

from django.db.models import Q
from django.utils import timezone

from orchestration.bob import drafts
from orchestration.engine import tasklist
from orchestration.engine.feedback import Feedback
from orchestration.engine.states import move, revive, tell
from orchestration.models import Session
from sdd.drafts import StorySpec
from sdd.formats.task_plan.author import ENTRY, SPEC
from sdd.formats.task_plan.reader import NAME
from sdd.gates import MAX_CORRECTIONS, MAX_ROUNDS, is_test, overlap
from sdd.graph import dependants
from sdd.models import FINAL, QUEUE_ORDER, Phase, Status, Story, Task
from sdd.plan import Mark


def begin(session: Session, trunk: Story) -> None:
    request, tasks = session.request, []
    planned = drafts.stories(session)
    for spec in planned:
        story = Story(epic=session.epic, key=spec.id, phase=Phase.VALIDATION, depends_on=spec.depends_on, **_of(spec))
        story.documents = {drafts.STORY: drafts.path_of(session, spec.id), **trunk.documents}
        story.validated = spec.digest in request.validated
        if files := drafts.plan_files(session, spec):
            folder = drafts.plan_folder(session, spec.id)
            story.format, story.plan_path, story.documents["SPEC_TECH"] = NAME, folder + ENTRY, folder + SPEC
            story.plan_files = [folder + name for name in files if name != SPEC]
            story.save()
            tasks += tasklist.from_plan(drafts.read_task_plan(files, folder), story, {})
        else:
            story.save()
            reproduces = request.kind == "bug_fix" and any(map(is_test, spec.tests))
            own = {"phase": _first_phase(reproduces), "reproduces": reproduces, "agent": spec.executor}
            tasks.append(Task(story=story, key=spec.id, user_stories=spec.user_stories, **own, **_brief(spec)))
    Task.objects.bulk_create(tasks)
    session.epic.user_stories = {
        n: [task.key for task in tasks if n in task.user_stories] for n in request.user_stories
    }
    session.epic.save(update_fields=["user_stories"])
    move(session, trunk, f"Planning is over. Stories to build: {len(planned)}.", phase=Phase.DEVELOPMENT)


def admit(session: Session, trunk: Story, stories: list[Story]) -> None:
    """Start the next story. With `--yes`, or in an imported plan, all that share no file and wait for no other."""
    under_way = [story for story in stories if story.status not in {*FINAL, Status.PENDING}]
    building = [story for story in under_way if not story.joined]
    eager = session.yes or not session.is_bobs
    unfinished = {story.key for story in stories if story.status not in FINAL and not story.joined}
    # The first test suite fixes the check commands, which a story that began without it could not pass.
    width = session.config.max_parallel if eager and trunk.has_tests else 1
    if not session.is_bobs:
        building, stories = _as_tasks_would(session, building, stories)
    for story in stories:
        if len(building if eager else under_way) >= width:
            return
        if story.status != Status.PENDING or unfinished.intersection(story.depends_on):
            continue
        if not any(overlap(story.files, other.files) for other in building):
            start = {"base": trunk.head, "head": trunk.head, "started_at": timezone.now(), **trunk.baseline}
            move(session, story, f"Starts: {story.title}", status=Status.RUNNING, **start)
            under_way.append(story)
            building.append(story)


def _as_tasks_would(session: Session, building: list[Story], stories: list[Story]) -> tuple[list[Story], list[Story]]:
    """A story that has stopped holds no place, and the others start in the order of their tasks."""
    tasks = list(session.tasks.exclude(status__in=FINAL).order_by(*QUEUE_ORDER).values_list("story", "status"))
    stopped = {story for story, status in tasks if status not in {Status.PENDING, Status.RUNNING}}
    places = {story: place for place, (story, _) in enumerate(tasks)}
    moving = [story for story in building if story.status == Status.RUNNING and story.pk not in stopped]
    return moving, sorted((s for s in stories if s.pk not in stopped), key=lambda story: places.get(story.pk, 0))


def rewrite(session: Session, story: Story, spec: StorySpec) -> None:
    """Take the scrum master's new draft. A large story's tasks stay as planned, and read it in their briefs."""
    if dropped := [text for text in story.completion if text not in spec.criteria]:
        tell(
            session,
            "note",
            f"{story.key}: a redraft replaced “{'; '.join(dropped)}” with “{'; '.join(spec.criteria)}”.",
        )
    story.tasks.filter(key=story.key).exclude(status=Status.DONE).update(**_brief(spec))
    move(session, story, "Redrafted.", phase=Phase.VALIDATION, validated=False, errors=0, **_of(spec))


def return_to_po(session: Session, story: Story, error: Exception) -> None:
    """Development ran out of time or room, so the story may be too big or unclear. The executor's edits are kept."""
    rounds = story.sent_back(Phase.DEVELOPMENT)
    if session.is_bobs and story.key and story.phase == Phase.DEVELOPMENT and rounds[Phase.DEVELOPMENT] <= MAX_ROUNDS:
        feedback = Feedback(gate=Phase.DEVELOPMENT, summary=f"Its executor did not finish: {error}").model_dump()
        fields = {"validated": False, "rounds": rounds, "feedback": feedback}
        move(session, story, "It goes back to the product owner.", phase=Phase.VALIDATION, **fields)


def shelve(session: Session, story: Story, status: Status) -> None:
    """What landed on a story that will not join the epic is not done."""
    if story.key:
        for task in story.tasks.filter(status=Status.DONE):
            revive(session, task, f"left out with {story.key}", status=status, shelved=True)


def take_back(session: Session, story: Story) -> None:
    """A story that was left out returns where it stood, with the stories that went with it."""
    out = dict(session.stories.filter(status=Status.SKIPPED).values_list("key", "depends_on"))
    returning = {story.key, *dependants(out, [story.key])}
    returning -= dependants(out, out.keys() - returning)
    for each in session.stories.filter(key__in=returning):
        for task in each.tasks.filter(
            Q(shelved=True) | Q(optional=False), status__in=[Status.SKIPPED, Status.CANCELLED]
        ):
            fresh = {"errors": 0, "repairs": 0, "blocked_by": "", "shelved": False}
            revive(session, task, "taken up again", status=Status.DONE if task.shelved else Status.PENDING, **fresh)
        # Through validation, so that a question which was open when it was left out is put again.
        status = Status.RUNNING if each.started_at else Status.PENDING
        revive(session, each, status=status, phase=_opening(session), errors=0, rounds={})


def start_over(session: Session, story: Story) -> None:
    waiting: dict[str, Any] = {"errors": 0, "waits_for": "", "not_before": None, "feedback": {}}
    for task in story.tasks.all():
        if task.key != story.key and not task.digest:  # added for work that is now set aside
            revive(session, task, "set aside", status=Status.CANCELLED, optional=True, mark=Mark.CANCELLED, **waiting)
            continue
        blank = dict.fromkeys(["base", "commit", "checks", "conversation", "blocked_by", "notes"], "")
        counts = {"corrections": 0, "correction_limit": MAX_CORRECTIONS, "repairs": 0, "added": 0, "removed": 0}
        emptied: dict[str, Any] = {name: [] for name in ("changed", "conflicts", "clashes", "doubts", "ahead_of")}
        fresh = {"phase": _first_phase(task.reproduces), "revision": task.revision + 1, "went_ahead": False, **emptied}
        revive(session, task, "starts over", status=Status.PENDING, **waiting, **blank, **counts, **fresh)
    fields: dict[str, Any] = {"rounds": {}, "findings": [], "proven": [], "started_at": None}
    move(session, story, "Starts over.", status=Status.PENDING, phase=_opening(session), **waiting, **fields)


def _opening(session: Session) -> str:
    """An imported story is the user's own, so no planner validates or redrafts it."""
    return Phase.VALIDATION if session.is_bobs else Phase.DEVELOPMENT


def _first_phase(reproduces: bool) -> str:
    return Phase.REPRODUCE if reproduces else Phase.DEVELOP


def _of(spec: StorySpec) -> dict[str, Any]:
    agents = {"executor": spec.executor, "quality_gate": spec.quality_gate}
    return {"title": spec.title, "draft": spec.model_dump(), "completion": spec.criteria, "files": spec.paths, **agents}


def _brief(spec: StorySpec) -> dict[str, Any]:
    tests = "\n".join(f"- `{path}`" for path in spec.tests)
    return {
        "title": spec.title,
        "objective": spec.description,
        "criteria": spec.criteria,
        "files": spec.paths,
        "tests": tests,
    }
