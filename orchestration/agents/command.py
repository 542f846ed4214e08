"""Any program as an agent: the prompt on standard input, the brief in the file that DERA_BRIEF names."""

import json
from collections import deque
from collections.abc import Iterator

from orchestration.agents.protocol import Adapter, Entry, Failure, Invocation, Reply, Request

REPLY_CHARACTERS = 1_000_000  # A verdict is looked for in the end of the output.


class Command(Adapter):
    def __init__(self) -> None:
        super().__init__()
        self.lines: deque[str] = deque()
        self.size = 0

    def invocation(self, request: Request) -> Invocation:
        brief = request.scratch / "brief.json"
        facts = {"role": request.role, "task": request.task, "criteria": request.criteria, "schema": request.schema}
        more = {"story": request.story, "step": request.step}
        brief.write_text(json.dumps(facts | {name: value for name, value in more.items() if value}))
        return Invocation(request.command, request.whole_prompt, {"DERA_BRIEF": str(brief)})

    def feed(self, line: str) -> Iterator[Entry]:
        self.lines.append(line)
        self.size += len(line) + 1
        while self.size > REPLY_CHARACTERS:
            self.size -= len(self.lines.popleft()) + 1
        yield Entry("output", line)

    def finish(self, status: int, stderr: str) -> Reply:
        self.reply.text = "\n".join(self.lines)
        if status != 0:
            self.reply.failure, self.reply.detail = Failure.CRASH, f"exit status {status}\n{stderr}".strip()
        return self.reply
