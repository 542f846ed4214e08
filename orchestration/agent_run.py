"""Running one agent for a job: who it is, what it is told, and the record of what it said and cost."""

import os
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings

from kb.markers import LONGEST, Markers
from orchestration import accounts, caps, prompts, providers
from orchestration.agents import ADAPTERS
from orchestration.agents.definitions import Definition
from orchestration.agents.protocol import MCP_TOKEN, MCP_URL, Entry, Failure, Reply, Request
from orchestration.bob import drafts, epic_context
from orchestration.checks.install import set_up
from orchestration.checks.prove import commands
from orchestration.checks.warming import reserved_for
from orchestration.config import HANDLES
from orchestration.engine.job import Job, PhaseError
from orchestration.engine.leases import holding
from orchestration.engine.states import tell
from orchestration.git.worktrees import Worktree, borrow
from orchestration.knowledge import mcp
from orchestration.knowledge.briefing import Briefing
from orchestration.models import Checkpoint, Cost
from orchestration.process import environment
from orchestration.process.watch import End, Limits
from orchestration.room import is_confined, open_room
from orchestration.setup import executor_names
from orchestration.transcript import Transcript
from sdd import team
from sdd.models import EDITING, Phase
from sdd.plan import Mark
from sdd.text import printable
from sdd.verdicts import SCHEMA

INTERPRETER = re.compile(r"python[\d.]*|(ba|z|da)?sh|node|deno|bun|ruby|perl|php|uv")
CONSULTS = 2  # further turns
SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$")
ON_PAPER = {Phase.PLAN, Phase.VALIDATION, Phase.REDRAFT}  # Their agents read, and need nothing installed.
Schema = dict[str, Any] | None
INSTRUCTIONS = ["CLAUDE.md", "AGENTS.md", ".claude/CLAUDE.md", ".claude/rules"]


@contextmanager
def workplace(job: Job) -> Iterator[Worktree]:
    """A task keeps its worktree until it ends, so that the paths in its executor's conversation stay true."""
    if job.phase != Phase.ATTACH:  # Work that has to wait takes none.
        names = cast(job)
        providers.choose(job, job.config.agent(names))
        if job.session.checkpoints.filter(answer="", kind=Checkpoint.Kind.CAP).exists():
            caps.admit(job, next(filter(None, names)))
    owner = f"task-{job.attempt.task_id}" if job.attempt.task_id else ""
    with borrow(job.clone, "work", owner, reserved_for(job)) as worktree:
        worktree.save()  # what an attempt that was killed left there
        yield worktree


def numbered(criteria: list[str]) -> list[dict[str, str]]:
    return [{"id": str(number), "text": text} for number, text in enumerate(criteria, 1)]


def cast(job: Job) -> list[str]:
    """The names under which the job's agent is looked for. Nobody judges what they made themselves."""
    task, story = job.attempt.task, job.story
    if job.phase == Phase.PLAN:
        return team.names(job.task.agent)
    if job.phase in [*EDITING, Phase.ATTACH]:
        return executor_names(job.task.agent or job.session.agent)
    if job.phase in {Phase.VALIDATION, Phase.REDRAFT}:
        return team.names("po" if job.phase == Phase.VALIDATION else "sm")
    usual, gate = HANDLES[job.phase], team.names(story.quality_gate)
    if not story.key or job.phase == Phase.QA:
        return usual
    maker = team.names(task.agent if task else story.executor)
    others = [name for name in usual if name not in maker]
    if task and story.tasks.filter(mark=Mark.OPEN).count() > 1:
        return others if "kisuke" in others else others + gate
    return gate + [name for name in others if team.handle(name) not in team.TEAM]


class AgentRun:
    def __init__(self, job: Job, worktree: Worktree, commit: str, *, base: str) -> None:
        """The agent works on `commit`. The repository's instructions are those of `base`, which it has not edited."""
        self.job, self.worktree, self.base = job, worktree, base
        self.edits = job.phase in EDITING
        task, names = job.attempt.task, cast(job)
        self.name = next(filter(None, names))
        usual = job.config.agent(names)
        self.agent = usual if job.phase == Phase.ATTACH else providers.choose(job, usual)
        if self.agent is not usual:
            said = f"{usual.adapter} is at its usage limit, so its fallback, {self.agent.adapter}, does {job.phase}."
            tell(job.session, "note", said, task)
        self.adapter = ADAPTERS[str(self.agent.adapter)]
        defined = job.session.definitions
        built_in = team.TEAM[self.name].about if self.name in team.TEAM and not job.story.epic.source else ""
        self.definition = next(
            (Definition(**defined[name]) for name in names if name in defined), Definition(prompt=built_in)
        )
        self.briefing = Briefing(job, self.name)
        self.criteria = numbered(task.criteria if task else job.story.completion)
        self.setup, self.checks = commands(job, commit)
        # A failed set-up stops no agent: the executor may be about to mend it, and the checks have the last word.
        self.failed_setup = set_up(job, worktree, commit, None if job.phase in ON_PAPER else self.setup)
        if not self.edits:
            self._pin_script()

    def __call__(self, *, resume: str = "", role: str = "", schema: Schema = None, **context: Any) -> Reply:
        """`role` names the prompt, and is the phase unless given. Without a `schema`, a non-editor gives a verdict.

        An agent that ends its turn by consulting the knowledge base gets another, with the answers.
        """
        if resume and (not self.adapter.program or self._is_anothers(resume)):
            resume = ""
        for turn in range(CONSULTS + 1):
            try:
                reply = self._turn(resume, role, schema, context, answering=bool(turn and resume))
            finally:
                answered = self.briefing.act()
            if not answered or not self.consulted or (not self.edits and "{" in reply.text):
                break
            resume = reply.conversation
        self.briefing.keep_answers()
        return reply

    def _turn(self, resume: str, role: str, schema: Schema, context: dict[str, Any], *, answering: bool) -> Reply:
        job, task, limits = self.job, self.job.attempt.task, self.job.config.limits
        adapter, role = self.adapter(), role or job.phase
        first_step = role == Phase.REPRODUCE  # To a program, it is development like any other.
        context = (
            context
            | self.briefing.context()
            | {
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
        )
        system = {"definition": self.definition.prompt, "instructions": self._instructions()}
        names = ["consult"] if answering else [role, "reference"]
        prompt = "\n".join(prompts.render(name, job.session.prompts, **context) for name in names).rstrip() + "\n"
        variables = accounts.variables(job.session, self.adapter)
        own, given = self._mcp(), environment.inherited([*variables, *job.config.sandbox.env])
        keys = [value for name, value in (given | own).items() if SECRET_NAME.search(name) and len(value) >= 12]
        transcript = Transcript(job, adapter, keeps_conversation=self.edits, take=self.briefing.take, keys=keys)
        cost = caps.book(job, self.name, str(self.agent.adapter), budgets=adapter.budgets)
        with open_room(job, self.worktree) as room:
            request = Request(
                role=Phase.DEVELOP if first_step else role,
                step=role if first_step else "",
                story=task.key.removeprefix("spec-") if task and task.role == "spec" else job.story.key,
                searches=team.handle(self.name) == team.RESEARCHER,
                prompt=self.briefing.expand(prompt),
                mcp=own.get(MCP_URL, ""),
                system=self.briefing.expand(prompts.render("system", job.session.prompts, **context, **system)),
                worktree=self.worktree.path,
                scratch=room.scratch,
                edits=self.edits,
                task=task.key if task and not task.role else None,
                criteria=self.criteria,
                schema=None if self.edits else schema or SCHEMA,
                resume=resume,
                # A definition's model is one of Claude's.
                model=(job.task.model_for(self.agent.adapter) if self.edits else "")
                or self.agent.model
                or (self.definition.model if self.agent.adapter == "claude" else ""),
                command=self.agent.command,
                tools=self.definition.tools,
                usd=cost.allowed_usd,
            )
            argv, stdin, env = adapter.invocation(request)
            (room.scratch / "stdin").write_text(stdin)
            succeeded, began = False, time.monotonic()  # a clock that stops while the machine sleeps
            try:
                ended = room.run(
                    argv,
                    env=env | own,
                    variables=variables,
                    access=adapter.access() if is_confined(job) else None,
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
            except BaseException:
                adapter.finish(1, "")  # An interrupted run has cost something too.
                raise
            finally:
                transcript.flush(last=True)
                caps.settle(cost, adapter.reply, time.monotonic() - began)
                self._ended(success=succeeded)
        if (ended.end == End.TIMEOUT and cost.allowed_seconds < job.seconds) or (
            reply.failure == Failure.LIMIT_REACHED and (cost.usd or 0) >= cost.allowed_usd - 0.01
        ):
            raise caps.Capped(self.name)
        if ended.end != End.EXITED:
            raise PhaseError(
                ended.end, "Dera stopped the agent at this limit. `limits` or `timeouts` in the settings moves it."
            )
        if reply.failure:
            providers.take_note(self.agent, reply)
            raise PhaseError(reply.failure, transcript.clean(reply.detail), adapter=str(self.agent.adapter))
        ending = Markers()
        ending.take(reply.text[-LONGEST:])
        self.consulted, reply.text = (
            bool(ending.questions or ending.tools),
            transcript.clean(reply.text, guess=not schema),
        )
        return reply

    def _is_anothers(self, conversation: str) -> bool:
        return Cost.objects.filter(conversation=conversation).exclude(adapter=str(self.agent.adapter)).exists()

    def _mcp(self) -> dict[str, str]:
        """The variables with which it reaches the knowledge base."""
        if not (self.briefing.enabled and settings.DERA_URL):
            return {}
        direct = ",".join(
            filter(
                None, [os.environ.get("NO_PROXY") or os.environ.get("no_proxy"), urlsplit(settings.DERA_URL).hostname]
            )
        )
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

    def _pin_script(self) -> None:
        """A reviewer that is a script in the repository runs as the user has it, not as the change rewrote it."""
        program, *arguments = self.agent.command or [""]
        operands = (
            word for word in arguments if word != "run" and not word.startswith("-") and not INTERPRETER.fullmatch(word)
        )
        script = next(operands, "") if INTERPRETER.fullmatch(Path(program).name) else program * ("/" in program)
        original, copy = self.job.checkout.path / script, self.worktree.path / script
        committed = self.job.session.is_away and script and self.job.clone.read(self.job.session.epic.base, script)
        if committed:  # The user's working tree is on another machine.
            with tempfile.NamedTemporaryFile() as file:
                file.write(committed.encode(errors="surrogateescape"))
                file.flush()
                os.fchmod(file.fileno(), 0o755)
                self.worktree.pin(script, Path(file.name))
        if original != copy and original.is_file():
            self.worktree.pin(script, original)

    def _instructions(self) -> dict[str, str]:
        clone, skipped = self.job.clone, self.adapter.reads if self.edits else []
        listed = [
            line.partition("\t") for line in clone.git.names("ls-tree", "-r", "-z", self.base, "--", *INSTRUCTIONS)
        ]
        # A link, such as AGENTS.md to CLAUDE.md, repeats another file.
        files = [path for meta, _, path in listed if meta.startswith("100") and path.endswith(".md")]
        wanted = [path for path in files if not any(fnmatch(path, pattern) for pattern in skipped)]
        return {printable(path): printable(clone.read(self.base, path) or "") for path in wanted}
