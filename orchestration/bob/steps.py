"""The planning steps: who does each, what is wrong with an answer, and what is kept of a good one."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from orchestration.agents.replies import Question
from orchestration.bob import drafts, shapes, tree
from orchestration.models import Request, Session
from sdd.drafts import StorySpec, graph_faults, piece_faults
from sdd.errors import BadInput
from sdd.formats.story_file import nested
from sdd.formats.task_plan import author
from sdd.models import Task
from sdd.text import fold
from sdd.verdicts import SEVERITIES

# A request made of these words alone names nothing to do.
EMPTY_WORDS = """
    a add all an and app application better bug bugs build change clean code do everything faster feature fix
    good help improve it make me my new nice please project refactor some something stuff that the thing things
    this up update work ajuda ajude algo alguma arruma arrumar arrume codigo coisa coisas conserta
    consertar conserte corrige corrigir corrija e faca favor faz fazer isso isto
    melhor melhora melhorar melhore meu o por projeto tudo um uma
""".split()  # noqa: SIM905


@dataclass(frozen=True)
class Desk:
    """What a step has before it."""

    session: Session
    task: Task
    files: set[str]  # of the repository, with the drafts

    @property
    def request(self) -> Request:
        return self.session.request

    @property
    def story(self) -> StorySpec:
        """The one that a `spec` step is about."""
        return next(story for story in drafts.stories(self.session) if self.task.key == f"spec-{story.id}")

    def brief(self) -> dict[str, Any]:
        return {
            "request": self.request,
            "stories": {drafts.path_of(self.session, story.id): story for story in drafts.stories(self.session)},
            "finished": drafts.stories(self.session, finished=True),
            "subject": self.story if self.task.role == "spec" else None,
        }


@dataclass(frozen=True)
class Work:
    title: str
    agent: str
    shape: type[shapes.Result]
    faults: Callable[[Any, Desk], list[str]]
    keep: Callable[[Any, Desk], None]


@dataclass(frozen=True)
class Review:
    title: str
    agent: str
    of: str  # the step that a rejection goes back to


def too_vague(task: Task, request: Request) -> Question | None:
    """No model is paid to find that out. Subtler cases are the first agent's to ask about."""
    if (
        task.role in {"classify", "research"}
        and not task.guidance
        and set(fold(request.text).split()) <= {*EMPTY_WORDS}
    ):
        return Question(
            text=f"“{request.text}” does not say what to do. What should be different afterwards, and where?"
        )
    return None


def _untitled(reply: shapes.Classification, desk: Desk) -> list[str]:
    return [] if reply.title else ["It has no title."]


def _classify(reply: shapes.Classification, desk: Desk) -> None:
    request, epic = desk.request, desk.session.epic
    request.kind = "tech_debt" if request.debts and request.user_stories else reply.kind
    request.size = reply.size
    request.risk = (reply.reason or reply.title) if reply.risk == "high" else ""
    epic.title = reply.title[:200]
    epic.save(update_fields=["title"])
    epic.stories.filter(key="").update(title=epic.title)


def _blank(reply: shapes.Paper, desk: Desk) -> list[str]:
    return [] if reply.document else ["The document is empty."]


def _note_analysis(reply: shapes.Paper, desk: Desk) -> None:
    desk.request.analyses[desk.task.title] = reply.document


def _write(label: str, reply: shapes.Paper, desk: Desk, appendix: str = "") -> None:
    """Where the project has such a document already, that one is updated."""
    session, request = desk.session, desk.request
    own = label == "Epic" or (label == "PRD" and request.path != Request.Path.GREENFIELD)
    path = f"{request.folder}/{label.lower()}.md" if own else session.trunk.documents.get(label, tree.PAPERS[label])
    drafts.put(session, path, label, f"{reply.document}\n{appendix}")


def _requirement_faults(reply: shapes.Requirements, desk: Desk) -> list[str]:
    ids = [story.id for story in reply.user_stories]
    lost = [name for name in desk.request.user_stories if name not in ids and desk.task.role != "prd"]
    return [
        *_blank(reply, desk),
        *([] if ids else ["It has no user stories."]),
        *(f"The user story id {name} is used twice." for name in _repeated(ids)),
        *(f"The user story {name} is missing." for name in lost),
    ]


def _require(label: str, reply: shapes.Requirements, desk: Desk) -> None:
    desk.request.user_stories = {story.id: story.text for story in reply.user_stories}
    listed = "".join(f"- **{story.id}**: {story.text}\n" for story in reply.user_stories)
    _write(label, reply, desk, f"\n## User stories\n\n{listed}")


def _debt_faults(reply: shapes.Consolidation, desk: Desk) -> list[str]:
    ids = [debt.id for debt in reply.debts]
    return _blank(reply, desk) + [f"The debt id {name} is used twice." for name in _repeated(ids)]


def _repeated(ids: list[str]) -> list[str]:
    return [name for name, count in Counter(ids).items() if count > 1]


def _consolidate(reply: shapes.Consolidation, desk: Desk) -> None:
    debts = sorted(reply.debts, key=lambda debt: SEVERITIES.index(debt.severity))
    desk.request.debts = [debt.model_dump() for debt in debts]
    parts = [
        f"## {debt.id}: {debt.title}\n\nSeverity: {debt.severity}. Files: {', '.join(debt.files) or 'none'}.\n\n"
        + nested(debt.description)
        for debt in debts
    ]
    _write("Architecture", reply, desk)
    _write(
        "Technical debt", shapes.Paper(document="\n\n".join(["# Technical debt", *(parts or ["None found."])])), desk
    )


def _specs(reply: shapes.Stories) -> list[StorySpec]:
    return [StorySpec(**story.model_dump()).assigned() for story in reply.stories]


def _story_faults(reply: shapes.Stories, desk: Desk) -> list[str]:
    request, stories = desk.request, _specs(reply)
    served = {name for story in drafts.stories(desk.session, finished=True) for name in story.user_stories}
    faults = drafts.faults(desk.session, stories, [name for name in request.user_stories if name not in served])
    # A person who asks for another split gets it.
    if request.size == "small" and not desk.task.guidance and [story.size for story in stories] != ["small"]:
        faults.append("This request is small: it is exactly one story, of size small.")
    return faults


def _keep_stories(reply: shapes.Stories, desk: Desk) -> None:
    drafts.replace_stories(desk.session, _specs(reply))


def _task_plan(reply: shapes.Specification, desk: Desk) -> dict[str, str]:
    """Task ids take their story's as a prefix, so that each is the only one of its name in the epic."""
    story, folder = desk.story, drafts.plan_folder(desk.session, desk.story.id)

    def full(name: str) -> str:
        return name if name.startswith(f"{story.id}.") else f"{story.id}.{name}"

    tasks = [t.model_copy(update={"id": full(t.id), "depends_on": list(map(full, t.depends_on))}) for t in reply.tasks]
    prd = {label: path for label, path in desk.session.trunk.documents.items() if label == "PRD"}
    return author.compose(story, reply.document, tasks, {"SPEC_TECH": folder + author.SPEC, **prd}, desk.files)


def _spec_faults(reply: shapes.Specification, desk: Desk) -> list[str]:
    story, tasks = desk.story, reply.tasks
    faults = _blank(reply, desk) + graph_faults(tasks, story.user_stories)
    faults += [fault for task in tasks for fault in piece_faults(task)]
    faults += drafts.uncovered(story, [path for task in tasks for path in task.paths])
    try:
        if not faults:
            drafts.read_task_plan(_task_plan(reply, desk), "")
    except BadInput as error:
        faults.append(str(error))
    return faults


def _keep_spec(reply: shapes.Specification, desk: Desk) -> None:
    folder = drafts.plan_folder(desk.session, desk.story.id)
    for name, text in _task_plan(reply, desk).items():
        drafts.put(desk.session, folder + name, drafts.TASK_PLAN, text)


STEPS: dict[str, Work | Review] = {
    "analyze_structure": Work("Analyse the structure", "kisuke", shapes.Paper, _blank, _note_analysis),
    "analyze_database": Work("Analyse the database", "bulma", shapes.Paper, _blank, _note_analysis),
    "analyze_ui": Work("Analyse the interface", "yoko", shapes.Paper, _blank, _note_analysis),
    "analyze_infrastructure": Work("Analyse the infrastructure", "zero-two", shapes.Paper, _blank, _note_analysis),
    "consolidate": Work("Write the architecture and debts", "kisuke", shapes.Consolidation, _debt_faults, _consolidate),
    "classify": Work("Classify the request", "pm", shapes.Classification, _untitled, _classify),
    "research": Work("Research the market", "senku", shapes.Paper, _blank, partial(_write, "Research")),
    "prd": Work("Write the PRD", "pm", shapes.Requirements, _requirement_faults, partial(_require, "PRD")),
    "journeys": Work("Map the user journeys", "yoko", shapes.Paper, _blank, partial(_write, "User journeys")),
    "architecture": Work("Design the architecture", "kisuke", shapes.Paper, _blank, partial(_write, "Architecture")),
    "validate_architecture": Review("Validate the architecture", "po", of="architecture"),
    "shard": Work("Shard the PRD", "po", shapes.Requirements, _requirement_faults, partial(_require, "Epic")),
    "epic": Work("Write the epic", "pm", shapes.Requirements, _requirement_faults, partial(_require, "Epic")),
    "stories": Work("Draft the stories", "sm", shapes.Stories, _story_faults, _keep_stories),
    "validate_stories": Review("Validate the stories", "po", of="stories"),
    "spec": Work("Write a story's SPEC_TECH and tasks", "kisuke", shapes.Specification, _spec_faults, _keep_spec),
}
