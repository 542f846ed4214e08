"""Learning from runs, by reading their events. No phase waits for it, and after a crash it goes on where it was."""

from django.db.models import Q
from django.utils import timezone
from filelock import FileLock

from kb import curation, entries, library
from kb.entries import Blobs, Fact
from kb.models import Entry, Library
from orchestration.knowledge import files
from orchestration.models import Checkpoint, Event, Session, clone_of, last_event
from sdd.models import Phase, Project, Status, Task
from sdd.verdicts import SERIOUS

FROM_A_PERSON, PROVEN, OF_AN_EARLIER_VERSION = 90, 80, 50  # confidences
SHORTEST_COMMENT = 20
PLANNING = {Phase.PREPARE, Phase.PLANNING, Phase.DOCUMENTS}


def catch_up(project: Project) -> None:
    last = last_event()
    if library.of(project).cursor >= last:
        return
    folder = clone_of(project).folder
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "scribe.lock"):
        new = Event.objects.filter(pk__gt=library.of(project).cursor, pk__lte=last, session__epic__project=project)
        telling = Q(kind="decision") | Q(kind="task", data__status=Status.DONE) | Q(kind__in=["story", "session"])
        by_session: dict[int, list[Event]] = {}
        # As a subquery, or SQLite would go through the events of these kinds in every project.
        for event in Event.objects.filter(telling, pk__in=new.values("pk")):
            by_session.setdefault(event.session_id, []).append(event)
        for session in Session.objects.filter(pk__in=by_session).select_related("epic__project").order_by("pk"):
            _learn(session, by_session[session.pk])
        Library.objects.filter(project=project, cursor__lt=last).update(cursor=last)


def _learn(session: Session, happened: list[Event]) -> None:
    """It goes by the rows as they stand, and can be repeated."""
    project, known = session.epic.project, Entry.objects.filter(epic=session.epic_id)
    if session.status == Session.Status.ABORTED:
        entries.set_status(project, known.exclude(status=Entry.Status.ARCHIVED), Entry.Status.OBSOLETE, restore=True)
        if first := known.order_by("created_at").first():
            known.update(updated_at=timezone.now())  # so that undoing a curation brings none of them back
            curation.reconsider(project, first.created_at)
        return
    if not session.config.kb.enabled:
        return
    claims = known.filter(claimed=True, status=Entry.Status.ACTIVE)
    for event in happened:
        if "restarted" in event.data:
            set_aside = claims.filter(story=event.data["restarted"], created_at__lte=event.created_at)
            entries.set_status(project, set_aside, Entry.Status.OBSOLETE)
        elif event.kind == "decision" and "checkpoint" in event.data:
            _decision(session, Checkpoint.objects.get(pk=event.data["checkpoint"]))
    stories = {int(event.data["story"]) for event in happened if event.kind == "story"}
    done = session.tasks.filter(status=Status.DONE, role="").exclude(commit="").select_related("story")
    on_trunk = Q(story__key="", pk__in=[event.task_id for event in happened if event.kind == "task"])
    recorded = set(known.filter(source="dera").values_list("task", flat=True).filter(type="code-change"))
    for task in done.filter(on_trunk | Q(story__joined=True, story__in=stories)):
        if task.pk not in recorded:
            _landed(session, task, list(claims.filter(task=task)))
    if stories:
        trunk, whole = session.trunk, Q(task=None, story__joined=True) | Q(task=None, story__status=Status.DONE)
        planned = session.is_bobs and trunk.phase not in PLANNING
        ripe = claims.filter(whole | Q(task__role__gt="") if planned else whole)
        if ripe:
            entries.confirm(
                project, {entry: _blobs(session, files.mentioned(entry.body), trunk.head) for entry in ripe}
            )
        if planned and trunk.pk in stories:
            choices = [Fact(text, "decision", f"run-{session.pk}:choice") for text in session.request.tradeoffs]
            entries.add(project, choices, source="dera", epic=session.epic, confidence=PROVEN)


def _landed(session: Session, task: Task, claims: list[Entry]) -> None:
    project, changed = session.epic.project, _blobs(session, task.changed[: files.MOST_LINKED], task.commit, task.base)
    for entry in claims:
        if entry.revision < task.revision:
            entry.confidence = OF_AN_EARLIER_VERSION
    named = {entry: _blobs(session, files.mentioned(entry.body), task.commit, task.base) for entry in claims}
    entries.confirm(project, {entry: blobs or changed for entry, blobs in named.items()})
    facts = []
    for verdict in task.verdicts.filter(passed=False):
        for finding in [found for found in verdict.judgement.findings if found.severity in SERIOUS]:
            text = f"{finding.title or finding.description}\nReview refused “{task.title}” for this, until mended."
            about = {path: blobs for path, blobs in changed.items() if path == finding.file}
            facts.append(
                Fact(f"{text}\n{finding.description} {finding.fix}", "review", f"task-{task.pk}:finding", about)
            )
    if changed:
        text = f"{task.title}\nLanded as {task.commit[:8]}, changing {', '.join(changed)}.\n{task.notes[-600:]}"
        facts.append(Fact(text, "code-change", f"task-{task.pk}:change", changed))
    links = {"epic": session.epic, "story": task.story, "task": task}
    entries.add(project, facts, source="dera", confidence=PROVEN, agent=task.agent, **links)


def _decision(session: Session, checkpoint: Checkpoint) -> None:
    question, answer = checkpoint.wording["facts"].get("question"), checkpoint.answer
    said = f"{dict(checkpoint.options)[answer] if answer.isdigit() else ''} {checkpoint.comment}".strip()
    if said and (question or len(said) >= SHORTEST_COMMENT):
        about = question or str(checkpoint.task or checkpoint.story)
        fact = Fact(
            f"{said}\n{checkpoint.answered_by} decided this, on: {about}", "decision", f"checkpoint-{checkpoint.pk}"
        )
        links = {"epic": session.epic, "story": checkpoint.story, "task": checkpoint.task}
        entries.add(session.epic.project, [fact], source="dera", confidence=FROM_A_PERSON, **links)


def _blobs(session: Session, paths: list[str], commit: str, base: str = "") -> Blobs:
    session.clone.need(commit)
    now, before = (files.in_commit(session.clone.git, each, paths) for each in (commit, base or commit))
    return {path: (now.get(path, ""), before.get(path, "")) for path in {**now, **before}}
