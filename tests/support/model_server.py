"""A scripted model behind the Anthropic Messages and OpenAI Responses APIs, on loopback.

`respond(turn)` returns ("shell", command), ("file", (name, text)), ("text", text), ("verdict", object),
("mcp", (tool, arguments)) or ("error", status).
"""

import json
import re
import threading
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKENS = {"input_tokens": 1000, "output_tokens": 100}
# Codex waits 30 s at most for a command, and then leaves it to the model to wait on.
UNFINISHED = re.compile(r"Process running with session ID (\d+)")


@dataclass
class Turn:
    prompts: list[str]  # Dera's prompts in this conversation
    results: list[str]  # what tools returned since the last of them
    body: dict
    unfinished: int | None = None  # Codex's number for a command that is still running

    @property
    def heading(self):
        return next(line for line in self.prompts[-1].splitlines() if line.startswith(HEADINGS))


HEADINGS = (
    "# Implement task",
    "# Correct task",
    "# Repair task",
    "# QA for task",
    "# Tech review of",
    "# Completion of",
    "# Planning:",
    "# Validation of story",
    "# Knowledge:",
    "## Answers from",
)


def read_turn(body):
    turn = Turn([], [], body)
    for item in body.get("messages") or body["input"]:
        content = item.get("content") or [item]
        for part in [{"text": content}] if isinstance(content, str) else content:
            if part.get("type") in {"tool_result", "function_call_output", "custom_tool_call_output"}:
                earlier = turn.results.pop() if turn.unfinished is not None else ""
                turn.results.append(earlier + json.dumps(part))
                turn.unfinished = int(found[1]) if (found := UNFINISHED.search(json.dumps(part))) else None
            elif item.get("role") == "user" and any(heading in part.get("text", "") for heading in HEADINGS):
                turn.prompts, turn.results = [*turn.prompts, part["text"]], []
    return turn


def messages_stream(kind, value, model):
    name = uuid.uuid4().hex
    if kind == "text":
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": value}
    else:
        tool, given = ("Bash", {"command": value}) if kind == "shell" else ("StructuredOutput", value)
        if kind == "file":
            tool, given = "Write", {"file_path": value[0], "content": value[1]}
        elif kind == "mcp":
            tool, given = f"mcp__dera_kb__{value[0]}", value[1]
        block = {"type": "tool_use", "id": f"toolu_{name}", "name": tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(given)}
    message = {
        "id": f"msg_{name}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [],
        "usage": TOKENS,
    }
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "end_turn" if kind == "text" else "tool_use"},
            "usage": TOKENS,
        },
        {"type": "message_stop"},
    ]


def responses_stream(kind, value, _model):
    name = uuid.uuid4().hex
    if kind == "shell":
        arguments = json.dumps({"cmd": value, "yield_time_ms": 30_000})
        item = {"type": "function_call", "call_id": f"call_{name}", "name": "exec_command", "arguments": arguments}
    elif kind == "wait":
        arguments = json.dumps({"session_id": value, "yield_time_ms": 30_000})
        item = {"type": "function_call", "call_id": f"call_{name}", "name": "write_stdin", "arguments": arguments}
    elif kind == "mcp":
        item = {"type": "function_call", "call_id": f"call_{name}", "namespace": "mcp__dera_kb", "name": value[0]}
        item["arguments"] = json.dumps(value[1])
    elif kind == "file":
        patch = f"*** Begin Patch\n*** Add File: {value[0]}\n+{value[1]}*** End Patch"
        item = {"type": "custom_tool_call", "call_id": f"call_{name}", "name": "apply_patch", "input": patch}
    else:
        content = [{"type": "output_text", "text": value if kind == "text" else json.dumps(value)}]
        item = {"type": "message", "role": "assistant", "id": f"msg_{name}", "content": content}
    usage = TOKENS | {"total_tokens": sum(TOKENS.values())}
    return [
        {"type": "response.created", "response": {"id": f"resp_{name}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{name}", "usage": usage}},
    ]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        stream = {"messages": messages_stream, "responses": responses_stream}.get(
            self.path.split("?")[0].split("/")[-1]
        )
        if stream is None:
            return self.send_error(404)
        turn = read_turn(body)
        self.server.turns.append(turn)
        kind, value = self.server.respond(turn) if turn.unfinished is None else ("wait", turn.unfinished)
        if kind == "error":
            return self.send_error(value)
        text = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in stream(kind, value, body["model"]))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        return self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


class ModelServer(ThreadingHTTPServer):
    def __init__(self, respond):
        super().__init__(("127.0.0.1", 0), Handler)
        self.respond, self.turns, self.url = respond, [], f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def connect(self, world, cli):
        """Point one CLI at this server, with a dummy key, and keep it from calling anywhere else."""
        if cli == "claude":
            world.env |= {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": "dummy", "CLAUDE_CODE_MAX_RETRIES": "0"}
            world.env |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_TELEMETRY": "1"}
            return
        world.env["SCRIPTED_KEY"] = "dummy"
        (world.home / ".codex").mkdir()
        (world.home / ".codex/config.toml").write_text(
            'model_provider = "scripted"\ncheck_for_update_on_startup = false\n'
            "[analytics]\nenabled = false\n[features]\nplugins = false\napps = false\n"
            f'[model_providers.scripted]\nname = "scripted"\nbase_url = "{self.url}/v1"\nenv_key = "SCRIPTED_KEY"\n'
            'wire_api = "responses"\nrequest_max_retries = 0\nstream_max_retries = 0\n'
        )
