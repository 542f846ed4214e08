"""A person's edit to a document, while the plan waits for approval."""

from django.utils.translation import gettext as _

from orchestration.bob import asks, drafts
from orchestration.engine import release
from orchestration.engine.advance import advance
from orchestration.engine.states import Actor, Refused, locked, note_decision
from orchestration.models import Session
from sdd.errors import BadInput
from sdd.formats import story_file
from sdd.models import FINAL, Document, Phase
from sdd.text import printable

LONGEST = 500_000


def is_open(session: Session) -> bool:
    """From when the plan is put to a person until they approve it, a pause included."""
    return (
        session.is_bobs
        and session.status in Session.UNFINISHED
        and session.request.stage == "approve"
        and session.trunk.phase == Phase.PLANNING
        and not session.tasks.exclude(status__in=FINAL).exists()
    )


def save(document: Document, text: str, by: Actor) -> None:
    """An empty text removes a story. An edit that would spoil the plan is refused whole, as BadInput."""
    text = printable(text).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").strip()
    if len(text) > LONGEST:
        raise BadInput(f"This text is longer than {LONGEST:,} characters.", "Shorten it.", document.path)
    with locked(document.epic.session.pk) as session:
        question = session.checkpoints.filter(key=asks.PLAN, answer="").first()
        if not is_open(session):
            raise Refused(_("Documents can be edited only while the plan waits for approval."))
        if not by.may_answer:
            raise release.NotAllowed(_("Editing a plan takes the right to answer checkpoints."))
        if question:
            release.may_answer(question, by)
        document.text = text and f"{text}\n"
        document.save(update_fields=["text"])
        _validate(session, document)
        note_decision(session, by, f"edit {document.path}")
        release.withdraw(session, asks.PLAN, "the plan was edited.")  # Its risks and cost may be others now.
        advance(session)


def _validate(session: Session, document: Document) -> None:
    if document.label == drafts.STORY:
        story_id = document.path.rpartition("/")[2].removesuffix(drafts.SUFFIX)
        if not document.text:
            drafts.remove_story(session, story_id)
        elif story_file.read(document.text, document.path).id != story_id:
            raise BadInput("A story's id cannot change.", f"Keep `id: {story_id}`.", document.path)
    elif not document.text:
        raise BadInput("Only a story can be removed.", "Leave some text in this document.", document.path)
    planned = drafts.stories(session)
    if faults := drafts.faults(session, planned):
        raise BadInput(" ".join(faults), "Mend that, and save again.", document.path)
    for story in planned:
        if files := drafts.plan_files(session, story):
            plan = drafts.read_task_plan(files, drafts.plan_folder(session, story.id))
            if strays := [task.id for task in plan.tasks if not task.id.startswith(f"{story.id}.")]:
                remedy = f"The ids of this story's tasks begin with `{story.id}.`."
                raise BadInput(f"The task id {strays[0]} does not fit.", remedy, document.path)
            if faults := drafts.uncovered(story, [path for task in plan.tasks for path in task.files]):
                raise BadInput(" ".join(faults), f"Name it in one of {story.id}'s task files first.", document.path)
        elif story.size == "large" and document.path == drafts.path_of(session, story.id):
            remedy = "Keep it small, or answer `revise` to have it planned as a large one."
            raise BadInput(f"{story.id} has no task plan, so it cannot be large.", remedy, document.path)
