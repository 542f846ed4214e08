import pytest

from orchestration import config, layers
from sdd.errors import BadInput


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))

    def read(text):
        (tmp_path / config.FOLDER).mkdir(exist_ok=True)
        (tmp_path / config.FILE).write_bytes(text.encode())
        resolved = layers.resolve(tmp_path)
        return resolved.config, resolved.notes

    return read


def test_a_file_as_people_type_it(load):
    text = "\ufeffsetup:\nchecks:\n  test: true\nmax_parallel: '2'\nsandbox: {enabled: no}\nlimits: ~\nfavourite: x\n"
    settings, notes = load(text.replace("\n", "\r\n"))
    assert (settings.checks, settings.max_parallel, settings.sandbox.enabled) == ({"test": "true"}, 2, False)
    assert "yaml:7: Dera has no setting `favourite`" in notes[0]


def test_an_agent_inherits_from_the_default_only_within_one_adapter(load):
    settings, _ = load(
        "agents:\n  default: &d {adapter: claude, model: opus}\n  dev: {<<: *d, model: haiku}\n"
        "  qa: {adapter: codex}\n  review: {adapter: command, command: python3 'my review.py'}\n"
    )
    chosen = [settings.agent([name]) for name in ("other", "dev", "qa", "review")]
    assert [(a.adapter, a.model) for a in chosen] == [
        ("claude", "opus"),
        ("claude", "haiku"),
        ("codex", ""),
        ("command", ""),
    ]
    assert chosen[3].command == ["python3", "my review.py"]


def test_a_command_alone_means_the_command_adapter(load):
    settings, _ = load("agents:\n  default: {adapter: claude}\n  qa: {command: [./review]}\n")
    assert settings.agent(["qa"]).adapter == "command"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("setup: x\ncheck: {test: y}", r"yaml:2: check: there is no such setting.\nDid you mean `checks`"),
        ("agents:\n  qa:\n    adapter: gemini", "yaml:3: agents.qa.adapter: .*'claude', 'codex' or 'command'"),
        ("agents:\n  qa: {adapter: command}", "yaml:2: .*needs a `command`"),
        ("max_parallel: 0", "yaml:1: max_parallel"),
        ("checks:\n  test:", "yaml:2: checks.test"),
        ("checks:\n  test: a\n  test: b", "yaml:3: `test` is set twice"),
        ("checks:\n\ttest: a", "yaml:2: This is not valid YAML"),
        ("- a", "yaml:1: The file"),
    ],
)
def test_a_mistake_is_named_with_its_line(load, text, said):
    with pytest.raises(BadInput, match=said):
        load(text)


def test_short_forms(load):
    settings, _ = load("setup: [npm ci, uv\xa0sync]\nchecks: pytest\nagents: {default: codex}")
    assert (settings.setup, settings.checks, settings.agent([]).adapter) == (
        "npm ci\nuv sync",
        {"test": "pytest"},
        "codex",
    )
