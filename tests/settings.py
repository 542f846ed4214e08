"""Dera's settings, on a runtime root of the tests' own."""

import atexit
import os
import shutil
import tempfile

os.environ["DERA_HOME"] = tempfile.mkdtemp(prefix="dera-tests-")
atexit.register(shutil.rmtree, os.environ["DERA_HOME"], ignore_errors=True)
for name in ("DATABASE_URL", "REDIS_URL"):
    os.environ.pop(name, None)

from dera.settings import *  # noqa: E402, F403
