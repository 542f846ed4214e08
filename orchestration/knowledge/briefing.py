"""What an agent is told of the project's knowledge, and what is kept of what it says. None of it can fail a task."""

import json
import logging
import re
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from django.db import connection

from kb import blocks, entries, markers, search, skills
from kb.entries import Fact
from kb.models import Entry, Query
from kb.search import Hit, Result
from orchestration.bob.epic_context import CHARACTERS_PER_TOKEN
from orchestration.engine.job import Job
from orchestration.engine.states import tell
from orchestration.knowledge import files, service
from orchestration.models import Attempt
from sdd import team
from sdd.errors import BadInput
from sdd.models import EDITING, Phase, Task

logger = logging.getLogger(__name__)
Value = TypeVar("Value")

WAIT_SECONDS, CONSULT_SECONDS = 1, 20  # After that the agent goes without.
HITS, ABOUT_ITS_FILES, AT_ONCE = 8, 3, 5
NEAR, SHARED_WORDS = 0.3, 2  # A brief is long, so no entry has most of its words.
NOTHING = "(no relevant knowledge in the KB yet)"
JSON_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*"')
DIFF = re.compile(r"^(`{3,})diff\n.*?\n\1$", re.MULTILINE | re.DOTALL)

_pool = ThreadPoolExecutor(8, "briefing")


@contextmanager
def harmless() -> Iterator[None]:
    try:
        yield
    except Exception:
        logger.exception("The knowledge base failed, and the work goes on without it.")


def warm_up(job: Job) -> None:
    """While the first checks run."""
    if job.config.kb.enabled:
        _aside(lambda: _recall(job))


def remember(attempt: Attempt, facts: dict[str, str]) -> entries.Outcome:
    """As claims, which nobody is told until the work has landed."""
    task = attempt.task
    links = {"epic": attempt.session.epic, "story": attempt.story, "task": task, "agent": attempt.agent}
    revision = task.revision + (attempt.phase in EDITING) if task else 0
    learned = [Fact(text, kind, name=text[:12]) for text, kind in facts.items()]
    return entries.add(attempt.session.epic.project, learned, source="task", claimed=True, revision=revision, **links)


def told(result: Result) -> str:
    """An answer to a question, for an agent."""
    lines = [line(hit) for hit in result.hits] if result.sufficient else []
    return "\n".join(lines) or NOTHING


def line(hit: Hit) -> str:
    stale = f" Possibly stale: {', '.join(hit.stale[:3])} changed since." if hit.stale else ""
    doubted = " Low confidence." if hit.entry and hit.entry.confidence < skills.STRONG else ""
    return markers.inert(f"- [{hit.kind}] ({hit.ref}){stale}{doubted} {hit.text}".replace("\n", "\n  "))


class Briefing:
    """One agent run's dealings with the knowledge base. The search begins at once, while its worktree is made ready."""

    def __init__(self, job: Job, name: str) -> None:
        self.job, self.name, self.project = job, name, job.session.epic.project
        self.enabled, self.heard, self.answers = job.config.kb.enabled, markers.Markers(), dict[str, str]()
        self.recalled = _aside(lambda: _recall(job)) if self.enabled else None
        self.reference: list[str] = []
        if task := job.attempt.task:
            self.answers |= task.consults.get(name, {})

    def context(self) -> dict[str, Any]:
        context: dict[str, Any] = {"knowledge": self.enabled, "reference": [], "answers": {}, "skills": []}
        with harmless():
            if self.recalled and (result := _within(self.recalled, WAIT_SECONDS)) and result.hits:
                result.log(self.project, f"@{self.name} ({self.job.phase})", Query.Purpose.BRIEF, self.job.attempt.task)
                self.reference = [line(hit) for hit in result.hits]
            self.recalled = None
            roles = [team.handle(self.name), "dev" if self.job.phase in EDITING else self.job.phase]
            approved = skills.approved(self.project, roles) if self.enabled else []
            context |= {"reference": self.reference, "answers": self.answers, "skills": approved}
        return context

    def expand(self, prompt: str) -> str:
        """Blocks stand wherever they are named, except in a diff, which has to be seen as it is."""
        with harmless():
            diffs = [found.span() for found in DIFF.finditer(prompt)]
            return blocks.expand(self.project, prompt, lambda at: any(start <= at < end for start, end in diffs))
        return prompt

    def take(self, text: str) -> str:
        """`text` without its markers, which are kept. Those in a JSON string leave that string whole."""
        if "[[" in text and self.job.phase not in EDITING:
            text = JSON_STRING.sub(self._take_from_string, text)
        return self.heard.take(text)

    def act(self) -> bool:
        """On the markers heard so far. True if there are new answers for the agent."""
        heard, self.heard, before = self.heard, markers.Markers(), len(self.answers)
        if not self.enabled or not heard:
            return False
        with harmless():
            self.job.attempt.agent = self.name
            if remember(self.job.attempt, heard.facts).refused:
                said = f"A fact of @{self.name}'s was not kept, since it holds what looks like a secret."
                tell(self.job.session, "note", said, self.job.attempt.task)
            for slug, body in heard.blocks.items():
                with suppress(BadInput):
                    blocks.propose(self.project, slug, body, self.name)
        with harmless():
            asked = [text for text in [*heard.tools, *heard.questions] if text not in self.answers][:AT_ONCE]
            for text, answer in [(text, _aside(self._answerer(text, tool=text in heard.tools))) for text in asked]:
                self.answers[text] = _within(answer, CONSULT_SECONDS) or "(the KB did not answer)"
        return len(self.answers) > before

    def keep_answers(self) -> None:
        """For the agent's next run on this task, if it has not had another turn to read them in."""
        if (task := self.job.attempt.task) and self.answers != task.consults.get(self.name, {}):
            kept = dict(list(self.answers.items())[-AT_ONCE:])
            Task.objects.filter(pk=task.pk).update(consults=task.consults | {self.name: kept})

    def _answerer(self, text: str, *, tool: bool) -> Callable[[], str]:
        if tool:
            return lambda: service.TOOLS[text](self.project)
        task = self.job.attempt.task
        return lambda: told(service.find(self.project, text, f"@{self.name}", purpose=Query.Purpose.CONSULT, task=task))

    def _take_from_string(self, found: re.Match[str]) -> str:
        with suppress(ValueError):
            if "[[" in found[0] and (kept := self.heard.take(text := json.loads(found[0]))) != text:
                return json.dumps(kept.strip())
        return found[0]


def _recall(job: Job) -> Result:
    """The entries about the work's files, then the nearest in subject, as far as the budget goes."""
    project, story, task = job.session.epic.project, job.story, job.attempt.task
    paths = (task.files + task.changed if task else story.files)[:50]
    about = [task.title, task.objective, *task.criteria] if task and not task.role else [story.title, *story.completion]
    if job.session.is_bobs and not story.key and (not task or task.role):
        about = [job.session.request.text]
    if job.phase not in {Phase.QA, Phase.REVIEW}:  # For those, the executor's brief has just done it.
        service.refresh(project)
    result = search.search(project, "\n".join([*about, *paths]), limit=HITS)
    linked = Entry.objects.filter(Entry.SERVED, project=project, files__path__in=paths).distinct().order_by("-pk")
    hits = [Hit(e.key, e.title, e.summary, 1, entry=e) for e in linked.prefetch_related("files")[:ABOUT_ITS_FILES]]
    hits += [hit for hit in result.hits if hit.words >= SHARED_WORDS or (hit.cosine or 0) >= NEAR]
    hits = list({hit.source: hit for hit in hits}.values())
    # Against the branch that it builds on, so that its own edits make nothing stale.
    files.flag_stale(hits, files.in_commit(job.clone.git, story.head, files.linked(hits)), merged=True)
    room, result.hits = job.config.kb.brief_tokens * CHARACTERS_PER_TOKEN, []
    for hit in hits:
        if (size := len(line(hit)) + 1) <= room:
            room -= size
            result.hits.append(hit)
    return result


def _aside(work: Callable[[], Value]) -> Future[Value | None]:
    def run() -> Value | None:
        try:
            with harmless():
                return work()
            return None
        finally:
            connection.close()

    return _pool.submit(run)


def _within(future: Future[Value | None], seconds: float) -> Value | None:
    try:
        return future.result(seconds)
    except TimeoutError:
        future.cancel()
        return None
