"""The environment of confined processes: an allow-list, so that no secret gets there unasked."""

import json
import os
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote, urlparse

ALLOWED = """
    HOME USER LOGNAME SHELL TZ LANG LANGUAGE LC_* CI XDG_CONFIG_HOME XDG_DATA_HOME
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy
    SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO PIP_CERT
    PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_FIND_LINKS UV_INDEX_URL UV_DEFAULT_INDEX UV_NATIVE_TLS UV_PYTHON_INSTALL_DIR
    NPM_CONFIG_REGISTRY npm_config_registry COREPACK_NPM_REGISTRY GOPROXY GOROOT GOFLAGS JAVA_HOME
    RUSTUP_HOME PYENV_ROOT PYENV_VERSION NVM_DIR ASDF_DIR ASDF_DATA_DIR VOLTA_HOME CONDA_PREFIX
    LD_LIBRARY_PATH PKG_CONFIG_PATH SDKROOT DEVELOPER_DIR PLAYWRIGHT_BROWSERS_PATH
""".split()  # noqa: SIM905
SEARCH_PATHS = {"PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"}
# Package managers get a cache of the project's own. The user's caches are hard-linked into their other environments,
# Dera's included, so writing there would reach code that runs unconfined.
CACHES = {
    "XDG_CACHE_HOME": "",
    "UV_CACHE_DIR": "uv",
    "PIP_CACHE_DIR": "pip",
    "POETRY_CACHE_DIR": "poetry",
    "npm_config_cache": "npm",
    "npm_config_store_dir": "pnpm",
    "YARN_GLOBAL_FOLDER": "yarn",
    "GOCACHE": "go-build",
    "GOMODCACHE": "go-mod",
    "GRADLE_USER_HOME": "gradle",
    "CARGO_HOME": "cargo",
}


def own_path() -> str:
    return os.environ.get("PATH", os.defpath)


def inherited(patterns: Iterable[str]) -> dict[str, str]:
    """A name with `!` before it is withheld, whatever else allows it."""
    listed = (*ALLOWED, *patterns)
    return {name: value for name, value in anchored(os.environ).items() if _is_allowed(name, listed)}


@lru_cache(maxsize=4096)
def _is_allowed(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns) and f"!{name}" not in patterns


def anchored(env: Mapping[str, str]) -> dict[str, str]:
    """For a program that starts in a worktree, outside the sandbox. An empty entry in a search path means "here"."""
    return {
        name: os.pathsep.join(filter(os.path.isabs, value.split(os.pathsep))) if name in SEARCH_PATHS else value
        for name, value in env.items()
    }


def build(*, search_path: str, patterns: Iterable[str], temp: Path, cache: Path) -> dict[str, str]:
    browsers = Path.home() / ".cache/ms-playwright"
    return {
        **({"PLAYWRIGHT_BROWSERS_PATH": str(browsers)} if browsers.is_dir() else {}),
        # Maven splits this at spaces, and knows no quoting.
        **({} if " " in str(cache) else {"MAVEN_OPTS": f"-Dmaven.repo.local={cache / 'maven'}"}),
        **inherited(patterns),
        **{name: str(cache / folder) for name, folder in CACHES.items()},
        "PATH": search_path,
        "TMPDIR": str(temp),
        "TERM": "dumb",
        "NO_COLOR": "1",
        "UV_LINK_MODE": "copy",
        "POETRY_VIRTUALENVS_IN_PROJECT": "true",
        "GIT_TERMINAL_PROMPT": "0",
    }


def python_path(search_path: str, checkout: Path, worktree: Path) -> dict[str, str]:
    """Put the worktree ahead of an editable install of the user's checkout, whose code would be tested instead."""
    folders = []
    for entry in search_path.split(os.pathsep):
        for record in Path(entry).parent.glob("lib/python*/site-packages/*.dist-info/direct_url.json"):
            source = Path(unquote(urlparse(json.loads(record.read_text()).get("url", "")).path))
            if source.is_relative_to(checkout):
                project = worktree / source.relative_to(checkout)
                folders += [str(project / "src"), str(project)]
    return {"PYTHONPATH": os.pathsep.join(dict.fromkeys(folders))} if folders else {}
