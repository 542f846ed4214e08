"""Runs pytest, with the arguments given, on a Postgres and a Redis that are started for it."""

import os
import shutil
import subprocess
import sys

from tests.support import servers

if __name__ == "__main__":
    initdb = shutil.which("initdb", path=os.pathsep.join([*map(str, servers.PROGRAMS), os.environ["PATH"]]))
    with servers.postgres(initdb) as database, servers.redis("redis-server") as broker:
        env = os.environ | {"DERA_TEST_DATABASE_URL": database, "DERA_TEST_REDIS_URL": broker}
        sys.exit(subprocess.call([sys.executable, "-m", "pytest", *sys.argv[1:]], env=env))
