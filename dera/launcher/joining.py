"""`dera worker`: a worker alone, for a server elsewhere. Whatever starts it also restarts it."""

import os
import sys
from pathlib import Path
from typing import NoReturn

from django.conf import settings

from dera.data.database import open_database
from dera.launcher import configure, stack
from dera.terminal import say
from orchestration.git.run import Git, GitError
from orchestration.process import sandbox
from sdd.errors import BadInput


def join() -> NoReturn:
    configure()
    shared = {
        "DATABASE_URL": "postgresql" in settings.DATABASES["default"]["ENGINE"],
        "REDIS_URL": not settings.REDIS_SOCKET,
        "DERA_GIT_URL": settings.GIT_URL,
    }
    if missing := [name for name, given in shared.items() if not given]:
        remedy = "Give each the server's own value; the database is Postgres. docs/hosting.md has the steps."
        raise BadInput(f"A worker needs {' and '.join(missing)}.", remedy)
    stack.hold_root().release()
    open_database(migrates=False)
    stack.require_redis()
    try:
        Git(Path.home()).run("ls-remote", "--", settings.GIT_URL, "HEAD", seconds=60)
    except GitError as error:
        raise BadInput(f"DERA_GIT_URL cannot be read: {error}", "Make a bare repository there.") from None
    if fault := sandbox.prepare(settings.DERA_HOME / "tools"):
        say(f"The sandbox cannot start here, so this worker takes only runs that do without it: {fault}")
    told = {"DERA_JOINED": "1", "DERA_CONFINES": str(not fault)}
    os.execve(sys.executable, [sys.executable, "-P", "-m", "dera.worker"], stack.environment() | told)


def is_up() -> bool:
    open_database(migrates=False)
    from orchestration.models import Worker  # Models cannot be imported before Django is set up.

    up = Worker.objects.filter(Worker.present(), root=settings.ROOT_ID).exists()
    say("This root's worker is up." if up else "This root's worker has not been heard from.")
    return up
