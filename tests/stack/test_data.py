"""Backups, restores, migrations and updates. None loses or overwrites anything."""

import json
import shutil
import signal
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.world import PLAN, stop, until

PROJECT = Path(__file__).parents[2]
FORMATS = sorted(PROJECT.glob("tests/fixtures/formats/*.sql"))
LATER = """from django.db import migrations, models
class Migration(migrations.Migration):
    dependencies = [("dashboard", "{}")]
    operations = [{}]
"""


def contents(file):
    with closing(sqlite3.connect(file)) as database:
        database.row_factory = sqlite3.Row
        tables = [name for (name,) in database.execute("select name from sqlite_master where type = 'table'")]
        return {name: [dict(row) for row in database.execute(f'select * from "{name}"')] for name in tables}


def test_a_backup_of_work_under_way_goes_on_in_postgres_and_comes_back(world, shared_servers):
    world.plan({"T1": "", "T2": "T1"})
    world.script({"T2 develop": ['echo "# half" > half.py; touch "$SHARED/begun"; sleep 987', "true"]})
    token = world.dera("token", "create", "bot", expect=0).stdout
    running, file = world.background("run", PLAN), world.folder / "backup.tar.gz"
    until((world.shared / "begun").exists)
    world.dera("backup", file, expect=0)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "exists" in world.dera("backup", file, expect=2).stderr
    assert "already running" in world.dera("restore", file, "--replace", expect=2).stderr
    times = json.loads(world.dera("report", "--json").stdout)["tasks"][0]
    stop(running, signal.SIGKILL)
    keys = set((world.root / ".env").read_text().splitlines())
    shutil.rmtree(world.root)

    world.env |= shared_servers | {"DERA_HOME": str(world.folder / "new")}
    world.dera("restore", file, expect=0)
    assert set((world.folder / "new/.env").read_text().splitlines()) == keys
    run = world.run()
    assert (run.tasks["T1"], world.git("show", f"{run.branch}:half.py")) == (times, "# half")
    assert len(world.calls("T1", "develop")) == 1
    assert token[:9] in world.dera("token", "list").stdout

    assert "already has data" in world.dera("restore", file, expect=2).stderr
    world.dera("restore", file, "--replace", expect=0)
    assert json.loads(world.dera("status", "--json").stdout)["status"] == "running"
    [replaced] = (world.folder / "new/backups").iterdir()
    world.env |= {"DERA_HOME": str(world.folder / "third"), "DATABASE_URL": ""}
    world.dera("restore", replaced, expect=0)
    assert json.loads(world.dera("report", "--json").stdout)["tasks"] == list(run.tasks.values())


def test_a_file_that_is_no_whole_backup_changes_nothing(world):
    world.dera("token", "create", "bot", expect=0)
    world.dera("backup", good := world.folder / "good", expect=0)
    data, before = good.read_bytes(), contents(world.root / "data/dera.sqlite3")
    for damaged in (b"", b"hello", data[: len(data) // 2], data[:-6] + b"\0\0" + data[-4:]):
        (world.folder / "bad").write_bytes(damaged)
        assert "no whole backup" in world.dera("restore", world.folder / "bad", "--replace", expect=2).stderr
    assert contents(world.root / "data/dera.sqlite3") == before


def test_a_backup_follows_the_users_links_and_a_restore_overwrites_no_file_unasked(world):
    disk, kept = world.folder / "disk", ["projects/1/repo.git/refs/heads/cache", "projects/1/aside/src/trees", ".env"]
    for name in [*kept[:2], "projects/1/cache/wheel", "user-config.yaml", ".env"]:
        (disk / name).parent.mkdir(parents=True, exist_ok=True)
        (disk / name).write_text("# then\n")
    world.argv([])
    for entry in disk.iterdir():
        (world.root / entry.name).symlink_to(entry)
    world.dera("backup", file := world.folder / "backup", expect=0)
    (disk / kept[0]).write_text("# now\n")
    assert "already has data" in world.dera("restore", file, expect=2).stderr
    world.dera("restore", file, "--replace", expect=0)
    assert all("# then" in (disk / name).read_text() for name in [*kept, "user-config.yaml"])
    assert all((world.root / entry.name).is_symlink() for entry in disk.iterdir())
    assert not (disk / "projects/1/cache").exists()


@pytest.mark.parametrize("server", ["sqlite", "postgres"])
def test_a_migration_is_backed_up_first_and_is_all_or_nothing(world, request, server):
    world.env |= request.getfixturevalue("shared_servers") if server == "postgres" else {}
    world.dera("token", "create", "bot", expect=0)
    newer, older = world.folder / "newer/dashboard", dict(world.env)
    half_written = shutil.ignore_patterns("*.pyc.*")  # by the processes of other tests
    shutil.copytree(PROJECT / "dashboard", newer, ignore=half_written)
    last = max(newer.glob("migrations/0*.py")).stem
    adding = 'migrations.AddField("token", "colour", models.TextField(null=True))'
    (newer / "migrations/0998_good.py").write_text(LATER.format(last, adding))
    (newer / "migrations/0999_bad.py").write_text(LATER.format("0998_good", 'migrations.RunSQL("nonsense")'))
    world.env["PYTHONPATH"] = str(newer.parent)
    assert "could not be migrated, and is as it was" in world.dera("start", expect=2).stderr
    assert world.rows("select name from django_migrations where name like '099%'") == []

    (newer / "migrations/0999_bad.py").unlink()
    assert "bot" in world.dera("token", "list", expect=0).stdout
    world.env = older
    assert "from a newer Dera" in world.dera("token", "list", expect=2).stderr
    world.env |= {"DERA_HOME": str(world.folder / "back"), "DATABASE_URL": ""}
    world.dera("restore", max(world.root.glob("backups/*-before-migration.tar.gz")), expect=0)
    assert "bot" in world.dera("token", "list", expect=0).stdout


@pytest.mark.parametrize("dump", FORMATS, ids=lambda file: file.stem)
def test_each_stored_format_opens_whole(world, dump):
    (file := world.root / "data/dera.sqlite3").parent.mkdir(parents=True)
    with closing(sqlite3.connect(file)) as database:
        database.executescript(dump.read_text())
    before = contents(file)
    report = json.loads(world.dera("report", "--run", "1", "--json", expect=0).stdout)
    assert [(task["id"], task["status"]) for task in report["tasks"]] == [("T1", "done"), ("T2", "blocked")]
    every_row = json.loads(world.dera("manage", "dumpdata", "sdd", "kb", "orchestration", "dashboard", expect=0).stdout)
    assert len({row["model"] for row in every_row}) > 25
    after = contents(file)
    for table, rows in before.items():
        if table != "sqlite_sequence":
            assert all(any(row.items() <= now.items() for now in after[table]) for row in rows), table


@pytest.mark.parametrize("source", ["tree", pytest.param("git", marks=pytest.mark.long), "wheel"])
def test_update_looks_where_dera_came_from(world, program, source):
    """On a stand-in of the same name, with Dera's own code and no dependencies to install."""

    def uv(*args):
        subprocess.run([program("uv"), "-q", *args], check=True, cwd=world.folder)

    def publish(version):
        world.write({"pyproject.toml": f"[project]\nname = 'dera-orchestrator'\nversion = '{version}'\n{build}"})
        world.write({"sample/__init__.py": f"VERSION = {version}\n"})
        world.commit()
        if source == "wheel":
            uv("build", "--wheel", "--out-dir", "dist", world.repo)

    def dera(*args):
        done = subprocess.run([python, "-c", script, *args], env=env, cwd=world.home, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    build = "[build-system]\nrequires = ['hatchling']\nbuild-backend = 'hatchling.build'\n"
    build += "[tool.hatch.build.targets.wheel]\npackages = ['sample']\n"
    publish("1.0")
    world.git("clone", "-q", str(world.repo), str(world.folder / "clone"))
    targets = {"tree": ["clone/"], "git": [f"git+{world.repo.as_uri()}"], "wheel": world.folder.glob("dist/*.whl")}
    uv("venv", "--python", sys.executable, "venv")
    uv("pip", "install", "--python", python := world.folder / "venv/bin/python", *targets[source])
    world.install(program("uv"))
    script = f"import sys; sys.path += {[str(PROJECT), *sys.path]}; from dera.cli import main; main()"
    env = world.env | {"UV_CACHE_DIR": subprocess.check_output([program("uv"), "cache", "dir"], text=True).strip()}

    assert "up to date" in dera("update")
    publish("2.0")
    assert json.loads(dera("update", "--check", "--json")).items() >= {"newer": True, "updated": False}.items()
    assert dera("--version") == "dera 1.0\n"
    assert "Updated" in dera("update")
    assert dera("--version") == "dera 2.0\n"
    assert "up to date" in dera("update", "--check")

    next(world.folder.glob("venv/lib/*/site-packages/dera_*/direct_url.json")).unlink()
    done = subprocess.run([python, "-c", script, "update"], env=env, capture_output=True, text=True)
    assert (done.returncode, "somebody else's" in done.stderr) == (2, True)
