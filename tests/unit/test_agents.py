import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from orchestration.agents import ADAPTERS, definitions
from orchestration.agents.codex import reset_time

STREAMS = Path(__file__).parent.parent / "fixtures/agent-streams"
INDEX = json.loads((STREAMS / "index.json").read_text())
OUTCOMES = {
    None: "mcp permission-denied resume schema-never-called schema-not-satisfied "
    "structured-output success-edits retry-then-success",
    "not_logged_in": "401 not-logged-in missing-key",
    "rate_limit": "429",
    "provider_error": "500 529 503-overloaded",
    "limit_reached": "budget-exceeded max-turns",
    "connection": "connection-dropped connection-refused",
    "context_too_long": "context-too-long",
    "no_credit": "credit-balance quota",
    "conversation_lost": "resume-unknown",
    "unreadable": "schema-invalid",
    "crash": "sigint sigterm",
    "unknown_model": "unknown-model",
    "usage_limit": "usage-limit",
}


def replay(name, noise=()):
    adapter = ADAPTERS[name.partition("-")[0]]()
    entries = [entry for line in [*noise, *(STREAMS / name).read_text().splitlines()] for entry in adapter.feed(line)]
    return adapter.finish(INDEX[name]["exit_code"], INDEX[name]["stderr"]), entries


@pytest.mark.parametrize("name", INDEX)
def test_each_recorded_stream_has_its_named_outcome(name):
    case = name.removesuffix(".jsonl").partition("-")[2]
    [expected] = [outcome for outcome, cases in OUTCOMES.items() if case in cases.split()]
    assert replay(name)[0].failure == expected


@pytest.mark.parametrize(("cli", "tokens", "usd"), [("claude", (4000, 400), 0.024), ("codex", (3000, 300), None)])
def test_a_good_run_gives_text_usage_and_a_transcript_despite_noise(cli, tokens, usd):
    reply, entries = replay(
        f"{cli}-success-edits.jsonl",
        noise=["warning", "[]", '{"type": "new"}', '{"type": "assistant", "message": {"content": [1]}}'],
    )
    assert (reply.text, reply.usage.input_tokens, reply.usage.output_tokens, reply.usage.usd) == ("Done.", *tokens, usd)
    assert reply.conversation
    assert {entry.kind for entry in entries} == {"log", "tool", "result", "message"}


def test_a_usage_limit_says_when_it_resets():
    assert replay("claude-usage-limit.jsonl")[0].retry_at == datetime.fromtimestamp(1798889910, UTC)
    now = datetime(2027, 1, 2, 9)
    assert reset_time("or try again at 11:38 AM.", now) == datetime(2027, 1, 2, 11, 39).astimezone()
    assert reset_time("try again at Jan 5th, 2027 8:38 PM.", now) == datetime(2027, 1, 5, 20, 39).astimezone()


def test_definitions_as_people_write_them(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (tmp_path / ".claude/agents").mkdir(parents=True)
    text = "\ufeff---\nname: go-expert\ndescription: Use when: <example>x</example>\n"
    text += "model: opus\ntools:\n  - Read\n  - Bash(go:*)\n---\nWrite Go.\n"
    (tmp_path / ".claude/agents/go.md").write_text(text, newline="\r\n")
    found = definitions.find(tmp_path)
    assert (
        found["go"]
        == found["go-expert"]
        == definitions.Definition(prompt="Write Go.", model="opus", tools=["Read", "Bash"])
    )
