"""Dera's settings, on a runtime root of the tests' own."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

os.environ["DERA_HOME"] = tempfile.mkdtemp(prefix="dera-tests-")
atexit.register(shutil.rmtree, os.environ["DERA_HOME"], ignore_errors=True)
for name in ("DATABASE_URL", "REDIS_URL"):
    os.environ[name] = os.environ.get(f"DERA_TEST_{name}", "")
os.environ |= {"DERA_KB_MODEL": "none", "LLAMACPP_URL": ""}
os.environ["KF_RULE_CACHE_DIR"] = str(Path(__file__).resolve().parents[1] / ".tools/secret-rules")

from dera.settings import *  # noqa: E402, F403
