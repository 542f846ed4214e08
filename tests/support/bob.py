"""A world in which Bob is asked for things: planners' answers, a remote, and a stand-in for `gh`."""

import json
import shlex
from pathlib import Path
from types import SimpleNamespace

from tests.support.world import PYTHON, World

REQUEST = "add refresh tokens"
PAPER = {"document": "# A paper\n\nText."}
FINDING = {"severity": "high", "title": "It is unclear", "description": "Say which.", "fix": "Name it."}
REJECT = {"verdict": "rejected", "findings": [FINDING]}


def story(key, after=(), **fields):
    """By default the scripted executor edits `work_KEY.py`."""
    usual = {"id": key, "title": f"Story {key}", "description": f"About {key}.", "criteria": [f"{key} works."]}
    return usual | {"files": [f"work_{key}.py"], "tests": [f"test_{key}.py"], "depends_on": list(after)} | fields


def requirements(*ids):
    return PAPER | {"user_stories": [{"id": name, "text": f"As a user I want {name}."} for name in ids]}


def asking(text, *options, kind="choice"):
    """A shell command with which an executor asks."""
    return f"echo {shlex.quote(json.dumps({'question': {'kind': kind, 'text': text, 'options': options}}))}"


class BobsWorld(World):
    def __init__(self, folder, programs=(), learns=True):
        super().__init__(folder, programs, learns)
        self.remote, self.hub_file = folder / "remote.git", folder / "gh.json"
        self.write({"ARCHITECTURE.md": "# Architecture\n"})
        self.commit()

    def planned(self, stories, steps=None, **classification):
        """Script the planners to come to these stories, of which the first serves the epic's one user story."""
        size = "small" if len(stories) == 1 and stories[0].get("size") != "large" else "medium"
        stories = [{"user_stories": ["US-01"]} | stories[0], *stories[1:]]
        usual = {
            "classify": [{"title": "Refresh tokens", "kind": "new_feature", "size": size} | classification],
            **{role: [requirements("US-01")] for role in ("prd", "epic", "shard")},
            **{role: [PAPER] for role in ("research", "journeys", "architecture")},
            **{f"analyze_{side}": [PAPER] for side in ("structure", "database", "ui", "infrastructure")},
            "stories": [{"stories": stories}],
        }
        self.script(usual | (steps or {}))

    def bob(self, *args, expect=0, request=REQUEST):
        done = self.dera("bob", *filter(None, [request]), "--json", *args, expect=expect)
        facts = json.loads(done.stdout)
        by_id = {name: {each["id"]: each for each in facts.get(name, [])} for name in ("tasks", "stories")}
        return SimpleNamespace(
            **facts | by_id, asked=next(iter(facts.get("checkpoints", [])), None), stderr=done.stderr
        )

    def answer(self, run, option, comment="", expect=3, *args):
        """Answer the first question, and go on."""
        self.dera("answer", f"c{run.asked['id']}", option, "-m", comment, expect=0)
        return self.bob(*args, request="", expect=expect)

    def show(self, revision, path):
        return self.git("show", f"{revision}:{path}")

    def program(self, name, script):
        (self.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.bin / name).chmod(0o755)

    def add_gh(self):
        self.hub_file.write_text(json.dumps({"remote": str(self.remote)}))
        self.program("gh", f'exec {PYTHON} -IS {Path(__file__).with_name("fake_gh.py")} {self.hub_file} "$@"')

    def add_remote(self):
        self.add_gh()
        self.git("init", "-q", "--bare", str(self.remote))
        self.git("remote", "add", "origin", str(self.remote))
        self.git("push", "-q", "origin", "main")

    def on_remote(self, branch):
        return self.git("ls-remote", "origin", f"refs/heads/{branch}")[:40]

    def pulls(self):
        return json.loads(self.hub_file.read_text()).get("pulls", [])

    def on_github(self, pull=None, **values):
        state = json.loads(self.hub_file.read_text()) | values
        if pull:
            state["pulls"][-1] |= pull
        (draft := self.hub_file.with_suffix(".draft")).write_text(json.dumps(state))
        draft.replace(self.hub_file)  # `gh` may be reading it.
