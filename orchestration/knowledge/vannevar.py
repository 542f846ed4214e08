"""Vannevar's model: a local llama.cpp server if one is up, and otherwise the agent CLI."""

import json
import os
import tempfile
import threading
import urllib.request
from collections import deque
from contextlib import nullcontext
from http.client import HTTPException
from pathlib import Path
from typing import Any

from django.conf import settings

from kb import health, secrets
from kb.models import ModelRun
from kb.oracle import Unavailable, Wanted
from orchestration import prompts, setup
from orchestration.agents import ADAPTERS, replies
from orchestration.agents.protocol import Reply, Request, Usage
from orchestration.engine.job import PhaseError
from orchestration.git.checkout import Checkout
from orchestration.git.run import Git
from orchestration.models import Agent
from orchestration.process import environment
from orchestration.process.sandbox import Access
from orchestration.process.watch import End, Limits, watch
from orchestration.room import sandboxed
from sdd.errors import BadInput
from sdd.models import Project
from sdd.text import printable
from sdd.verdicts import Unreadable

NAMES = ["vannevar", "knowledge"]
LIGHT_MODEL = {"claude": "haiku"}
TRIES, SECONDS, ANSWER_TOKENS = 2, 600, 2000
# A small model would otherwise go on with one list or text until it is cut off.
LOCAL_BOUNDS = {"array": {"maxItems": 8}, "string": {"maxLength": 300}}
UNBOUNDED = {"answer", "instructions"}
UNPRICED_RUNS = 100  # a day, where the cap in dollars cannot be applied
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Vannevar:
    def __init__(self, project: Project) -> None:
        self.project, self.root = project, Path(project.path)

    def __call__(self, prompt: str, shape: type[Wanted], **context: Any) -> Wanted:
        try:
            found = setup.read(self.root, environment.own_path(), Agent.for_checkout(self.root))
        except BadInput as error:
            raise Unavailable(str(error)) from None
        schema, fault = replies.schema_of(shape), ""
        own = next((found.definitions[name].prompt for name in NAMES if name in found.definitions), "")
        system = prompts.render("vannevar", found.prompts, definition=own, language=found.config.default_language)
        for _ in range(TRIES):
            self._check_cap(found.config.kb.daily_usd)
            text = prompts.render(prompt, found.prompts, form=schema, unreadable=fault, **context)
            reply = _local(system, text, schema) or self._agent(found, prompt, system, text, schema)
            used = reply.usage or Usage()
            spent = {"tokens": used.input_tokens + used.output_tokens, "usd": used.usd}
            ModelRun.objects.create(project=self.project, purpose=prompt, model=printable(reply.model), **spent)
            if reply.failure:
                raise Unavailable(f"Vannevar's agent failed: {secrets.scrub(printable(reply.detail))[-300:]}")
            try:
                return replies.parse(reply.text, shape)
            except Unreadable as error:
                fault = str(error)[:300]
        raise Unavailable(f"The model's answer could not be used, so nothing was changed: {fault}")

    def _check_cap(self, usd: float) -> None:
        today = health.spent_today(self.project)
        if today["usd"] >= usd or today["runs"] - today["priced"] >= UNPRICED_RUNS:
            raise Unavailable("Vannevar has reached his daily cap (`kb.daily_usd`).")

    def _agent(self, found: setup.Setup, role: str, system: str, prompt: str, schema: dict[str, Any]) -> Reply:
        """In an empty folder, confined like any agent, and with no tools where the CLI allows that."""
        try:
            agent = found.settle(self.root, NAMES)
        except BadInput as error:
            raise Unavailable(f"No llama.cpp server is up. {error}") from None
        adapter, errors = ADAPTERS[str(agent.adapter)](), deque[str](maxlen=10)
        chosen = next((found.config.agents[name].model for name in NAMES if name in found.config.agents), "")
        (settings.DERA_HOME / "tmp").mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=settings.DERA_HOME / "tmp", ignore_cleanup_errors=True) as name:
            scratch, cwd = Path(name), Path(name) / "tmp"
            Git(scratch)("init", "--quiet", "--template=", str(cwd))  # Codex runs in a repository alone.
            command = [str(self.root / word) if os.path.isfile(self.root / word) else word for word in agent.command]  # noqa: PTH113
            model = chosen or LIGHT_MODEL.get(str(agent.adapter), agent.model)
            given: dict[str, Any] = {"system": system, "schema": schema, "model": model, "command": command}
            argv, stdin, own = adapter.invocation(
                Request(role, prompt, cwd, scratch, edits=False, looks=False, **given)
            )
            account = found.accounts.get(adapter.program)
            patterns = [*(account.patterns(type(adapter)) if account else []), *found.config.sandbox.env]
            env = environment.build(search_path=found.search_path, patterns=patterns, temp=cwd, cache=cwd) | own
            (scratch / "stdin").write_text(stdin)
            access, chosen_sandbox = Access(writable=[scratch]) + adapter.access(), found.config.sandbox
            confined = sandboxed(argv, env, cwd, Checkout(self.root), chosen_sandbox, access)
            try:
                with confined if chosen_sandbox.enabled else nullcontext(argv) as wrapped:
                    ended = watch(
                        wrapped,
                        env=env,
                        cwd=cwd,
                        stdin=scratch / "stdin",
                        limits=Limits(SECONDS, SECONDS, 10**7),
                        stop=threading.Event(),
                        on_stdout=lambda line: errors.extend(e.text for e in adapter.feed(line) if e.kind == "log"),
                        on_stderr=errors.append,
                    )
            except PhaseError as error:
                raise Unavailable(error.detail) from None
        reply = adapter.finish(ended.code if ended.end == End.EXITED else 1, "\n".join(errors))
        reply.model = reply.model or str(agent.adapter)
        return reply


def _local(system: str, prompt: str, schema: dict[str, Any]) -> Reply | None:
    """None unless a llama.cpp server answers. Whatever else listens there is sent nothing."""
    url = settings.LLAMACPP_URL.rstrip("/").removesuffix("/v1")
    schema = json.loads(json.dumps(schema), object_hook=_bounded)
    body = {
        "messages": [{"role": "system", "content": system}, {"role": "user", "content": prompt}],
        "response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}},
        "max_tokens": ANSWER_TOKENS,
        "temperature": 0.2,
    }
    try:
        with DIRECT.open(f"{url}/props", timeout=2) as response:
            if "default_generation_settings" not in json.load(response):
                return None
        request = urllib.request.Request(f"{url}/v1/chat/completions", json.dumps(body).encode())
        request.add_header("Content-Type", "application/json")
        with DIRECT.open(request, timeout=SECONDS) as response:
            answer = json.load(response)
        usage = Usage(answer["usage"]["prompt_tokens"], answer["usage"]["completion_tokens"], usd=0)
        return Reply(
            answer["choices"][0]["message"]["content"] or "",
            model=f"llama.cpp {Path(answer['model']).name}",
            usage=usage,
        )
    except (OSError, HTTPException, ValueError, LookupError, TypeError):
        return None


def _bounded(part: dict[str, Any]) -> dict[str, Any]:
    for name in UNBOUNDED & part.keys():
        del part[name]["maxLength"]
    return part | LOCAL_BOUNDS.get(str(part.get("type")), {})
