"""`dera doctor`."""

import shutil
import sys

from django.conf import settings

from dera import home
from dera.launcher import configure
from dera.launcher.stack import redis_fault
from dera.terminal import put, put_json
from orchestration import doctor as machine
from orchestration.config import Disk
from orchestration.doctor import Finding
from orchestration.process import sandbox, tools
from orchestration.setup import CLIS


def doctor(*, as_json: bool) -> int:
    configure()
    findings = [*machine.tools(), _sandbox(), _redis(), _disk()]
    healthy = all(finding.level != "fail" for finding in findings)
    if as_json:
        put_json({"ok": healthy, "checks": [finding._asdict() for finding in findings]})
    else:
        put(machine.lines(findings))
        if any(finding.name in CLIS and finding.level == "fail" for finding in findings):
            put("\nEither of claude and codex is enough. `dera demo` and `command` agents need neither.")
    return 0 if healthy else 2


def _sandbox() -> Finding:
    program = tools.find(tools.SANDBOX, home.root() / "tools")
    if program is None and sys.platform == "linux":
        remedy = "The first run installs it from conda-forge. Offline, install `bubblewrap` with your package manager."
        return Finding("sandbox", "note", "bubblewrap is not installed yet", remedy)
    if fault := sandbox.fault(program):
        remedy = (
            "Install your distribution's `bubblewrap` and allow it user namespaces (on Ubuntu 24.04 and later, with an "
            "AppArmor profile for bwrap). In a container that is already isolated, set `sandbox: {enabled: false}`."
        )
        return Finding("sandbox", "fail", fault, remedy)
    return Finding("sandbox", "ok", str(program))


def _redis() -> Finding:
    if not settings.REDIS_SOCKET:
        fault = redis_fault()
        remedy = "Start that server, or unset REDIS_URL to use a private one."
        return Finding("redis", "fail", fault, remedy) if fault else Finding("redis", "ok", "REDIS_URL answers")
    if program := tools.find(tools.REDIS, home.root() / "tools"):
        return Finding("redis", "ok", program)
    remedy = "The first start installs Valkey from conda-forge. Offline, install `redis-server` or set REDIS_URL."
    return Finding("redis", "note", "no server is installed yet", remedy)


def _disk() -> Finding:
    free, least = shutil.disk_usage(home.root()).free / 1e9, Disk().min_free_gb
    detail = f"{free:.1f} GB free under {home.root()}"
    if free < least:
        return Finding("disk", "fail", detail, f"Free at least {least:g} GB, or point DERA_HOME at another disk.")
    return Finding("disk", "ok", detail)
