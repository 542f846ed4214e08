"""A process is killed, or a message lost or repeated, at each fault point; and the run comes out the same.

By default a seeded sample of the points strikes. With `--sweep`, all of them do.
"""

import json
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.bob import REJECT, REQUEST, story
from tests.support.world import PLAN, alive, until

SHARES = {"worker": 16, "launcher": 12, "redis": 8, "web": 6, "drop": 2, "duplicate": 1}  # runs in a sweep
SAMPLE = [
    ("ahead", "worker", 0, 24),
    ("plan", "launcher", 1, 48),
    ("plan", "redis", 2, 48),
    ("plan", "web", 4, 48),
    ("plan", "drop", 0, 4),
    ("plan", "duplicate", 0, 1),
    ("bob", "worker", 3, 48),
]
SWEEP = [
    (work, victim, share, shares)
    for work in ("plan", "ahead", "bob")
    for victim, shares in SHARES.items()
    for share in range(shares)
]
# Each run of an executor leaves two lines of its own in the worktree, and then says so outside it.
NOTE = 'line="# $TASK {0} $(date +%s%N)"; echo "$line" >> work_$TASK.py; echo "$line" >> "$SHARED/written"'
EDIT = f"{NOTE.format('began')}; echo half done; sleep .1; {NOTE.format('ended')}"


def pytest_generate_tests(metafunc):
    metafunc.parametrize(("work", "victim", "share", "shares"), SWEEP if metafunc.config.option.sweep else SAMPLE)


def verdict_by_content():
    """Whatever the number of the call, since a crash repeats some."""
    approval = json.dumps({"verdict": "approved", "criteria": [{"id": "1", "status": "met"}]})
    return f"grep -q fixed work_$TASK.py && echo '{approval}' || echo '{json.dumps(REJECT)}'"


def a_plan(place):
    """Two tasks that conflict, a third that needs a correction, a completion criterion, and a push."""
    place.plan({"T1": "", "T2": "", "T3": "T1, T2"}, completion=["It works."])
    together = 'until [ -e "$SHARED/call-T1-develop-0.json" -a -e "$SHARED/call-T2-develop-0.json" ]; do sleep .1; done'
    place.script(
        {
            "develop": [f'{together}; echo "# $TASK" > both.py; {EDIT}'],
            "T3 develop": [EDIT],
            "repair": [f"grep '^#' both.py > kept; mv kept both.py; {EDIT}"],
            "fix": [f"{EDIT}; echo '# fixed' >> work_$TASK.py"],
            "T3 qa": [verdict_by_content()],
        }
    )
    return ["run", PLAN], {"T1": 0, "T2": 0, "T3": 1}


def looking_ahead(place):
    command, corrections = a_plan(place)
    script = json.loads((place.shared / "script.json").read_text())
    place.plan({"T1": "T3", "T2": "T3", "T3": ""}, completion=["It works."])  # Now the corrected one comes first.
    place.script(script | {"T3 qa": [f"sleep 1; {verdict_by_content()}"]})
    return [*command, "--look-ahead", "3"], corrections


def a_request(place):
    """Planning, two stories with their gates and joins, and a pull request."""
    place.planned([story("S1"), story("S2", ["S1"])], {"develop": [EDIT]})
    return ["bob", REQUEST], {"S1": 0, "S2": 0}


def left_running(place):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            found += [process] * process.cwd().startswith(str(place.folder))
    return alive(found)


def test_a_run_comes_out_the_same(place, request, work, victim, share, shares):
    place.add_remote()
    command, corrections = {"plan": a_plan, "ahead": looking_ahead, "bob": a_request}[work](place)
    struck = place.folder / "struck"
    struck.mkdir()
    orders = {"folder": str(struck), "victim": victim, "share": share, "shares": shares}
    orders["seed"] = request.config.option.seed
    place.env |= {"PYTHONPATH": str(Path(__file__).with_name("site")), "CRASH": json.dumps(orders)}

    # The launcher has been killed, or has given up on a child that was killed five times.
    while (running := place.background(*command, "--yes", "--push")).wait(300) != 0:
        assert running.returncode == -9 or "crashed 5 times" in running.output(), running.output() + place.logs()
    points = sorted(file.name for file in struck.iterdir())
    print("Struck:", *points, sep="\n")
    request.node.user_properties.append(("points", [f"{victim} at {name}" for name in points]))
    assert points or request.config.option.sweep

    until(lambda: not left_running(place), 30)
    [(branch,)] = place.rows("select branch from sdd_epic")
    assert dict(place.rows("select key, corrections from sdd_task where role = '' and status = 'done'")) == corrections
    assert place.rows("select * from orchestration_attempt where outcome = 'error' or ended_at is null") == []
    landed = place.git("log", "--format=%(trailers:key=Dera-Task,valueonly)", f"main..{branch}").split()
    assert sorted(landed) == sorted(corrections)
    kept = "\n".join(place.show(branch, f"work_{key}.py") for key in corrections).splitlines()
    assert set((place.shared / "written").read_text().splitlines()) <= set(kept)
    place.assert_green(branch)
    assert (place.on_remote(branch), len(place.pulls())) == (place.git("rev-parse", branch), work == "bob")
    if victim != "worker" and len(place.started) == 1:  # No agent was cut off.
        assert [len(place.calls(key, "develop")) for key in corrections] == [1] * len(corrections)
