"""Fault points, put into each of Dera's processes through PYTHONPATH.

A point is named by its phase and by the side effect that has just happened, as in `land: git commit-tree`. Every
process that Dera starts, state file that it writes, result that it commits and message that it sends is one, so new
code has its points without asking. CRASH holds the orders: a folder, a victim, a seed, and which share of the points
strikes. Each point strikes once, and leaves its name in the folder.
"""

import json
import os
import socket
import subprocess
import sys
import threading
import zlib
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import django
import psutil

ORDERS = json.loads(os.environ["CRASH"])
EFFECTS = {"add", "checkout", "clean", "clone", "commit-tree", "fetch", "push", "update-ref", "worktree", "pr"}
COMMANDS = {"worker": "dera.worker", "web": "daphne", "redis": "-server"}
PARENT = psutil.Process().parent()  # Once a worker's launcher is killed, its parent is a stranger.
here = threading.local()


def strikes(boundary):
    name = f"{getattr(here, 'phase', 'outside')}: {boundary}"
    if zlib.crc32(f"{ORDERS['seed']} {name}".encode()) % ORDERS["shares"] != ORDERS["share"]:
        return False
    with suppress(FileExistsError), (Path(ORDERS["folder"]) / name).open("x"):
        return True
    return False


def point(boundary):
    launcher = PARENT if "worker" in sys.argv[0] else psutil.Process()
    victims = [launcher] * (ORDERS["victim"] == "launcher")
    for child in launcher.children() if ORDERS["victim"] in COMMANDS else []:
        with suppress(psutil.Error):
            victims += [child] * (COMMANDS[ORDERS["victim"]] in " ".join(child.cmdline()))
    if victims and strikes(boundary):
        with suppress(psutil.NoSuchProcess):
            victims[0].kill()


def after(owner, name, boundary):
    original = getattr(owner, name)

    def wrapper(*args, **kwargs):
        result = original(*args, **kwargs)
        if found := boundary(*args) if callable(boundary) else boundary:
            point(found)
        return result

    setattr(owner, name, wrapper)


def effect(argv):
    verb = next((word for word in argv if word in EFFECTS), None)
    return verb and f"{Path(argv[0]).name} {verb}"


def claimed(_job, attempt, _stop):
    here.phase = attempt.phase
    return "claimed"


def install():
    import kombu

    from orchestration.engine import chains, job
    from orchestration.git.worktrees import Worktree
    from orchestration.process import owned
    from orchestration.transcript import Transcript

    after(subprocess, "run", effect)
    after(job.Job, "__init__", claimed)
    after(Worktree, "update", lambda tree: f"worktree noted as {'in use' if tree.state.editing else 'saved'}")
    after(Transcript, "stdout", lambda _, line: line == "half done" and "agent at work")
    if "worker" in sys.argv[0]:
        if ORDERS["victim"] == "web":  # It starts when it is called.
            socket.create_connection(("127.0.0.1", urlsplit(os.environ["DERA_SERVER_URL"]).port)).close()
        after(owned, "spawn", "process started")
        after(owned, "end", "process ended")
        after(owned, "end_marked", "strays ended")
    concluding, send, publish = job.Job.concluding, chains.send, kombu.Producer.publish

    @contextmanager
    def concluding_at_risk(*args, **kwargs):
        point("result not yet written")
        with concluding(*args, **kwargs):
            yield
            point("result not yet committed")
        point("result committed")

    def send_at_risk(*args):
        point("message not yet sent")
        send(*args)

    def publish_at_risk(*args, **kwargs):
        copies = {"drop": 0, "duplicate": 2}.get(ORDERS["victim"], 1)
        for _ in range(copies if copies != 1 and strikes("message") else 1):
            publish(*args, **kwargs)

    job.Job.concluding, chains.send, kombu.Producer.publish = concluding_at_risk, send_at_risk, publish_at_risk


def setup(*args, original=django.setup, **kwargs):
    original(*args, **kwargs)
    django.setup = original
    if "daphne" not in sys.argv[0]:
        install()


django.setup = setup
