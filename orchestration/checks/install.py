"""Making a worktree ready to run: its commit, its submodules and what `setup` installs."""

import hashlib
import re

from orchestration.checks.command import run_command
from orchestration.engine.job import Job
from orchestration.git.worktrees import Worktree
from sdd.models import CheckRun

# `setup` runs again when one of these changes.
MANIFESTS = """
    *.lock *lock.json *lock.yaml *requirements*.txt *pyproject.toml *setup.py *setup.cfg *package.json *go.mod *go.sum
    *Cargo.toml *pom.xml *.gradle *.gradle.kts *Gemfile *composer.json
""".split()  # noqa: SIM905
# One that builds from the sources runs again when anything changes, or the checks would test an old build.
BUILDS = re.compile(
    r"""(?<![\w./=-])(build|c?make|compile|generate|codegen|tsc|protoc)(?![\w./-])"""
    r"""|pip3? install [^;&|\n]*(?<!-e )(?<!--editable )(?<=\s)['"]?\.(\[|['"\s]|$)"""
)


def set_up(job: Job, worktree: Worktree, commit: str, setup: str | None) -> CheckRun | None:
    """Gives the run of `setup` if that failed. With None, whatever is installed stays as it is."""
    worktree.reset(commit)
    worktree.fill_submodules(job.session.checkout.path)
    if setup is None:
        return None
    inputs = worktree.git("ls-files", "--stage", "--", *(["."] if BUILDS.search(setup) else MANIFESTS)) if setup else ""
    wanted = hashlib.sha256(ascii([setup, inputs]).encode()).hexdigest() if setup else ""
    if worktree.state.setup == wanted and (setup or not worktree.state.kept):
        return None
    if worktree.state.kept:  # What another tree asked for must not help this one to pass.
        worktree.update(setup="", kept=[], installed=[])
        worktree.reset(commit)
    if not setup:
        return None
    worktree.update(setup="")
    run = run_command(job, worktree, "setup", setup)
    worktree.remember_installed(wanted if run.green else "")
    worktree.reset(commit)
    return None if run.green else run
