import time
from collections import deque

from orchestration.agents.protocol import Adapter, Entry
from orchestration.engine.job import Job
from orchestration.engine.leases import holding
from orchestration.models import Output
from sdd.models import Task
from sdd.text import printable

FLUSH_SECONDS = 1.0


class Transcript:
    """Stores an agent's output in batches."""

    def __init__(self, job: Job, adapter: Adapter, *, keeps_conversation: bool) -> None:
        self.job, self.adapter, self.keeps_conversation = job, adapter, keeps_conversation
        self.entries: list[Entry] = []
        self.last_errors: deque[str] = deque(maxlen=20)
        self.flushed = time.monotonic()

    def stdout(self, line: str) -> None:
        self.entries += self.adapter.feed(line)

    def stderr(self, line: str) -> None:
        self.last_errors.append(line)
        self.entries.append(Entry("log", line))

    def tick(self) -> None:
        if time.monotonic() - self.flushed > FLUSH_SECONDS:
            self.flush()

    def flush(self) -> None:
        if self.entries:
            Output.objects.create(
                attempt=self.job.attempt, entries=[[kind, printable(text)] for kind, text in self.entries]
            )
        self.entries, self.flushed = [], time.monotonic()
        # Stored as soon as it is known, so that the conversation survives a crash.
        conversation = self.adapter.reply.conversation
        if self.keeps_conversation and conversation and conversation != self.job.task.conversation:
            self.job.task.conversation = conversation
            Task.objects.filter(pk=self.job.task.pk, attempts__in=holding(self.job.attempt)).update(
                conversation=conversation
            )
