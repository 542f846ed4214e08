import time
from collections import deque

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
HELD_BATCHES = 30


class Transcript:
    """Stores all of an agent's output in batches, and holds little of it in memory."""

    def __init__(self, job: Job, adapter: Adapter, *, keeps_conversation: bool) -> None:
        self.job, self.adapter, self.keeps_conversation = job, adapter, keeps_conversation
        self.batches: list[Output] = []
        self.last_errors: deque[str] = deque(maxlen=20)
        self.flushed = time.monotonic()

    def stdout(self, line: str) -> None:
        for entry in self.adapter.feed(line):
            self.add(entry)

    def stderr(self, line: str) -> None:
        self.last_errors.append(line[-2000:])
        self.add(Entry("log", line))

    def add(self, entry: Entry) -> None:
        text = printable(entry.text)
        for start in range(0, len(text) or 1, BATCH_CHARACTERS):
            piece = text[start : start + BATCH_CHARACTERS]
            last = self.batches[-1] if self.batches else None
            if last is None or last.size + len(piece) > BATCH_CHARACTERS or len(last.entries) >= BATCH_ENTRIES:
                if len(self.batches) >= HELD_BATCHES:
                    self.flush()
                self.batches.append(last := Output(attempt=self.job.attempt, entries=[]))
            last.entries.append([entry.kind, piece])
            last.size += len(piece) + 1

    def tick(self) -> None:
        if time.monotonic() - self.flushed > FLUSH_SECONDS:
            self.flush()

    def flush(self) -> None:
        if self.batches:
            Output.objects.bulk_create(self.batches)
            announce(output_of=self.job.attempt.task_id)
        self.batches, self.flushed = [], time.monotonic()
        # Stored as soon as it is known, so that the conversation survives a crash.
        conversation = self.adapter.reply.conversation
        if self.keeps_conversation and conversation and conversation != self.job.task.conversation:
            self.job.task.conversation = conversation
            held = Task.objects.filter(pk=self.job.task.pk, attempts__in=holding(self.job.attempt))
            held.update(conversation=conversation)
