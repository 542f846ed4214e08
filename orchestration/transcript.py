import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from itertools import groupby

from django.db import connection

from kb import markers
from kb.redaction import Redactor
from orchestration.agents.protocol import Adapter, Entry
from orchestration.announce import announce
from orchestration.engine.job import Job
from orchestration.engine.leases import holding
from orchestration.models import Output
from sdd.models import Task
from sdd.text import printable

FLUSH_SECONDS = 0.25
# A batch is also the unit in which pages read, so it is kept small. A longer entry goes on in the next batch.
BATCH_CHARACTERS = 32_000
BATCH_ENTRIES = 200
HELD_CHARACTERS = 1_000_000
BY_LINE = {"output", "log"}


class Transcript:
    """Stores all of an agent's output in batches, without its secrets and markers, and holds little of it in memory."""

    def __init__(
        self, job: Job, adapter: Adapter, *, keeps_conversation: bool, take: Callable[[str], str], keys: Iterable[str]
    ) -> None:
        """`take` removes the markers from what the agent says. `keys` are secrets that it has been given."""
        self.job, self.adapter, self.keeps_conversation, self.take = job, adapter, keeps_conversation, take
        self.keys = list(keys)
        self.redactors = defaultdict[str, Redactor](lambda: Redactor(self.keys))
        self.pending: list[Entry] = []
        self.size, self.unclosed = 0, ""
        self.last_errors: deque[str] = deque(maxlen=20)
        self.flushed = time.monotonic()

    def stdout(self, line: str) -> None:
        for entry in self.adapter.feed(line):
            self.add(entry)

    def stderr(self, line: str) -> None:
        self.last_errors.append(line[-2000:])
        self.add(Entry("log", line))

    def add(self, entry: Entry) -> None:
        self.pending.append(entry)
        self.size += len(entry.text) + 50
        if self.size > HELD_CHARACTERS:
            self.flush()

    def tick(self) -> None:
        if time.monotonic() - self.flushed > FLUSH_SECONDS:
            if not self.pending and connection.vendor != "sqlite":
                connection.close()  # Postgres has few to give, and most agents are quiet most of the time.
            self.flush()

    def clean(self, text: str, *, guess: bool = True) -> str:
        """The agent's reply, or its error, as it may be stored. A wrong `guess` would change what a plan says."""
        seen = (value for redactor in self.redactors.values() for value in redactor.known if guess)
        return Redactor([*self.keys, *seen])(self.take(printable(text)), guess=guess)

    def flush(self, *, last: bool = False) -> None:
        batches: list[Output] = []
        for kind, text in self._cleaned(last):
            for start in range(0, len(text) or 1, BATCH_CHARACTERS):
                piece = text[start : start + BATCH_CHARACTERS]
                if (
                    not batches
                    or batches[-1].size + len(piece) > BATCH_CHARACTERS
                    or len(batches[-1].entries) >= BATCH_ENTRIES
                ):
                    batches.append(Output(attempt=self.job.attempt, entries=[]))
                batches[-1].entries.append([kind, piece])
                batches[-1].size += len(piece) + 1
        if batches:
            Output.objects.bulk_create(batches)
            announce(output_of=self.job.attempt.task_id)
        self.pending, self.size, self.flushed = [], 0, time.monotonic()
        # Stored as soon as it is known, so that the conversation survives a crash.
        conversation = self.adapter.reply.conversation
        if self.keeps_conversation and conversation and conversation != self.job.task.conversation:
            self.job.task.conversation = conversation
            held = Task.objects.filter(pk=self.job.task.pk, attempts__in=holding(self.job.attempt))
            held.update(conversation=conversation)

    def _cleaned(self, last: bool) -> Iterable[tuple[str, str]]:
        """Markers count in what the agent says, and not in a file or a command's output that it has read."""
        for kind, run in groupby(self.pending, lambda entry: entry.kind):
            texts, redact = [printable(entry.text) for entry in run], self.redactors[kind]
            if kind == "output":  # A marker may be closed on a later line.
                closed, self.unclosed = markers.split_open(self.take(self.unclosed + "\n".join(texts) + "\n"))
                texts = [closed.removesuffix("\n")] if closed else []
            elif kind == "message":
                texts = list(filter(str.strip, map(self.take, texts)))
            elif kind == "tool":
                texts = [self.take(text) if text.startswith("StructuredOutput ") else text for text in texts]
            if kind in BY_LINE and texts:
                yield from ((kind, line) for line in redact("\n".join(texts)).split("\n"))
            else:
                yield from ((kind, redact(text)) for text in texts)
        if last and self.unclosed:
            yield from (("output", line) for line in self.redactors["output"](self.unclosed[:-1]).split("\n"))
            self.unclosed = ""
