"""Programs that Dera needs: from PATH, or else installed from conda-forge under the runtime root."""

import asyncio
import shutil
import sys
from pathlib import Path

from filelock import FileLock

from sdd.errors import BadInput

REDIS = ("valkey-server", ["valkey-server", "redis-server"])
SANDBOX = ("bubblewrap", ["sandbox-exec" if sys.platform == "darwin" else "bwrap"])

Tool = tuple[str, list[str]]  # the conda-forge package, and the programs that would do


def find(tool: Tool, folder: Path) -> str | None:
    package, programs = tool
    places = [None, str(folder / package / "bin")] if (folder / f"{package}.done").exists() else [None]
    return next(filter(None, (shutil.which(name, path=place) for place in places for name in programs)), None)


def install(tool: Tool, folder: Path) -> str:
    import rattler  # Large, and needed once.

    async def fetch() -> None:
        gateway = rattler.Gateway(cache_dir=folder / "cache")
        system = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], [package], gateway=gateway, virtual_packages=system)
        await rattler.install(records, folder / package, cache_dir=folder / "cache", show_progress=False)

    package, programs = tool
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "install.lock"):
        try:
            asyncio.run(fetch())
        except Exception as error:  # rattler's errors share no base class
            remedy = f"Install {' or '.join(programs)} with your package manager, or try again when online."
            raise BadInput(f"{package} could not be installed from conda-forge: {error}", remedy) from error
        (folder / f"{package}.done").touch()
    return str(folder / package / "bin" / programs[0])
