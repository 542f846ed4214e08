"""Claude Code, in print mode."""

import json
import os
from collections.abc import Iterator
from datetime import UTC, datetime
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

READING = ["Read", "Glob", "Grep", "Bash"]
EDITING = [*READING, "Edit", "Write", "NotebookEdit", "WebFetch", "Skill"]
WEB = ["WebSearch", "WebFetch"]
# Dera's sandbox stands in for the CLI's own, and a repository's hooks are not run.
SETTINGS = {"disableAllHooks": True, "sandbox": {"enabled": False}}
# By the most specific signal first.
FAILURES = {
    "usage_limit_reached": Failure.USAGE_LIMIT,
    "resume_target_not_found": Failure.CONVERSATION_LOST,
    "connection_failed": Failure.CONNECTION,
    "request_timeout": Failure.CONNECTION,
    "prompt_too_long": Failure.CONTEXT_TOO_LONG,
    "authentication_failed": Failure.NOT_LOGGED_IN,
    "billing_error": Failure.NO_CREDIT,
    "model_not_found": Failure.UNKNOWN_MODEL,
    "rate_limit": Failure.RATE_LIMIT,
    "server_error": Failure.PROVIDER_ERROR,
    "error_max_turns": Failure.LIMIT_REACHED,
    "error_max_budget_usd": Failure.LIMIT_REACHED,
    "error_max_structured_output_retries": Failure.UNREADABLE,
}


class Claude(JsonLines):
    program = "claude"
    login_check = ["auth", "status"]
    login_remedy = "Run `claude auth login`."
    budgets = True
    reads = ["CLAUDE.md", ".claude/*"]

    def __init__(self) -> None:
        super().__init__()
        self.result: dict[str, Any] = {}
        self.last_error = ""

    @classmethod
    def variables(cls) -> list[str]:
        own = ["OAUTH_TOKEN", "USE_*", "SKIP_*", "DISABLE_*", "MAX_*"]
        return ["ANTHROPIC_*", "CLAUDE_CONFIG_DIR", "DISABLE_*", "API_TIMEOUT_MS", *(f"CLAUDE_CODE_{n}" for n in own)]

    @classmethod
    def access(cls) -> Access:
        folders = ["agents", "commands", "hooks", "local", "output-styles", "plugins", "rules", "skills"]
        store = Store(
            Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude"),
            settings={"settings.json": "{}\n", "CLAUDE.md": "", **dict.fromkeys(folders)},
            login=".credentials.json",
            state=["projects", "history.jsonl", "*.lock", "*.lock.*", ".set-aside-*"],
        )
        return Access(readable=[Path.home() / ".claude.json"], stores=[store])

    def invocation(self, request: Request) -> Invocation:
        tools = ",".join(_tools(request))
        server = {"type": "http", "url": request.mcp, "headers": {"Authorization": f"Bearer ${{{MCP_TOKEN}}}"}}
        system = request.scratch / "system.md"
        system.write_text(request.system)
        argv = [
            *(request.command or [self.program]),
            *("-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"),
            *("--settings", json.dumps(SETTINGS), "--strict-mcp-config", "--append-system-prompt-file", str(system)),
            *("--permission-mode", "acceptEdits", "--permission-prompts", "none"),
            *("--tools", tools, "--allowedTools", f"{tools},mcp__{MCP_NAME}"),
            *(["--mcp-config", json.dumps({"mcpServers": {MCP_NAME: server}})] if request.mcp else []),
            # The change under review must not configure its own reviewer.
            *([] if request.edits else ["--setting-sources", "user"]),
            *(["--model", request.model] if request.model else []),
            *(["--max-budget-usd", f"{max(request.usd, 0.01):.2f}"] if request.usd else []),
            *(["--json-schema", json.dumps(request.schema)] if request.schema else []),
            *(["--resume", request.resume] if request.resume else []),
        ]
        # Sent this way, a leading / runs no command and @path inlines no file.
        message = {"type": "user", "message": {"role": "user", "content": request.prompt}, "client_composed": True}
        env = {
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
            "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
            "CLAUDE_CODE_TMPDIR": str(request.scratch / "tmp"),
            "DISABLE_AUTOUPDATER": "1",
        }
        return Invocation(argv, json.dumps(message) + "\n", env)

    @classmethod
    def conversation(cls, name: str, command: list[str], model: str, worktree: Path) -> list[str]:
        options = ["--settings", json.dumps(SETTINGS), "--strict-mcp-config", *(["--model", model] if model else [])]
        return [*(command or [cls.program]), *options, *(["--resume", name] if name else [])]

    def handle(self, event: dict[str, Any]) -> Iterator[Entry]:
        match event:
            case {"type": "system", "subtype": "init"}:
                self.reply.conversation, self.reply.model = event["session_id"], event.get("model", "")
            case {"type": "system", "subtype": "api_retry"}:
                yield Entry("log", f"Retrying the request: {event.get('error', '')}")
            case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": epoch}}:
                self.reply.retry_at = datetime.fromtimestamp(epoch, UTC)
            case {"type": "assistant" | "user", "message": {"content": list(blocks)}}:
                self.last_error = event.get("error", "")
                yield from filter(None, map(_entry, blocks))
            case {"type": "result"}:
                self.result = event

    def finish(self, status: int, stderr: str) -> Reply:
        reply, result = self.reply, self.result
        if models := list(result.get("modelUsage", {}).values()):
            read = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
            reply.usage = Usage(
                input_tokens=sum(model.get(key, 0) for model in models for key in read),
                output_tokens=sum(model.get("outputTokens", 0) for model in models),
                usd=result.get("total_cost_usd") or None,
            )
        reply.text = (
            json.dumps(result["structured_output"]) if "structured_output" in result else result.get("result", "")
        )
        # An API failure comes with the subtype "success", and an interrupted run exits 0.
        if status != 0 or result.get("is_error", True):
            keys = ("api_error", "startup_failure_reason", "terminal_reason", "subtype")
            signals = [self.last_error, *(result.get(key) for key in keys)]
            reply.failure = next((name for signal, name in FAILURES.items() if signal in signals), Failure.CRASH)
            reply.detail = reply.text or "; ".join(result.get("errors", [])) or stderr or f"exit status {status}"
        return reply


def _tools(request: Request) -> list[str]:
    tools = []
    if request.edits:
        tools += request.tools or EDITING
    elif request.looks:
        tools += READING
    if request.searches:
        tools += WEB
    return list(dict.fromkeys(tools))


def _entry(block: dict[str, Any]) -> Entry | None:
    match block:
        case {"type": "text", "text": text}:
            return Entry("message", text)
        case {"type": "tool_use", "name": name, "input": given}:
            return Entry(
                "tool",
                f"{name} {given.get('command') or given.get('file_path') or json.dumps(given, ensure_ascii=False)}",
            )
        case {"type": "tool_result", "content": content}:
            return Entry(
                "result", content if isinstance(content, str) else "\n".join(p.get("text", "") for p in content)
            )
    return None
