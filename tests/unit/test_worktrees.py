"""Real git, on odd repositories and on what agents leave in a worktree."""

import shutil
import subprocess
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from orchestration import oddities, room
from orchestration.config import Config
from orchestration.git.checkout import Checkout
from orchestration.git.clone import Clone
from orchestration.git.pool import borrow
from orchestration.git.run import GitError
from orchestration.process import environment, ports
from sdd.errors import BadInput
from tests.support.world import World

GIT = "git -c user.name=a -c user.email=a@a"


@pytest.fixture
def user(tmp_path, monkeypatch):
    """A world whose home is this process's too."""
    world = World(tmp_path)
    monkeypatch.setenv("HOME", str(world.home))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return world


@pytest.fixture
def editing(user):
    """Commits the user's files, and gives a worktree in which an agent is about to edit them."""
    with ExitStack() as held:

        def begin(head=""):
            head, clone = head or user.commit(), Clone(user.root / "projects/1")
            clone.fetch(user.repo, head)
            tree = held.enter_context(borrow(clone, "work"))
            tree.reset(head)
            tree.fill_submodules(user.repo)
            tree.begin_editing("tasks/1/1", head)
            return tree

        yield begin


def shell(tree, script):
    return subprocess.check_output(["sh", "-ec", script], cwd=tree.path, text=True)


def add_submodule(user, name, source, cwd=None):
    user.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(source), name, cwd=cwd)


def library(user, name):
    user.commit()
    user.git("clone", "-q", str(user.repo), str(user.folder / name))
    return user.folder / name


TRAPS = {
    "a filter of the user's": "echo '* filter=tidy' > .gitattributes; cp $TRAP tidy.sh",
    "a program on a relative PATH": "cp $TRAP git",
    "a rewritten .git file": "rm .git; git init -q other; git -C other config filter.own.clean $TRAP; "
    "echo '* filter=own' > .gitattributes; mv other/.git elsewhere; echo 'gitdir: elsewhere' > .git",
    "a hook": "d=$(git rev-parse --git-common-dir)/hooks; mkdir $d; cp $TRAP $d/post-checkout",
    "a repository in a submodule's place": "cd vendor/lib; git init -q; echo '* filter=own' > .gitattributes; "
    "git fetch -q $LIBRARY; git reset -q FETCH_HEAD; git config filter.own.clean $TRAP; touch -d 2001-01-01 README.md",
}


@pytest.mark.parametrize("left", TRAPS)
def test_nothing_that_an_agent_leaves_is_run(user, editing, monkeypatch, left):
    add_submodule(user, "vendor/lib", source := library(user, "library"))
    (trap := user.folder / "trap").write_text(f"#!/bin/sh\ntouch {user.shared}/sprung\ncat\n")
    trap.chmod(0o755)
    user.git("config", "--global", "filter.tidy.clean", "./tidy.sh")
    tree = editing()
    shell(tree, f"echo work > work.py; TRAP={trap} LIBRARY={source}; {TRAPS[left]}")
    monkeypatch.setenv("PATH", f":{user.env['PATH']}")

    saved = tree.save()
    tree.reset(saved)

    assert not (user.shared / "sprung").exists()
    assert tree.clone.read(saved, "work.py") == "work\n"
    assert (tree.path / ".git").read_text() == f"gitdir: {tree.metadata}\n"


def test_the_sandbox_itself_loads_no_library_from_the_worktree(monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", ":/opt/lib:lib")
    assert environment.inherited([])["LD_LIBRARY_PATH"] == "/opt/lib"


def test_no_link_that_an_agent_leaves_is_followed(user, editing):
    add_submodule(user, "vendor/lib", library(user, "library"))
    user.write({"tools/review.py": "mine", "conf/a": "", ".gitignore": "local.ini\n", "conf/local.ini": "mine"})
    tree, outside = editing(), user.folder / "outside"
    user.git("init", "-q", str(outside / "lib"))
    before = sorted(outside.rglob("*"))
    links = {"README.md": outside / "lib", "vendor": outside, "tools": outside, "conf": outside}
    shell(tree, "; ".join(f"rm -r {name}; ln -s {target} {name}" for name, target in links.items()))

    shown = room.Room(SimpleNamespace(clone=tree.clone), tree, user.shared)._access(user.shared).rules()
    tree.reset(tree.save())
    tree.fill_submodules(user.repo)
    tree.pin("tools/review.py", user.repo / "tools/review.py")
    tree.copy_in(user.repo, ["conf/local.ini"])

    assert sorted(outside.rglob("*")) == before
    assert [path for path, _ in shown if path.is_relative_to(outside)] == []
    assert shell(tree, "cat tools/review.py conf/local.ini") == "minemine"


def test_a_folder_that_was_swapped_for_a_link_is_back_for_the_next_check(user, editing):
    user.write({"tests/test_a.py": "kept"})
    tree = editing()
    head = tree.state.editing.base
    tree.update(editing=None)
    shell(tree, "touch -d 2001-01-01 tests/test_a.py; git update-index --refresh; mv tests moved; ln -s moved tests")
    tree.reset(head)
    assert shell(tree, "cat tests/test_a.py") == "kept"


def test_a_pipe_that_git_would_read_does_not_hang_it(editing):
    tree = editing()
    assert tree.git.seconds
    tree.git.seconds = 1
    shell(tree, "mkfifo .gitignore")
    with pytest.raises(GitError, match="timed out"):
        tree.save()


def test_the_sockets_of_the_users_own_servers_are_hidden_and_an_open_port_is_told(monkeypatch):
    job = SimpleNamespace(config=Config())
    for urls, hidden, told in [
        (("/srv/pg", "unix:///srv/redis.sock"), {"/srv/pg/.s.PGSQL.5432", "/srv/redis.sock"}, []),
        (("127.0.0.1", "redis://127.0.0.1"), {"/run/postgresql/.s.PGSQL.5432"}, ["DATABASE_URL", "REDIS_URL"]),
    ]:
        database = {"default": {"ENGINE": "django.db.backends.postgresql", "HOST": urls[0]}}
        monkeypatch.setattr(room, "settings", SimpleNamespace(DATABASES=database, REDIS_URL=urls[1], REDIS_SOCKET=None))
        assert hidden <= set(map(str, room._server_sockets()))
        assert [warning.split()[0] for warning in room.warnings(job)] == told


def test_a_repository_in_a_files_place_lands_as_its_files(user, editing):
    tree = editing()
    shell(tree, f"rm README.md; git init -q README.md; cd README.md; touch a; git add a; {GIT} commit -qm a")
    assert "README.md/a" in tree.clone.files(tree.save())


@pytest.mark.parametrize("lost", ["path", "metadata"])
def test_a_worktree_that_is_half_there_is_made_again_with_the_saved_work(editing, lost):
    tree = editing()
    shell(tree, "echo work > work.py")
    saved = tree.save()
    shutil.rmtree(getattr(tree, lost))
    tree.reset(saved)
    assert shell(tree, "cat work.py; git status --short") == "work\n"


def test_a_clone_that_became_shallow_later_is_fetched(user, editing):
    clone = editing().clone
    head = [user.commit() for _ in range(2)][-1]
    user.git("clone", "-q", "--depth=1", user.repo.as_uri(), str(shallow := user.folder / "shallow"))
    clone.fetch(shallow, head)
    assert clone.git("rev-list", head) == head


def test_submodules_within_submodules_are_there(user, editing):
    inner, outer = library(user, "inner"), library(user, "outer")
    add_submodule(user, "inner", inner, cwd=outer)
    user.git("commit", "-qm", "Add", cwd=outer)
    add_submodule(user, "lib", outer)
    user.git("-c", "protocol.file.allow=always", "submodule", "update", "-q", "--init", "--recursive")
    assert shell(editing(), "cat lib/inner/README.md") == "# Sample\n"


def test_lfs_files_are_whole_in_the_worktree_the_checkout_and_the_remote(user, editing, program):
    user.install(program("git-lfs"))
    user.git("lfs", "install", "--skip-repo")
    user.git("init", "-q", "--bare", str(remote := user.folder / "remote.git"))
    user.git("remote", "add", "origin", remote.as_uri())
    user.write({".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "old " * 500})
    tree, checkout = editing(), Checkout(user.repo)
    assert shell(tree, "cat old.bin; echo new > new.bin") == "old " * 500

    saved = tree.save()
    assert [change.path for change in tree.clone.changes(checkout.head(), saved)] == ["new.bin"]
    assert tree.clone.read(saved, "new.bin").startswith("version https://git-lfs")
    checkout.deliver(tree.clone, "dera/x", saved)
    checkout.push("dera/x", saved, 60)
    user.git("clone", "-q", "--branch=dera/x", remote.as_uri(), str(theirs := user.folder / "colleague"))
    user.git("merge", "-q", "dera/x")
    assert [(folder / "new.bin").read_text() for folder in (user.repo, theirs)] == ["new\n"] * 2


def test_files_that_were_committed_against_their_attributes_are_no_part_of_the_change(user, editing):
    user.write({"plain.bin": "no pointer", "dos.txt": "a\r\n"})
    user.commit()
    user.write({".gitattributes": "*.bin filter=lfs\n*.txt text\n"})
    user.git("add", ".gitattributes")
    user.git("commit", "-qm", "Attributes")
    tree = editing(head := user.git("rev-parse", "HEAD"))
    shell(tree, "touch -d 2001-01-01 plain.bin dos.txt; echo more >> README.md")
    assert [change.path for change in tree.clone.changes(head, tree.save())] == ["README.md"]


def test_a_branch_that_the_user_is_rebasing_is_not_moved(user, editing):
    tree, checkout = editing(), Checkout(user.repo)
    user.git("checkout", "-qb", "dera/x")
    user.git("-c", "sequence.editor=sed -i.old s/^pick/edit/", "rebase", "-qi", "--root")
    shell(tree, "echo work > work.py")
    assert not checkout.deliver(tree.clone, "dera/x", tree.save())


def test_worktrees_never_share_a_port(user, monkeypatch):
    monkeypatch.setattr(ports.zlib, "crc32", lambda name: 0)  # Every search starts at the same block.
    found = []
    for project in ("1", "2", "1"):
        (clone := Clone(user.root / "projects" / project)).folder.mkdir(parents=True, exist_ok=True)
        with borrow(clone, "work") as tree:
            found.append(int(tree.variables()["DERA_PORT"]))
    assert found[0] == found[2]
    assert abs(found[0] - found[1]) >= ports.BLOCK


def test_what_will_not_be_as_the_user_expects_is_said_at_the_start(user):
    add_submodule(user, "lib", library(user, "library"))
    user.write({".gitattributes": "*.key filter=git-crypt\n*.bin filter=lfs\n# *.c filter=old\n", "src/a.py": "1"})
    user.commit()
    user.git("config", "uploadpack.allowFilter", "true")
    user.git("clone", "-q", "--filter=blob:none", "--sparse", user.repo.as_uri(), str(partial := user.folder / "part"))
    with pytest.raises(BadInput, match="partial clone") as refusal:
        oddities.notes(Checkout(partial), Config())

    subprocess.run(refusal.value.remedy.split("`")[1], shell=True, cwd=partial, env=user.env, check=True)
    filtered, empty, unmatched = oddities.notes(Checkout(partial), Config(copy_files=[".env"]))
    assert ("`git-crypt`" in filtered, "lib empty" in empty, "matches .env" in unmatched) == (True, True, True)


def test_what_is_remembered_of_git_follows_refs_and_commits_that_arrive_later(user, editing):
    clone, first = editing().clone, user.git("rev-parse", "HEAD")
    user.write({"README.md": "Later\n"})
    later = user.commit()
    assert clone.read(later, "README.md") is None
    assert clone.read(ref := clone.keep("moving", first), "README.md") == "# Sample\n"
    clone.fetch(user.repo, later)
    clone.keep("moving", later)
    assert [clone.read(each, "README.md") for each in (later, ref, first)] == ["Later\n", "Later\n", "# Sample\n"]
    trees = [clone.with_files(first, {"README.md": text}) for text in ("one", "two", "one")]
    assert [clone.read(tree, "README.md") for tree in trees] == ["one", "two", "one"]
