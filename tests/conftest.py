import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from orchestration.process import sandbox, tools
from tests.support import servers
from tests.support.bob import BobsWorld
from tests.support.world import World

TOOLS = Path(__file__).resolve().parent.parent / ".tools"
# With these, the tests run on that Postgres and that Redis, and not on SQLite.
GIVEN = {name: os.environ.get(f"DERA_TEST_{name}", "") for name in ("DATABASE_URL", "REDIS_URL")}

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=100,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--plans", type=Path, help="A folder of public plans with expected.json files, to try as well.")
    parser.addoption("--sweep", action="store_true", help="Also the long tests, and every fault point.")
    parser.addoption("--seed", type=int, default=0, help="Decides which fault points strike in one run.")


def pytest_collection_modifyitems(config, items):
    items[:] = [item for item in items if config.option.sweep or not item.get_closest_marker("long")]
    # Workers that begin with the slow ones end at about the same time.
    items.sort(key=lambda item: item.path.parent.name not in {"stack", "crash"})


def learns(request):
    return request.config.option.sweep or not request.node.get_closest_marker("unlearned")


def pytest_terminal_summary(terminalreporter):
    passed = terminalreporter.stats.get("passed", [])
    if struck := {point for report in passed for point in dict(report.user_properties).get("points", [])}:
        terminalreporter.line(
            f"{len(struck)} faults were survived, at {len({p.split(' at ', 1)[1] for p in struck})} points."
        )


def pytest_sessionfinish(session):
    """With DERA_TEST_STRICT set, a test that is skipped for a missing tool fails the run."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("DERA_TEST_STRICT") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def program():
    """Finds a program that only some tests need, or skips the test."""

    def find(name, *folders):
        places = [str(TOOLS / "node_modules/.bin"), *map(str, folders), os.environ["PATH"]]
        return shutil.which(name, path=os.pathsep.join(places)) or pytest.skip(f"{name} is not installed")

    return find


@pytest.fixture(scope="session")
def stack_programs():
    """Redis and the sandbox, installed the way that Dera does it if the machine has none."""
    found = [tools.find(tool, TOOLS) or tools.install(tool, TOOLS) for tool in (tools.REDIS, tools.SANDBOX)]
    if fault := sandbox.fault(found[1]):
        pytest.skip(f"the sandbox cannot start: {fault}")
    return found


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    made = World(tmp_path_factory.mktemp("first"))
    made.dera("token", "list", expect=0)
    with closing(sqlite3.connect(made.root / "data/dera.sqlite3")) as database:
        database.execute("VACUUM INTO ?", [str(made.folder / "dera.sqlite3")])
    return made.folder / "dera.sqlite3"


@pytest.fixture(scope="session")
def server_urls(program, stack_programs):
    """Those that the environment names, or else a pair of this process's own."""
    if GIVEN["DATABASE_URL"]:
        yield GIVEN
        return
    with servers.postgres(program("initdb", *servers.PROGRAMS)) as database, servers.redis(stack_programs[0]) as broker:
        yield {"DATABASE_URL": database, "REDIS_URL": broker}


@pytest.fixture
def shared_servers(server_urls):
    """With an empty database."""
    return server_urls | {"DATABASE_URL": servers.new_database(server_urls["DATABASE_URL"])}


@pytest.fixture
def world(tmp_path, stack_programs, empty_database, request):
    with World(tmp_path, stack_programs, learns(request)) as made:
        made.database = empty_database
        made.env |= request.getfixturevalue("shared_servers") if GIVEN["DATABASE_URL"] else {}
        yield made


@pytest.fixture
def place(tmp_path, stack_programs, empty_database, request):
    """A project that is set up and documented, so that Bob takes a request as an enhancement."""
    with BobsWorld(tmp_path, stack_programs, learns(request)) as made:
        made.database = empty_database
        yield made
