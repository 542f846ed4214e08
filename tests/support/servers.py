"""A Postgres and a Redis of a test's own, and a line to them that can be cut."""

import atexit
import os
import select
import shutil
import socket
import subprocess
import tempfile
import threading
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import psycopg

from tests.support.world import until

PASSWORD = "for-tests"
PROGRAMS = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
NOT_ROOT = {"user": "nobody"} if os.geteuid() == 0 else {}  # Postgres refuses to run as root.
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
RESERVED = ExitStack()
atexit.register(RESERVED.close)


def free_port():
    """It stays bound, so Linux hands it to nobody else. A server that names it, with SO_REUSEADDR, can listen."""
    holder = RESERVED.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder.getsockname()[1]


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def postgres(initdb, password=PASSWORD, port=None, command=("postgres",)):
    """Gives the URL of its first database."""
    port, programs = port or free_port(), Path(initdb).parent
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        (Path(folder) / "password").write_text(password)
        if NOT_ROOT:
            shutil.chown(folder, **NOT_ROOT)
        options = {"cwd": folder, **QUIET, **NOT_ROOT}
        first = [initdb, "-D", "data", "-U", "dera", "-A", "password", "--pwfile=password", "-E", "UTF8", "--no-sync"]
        subprocess.run(first, check=True, **options)
        argv = [programs / command[0], *command[1:], "-D", "data", "-k", "", "-h", "127.0.0.1", "-p", str(port), "-F"]
        with subprocess.Popen(argv, **options) as server:
            try:
                until(
                    lambda: subprocess.call([programs / "pg_isready", "-h", "127.0.0.1", "-p", str(port)], **QUIET) == 0
                )
                yield f"postgres://dera:{password}@127.0.0.1:{port}/postgres"
            finally:
                server.send_signal(2)


@contextmanager
def redis(program):
    port = free_port()
    argv = [program, "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--requirepass", PASSWORD]
    with subprocess.Popen(argv, cwd="/", **QUIET) as server:
        try:
            until(lambda: answers(port))
            yield f"redis://:{PASSWORD}@127.0.0.1:{port}/0"
        finally:
            server.kill()


def new_database(url, name=""):
    name = name or f"dera_{uuid.uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{url.rpartition('/')[0]}/{name}"


class Line:
    """Carries connections to these URLs. While it is cut, nothing passes and nothing is refused."""

    def __init__(self, **urls):
        self.whole, self.closed, self.urls = threading.Event(), False, {}
        self.whole.set()
        for name, url in urls.items():
            listener, port = socket.create_server(("127.0.0.1", 0)), urlsplit(url).port
            self.urls[name] = url.replace(f":{port}/", f":{listener.getsockname()[1]}/")
            threading.Thread(target=self._accept, args=(listener, port), daemon=True).start()

    def __enter__(self):
        return SimpleNamespace(urls=self.urls, cut=self.whole.clear, mend=self.whole.set)

    def __exit__(self, *_):
        self.closed = True
        self.whole.set()

    def _accept(self, listener, port):
        with listener:
            while not self.closed:
                if select.select([listener], [], [], 0.2)[0]:
                    threading.Thread(target=self._carry, args=(listener.accept()[0], port), daemon=True).start()

    def _carry(self, near, port):
        with suppress(OSError), near, socket.create_connection(("127.0.0.1", port)) as far:
            while True:
                for end in select.select([near, far], [], [])[0]:
                    self.whole.wait()
                    if not (data := end.recv(1 << 16)):
                        return
                    (far if end is near else near).sendall(data)
