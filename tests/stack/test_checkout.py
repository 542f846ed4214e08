"""The user's repository: read from, delivered to, and otherwise left alone."""

import json
import os
import shutil
import subprocess

import pytest

from tests.support.world import PLAN, until

pytestmark = pytest.mark.unlearned


def snapshot(repo):
    """Every file but git's objects and Dera's branch."""
    files = (path for path in repo.rglob("*") if path.is_file())
    return {
        path: path.read_bytes() for path in files if ".git/objects" not in str(path) and "heads/dera" not in str(path)
    }


def test_staged_unstaged_untracked_and_stashed_work_is_untouched_and_the_merge_command_works(world):
    world.write({"a.txt": "a\n", "b.txt": "b\n", "c.txt": "c\n"})
    world.commit()
    world.write({"c.txt": "stashed\n"})
    world.git("stash")
    world.write({"a.txt": "staged\n", "b.txt": "unstaged\n", "new.txt": "untracked\n"})
    world.git("add", "a.txt")
    world.plan({"T1": "", "T2": "T1"}, commit=False)
    for hook in ("pre-commit", "post-checkout", "reference-transaction", "post-merge"):
        (world.repo / ".git/hooks" / hook).write_text(f"#!/bin/sh\ntouch {world.shared}/hooked\nexit 1\n")
        (world.repo / ".git/hooks" / hook).chmod(0o755)
    os.utime(world.repo / "README.md", (0, 0))  # A plain `git status` would now rewrite the index.
    before = snapshot(world.repo)

    run = world.run()

    assert snapshot(world.repo) == before
    assert not (world.shared / "hooked").exists()
    assert all(name in run.stderr for name in ("left out", "a.txt", "b.txt", "new.txt"))
    assert world.git("show", f"{run.branch}:a.txt") == "a"
    assert "new.txt" not in world.files(run.branch)

    shutil.rmtree(world.repo / ".git/hooks")
    identity = {
        "GIT_COMMITTER_NAME": "U",
        "GIT_COMMITTER_EMAIL": "u@x",
        "GIT_AUTHOR_NAME": "U",
        "GIT_AUTHOR_EMAIL": "u@x",
    }
    subprocess.run(run.merge, shell=True, cwd=world.repo, env=world.env | identity, check=True)
    assert "Concluído" in (world.repo / PLAN).read_text()
    assert [(world.repo / name).read_text() for name in ("a.txt", "b.txt", "new.txt")] == [
        "staged\n",
        "unstaged\n",
        "untracked\n",
    ]
    assert world.run().merge is None


def test_a_user_who_works_on_the_delivered_branch_keeps_their_work(world):
    world.plan({"T1": "", "T2": "T1"})
    world.script({"T2 qa": [{"run": 'until [ -e "$SHARED/go" ]; do sleep .1; done'}]})
    running = world.background("run", PLAN)
    until(lambda: world.calls("T2", "qa") and "work_T1.py" in world.files("dera/feature"))
    world.git("checkout", "-q", "dera/feature")
    world.write({"mine.txt": "mine\n"})
    mine = world.commit()
    world.write({"mine.txt": "still typing\n"})
    (world.shared / "go").touch()

    assert running.wait(60) == 0
    assert world.git("rev-parse", "dera/feature") == mine
    assert world.git("status", "--short") == "M mine.txt"
    assert "Branch:  dera/feature-2" in running.output()
    assert "work_T2.py" in world.files("dera/feature-2")


def test_an_odd_repository_works(world):
    world.plan({"T1": ""})
    world.commit()
    odd = world.folder / 'a b\'s "ção" $(x)'
    world.git("clone", "-q", "--depth=1", world.repo.as_uri(), str(odd))
    world.repo = odd
    world.git("branch", "dera")
    world.git("checkout", "-q", "--detach")
    world.write(
        {
            PLAN: (odd / PLAN)
            .read_text()
            .replace("Tarefa T1", "--$(touch pwned) \x1b]0;x\x07 `id`")
            .replace("\n", "\r\n")
        }
    )
    world.script(
        {
            "develop": [
                "echo '#' > 'ü \"*.py'; printf '\\377\\0' > \"$(printf 'caf\\351.bin')\"; printf '\\377\\0\\033[2J'"
            ]
        }
    )
    done = world.dera("run", "v1", cwd=odd / "docs/feature", expect=0)
    assert "Branch:  dera-feature" in done.stdout
    assert "\x1b" not in done.stdout + done.stderr + world.dera("logs", "T1").stdout + world.dera("report").stdout
    assert world.git("log", "-1", "--format=%an: %s", "dera-feature").startswith("Dera: T1: --$(touch pwned)")
    assert len(world.git("diff", "--name-only", "--diff-filter=A", "HEAD", "dera-feature").splitlines()) == 2


def test_pushing_without_a_remote_is_refused_at_the_start(world):
    world.plan({"T1": ""})
    assert "git remote add origin" in world.dera("run", PLAN, "--push", expect=2).stderr


def test_the_branch_is_pushed_only_when_asked(world):
    remote = world.folder / "remote.git"
    world.git("init", "-q", "--bare", str(remote))
    world.git("remote", "add", "origin", str(remote))
    world.plan({"T1": ""})
    world.run()
    assert world.git("ls-remote", "origin") == ""

    remote.rename(world.folder / "away")
    [checkpoint] = world.run("--fresh", "--push", expect=3).checkpoints
    (world.folder / "away").rename(remote)
    world.dera("answer", checkpoint["id"], "retry", expect=0)
    run = world.run()
    assert world.git("ls-remote", "origin").split() == [run.head, f"refs/heads/{run.branch}"]


def test_what_setup_installs_is_reused_and_never_committed(world):
    setup = f"echo x >> {world.shared}/setups; mkdir -p deps; cp requirements.txt deps/installed"
    world.write({"requirements.txt": "one\n"})
    world.configure(max_parallel=1, setup=setup, checks={"test": "cmp requirements.txt deps/installed"})
    world.plan({"T1": "", "T2": "T1", "T3": "T2"})
    world.script({"T3 develop": ["echo two > requirements.txt"]})
    run = world.run()
    assert not [name for name in world.files(run.branch) if name.startswith("deps")]
    assert len((world.shared / "setups").read_text().split()) == 4, "two worktrees, each before and after the change"


def test_a_taskmaster_plan_from_outside_the_repository_runs_onto_the_branch(world):
    tasks = [
        {"id": 1, "title": "Old", "status": "done", "dependencies": []},
        {
            "id": 2,
            "title": "Next",
            "status": "in-progress",
            "dependencies": [1],
            "subtasks": [{"id": 1, "title": "Step", "status": "pending"}],
        },
        {"id": 3, "title": "Dropped", "status": "cancelled", "dependencies": []},
        {"id": 4, "title": "Last", "status": "pending", "dependencies": [2, 3]},
    ]
    plan = world.folder / "elsewhere/tasks.json"
    plan.parent.mkdir()
    plan.write_text(text := json.dumps({"master": {"tasks": []}, "api": {"tasks": tasks}}, indent="\t"))
    world.commit()
    run = world.run("--tag", "api", plan=plan)
    assert [call.task for call in world.calls(role="develop")] == ["2", "4"]
    assert world.git("show", f"{run.branch}:.dera-core/plans/elsewhere/tasks.json") == text.replace(
        "in-progress", "done"
    ).replace("pending", "done")
    assert plan.read_text() == text


def test_files_land_from_a_nested_repository_and_from_a_folder_that_setup_made(world):
    world.configure(setup="mkdir -p migrations; touch migrations/generated")
    world.plan({"T1": ""})
    scaffold = "git init -q web; touch web/a.js; git init -q web/ui; touch web/ui/b.js; git -C web/ui add .; "
    scaffold += "git -C web/ui -c user.name=a -c user.email=a@a commit -qm x; touch migrations/1.sql"
    world.script({"develop": [scaffold], "qa": [{"run": "touch migrations/planted", "verdict": "rejected"}, {}]})
    added = world.git("diff", "--name-only", "--diff-filter=A", "main", world.run().branch)
    assert added.split() == ["migrations/1.sql", "web/a.js", "web/ui/b.js", "work_T1.py"]


def test_a_submodule_is_there_to_read_and_not_to_write(world):
    world.commit()
    world.git("clone", "-q", str(world.repo), str(world.folder / "library"))
    world.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(world.folder / "library"), "lib")
    world.configure(checks={"test": "grep Sample lib/README.md"})
    world.plan({"T1": "", "T2": "T1"})
    world.script({"T1 develop": ["! touch lib/lost && cp lib/README.md copy.txt"]})
    before = snapshot(world.repo)
    run = world.run()
    assert world.git("diff", "--name-only", "main", run.branch, "--", ":!docs").split() == ["copy.txt", "work_T2.py"]
    assert snapshot(world.repo) == before
