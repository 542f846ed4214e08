"""The commands that a person watches."""

import json
import os
import pty
import re
import select
import subprocess
import sys

from tests.support.world import PLAN, until


def block(world):
    world.plan({"T1": "", "T2": "T1"})
    finding = {"severity": "critical", "title": "Wrong <b>total</b>"}
    world.script({"T1 qa": [{"verdict": "rejected", "findings": [finding]}] * 4 + [{}]})


def test_in_a_terminal_a_run_shows_its_panel_and_waits_for_the_answer(world):
    block(world)
    ours, theirs = pty.openpty()
    argv = [sys.executable, "-m", "dera", "run", PLAN]
    env = world.env | {"TERM": "xterm", "COLUMNS": "120"}
    world.started.append(subprocess.Popen(argv, cwd=world.repo, env=env, stdin=theirs, stdout=theirs, stderr=theirs))
    screen = bytearray()

    def shows(text):
        while select.select([ours], [], [], 0)[0]:
            screen.extend(os.read(ours, 65536))
        return text.encode() in screen

    until(lambda: shows("then any comment:"))
    assert shows("Tarefa T2")
    assert re.search(rb"http://127\.0\.0\.1:\d+/sign-in/", screen)
    os.write(ours, b"land it\n")
    until(lambda: shows("takes one of"))
    os.write(ours, b"retry Round half up.\n")
    until(lambda: shows("git merge dera/feature"))
    assert world.started[0].wait(30) == 0
    assert "Round half up." in world.calls("T1", "fix")[-1].prompt
    os.close(ours)
    os.close(theirs)


def test_following_logs_and_watching_the_status(world):
    world.plan({"T1": ""})
    world.script(
        {"develop": ['echo first; until [ -e "$SHARED/go" ]; do sleep .1; done; echo second; echo "#" > a.py']}
    )
    running = world.background("run", PLAN)
    until(world.calls)
    events, transcript = world.background("logs", "-f"), world.background("logs", "T1", "-f")
    minimal, detailed = world.background("status", "--watch"), world.background("status", "--watch", "--detailed")
    until(lambda: "first" in transcript.output() and "Terminals: 1 (@dev)" in minimal.output())
    until(lambda: re.search(r"@dev pid:\d+ — T1 Tarefa T1", detailed.output()))
    assert "[validation ✓] → [development ●]" in minimal.output()

    file = world.root / "dashboard/bob-status.json"
    until(lambda: json.loads(file.read_text())["active_terminals"])
    (world.shared / "go").touch()
    assert [process.wait(60) for process in (running, events, transcript)] == [0, 0, 0]
    assert transcript.output().count("first") == transcript.output().count("second") == 1
    assert "Every task is done." in events.output()
    until(lambda: "Nothing is running." in minimal.output())
    assert json.loads(file.read_text())["orchestration"]["active"] is False


def test_no_line_of_a_flood_is_lost(world):
    world.plan({"T1": ""})
    world.script({"develop": ["seq 200000; head -c 5000000 /dev/zero | tr '\\0' x; echo; echo '#' > a.py"]})
    world.run()
    lines = world.dera("logs", "T1").stdout.splitlines()
    assert lines[1:200_001] == [str(number) for number in range(1, 200_001)]
    assert sum(len(line) for line in lines if set(line) == {"x"}) == 5_000_000
