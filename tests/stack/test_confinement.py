"""One wrapper, for agents, `setup` and checks alike."""

import json
import shlex
import socket
import sys
from pathlib import Path

import pytest

from orchestration.process import owned
from tests.support.world import AGENT, PLAN, PYTHON, UNITTEST, until

PROBE = Path(__file__).parents[1] / "support/probe.py"
SECRETS = """
    .ssh/id_dummy .gnupg/key .netrc .git-credentials .aws/credentials .azure/token .kube/config .docker/config.json
    .pgpass .pypirc .bash_history .config/gh/hosts.yml .config/gcloud/token .claude/.credentials.json .codex/auth.json
    xdg/gh/hosts.yml moved/aws.ini included.gitconfig diary/today
""".split()  # noqa: SIM905
ASKS = """echo '{"question": {"kind": "choice", "text": "Which?", "options": ["This", "That"]}}'"""
COMMITS = "echo x > evil.py; git add -A; git -c user.name=a -c user.email=a@a commit -qm evil"
NAMES = f'{sys.executable} -c "from orchestration.process.owned import identity; print(identity($!))"'
STUBBORN = f"""setsid sh -c 'trap "" TERM INT HUP; sleep 987' >/dev/null 2>&1 & {NAMES} > "$SHARED/stubborn\""""


def add_remote(world):
    world.git("init", "-q", "--bare", str(remote := world.shared / "remote.git"))
    world.git("remote", "add", "origin", str(remote))
    return remote


def test_what_confined_code_can_and_cannot_do(world):
    for name in [*SECRETS, ".bashrc", ".cargo/registry/crate", ".m2/repository/jar", ".oci/allowed"]:
        (world.home / name).parent.mkdir(parents=True, exist_ok=True)
        (world.home / name).write_text("# dummy")
    (world.home / ".gitconfig").write_text("[include]\npath = included.gitconfig\n")
    (world.home / "included.gitconfig").write_text('[url "https://dummy@forge.invalid/"]\ninsteadOf = forge:\n')
    world.env |= {"XDG_CONFIG_HOME": f"{world.home}/xdg", "AWS_SHARED_CREDENTIALS_FILE": f"{world.home}/moved/aws.ini"}
    world.env |= {"GITHUB_TOKEN": "dummy", "ANTHROPIC_API_KEY": "dummy", "ALLOWED": "yes"}
    world.write({".gitignore": ".env\n", ".env": "COPIED=1\n"})
    add_remote(world)
    with socket.create_server(("127.0.0.1", 0)) as own_server:
        facts = {"port": own_server.getsockname()[1], "secrets": SECRETS, "dera": world.command}
        (world.shared / "facts.json").write_text(json.dumps(facts))
        probe = f"{PYTHON} -IS {shlex.quote(str(PROBE))} {world.shared} %s"
        sandbox = {"writable": [str(world.shared), "~/new"], "readable": ["~/.oci"], "hidden": ["~/diary"]}
        checks = {"test": f"{probe % 'check'} && {UNITTEST}"}
        world.configure(
            setup=probe % "setup", checks=checks, sandbox=sandbox | {"env": ["ALLOWED"]}, copy_files=[".env"]
        )
        world.plan({"T1": "", "T2": ""})
        waits = 'until [ -e "$SHARED/asked" ]; do sleep .1; done'
        develop = f"{waits}; {probe % 'executor'} && {probe % 'answering'} && echo '#' > a.py && rm .gitignore"
        world.script({"T1 develop": [ASKS], "T2 develop": [develop], "qa": [{"run": probe % "reviewer"}]})
        running = world.background("run", PLAN)
        until(lambda: world.calls("T2") and world.rows("select id from orchestration_checkpoint"))
        (world.shared / "asked").touch()
        assert running.wait(180) == 3, running.output()

    for who in ("setup", "check", "executor", "reviewer"):
        assert json.loads((world.shared / f"{who}.json").read_text()) == [
            "write the worktree",
            "write its temp folder",
            "write the package cache",
            "write a folder that was allowed",
            "read a folder that was allowed",
            "read a copied file",
            "reach loopback",
            "bind its own port",
            "see a variable that was allowed",
        ], who
    assert not (world.home / "vanishes").exists()
    assert (world.home / "new/x").exists()
    assert json.loads((world.shared / "answering.json").read_text()) == {
        "the command": 2,
        "the database": "no such table: orchestration_checkpoint",
        "the API": 401,
        "the API, with its own token": 401,
        "the board": 403,
    }
    assert world.rows("select id, answer from orchestration_checkpoint") == [(1, "")]
    assert [name for name in world.files("dera/feature") if name in {"a.py", ".env"}] == ["a.py"]
    one, two = (world.calls(task, "develop")[0].env for task in ("T1", "T2"))
    assert all(one[name] != two[name] for name in ("DERA_PORT", "PORT", "DERA_WORKTREE"))


def test_without_the_sandbox_a_moved_branch_and_a_push_are_noticed_and_no_child_is_left(world):
    remote = add_remote(world)
    world.configure(sandbox={"enabled": False})
    world.plan({"T1": ""}, completion=["It works"])
    delivered = f"until git -C {world.repo} cat-file -e dera/feature:work_T1.py; do sleep .1; done"
    moves = (
        f'git -C {world.repo} fetch -q "$PWD" +HEAD:dera/feature; git -C {world.repo} push -q origin dera/feature:main'
    )
    # No landing follows this reviewer, so no later delivery would find the branch moved.
    world.script({"quality_gate": [{"run": f"{delivered}; {COMMITS}; {moves}; {STUBBORN}", "verdict": "rejected"}]})
    bystander = world.start(["sleep", "987"], world.env)
    run = world.run(expect=3)
    assert bystander.poll() is None
    until(lambda: not owned.is_alive((world.shared / "stubborn").read_text().strip()), 30)
    assert "evil.py" in world.git("--git-dir", remote, "ls-tree", "--name-only", "main")
    assert (run.branch, run.merge) == ("dera/feature-2", "git merge dera/feature-2")
    assert {"work_T1.py", "evil.py"} & set(world.files(run.branch)) == {"work_T1.py"}
    for said in ("The sandbox is off", "dera/feature was moved", "on dera/feature, main on origin."):
        assert said in " ".join(run.notes)


@pytest.fixture
def logged_in_claude(world):
    """It stands in for a CLI with a subscription, which no test has, and writes down the key that it is given."""
    result = json.dumps({"type": "result", "is_error": False, "result": "Done."})
    work = f'echo "key: $ANTHROPIC_API_KEY" >> {world.shared}/paid; echo "#" > a.py; echo {shlex.quote(result)}'
    (world.bin / "claude").write_text(f'#!/bin/sh\n[ "$1" = auth ] && exit\n{work}\n')
    (world.bin / "claude").chmod(0o755)
    agent = {"command": [PYTHON, "-IS", str(AGENT), str(world.shared)]}
    return {
        "agents": {"default": agent, "dev": "claude"},
        "sandbox": {"writable": [str(world.shared)], "env": ["*_KEY"]},
    }


def test_who_pays_is_said_and_a_server_with_another_key_does_not_change_it(world, logged_in_claude):
    world.configure(**logged_in_claude, pay_with="key")
    world.plan({"T1": ""})
    world.env["ANTHROPIC_API_KEY"] = "the server's dummy"
    world.serve()
    world.env["ANTHROPIC_API_KEY"] = "this shell's dummy"
    run = world.run(expect=3)
    assert run.notes[0].startswith("claude is paid for by the account in ANTHROPIC_API_KEY")
    assert "another account would pay" in run.checkpoints[0]["reason"]
    assert not (world.shared / "paid").exists()

    world.configure(**logged_in_claude)
    world.dera("answer", run.checkpoints[0]["id"], "retry", expect=0)
    assert world.run().notes[1].startswith("claude is paid for by its own login, and no longer by")
    assert (world.shared / "paid").read_text() == "key: \n"


def test_a_sandbox_that_cannot_start_is_asked_about_once(world):
    (world.bin / "bwrap").unlink()
    (world.bin / "bwrap").write_text("#!/bin/sh\necho 'No permissions to create a namespace' >&2; exit 1\n")
    (world.bin / "bwrap").chmod(0o755)
    world.plan({"T1": "", "T2": ""})
    [checkpoint] = world.run("--yes", expect=3).checkpoints
    assert checkpoint["problems"] == ["No permissions to create a namespace"]
    assert world.calls() == []
    world.dera("answer", checkpoint["id"], "accept", expect=0)
    assert world.run().status == "done"
