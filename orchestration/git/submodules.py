"""Submodules are copied from the user's checkout, and never fetched."""

import tempfile
from pathlib import Path

from orchestration.git.run import Git


def commits(git: Git, env: dict[str, str] | None = None) -> dict[str, str]:
    """The commit of each, by its path."""
    entries = git.run("ls-files", "-z", "--stage", env=env)[1].split("\0")
    return {entry.partition("\t")[2]: entry.split()[1] for entry in entries if entry.startswith("160000")}


def copy(source: Path, commit: str, folder: Path) -> None:
    """Write the files of `commit` into `folder`, if the submodule at `source` has it."""
    git = Git(folder, f"--git-dir={source / '.git'}", f"--work-tree={folder}")
    if (source / ".git").exists() and git.resolve(f"{commit}^{{commit}}"):
        with tempfile.TemporaryDirectory() as scratch:
            env = {"GIT_INDEX_FILE": f"{scratch}/index"}
            git("read-tree", commit, env=env)
            git("checkout-index", "--all", env=env)
            for path, inner in commits(git, env).items():
                copy(source / path, inner, folder / path)
