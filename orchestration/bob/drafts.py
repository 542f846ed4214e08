"""An epic's documents. Its story files are the plan: what a person edits there is what gets built."""

import hashlib
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from orchestration.models import Session
from sdd import team
from sdd.drafts import StorySpec, graph_faults, story_faults
from sdd.errors import BadInput
from sdd.formats import read_plan, story_file
from sdd.formats.task_plan.author import ENTRY
from sdd.gates import overlap
from sdd.models import Document, Story
from sdd.plan import Plan

STORY, TASK_PLAN = "Story", "Task plan"
SUFFIX = ".story.md"


def put(session: Session, path: str, label: str, text: str) -> None:
    """A path has one document, so writing it again updates it."""
    Document.objects.update_or_create(epic=session.epic, path=path, defaults={"label": label, "text": text})
    if label not in {STORY, TASK_PLAN}:
        trunk = session.trunk
        trunk.documents[label] = path
        trunk.save(update_fields=["documents"])


def tree(session: Session, commit: str) -> str:
    """The tree of `commit`, with every document in it."""
    texts = dict(session.epic.documents.values_list("path", "text"))
    written = {path: text for path, text in texts.items() if text}
    return session.clone.with_files(session.clone.tree(commit), written, texts.keys() - written.keys())


def path_of(session: Session, story_id: str) -> str:
    return f"{session.request.folder}/{story_id}{SUFFIX}"


def plan_folder(session: Session, story_id: str) -> str:
    return f"{session.request.folder}/{story_id}/"


def stories(session: Session, *, finished: bool = False) -> list[StorySpec]:
    """Those that are to be built, by their numbers; or those that an earlier run of this plan has built."""
    documents = session.epic.documents.filter(label=STORY).exclude(text="")
    found = [story_file.read(document.text, document.path) for document in documents]
    chosen = [story for story in found if (story.status.lower() == "done") == finished]
    return sorted(chosen, key=lambda story: [int(number) for number in re.findall(r"[0-9]{1,9}", story.id)])


def approved(story: Story) -> StorySpec:
    document = story.epic.documents.get(path=story.documents[STORY])
    return story_file.read(document.text, document.path)


def uncommitted(story: Story) -> dict[str, str]:
    """The story's documents that a check kept off the branch, so that its agents have to be shown them."""
    paths = [path for label, path in story.documents.items() if label != STORY] if story.key else []
    return dict(story.epic.documents.filter(path__in=paths, committed=False).values_list("path", "text"))


def uncovered(story: StorySpec, named: Sequence[str]) -> list[str]:
    """Faults for the story's files that none of its tasks names."""
    left = [path for path in story.paths if not overlap([path], named)]
    return [f"No task changes {path}." for path in left]


def replace_stories(session: Session, new: Sequence[StorySpec]) -> None:
    for old in stories(session):
        remove_story(session, old.id)
    for story in new:
        put(session, path_of(session, story.id), STORY, story_file.write(story))


def remove_story(session: Session, story_id: str) -> None:
    session.epic.documents.filter(path=path_of(session, story_id)).update(text="")
    session.epic.documents.filter(path__startswith=plan_folder(session, story_id)).update(text="")


def plan_files(session: Session, story: StorySpec) -> dict[str, str]:
    """A large story's task plan, by name within its folder."""
    folder = plan_folder(session, story.id)
    documents = session.epic.documents.filter(path__startswith=folder).exclude(text="") if story.size == "large" else []
    return {document.path.removeprefix(folder): document.text for document in documents}


def task_count(session: Session, story: StorySpec) -> int:
    return sum(name.startswith("tasks/") for name in plan_files(session, story)) or 1


def read_task_plan(files: dict[str, str], folder: str) -> Plan:
    """Through the reader of every other SDD plan, so that Bob runs exactly what the files say."""
    with tempfile.TemporaryDirectory() as scratch:
        for name, text in files.items():
            (Path(scratch) / name).parent.mkdir(exist_ok=True)
            (Path(scratch) / name).write_text(text, encoding="utf-8")
        try:
            return read_plan(Path(scratch) / ENTRY)
        except BadInput as error:
            file, remedy = (str(part or "").replace(f"{scratch}/", folder) for part in (error.file, error.remedy))
            raise BadInput(error.problem, remedy, file, error.line) from None


def faults(session: Session, planned: Sequence[StorySpec], wanted: Sequence[str] = ()) -> list[str]:
    known = {*team.TEAM, *session.definitions, *session.config.agents}
    found = graph_faults(planned, wanted, [story.id for story in stories(session, finished=True)])
    for story in planned:
        found += story_faults(story, session.request.kind)
        found += [
            f"{story.id} names @{n}, who is no agent." for n in (story.executor, story.quality_gate) if n not in known
        ]
    return found


def digest(session: Session) -> str:
    """An approval is of these very texts."""
    texts = list(session.epic.documents.values_list("path", "text"))
    return "plan:" + hashlib.sha256(ascii(texts).encode()).hexdigest()[:16]
