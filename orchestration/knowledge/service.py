"""What every door does with a project's knowledge."""

from collections.abc import Callable, Sequence
from typing import Any

from django.conf import settings

from kb import entries, health, library, model, search
from kb.entries import Fact, Outcome
from kb.models import Message, Query
from kb.search import Result
from orchestration.knowledge import files, scribe
from sdd.models import Project, Task

VANNEVAR = "vannevar"
EMBEDDED_BEFORE_A_SEARCH = 64  # A longer backlog is the worker's.


def refresh(project: Project) -> None:
    if not settings.JOINED:  # The server's keeper does it, where the repository is.
        scribe.catch_up(project)
        files.refresh_documents(project)


def find(
    project: Project,
    text: str,
    asker: str,
    *,
    limit: int = search.HITS,
    wait: bool = False,
    purpose: str = Query.Purpose.SEARCH,
    task: Task | None = None,
) -> Result:
    """With `wait`, the model is fetched and loaded first if need be."""
    refresh(project)
    if wait:
        library.embed(project, wait=True, most=EMBEDDED_BEFORE_A_SEARCH)
    result = search.search(project, text, limit=limit, wait=wait)
    files.flag_stale(result.hits, files.on_disk(project, files.linked(result.hits)), merged=False)
    result.log(project, asker, purpose, task)
    return result


def add(project: Project, facts: Sequence[Fact], *, source: str, by: str) -> Outcome:
    """What a person says, or a program of theirs. It is served at once."""
    for fact, named in zip(facts, files.named_in(project, [fact.text for fact in facts]), strict=True):
        fact.files = named
    return entries.add(project, facts, source=source, agent=by, confidence=scribe.FROM_A_PERSON)


def overview(project: Project) -> dict[str, Any]:
    refresh(project)
    return health.overview(project)


def reindex(project: Project) -> str:
    model.try_again()
    had_chat = library.holds(project, "chat:")
    library.rebuild(project)
    if had_chat:
        index_chat(project)
    return reread(project)


def reread(project: Project) -> str:
    """All that a marker does, since the rest of the index is never behind and a rebuild would hold up other tasks."""
    if not settings.JOINED:
        files.refresh_documents(project, now=True)
    return f"reindex: {library.of(project).size} passage(s)"


def index_chat(project: Project) -> str:
    """What people have stated there. Questions, commands and Vannevar's own answers are no knowledge."""
    said = Message.objects.filter(project=project).exclude(author=VANNEVAR)
    stated = [each for each in said if not each.text.startswith("/") and not each.text.endswith("?")]
    library.put(project, {f"chat:{message.pk}": (message.author, message.text) for message in stated})
    return f"index-chat: {len(stated)} message(s)"


TOOLS: dict[str, Callable[[Project], str]] = {
    "reindex": reread,
    "index-chat": index_chat,
    "health": lambda project: f"health: {health.summary(overview(project))}",
}
