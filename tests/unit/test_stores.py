"""An agent CLI's own folder: the login goes both ways, and nothing else reaches the user's."""

import subprocess
from contextlib import contextmanager

import pytest

from orchestration.agents import ADAPTERS
from orchestration.process import sandbox, stores
from tests.support.world import until


@pytest.fixture
def home(tmp_path, monkeypatch):
    (folder := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(folder))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME"):
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture
def agent(home, stack_programs):
    """Gives a function that runs a script in the CLI's folder, while that is open."""

    @contextmanager
    def opened(cli):
        [store], blank = ADAPTERS[cli].access().stores, home.parent / "blank"
        blank.touch()
        with stores.opened(store, home.parent / "agents") as access:
            yield lambda script: subprocess.run(
                sandbox.wrap(stack_programs[1], ["sh", "-c", script], access, {}, store.folder, blank),
                capture_output=True,
                text=True,
            ).stdout.strip()

    return opened


def contents(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_text() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    ("cli", "login", "conversations", "settings"),
    [
        ("claude", ".credentials.json", "projects", ["settings.json", "CLAUDE.md", "hooks/x", "statusline.sh"]),
        ("codex", "auth.json", "sessions", ["config.toml", "AGENTS.md", "rules/x", "statusline.sh"]),
    ],
)
def test_the_login_is_refreshed_and_settings_are_neither_changed_nor_made(
    home, agent, cli, login, conversations, settings
):
    folder = home / f".{cli}"
    (folder / conversations).mkdir(parents=True)
    for name in ("dotfile", f".{cli}/statusline.sh", f".{cli}/{conversations}/own", f".{cli}/history.jsonl"):
        (home / name).write_text("mine")
    (folder / settings[0]).symlink_to("../dotfile")
    (folder / login).write_text('{"token": 1}')
    before, planted = contents(home), [*settings, "unheard-of.json", "unheard-of/x"]

    with agent(cli) as run:
        assert run(f"cat {settings[0]} {login} {conversations}/own history.jsonl") == 'mine{"token": 1}'
        run(f"""echo '{{"token": 2}}' > new && mv new {login}; mkdir {conversations}; echo said > {conversations}/1""")
        run("mkdir unheard-of; " + "".join(f"rm -f {name}; echo planted > {name}; " for name in planted))
        assert run(f"grep -l planted {' '.join(settings)}") == ""

    assert contents(home) == before | {f".{cli}/{login}": '{"token": 2}\n'}
    with agent(cli) as run:
        assert run(f"cat {conversations}/1; grep -l planted {' '.join(planted)}") == "said"


def test_a_login_follows_the_users_own_and_never_a_link(home, agent):
    login, secret = home / ".codex/auth.json", home / ".ssh/secret.json"
    for file, text in ((login, '{"token": 1}'), (secret, '{"dummy": 1}')):
        file.parent.mkdir()
        file.write_text(text)
    with agent("codex") as run:
        login.write_text('{"token": 2}')
        until(lambda: run("cat auth.json") == '{"token": 2}')
        run(f"ln -sf {secret} auth.json")
    assert login.read_text() == '{"token": 2}'
    with agent("codex") as run:
        assert run("cat auth.json; echo 'half of a' > auth.json") == '{"token": 2}'
    assert login.read_text() == '{"token": 2}'
    with agent("codex") as run:
        run("rm auth.json; mkdir -p auth.json/in-the-way")
    login.unlink()
    with agent("codex") as run:
        assert run("ls auth.json") == ""
