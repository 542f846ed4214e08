"""Making a worktree ready to run: its commit, its submodules, the user's `copy_files` and what `setup` installs."""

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
    checkout = job.checkout
    worktree.reset(commit)
    worktree.fill_submodules(checkout.path)
    if setup is None:
        return None
    inputs = worktree.git("ls-files", "--stage", "--", *(["."] if BUILDS.search(setup) else MANIFESTS)) if setup else ""
    copies = {name: (checkout.path / name).stat().st_mtime_ns for name in checkout.untracked(job.config.copy_files)}
    wanted = hashlib.sha256(ascii([setup, inputs, copies]).encode()).hexdigest() if setup or copies else ""
    if worktree.state.setup == wanted and (wanted or not worktree.state.kept):
        return None
    if worktree.state.kept:  # What another tree asked for must not help this one to pass.
        worktree.update(setup="", kept=[], installed=[], copied=[])
        worktree.reset(commit)
    if not wanted:
        return None
    worktree.update(setup="")
    worktree.copy_in(checkout.path, copies)
    run = run_command(job, worktree, "setup", setup) if setup else None
    failed = run if run and not run.green else None
    worktree.remember_installed("" if failed else wanted)
    worktree.reset(commit)
    return failed
