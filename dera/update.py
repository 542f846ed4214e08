"""Updating Dera from where it was installed, and from nowhere else: `dera` on the public index is a stranger's."""

import json
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from orchestration.git.run import Git, GitError
from sdd.errors import BadInput

NAME = "dera-orchestrator"
SECONDS = 120


class Offer(NamedTuple):
    source: str
    installed: str
    latest: str
    install: Callable[[], None]

    @property
    def is_newer(self) -> bool:
        return self.installed != self.latest


def look() -> Offer:
    """Installers record the source in direct_url.json."""
    own = distribution(NAME)
    record = json.loads(own.read_text("direct_url.json") or "{}")
    url = urlsplit(record.get("url", ""))
    place = Path(url2pathname(url.path))
    try:
        if "vcs_info" in record:
            return _from_git(record["url"], record["vcs_info"])
        if "dir_info" in record:
            return _from_tree(place, editable=record["dir_info"].get("editable", False))
        if url.scheme == "file":
            return _from_wheels(place.parent, Version(own.version))
    except (GitError, OSError) as error:
        raise BadInput(f"Dera's source cannot be read: {error}", "Nothing was changed.") from None
    where = f"a download from {url.hostname}" if record else "a package index"
    remedy = f"Install a newer {NAME} in the same way. The package named `dera` is somebody else's."
    raise BadInput(f"Dera {own.version} was installed from {where}, where it does not look for updates.", remedy)


def _from_git(url: str, known: dict[str, str]) -> Offer:
    revision, installed = known.get("requested_revision", ""), known["commit_id"]
    names = [f"refs/tags/{revision}^{{}}", f"refs/tags/{revision}", f"refs/heads/{revision}"] if revision else ["HEAD"]
    listed = Git(Path.home()).run("ls-remote", "--", url, *names, seconds=SECONDS)[1].split()
    refs = dict(zip(listed[1::2], listed[::2], strict=True))
    latest = next((refs[name] for name in names if name in refs), installed)  # A commit stays pinned.
    target = f"{NAME} @ git+{url}@{revision}" if revision else f"{NAME} @ git+{url}"
    return Offer(url, installed[:10], latest[:10], lambda: _install(target))


def _from_tree(folder: Path, *, editable: bool) -> Offer:
    git = Git(folder)
    if not (folder / ".git").exists():
        raise BadInput("Dera was installed from a folder that is no git clone.", "Replace it, and install it.", folder)
    if git.resolve("@{upstream}"):
        git.run("fetch", "--quiet", seconds=SECONDS)
    head, upstream = git.resolve("HEAD"), git.resolve("@{upstream}")
    latest = upstream if upstream and not git.is_ancestor(upstream, head) else head

    def install() -> None:
        try:
            git("merge", "--ff-only", "--quiet", latest)
        except GitError as error:
            raise BadInput(f"This clone cannot be fast-forwarded: {error}", "Merge it yourself.", folder) from None
        _install(f"--editable={folder}" if editable else str(folder))

    return Offer(str(folder), head[:10] if editable or _is_installed(git) else "an earlier state", latest[:10], install)


def _is_installed(git: Git) -> bool:
    """Whether the copy that runs is what the clone holds now."""
    files = [file for file in distribution(NAME).files or [] if file.suffix == ".py"]
    return all((git.cwd / file).is_file() and (git.cwd / file).read_bytes() == file.read_binary() for file in files)


def _from_wheels(folder: Path, installed: Version) -> Offer:
    wheels = {}
    for file in folder.glob("dera_orchestrator-*.whl"):
        with suppress(InvalidWheelFilename):
            wheels[parse_wheel_filename(file.name)[1]] = file
    latest = max([installed, *(version for version in wheels if installed.is_prerelease or not version.is_prerelease)])
    return Offer(str(folder), str(installed), str(latest), lambda: _install(str(wheels[latest])))


def _install(*target: str) -> None:
    if uv := shutil.which("uv"):
        argv = [uv, "pip", "install", "--quiet", "--python", sys.executable, "--reinstall-package", NAME, *target]
    else:
        argv = [sys.executable, "-m", "pip", "install", "--quiet", "--force-reinstall", *target]
    if subprocess.call(argv, stdout=sys.stderr):
        raise BadInput("The installer failed, as it says above.", f"Your data was not touched. Run: {shlex.join(argv)}")
