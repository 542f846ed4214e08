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


LAYERS = {
    "framework": ".dera-core/framework-config.yaml",
    "project": ".dera-core/project-config.yaml",
    "pro": "pro/pro-config.yaml",
    "app": "apps/web/dera-app.config.yaml",
    "local": ".dera-core/local-config.yaml",
    "user": "home/.dera/user-config.yaml",
}


@pytest.fixture
def put(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))

    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        return layers.resolve(tmp_path)

    return write


def test_each_layer_wins_over_those_before_it_key_by_key(put):
    for number, (layer, name) in enumerate(LAYERS.items(), 1):
        resolved = put(name, f"max_parallel: {number}\nchecks: {{{layer}: make {layer}}}")
        assert (resolved.config.max_parallel, resolved.sources["max_parallel"]) == (number, layer)
    assert {layer: resolved.sources[f"checks.{layer}"] for layer in resolved.config.checks} == {n: n for n in LAYERS}
    assert (resolved.sources["user_profile"], resolved.config.coderabbit_integration.enabled) == ("default", True)


def test_another_adapter_replaces_an_agent_whole(put):
    put(LAYERS["project"], "default_model: opus\nagents: {default: claude, qa: {command: ./review, model: x}}")
    settings = put(LAYERS["local"], "agents: {qa: codex}\ncoderabbit_integration: no").config
    assert [settings.agent([name]).model_dump(exclude_none=True) for name in ("qa", "dev")] == [
        {"adapter": "codex", "command": [], "model": ""},
        {"adapter": "claude", "command": [], "model": "opus"},
    ]
    assert not settings.coderabbit_integration.enabled


def test_of_several_apps_the_one_that_holds_the_folder_applies(put, tmp_path):
    put("apps/api/dera-app.config.yaml", "max_parallel: 7")
    assert "Several apps" in put(LAYERS["app"], "max_parallel: 8").notes[0]
    assert layers.resolve(tmp_path, layers.app_of(tmp_path, tmp_path / "apps/api/src")).config.max_parallel == 7
    assert all(map(config.is_setting, list(LAYERS.values())[:-1]))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("user_profile: advnced", r"user_profile: .*\nDid you mean `advanced`"),
        ("educational_mode: ture", r"educational_mode: .*\nDid you mean `true`"),
        ("timeouts: {developmnt: 5}", r"timeouts.developmnt: .*\nDid you mean `development`"),
    ],
)
@pytest.mark.parametrize("name", LAYERS.values())
def test_a_typo_names_its_file_key_and_nearest_match(put, name, text, said):
    with pytest.raises(BadInput, match=f"{name}:1: {said}"):
        put(name, text)


def test_setting_a_value_keeps_the_rest_and_never_writes_a_bad_one(put, tmp_path):
    file, command = tmp_path / config.FILE, 'pytest -k "a: b" # c\nmake'
    put(config.FILE, "# Mine\nchecks:\n  test: old  # why\nmax_parallel: 2\n")
    layers.store(file, {"checks.test": command, "checks.lint": "null", "timeouts.push": "5"})
    for key, value in [("max_parallel", "many"), ("max_paralel", "2"), ("sandbox.enabld", "no")]:
        with pytest.raises(BadInput):
            layers.store(file, {key: value})
    settings = layers.resolve(tmp_path).config
    assert (settings.checks, settings.max_parallel) == ({"test": command, "lint": "null"}, 2)
    assert all(comment in file.read_text() for comment in ("# Mine", "# why"))
