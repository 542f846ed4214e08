"""`dera doctor`."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from typing import Literal, NamedTuple

from django.conf import settings

from dera import home
from dera.launcher import configure
from dera.launcher.stack import redis_fault
from dera.terminal import put, put_json
from orchestration import setup
from orchestration.git.checkout import git_version
from orchestration.process import sandbox, tools
from sdd.errors import BadInput

LOW_DISK_GB = 2
KEYS = {"claude": "ANTHROPIC_API_KEY", "codex": "CODEX_API_KEY"}
PACKAGES = {"claude": "@anthropic-ai/claude-code", "codex": "@openai/codex"}


class Finding(NamedTuple):
    name: str
    level: Literal["ok", "note", "fail"]
    detail: str
    remedy: str = ""


def doctor(*, as_json: bool) -> int:
    configure()
    findings = [_git(), *_agents(), _sandbox(), _redis(), _disk()]
    healthy = all(finding.level != "fail" for finding in findings)
    if as_json:
        put_json({"ok": healthy, "checks": [finding._asdict() for finding in findings]})
    else:
        for name, level, detail, remedy in findings:
            put(f"{level:<5} {name:<8} {detail}" + (f"\n{'':<15}{remedy}" if remedy else ""))
    return 0 if healthy else 2


def _git() -> Finding:
    try:
        return Finding("git", "ok", git_version())
    except BadInput as error:
        return Finding("git", "fail", error.problem, error.remedy)


def _agents() -> Iterator[Finding]:
    """One working CLI is enough."""
    findings = [_agent(name) for name in setup.CLIS]
    usable = any(finding.level == "ok" for finding in findings)
    return (found._replace(level="note") if usable and found.level == "fail" else found for found in findings)


def _agent(name: str) -> Finding:
    adapter = setup.CLIS[name]
    remedy = f"Install it: npm install -g {PACKAGES[name]}"
    if not shutil.which(adapter.program):
        return Finding(name, "fail", "not installed", remedy)
    try:
        version = subprocess.check_output(
            [adapter.program, "--version"], text=True, stderr=subprocess.DEVNULL, timeout=30
        )
    except (OSError, subprocess.SubprocessError) as error:
        return Finding(name, "fail", f"does not start: {error}", remedy)
    if not setup.logged_in(adapter, os.environ.get("PATH", os.defpath)):
        return Finding(name, "fail", f"{version.strip()}, not logged in", adapter.login_remedy)
    payer = f"paid for by the key in {KEYS[name]}" if os.environ.get(KEYS[name]) else "logged in"
    return Finding(name, "ok", f"{version.strip()}, {payer}")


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
    free = shutil.disk_usage(home.root()).free / 1e9
    detail = f"{free:.1f} GB free under {home.root()}"
    if free < LOW_DISK_GB:
        return Finding("disk", "fail", detail, f"Free at least {LOW_DISK_GB} GB, or point DERA_HOME at another disk.")
    return Finding("disk", "ok", detail)
