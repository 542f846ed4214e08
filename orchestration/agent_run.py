"""Running one agent for a job: what it is told, and the record of what it said and cost."""

import os
import re
import time
from fnmatch import fnmatch
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from django.conf import settings

from kb.markers import LONGEST, Markers
from orchestration import caps, casting, payers, prompts, providers
from orchestration.agents import ADAPTERS
from orchestration.agents.protocol import MCP_TOKEN, MCP_URL, Adapter, Entry, Failure, Reply, Request
from orchestration.bob import drafts, epic_context
from orchestration.checks.install import set_up
from orchestration.checks.prove import commands
from orchestration.engine.job import Job, PhaseError
from orchestration.engine.leases import holding
from orchestration.engine.states import tell
from orchestration.git.worktrees import Worktree
from orchestration.knowledge import mcp
from orchestration.knowledge.briefing import Briefing
from orchestration.models import Cost
from orchestration.process import environment
from orchestration.process.watch import End, Exit, Limits
from orchestration.room import Room, open_room
from orchestration.transcript import Transcript
from orchestration.workplace import pin_script
from sdd import team
from sdd.models import EDITING, Phase
from sdd.text import printable
from sdd.verdicts import SCHEMA

CONSULTS = 2  # further turns
SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$")
ON_PAPER = {Phase.PLAN, Phase.VALIDATION, Phase.REDRAFT}  # Their agents read, and need nothing installed.
Schema = dict[str, Any] | None
INSTRUCTIONS = ["CLAUDE.md", "AGENTS.md", ".claude/CLAUDE.md", ".claude/rules"]


def numbered(criteria: list[str]) -> list[dict[str, str]]:
    return [{"id": str(number), "text": text} for number, text in enumerate(criteria, 1)]


class Prompt(NamedTuple):
    user: str
    system: str


class AgentRun:
    def __init__(self, job: Job, worktree: Worktree, commit: str, *, base: str) -> None:
        """The agent works on `commit`. The repository's instructions are those of `base`, which it has not edited."""
        self.job, self.worktree, self.base = job, worktree, base
        self.edits = job.phase in EDITING
        task, names = job.attempt.task, casting.names(job)
        self.name = casting.first(names)
        usual = job.config.agent(names)
        self.agent = usual if job.phase == Phase.ATTACH else providers.choose(job, usual)
        if self.agent is not usual:
            said = f"{usual.adapter} is at its usage limit, so its fallback, {self.agent.adapter}, does {job.phase}."
            tell(job.session, "note", said, task)
        self.adapter = ADAPTERS[str(self.agent.adapter)]
        self.definition = casting.definition(job, names)
        self.briefing = Briefing(job, self.name)
        self.criteria = numbered(task.criteria if task else job.story.completion)
        self.setup, self.checks = commands(job, commit)
        # A failed set-up stops no agent: the executor may be about to mend it, and the checks have the last word.
        self.failed_setup = set_up(job, worktree, commit, None if job.phase in ON_PAPER else self.setup)
        if not self.edits:
            pin_script(job, worktree, self.agent.command)

    def __call__(self, *, resume: str = "", role: str = "", schema: Schema = None, **context: Any) -> Reply:
        """`role` names the prompt, and is the phase unless given. Without a `schema`, a non-editor gives a verdict.

        An agent that ends its turn by consulting the knowledge base gets another, with the answers.
        """
        if resume and (not self.adapter.program or self._is_anothers(resume)):
            resume = ""
        for turn in range(CONSULTS + 1):
            try:
                prompt = self._prompt(role or self.job.phase, context, resume=resume, answering=bool(turn and resume))
                reply = self._turn(role or self.job.phase, prompt, schema, resume)
            finally:
                answered = self.briefing.act()
            if not answered or not self.consulted or (not self.edits and "{" in reply.text):
                break
            resume = reply.conversation
        self.briefing.keep_answers()
        return reply

    def _prompt(self, role: str, given: dict[str, Any], *, resume: str, answering: bool) -> Prompt:
        job, task = self.job, self.job.attempt.task
        context = given | self.briefing.context()
        context |= {
            "task": task,
            "epic": job.session.epic,
            "story": job.story,
            "epic_context": epic_context.of(job.story),
            "uncommitted": drafts.uncommitted(job.story) | job.story.edited_for(task),
            "assisted": job.session.is_assisted,
            "criteria": self.criteria,
            "checks": self.checks,
            "setup": self.setup,
            "failed_setup": self.failed_setup,
            "old_failures": [test for tests in job.story.old_failures.values() for test in tests],
            "language": job.config.default_language,
            "base": self.base,
            "resumed": bool(resume),
        }
        names = ["consult"] if answering else [role, "reference"]
        user = "\n".join(prompts.render(name, job.session.prompts, **context) for name in names).rstrip() + "\n"
        context |= {"definition": self.definition.prompt, "instructions": self._instructions()}
        system = prompts.render("system", job.session.prompts, **context)
        return Prompt(self.briefing.expand(user), self.briefing.expand(system))

    def _turn(self, role: str, prompt: Prompt, schema: Schema, resume: str) -> Reply:
        job, task, adapter = self.job, self.job.attempt.task, self.adapter()
        variables, own = payers.variables(job.session, self.adapter), self._mcp()
        given = environment.inherited([*variables, *job.config.sandbox.env]) | own
        keys = [value for name, value in given.items() if SECRET_NAME.search(name) and len(value) >= 12]
        transcript = Transcript(job, adapter, keeps_conversation=self.edits, take=self.briefing.take, keys=keys)
        first_step = role == Phase.REPRODUCE  # To a program, it is development like any other.
        with open_room(job, self.worktree) as room:
            cost = caps.book(job, self.name, str(self.agent.adapter), budgets=adapter.budgets)
            request = Request(
                role=Phase.DEVELOP if first_step else role,
                step=role if first_step else "",
                story=task.key.removeprefix("spec-") if task and task.role == "spec" else job.story.key,
                searches=team.handle(self.name) == team.RESEARCHER,
                prompt=prompt.user,
                system=prompt.system,
                mcp=own.get(MCP_URL, ""),
                worktree=self.worktree.path,
                scratch=room.scratch,
                edits=self.edits,
                task=task.key if task and not task.role else None,
                criteria=self.criteria,
                schema=None if self.edits else schema or SCHEMA,
                resume=resume,
                model=self._model(),
                command=self.agent.command,
                tools=self.definition.tools,
                usd=cost.allowed_usd,
            )
            ended, reply = self._watch(room, adapter, request, transcript, cost, own, variables)
        self._raise_if_failed(ended, reply, cost, transcript)
        ending = Markers()
        ending.take(reply.text[-LONGEST:])
        self.consulted = bool(ending.questions or ending.tools)
        reply.text = transcript.clean(reply.text, guess=not schema)
        return reply

    def _watch(
        self,
        room: Room,
        adapter: Adapter,
        request: Request,
        transcript: Transcript,
        cost: Cost,
        own: dict[str, str],
        variables: list[str],
    ) -> tuple[Exit, Reply]:
        """However it ends, its output is stored and its cost is settled."""
        limits, succeeded = self.job.config.limits, False
        began = time.monotonic()  # a clock that stops while the machine sleeps
        try:
            argv, stdin, env = adapter.invocation(request)
            (room.scratch / "stdin").write_text(stdin)
            ended = room.run(
                argv,
                env=env | own,
                variables=variables,
                access=adapter.access() if self.job.session.is_confined else None,
                stdin=room.scratch / "stdin",
                limits=Limits(cost.allowed_seconds, limits.silence_seconds, int(limits.output_mb * 1e6)),
                on_stdout=transcript.stdout,
                on_stderr=transcript.stderr,
                on_tick=transcript.tick,
                on_start=self._started,
            )
            if ended.end != End.EXITED:
                transcript.add(Entry("log", f"Dera stopped the agent here: {ended.end.replace('_', ' ')}."))
            reply = adapter.finish(ended.code, "\n".join(transcript.last_errors))
            succeeded = ended.end == End.EXITED and not reply.failure
            return ended, reply
        except BaseException:
            adapter.finish(1, "")  # An interrupted run has cost something too.
            raise
        finally:
            transcript.flush(last=True)
            caps.settle(cost, adapter.reply, time.monotonic() - began)
            self._ended(success=succeeded)

    def _raise_if_failed(self, ended: Exit, reply: Reply, cost: Cost, transcript: Transcript) -> None:
        out_of_time = ended.end == End.TIMEOUT and cost.allowed_seconds < self.job.seconds
        out_of_money = reply.failure == Failure.LIMIT_REACHED and (cost.usd or 0) >= cost.allowed_usd - 0.01
        if out_of_time or out_of_money:
            raise caps.Capped(self.name)
        if ended.end != End.EXITED:
            said = "Dera stopped the agent at this limit. `limits` or `timeouts` in the settings moves it."
            raise PhaseError(ended.end, said)
        if reply.failure:
            providers.take_note(self.agent, reply)
            raise PhaseError(reply.failure, transcript.clean(reply.detail), adapter=str(self.agent.adapter))

    def _model(self) -> str:
        """The task's, the settings' or the definition's, which is one of Claude's."""
        planned = self.job.task.model_for(self.agent.adapter) if self.edits else ""
        return planned or self.agent.model or (self.definition.model if self.agent.adapter == "claude" else "")

    def _is_anothers(self, conversation: str) -> bool:
        return Cost.objects.filter(conversation=conversation).exclude(adapter=str(self.agent.adapter)).exists()

    def _mcp(self) -> dict[str, str]:
        """The variables with which it reaches the knowledge base."""
        if not (self.briefing.enabled and settings.DERA_URL):
            return {}
        unproxied = [os.environ.get("NO_PROXY") or os.environ.get("no_proxy"), urlsplit(settings.DERA_URL).hostname]
        direct = ",".join(filter(None, unproxied))
        tools = {MCP_URL: f"{settings.DERA_URL}/mcp", MCP_TOKEN: mcp.credential(self.job.attempt)}
        return tools | {"NO_PROXY": direct, "no_proxy": direct}

    def _started(self, pid: int) -> None:
        job, self.started = self.job, time.monotonic()
        job.attempt.pid = pid
        holding(job.attempt).update(pid=pid, agent=self.name)
        facts = {"agent": self.name, "pid": pid, "task": str(job.work)}
        tell(job.session, "agent_started", f"@{self.name} began {job.phase}", job.attempt.task, **facts)

    def _ended(self, *, success: bool) -> None:
        job = self.job
        if job.attempt.pid:
            seconds = round(time.monotonic() - self.started, 3)
            facts = {"agent": self.name, "pid": job.attempt.pid, "success": success, "duration": seconds}
            tell(job.session, "agent_ended", f"@{self.name} ended {job.phase}", job.attempt.task, **facts)

    def _instructions(self) -> dict[str, str]:
        clone, skipped = self.job.clone, self.adapter.reads if self.edits else []
        # A link, such as AGENTS.md to CLAUDE.md, repeats another file.
        files = [path for path in clone.plain_files(self.base, INSTRUCTIONS) if path.endswith(".md")]
        wanted = [path for path in files if not any(fnmatch(path, pattern) for pattern in skipped)]
        return {printable(path): printable(clone.read(self.base, path) or "") for path in wanted}
