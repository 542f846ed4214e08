"""The tools and logins that Dera needs, for `dera doctor` and for onboarding."""

import shutil
import subprocess
from pathlib import Path
from typing import Literal, NamedTuple

from orchestration import accounts, setup
from orchestration.config import Config
from orchestration.git.checkout import git_version
from orchestration.git.github import GitHub, GitHubError
from orchestration.process import environment
from sdd.errors import BadInput

PACKAGES = {"claude": "@anthropic-ai/claude-code", "codex": "@openai/codex"}


class Finding(NamedTuple):
    name: str
    level: Literal["ok", "note", "fail"]
    detail: str
    remedy: str = ""


def tools() -> list[Finding]:
    return [_git(), *_agents(), _gh()]


def _git() -> Finding:
    try:
        return Finding("git", "ok", git_version())
    except BadInput as error:
        return Finding("git", "fail", error.problem, error.remedy)


def _agents() -> list[Finding]:
    """One working CLI is enough."""
    findings = [_agent(name) for name in setup.CLIS]
    usable = any(finding.level == "ok" for finding in findings)
    return [found._replace(level="note") if usable and found.level == "fail" else found for found in findings]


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
    if not accounts.logged_in(adapter, environment.own_path()):
        return Finding(name, "fail", f"{version.strip()}, not logged in", adapter.login_remedy)
    payer = accounts.choose(adapter, environment.own_path(), Config().pay_with)
    return Finding(name, "ok", f"{version.strip()}, paid for by {payer}")


def _gh() -> Finding:
    without = "Without it, a branch is the delivery."
    if not shutil.which("gh"):
        return Finding("gh", "note", "not installed", f"For pull requests, install GitHub's `gh`. {without}")
    try:
        GitHub(Path.home(), environment.own_path(), seconds=15).check_login()
    except GitHubError:
        return Finding("gh", "note", "not logged in", f"For pull requests, run `gh auth login`. {without}")
    return Finding("gh", "ok", "logged in")


def lines(findings: list[Finding]) -> str:
    return "\n".join(
        f"{level:<5} {name:<8} {detail}" + (f"\n{'':<15}{remedy}" if remedy else "")
        for name, level, detail, remedy in findings
    )
