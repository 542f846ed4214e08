"""The commands that a person watches."""

import json
import re

from tests.support.bob import story
from tests.support.terminal import Terminal
from tests.support.world import PLAN, until


def block(world):
    world.plan({"T1": "", "T2": "T1"})
    finding = {"severity": "critical", "title": "Wrong <b>total</b>"}
    world.script({"T1 qa": [{"verdict": "rejected", "findings": [finding]}] * 4 + [{}]})


def test_in_a_terminal_a_run_shows_its_panel_and_waits_for_the_answer(world):
    block(world)
    with Terminal(world, "run", PLAN) as terminal:
        terminal.wait_for("then any comment:")
        assert "Tarefa T2" in terminal.text
        assert re.search(r"http://127\.0\.0\.1:\d+/sign-in/", terminal.text)
        terminal.type("land it", after="takes one of")
        terminal.type("retry Round half up.", after="git merge dera/feature")
        assert terminal.process.wait(30) == 0
    assert "Round half up." in world.calls("T1", "fix")[-1].prompt


def test_a_new_user_is_onboarded_asked_for_a_request_and_offered_their_session_again(place):
    place.planned([story("S1"), story("S2")])
    place.add_gh()
    with Terminal(place, "bob", "--onboarding") as terminal:
        terminal.wait_for("which describes you best?")
        terminal.type("3", after="Type a number")
        terminal.type("1", after="setup")
        terminal.type("", after="checks.test [")
        terminal.type("", after="on GitHub")
        terminal.type("no", after="like done?")
        terminal.type("add refresh tokens", after="Answer (go/revise/pause/abort)")
        terminal.type("GO", after="Answer (go/pause/review/abort)")
        terminal.type("pause", after="Go on:")
        assert terminal.process.wait(30) == 3
    with Terminal(place, "bob") as terminal:
        terminal.wait_for("[4] DISCARD")
        assert "An earlier session is paused" in terminal.text
        terminal.type("2", after="Proven: S1 works.")
        terminal.type("continue", after="2 of 2")
        terminal.type("go", after="git merge")
        assert terminal.process.wait(30) == 0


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
