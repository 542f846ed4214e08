"""Codex, through `codex exec`."""

import json
import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from orchestration.agents.protocol import (
    MCP_NAME,
    MCP_TOKEN,
    Entry,
    Failure,
    Invocation,
    JsonLines,
    Reply,
    Request,
    Usage,
)
from orchestration.process.sandbox import Access, Store

# Codex gives a message and no code.
FAILURES = {
    r"hit your usage limit": Failure.USAGE_LIMIT,
    r"status 401|missing environment variable|refresh token": Failure.NOT_LOGGED_IN,
    r"quota exceeded": Failure.NO_CREDIT,
    r"429 too many requests": Failure.RATE_LIMIT,
    r"context window": Failure.CONTEXT_TOO_LONG,
    r"high demand|at capacity|status 5\d\d": Failure.PROVIDER_ERROR,
    r"stream disconnected|connection failed|idle timeout": Failure.CONNECTION,
    r"no rollout found": Failure.CONVERSATION_LOST,
}


class Codex(JsonLines):
    program = "codex"
    login_check = ["login", "status"]
    login_remedy = "Run `codex login`."
    reads = ["AGENTS.md"]

    def __init__(self) -> None:
        super().__init__()
        self.completed = False

    @classmethod
    def variables(cls) -> list[str]:
        return ["CODEX_HOME", "CODEX_CA_CERTIFICATE", "OPENAI_BASE_URL", *_key_names()]

    @classmethod
    def key_is_set(cls, env: dict[str, str]) -> bool:
        return any(env.get(name) for name in _key_names())

    @classmethod
    def access(cls) -> Access:
        folders = ["agents", "packages", "plugins", "prompts", "rules", "skills"]
        store = Store(
            _home(),
            settings={
                "config.toml": "",
                "AGENTS.md": "",
                "AGENTS.override.md": "",
                ".env": "",
                **dict.fromkeys(folders),
            },
            login="auth.json",
            state=["sessions", "*.jsonl", "*.sqlite*", "*.lock", "*-locks", "installation_id"],
        )
        return Access(stores=[store])

    def invocation(self, request: Request) -> Invocation:
        settings = [
            'approval_policy="never"',
            "shell_environment_policy.ignore_default_excludes=false",
            # A login shell would put the system's programs ahead of those that the checks run.
            "allow_login_shell=false",
            # The user's MCP servers may hold forge credentials.
            *(f"mcp_servers.{name}.enabled=false" for name in _user_config().get("mcp_servers", {})),
            # The change under review must not instruct its own reviewer.
            *([] if request.edits else ["project_doc_max_bytes=0"]),
            *(['web_search="live"'] if request.searches else []),
        ]
        if request.mcp:
            server = {"url": request.mcp, "bearer_token_env_var": MCP_TOKEN, "default_tools_approval_mode": "approve"}
            settings += [f"mcp_servers.{MCP_NAME}.{key}={json.dumps(value)}" for key, value in server.items()]
        # Dera's sandbox stands in for the CLI's own. On resume the model and sandbox revert unless they are repeated.
        argv = [*(request.command or [self.program]), "exec", "--json", "-C", str(request.worktree)]
        argv += ["-s", "danger-full-access", "--disable", "unbounded_connection_retries"]
        argv += [part for setting in settings for part in ("-c", setting)]
        if request.model:
            argv += ["-m", request.model]
        if request.schema:
            (request.scratch / "schema.json").write_text(json.dumps(request.schema))
            argv += ["--output-schema", str(request.scratch / "schema.json")]
        if request.resume:
            argv += ["resume", request.resume]
        self.reply.model = request.model
        prompt = request.prompt if request.resume else request.whole_prompt
        return Invocation([*argv, "-"], prompt, {})

    @classmethod
    def conversation(cls, name: str, command: list[str], model: str, worktree: Path) -> list[str]:
        # A daemon would run outside Dera's sandbox, or fail to start inside it.
        options = ["--no-daemon", "-C", str(worktree), "-s", "danger-full-access", *(["-m", model] if model else [])]
        # Otherwise it asks whether to trust the folder, and cannot save the answer in its read-only settings.
        options += ["-c", f'projects={{{json.dumps(str(worktree), ensure_ascii=False)}={{trust_level="untrusted"}}}}']
        return [*(command or [cls.program]), *(["resume", name] if name else []), *options]

    def handle(self, event: dict[str, Any]) -> Iterator[Entry]:
        match event:
            case {"type": "thread.started", "thread_id": thread}:
                self.reply.conversation = thread
            case {"type": "item.started", "item": {"type": "command_execution", "command": command}}:
                yield Entry("tool", command)
            case {"type": "item.completed", "item": {"type": "command_execution", "aggregated_output": output}}:
                yield Entry("result", output)
            case {"type": "item.completed", "item": {"type": "file_change", "changes": changes}}:
                yield from (Entry("tool", f"{change['kind']} {change['path']}") for change in changes)
            case {"type": "item.completed", "item": {"type": "mcp_tool_call", "tool": tool, "arguments": given}}:
                yield Entry("tool", f"{tool} {json.dumps(given, ensure_ascii=False)}")
            case {"type": "item.completed", "item": {"type": "agent_message", "text": text}}:
                self.reply.text = text
                yield Entry("message", text)
            case {"type": "error", "message": message} | {"item": {"type": "error", "message": message}}:
                yield Entry("log", message)
            case {"type": "turn.completed", "usage": usage}:
                self.completed, self.reply.usage = True, Usage(usage["input_tokens"], usage["output_tokens"])
            case {"type": "turn.failed", "error": {"message": message}}:
                self.completed, self.reply.detail = False, message

    def finish(self, status: int, stderr: str) -> Reply:
        reply = self.reply
        if status != 0 or not self.completed:
            reply.detail = reply.detail or stderr or f"exit status {status}"
            named = (name for pattern, name in FAILURES.items() if re.search(pattern, reply.detail, re.IGNORECASE))
            reply.failure, reply.retry_at = next(named, Failure.CRASH), reset_time(reply.detail, datetime.now())
        return reply


def reset_time(message: str, now: datetime) -> datetime | None:
    """The end of the minute in "try again at 11:38 AM" or "at Jan 5th, 2027 8:38 PM", which is in local time."""
    found = re.search(r"try again at (?:(\w{3} \d+)\w\w, (\d{4}) )?(\d+:\d\d [AP]M)", message)
    with suppress(ValueError):
        if found:
            day = f"{found[1]} {found[2]}" if found[1] else f"{now:%b %d %Y}"
            return (datetime.strptime(f"{day} {found[3]}", "%b %d %Y %I:%M %p") + timedelta(minutes=1)).astimezone()
    return None


def _home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")


def _key_names() -> list[str]:
    providers = _user_config().get("model_providers", {}).values()
    return ["CODEX_API_KEY", *(provider["env_key"] for provider in providers if "env_key" in provider)]


def _user_config() -> dict[str, Any]:
    try:
        return tomllib.loads((_home() / "config.toml").read_text())
    except (OSError, ValueError):  # Codex itself reports a broken file, and better.
        return {}
