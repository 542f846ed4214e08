"""Setting a project up. This and nothing else writes files in the user's folder, and it overwrites none."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from orchestration import layers
from orchestration.checks import detect
from orchestration.config import FILE, FOLDER
from orchestration.git.checkout import Checkout
from orchestration.git.github import GitHub, GitHubError
from orchestration.git.run import Git
from orchestration.process import environment
from sdd.errors import BadInput
from sdd.text import read_text

HEADER = "# Dera's settings for this project. `dera config` shows each value, and where it came from.\n"
PRE_COMMIT = "# Dera runs no git hooks. To run yours, add under `checks`:  pre-commit: pre-commit run --all-files\n"
IGNORED = "local-config.yaml\nframework-config.yaml\n"


@dataclass(frozen=True)
class Survey:
    profile: str
    commands: dict[str, str]  # by dotted key: those that are set, and otherwise those that were detected
    remote: str


def survey(root: Path) -> Survey:
    """Refuses a folder that has files and no repository: what belongs in a first commit is the user's to say."""
    checkout, config = Checkout.containing(root), layers.resolve(root).config

    def read(name: str) -> str:
        with suppress(BadInput):
            return read_text(root / name)
        return ""

    files = set(checkout.git.names("ls-files", "-z", "--cached", "--others", "--exclude-standard"))
    tree = detect.Tree(files, read, lambda name: bool(shutil.which(name)))
    setup, checks = ("", {}) if config.checks else detect.detect(tree)
    found = {"setup": setup, "checks": checks, "linters": {} if config.linters else detect.linters(tree)}
    configured = _commands(config.model_dump(include=set(found)))
    blank = {"setup": ""} | ({} if checks or config.checks else {"checks.test": ""})
    return Survey(config.user_profile, blank | _commands(found) | configured, checkout.remote())


def write(root: Path, profile: str, commands: Mapping[str, str]) -> None:
    """The project's settings get the commands that differ from what is set, and the user's own get the profile."""
    resolved = layers.resolve(root)
    configured = _commands(resolved.config.model_dump(include={"setup", "checks", "linters"}))
    header = HEADER + PRE_COMMIT if (root / ".pre-commit-config.yaml").exists() else HEADER
    _create(root, {FILE: header, f"{FOLDER}/.gitignore": IGNORED})
    if changed := {key: text for key, text in commands.items() if text and text != configured.get(key)}:
        layers.store(root / FILE, changed)
    if profile and (profile != resolved.config.user_profile or resolved.sources["user_profile"] == "default"):
        layers.store(layers.user_file(), {"user_profile": profile})


def bootstrap(root: Path) -> None:
    """Greenfield's first phase: a repository with a first commit, and Dera's settings."""
    if root in {Path.home().resolve(), Path(root.anchor)}:
        raise BadInput("A new project needs a folder of its own.", "Make one, and start Dera there.", root)
    git = Git(root)
    if not (root / ".git").exists():
        named = git.run("config", "init.defaultBranch", ok=(0, 1))[1].strip()
        git("init", "--quiet", f"--initial-branch={named or 'main'}")
    had_settings = (root / FILE).exists()
    write(root, "", {})
    if not git.resolve("HEAD"):
        made = _create(root, {"README.md": f"# {root.name}\n", ".gitignore": ".env\n"})
        if not had_settings:
            made += [FILE, f"{FOLDER}/.gitignore"]
        name, email = Checkout(root).author()
        git("add", "--force", "--", *made)
        as_user = Git(root, "-c", f"user.name={name}", "-c", f"user.email={email}")
        # By name, so that nothing which the user has staged goes into it.
        as_user("commit", "--quiet", "--no-gpg-sign", "--allow-empty", "--only", "-m", "Start the project", "--", *made)


def create_on_github(root: Path) -> None:
    try:
        GitHub(root, environment.own_path(), seconds=120).create_repository()
    except GitHubError as error:
        remedy = "The settings are written. Mend that and try again, or add a remote yourself."
        raise BadInput(f"No repository was made on GitHub: {error}", remedy, root) from None


def _commands(values: Mapping[str, object]) -> dict[str, str]:
    return {key: value for key, value in layers.leaves(values) if value}


def _create(root: Path, texts: Mapping[str, str]) -> list[str]:
    """Those that did not exist."""
    made = [name for name in texts if not os.path.lexists(root / name)]
    try:
        for name in made:
            (root / name).parent.mkdir(exist_ok=True)
            (root / name).write_text(texts[name], encoding="utf-8")
    except OSError as error:
        raise BadInput(f"Dera cannot write here: {error.strerror}.", "Check the folder's permissions.", root) from None
    return made
