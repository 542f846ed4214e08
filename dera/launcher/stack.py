"""One stack for each runtime root. Whoever holds its lock runs it, and other commands join."""

import errno
import json
import os
import shutil
import socket
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from django.conf import settings
from filelock import FileLock, Timeout

from dera.home import make_private
from dera.launcher.supervisor import Child, Lifeline
from orchestration.process import owned, tools
from sdd.errors import BadInput

GRACE = 8


def running() -> dict[str, Any]:
    """The address and mode of the stack that runs on this root, if one does."""
    try:
        record = json.loads((settings.DERA_HOME / "data/stack.json").read_text())
    except (OSError, ValueError):
        return {}
    return dict(record) if owned.is_alive(record["process"]) else {}


def running_url() -> str:
    return str(running().get("url", ""))


def hold_root() -> FileLock:
    """The lock of whoever runs a stack or a worker on this root, acquired."""
    lock = FileLock(settings.DERA_HOME / "data/stack.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        where = f": {url}" if (url := running_url()) else "."
        raise BadInput(f"Dera is already running on {settings.DERA_HOME}{where}", "") from None
    return lock


def environment() -> dict[str, str]:
    """Of a web server or a worker."""
    usual = {"CELERY_SKIP_CHECKS": "1", "C_FORCE_ROOT": "1", "PYTHONUTF8": "1"}
    return {**os.environ, "DERA_HOME": str(settings.DERA_HOME), **usual}


def require_redis() -> None:
    if fault := redis_fault():
        raise BadInput(f"REDIS_URL cannot be reached: {fault}", "Start that server, or unset REDIS_URL.")


def redis_fault() -> str:
    import redis  # The launcher stays small unless REDIS_URL is set.

    try:
        with redis.Redis.from_url(settings.REDIS_URL, socket_connect_timeout=5, socket_timeout=5, retry=None) as client:
            client.ping()
    except (redis.RedisError, ValueError) as error:
        return str(error)
    return ""


class Stack:
    def __init__(
        self, host: str = "127.0.0.1", port: int | None = None, *, any_port: bool = False, lazy: bool = False
    ) -> None:
        """If `lazy`, the web server is started by the first connection to its port."""
        self.host, self.port, self.any_port, self.lazy = host, port, any_port, lazy
        self.home: Path = settings.DERA_HOME
        self.children: dict[str, Child] = {}
        self.url = ""
        self._held = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(gently=True)

    def start(self) -> bool:
        """False if another process runs the stack."""
        try:
            self._held.callback(hold_root().release)
        except BadInput:
            return False
        self.lifeline = self._held.enter_context(Lifeline())
        listener = self._held.enter_context(self._listen())
        shutil.rmtree(self.home / "tmp", ignore_errors=True)
        self._start_redis()
        host = "127.0.0.1" if self.host == "0.0.0.0" else self.host
        self.url = f"http://{host}:{listener.getsockname()[1]}"
        python = [sys.executable, "-P", "-m"]
        self._add("worker", [*python, "dera.worker"])
        # No access log: a sign-in link's path is a secret.
        web = ["daphne", "--fd", str(listener.fileno()), "--verbosity=0", "dera.asgi:application"]
        self._add("web server", [*python, *web], listener.fileno(), wait=self.lazy)
        record = self.home / "data/stack.json"
        facts = {"url": settings.PUBLIC_URL or self.url, "passwords": settings.PASSWORDS, "process": owned.identity()}
        record.write_text(json.dumps(facts))
        self._held.callback(record.unlink, missing_ok=True)
        return True

    def supervise(self) -> list[str]:
        return [news for child in self.children.values() if (news := child.revive())]

    def stop(self, *, gently: bool) -> None:
        """Gently, the worker first stops its agents and saves their edits. Otherwise its next start does that."""
        for name, child in self.children.items():
            self._held.callback(child.stop, GRACE if gently and name == "worker" else 0)
        self.children = {}
        self._held.close()

    def _listen(self) -> socket.socket:
        # Bound here and handed down, so that the port is ours from the start and stays ours through a restart.
        wanted = os.environ.get("PORT", "")
        port = self.port if self.port is not None else int(wanted) if wanted.isdigit() else 3000
        try:
            return socket.create_server((self.host, port))
        except (OSError, OverflowError) as error:
            busy = getattr(error, "errno", None) == errno.EADDRINUSE
            if self.any_port:
                return socket.create_server((self.host, 0))
            problem = f"Port {port} is in use." if busy else f"Dera cannot listen on {self.host}:{port}: {error}."
            raise BadInput(f"{problem} Choose another with --port.", "") from None

    def _start_redis(self) -> None:
        if not settings.REDIS_SOCKET:
            require_redis()
            return
        program = tools.find(tools.REDIS, self.home / "tools")
        if program is None:
            print("Installing Valkey from conda-forge, once.", file=sys.stderr)
            program = tools.install(tools.REDIS, self.home / "tools")
        make_private(settings.SOCKET_FOLDER)
        self._held.callback(shutil.rmtree, settings.SOCKET_FOLDER, ignore_errors=True)
        private = ["--port", "0", "--unixsocket", str(settings.REDIS_SOCKET), "--unixsocketperm", "600", "--save", ""]
        child = self._add("broker", [os.path.abspath(program), *private])  # noqa: PTH100 (a link's name picks the mode)
        deadline = time.monotonic() + 10
        with socket.socket(socket.AF_UNIX) as probe:
            while probe.connect_ex(str(settings.REDIS_SOCKET)) and time.monotonic() < deadline:
                child.revive()
                time.sleep(0.01)

    def _add(self, name: str, argv: list[str], *fds: int, wait: bool = False) -> Child:
        hosts = ",".join([*settings.ALLOWED_HOSTS, self.host])
        env = environment() | {"DERA_ALLOWED_HOSTS": hosts, "DERA_SERVER_URL": self.url}
        log, shown = self.home / "logs" / f"{name.split()[0]}.log", settings.JSON_LOGS and name != "broker"
        child = self.children[name] = Child(name, argv, log, env, self.lifeline, fds, shown)
        if not wait:
            child.start()
        return child
