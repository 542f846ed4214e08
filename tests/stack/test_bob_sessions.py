"""Pausing, crashing and coming back."""

import json
import os
import signal
import sqlite3
import time
from contextlib import closing

import pytest

from tests.support.bob import REQUEST, story
from tests.support.world import UNITTEST, stop, until

pytestmark = pytest.mark.unlearned


def held(name):
    """A shell command that waits to be stopped, until the test is past that phase."""
    return f'{{ [ -e "$SHARED/past-{name}" ] || {{ touch "$SHARED/{name}"; sleep 60; }}; }}'


@pytest.mark.parametrize(("how", "reported"), [(signal.SIGINT, "is paused"), (signal.SIGKILL, "crashed")])
@pytest.mark.long
def test_a_run_that_is_stopped_in_every_phase_goes_on_and_does_each_thing_once(place, how, reported):
    def hold(name):
        return held(name).replace("$SHARED", str(place.shared))

    place.add_remote()
    (place.remote / "hooks/pre-receive").write_text(f"#!/bin/sh\n{hold('push').replace('60', '3')}\n")
    (place.remote / "hooks/pre-receive").chmod(0o755)
    checks = [
        hold("prepare"),
        f"{{ [ ! -d docs ] || {hold('documents')}; }}",
        f"{{ ! grep -rqs 'status: Done' docs || {hold('join')}; }}",
        UNITTEST,
    ]
    place.configure(checks={"test": " && ".join(checks)}, linters={"lint": hold("self_healing")})
    plan = {"stories": [story("S1", user_stories=["US-01"]), story("S2", ["S1"], files=["notes.md"], tests=[])]}
    steps = {
        "stories": [plan | {"run": held("planning")}],
        "S1 develop": [
            f'[ -e work_S1.py ] || echo "# $(date +%N)" | tee "$SHARED/edit" > work_S1.py; {held("development")}'
        ],
        "S2 develop": ["echo Notes > notes.md"],
        "validation": [{"run": held("validation")}],
        "quality_gate": [{"run": held("quality_gate")}],
    }
    place.planned(plan["stories"], steps)
    phases = "prepare planning documents development self_healing join push validation quality_gate"
    for number, phase in enumerate(phases.split()):
        (place.shared / phase).unlink(missing_ok=True)
        process = place.background("bob", REQUEST, "--yes", "--push")
        until((place.shared / phase).exists)
        stop(process, how)
        (place.shared / f"past-{phase}").touch()
        assert not number or f"An earlier session {reported}" in process.output()
        assert how == signal.SIGINT or not number or "Cleanup: 0 locks" not in process.output()

    run = place.bob("--yes")
    assert [(task["status"], task["corrections"]) for task in run.tasks.values()] == [("done", 0)] * 2
    assert place.show(run.branch, "work_S1.py") == (place.shared / "edit").read_text().strip()
    assert place.git("log", "--format=%s", f"main..{run.branch}").splitlines() == [
        *("Finish S2 Story S2", "S2: Story S2", "Finish S1 Story S1", "S1: Story S1", "Plan: Refresh tokens")
    ]
    assert (len(place.pulls()), place.on_remote(run.branch), len(place.calls(role="classify"))) == (1, run.head, 1)


def test_pause_at_the_checkpoint_then_review_restart_and_discard(place):
    place.planned(
        [story("S1"), story("S2")],
        {"S2 develop": ["echo '# old' > old.py", "echo '#' > work_S2.py"], "S2 qa": ["exit 1"]},
    )
    run = place.answer(place.bob(expect=3), "go")
    place.dera("answer", f"c{run.asked['id']}", "pause", expect=0)
    run = place.bob("--session", "review", request="", expect=3)
    assert (run.status, "Proven: S1 works." in run.stderr, place.calls("S2")) == ("paused", True, [])
    assert "No story is under way" in place.dera("bob", "--session", "restart", expect=2).stderr
    assert "--session discard" in place.dera("bob", "another thing", expect=2).stderr

    assert place.bob(request="", expect=3).asked["kind"] == "C004"
    place.planned([story("S1"), story("S2")], {"S2 develop": ["echo '#' > work_S2.py"]})
    run = place.bob("--session", "restart", request="", expect=3)
    assert [name for name in place.files(run.branch) if name in {"old.py", "work_S2.py"}] == ["work_S2.py"]

    assert place.bob("--session", "discard", request="").status == "aborted"
    assert "work_S2.py" in place.files(run.branch)
    assert place.bob(expect=3).run == run.run + 1


def test_an_unanswered_checkpoint_pauses_the_run_and_approves_nothing(place):
    place.configure(timeouts={"checkpoint": 0.5})
    place.planned([story("S1"), story("S2")])
    place.serve()
    # Not `dera bob` again: if that came after the pause, it would end it.
    place.dera("answer", f"c{place.bob(expect=3).asked['id']}", "go", expect=0)
    until(lambda: place.rows("select status from orchestration_session") == [("paused",)])
    [(asked, kind)] = place.rows("select id, kind from orchestration_checkpoint where answer = ''")
    assert (kind, place.calls("S2")) == ("go", [])
    place.dera("answer", f"c{asked}", "go", expect=0)
    until(lambda: place.calls("S2", "review"))


def test_the_clean_up_archives_and_removes_no_work(place):
    place.planned([story("S1"), story("S2")], {"S2 qa": ["exit 1"]})
    run = place.bob("--yes", expect=3)
    [snapshot] = (place.root / "snapshots").glob("*.json")
    os.utime(snapshot, (time.time() - 91 * 86400,) * 2)
    with closing(sqlite3.connect(place.root / "data/dera.sqlite3")) as database, database:
        database.execute("update orchestration_event set created_at = datetime(created_at, '-31 days')")
    timeline = (place.root / "timeline/unified-timeline.jsonl").read_text().splitlines()
    assert [(json.loads(line)["id"],) for line in timeline] == place.rows(
        "select id from orchestration_event order by id"
    )

    other = place.bob(request="something else entirely", expect=3)
    assert "Cleanup: 0 locks, 1 session, 1 snapshot removed" in other.stderr
    assert (snapshot.exists(), snapshot.name in (place.root / "snapshots/index.jsonl").read_text()) == (False, True)
    place.planned([story("S1")])
    place.dera("answer", f"c{run.asked['id']}", "retry", expect=0)
    assert place.bob("--run", "1", "--yes", request="").stories["S2"]["joined"]
    assert len(place.calls("S2", "develop")) == 1
