"""Each surface criterion, from its real signal."""

import sqlite3
from contextlib import closing

import pytest

from tests.support.bob import REJECT, asking, story
from tests.support.secrets import TOKEN
from tests.support.world import write

pytestmark = pytest.mark.unlearned

EDIT = "echo '#' >> work_S1.py"
MANY = "for n in 1 2 3 4 5 6; do echo '#' > extra_$n.py; done"


def price_history(place, usd):
    with closing(sqlite3.connect(place.root / "data/dera.sqlite3")) as database, database:
        database.execute("update orchestration_cost set usd = ?", [usd])


@pytest.mark.long
def test_cost_comes_from_the_projects_history_and_is_asked_before_large_work_is_planned(place):
    place.planned([story("S1")])
    assert "cost is unknown" in place.bob(expect=3).asked["suggestion"]
    place.bob("--yes")
    price_history(place, 0.5)

    place.planned([story("S1"), story("S2")])
    run = place.bob(request="add two things", expect=3)
    assert (run.asked["kind"], "about $4.00" in run.asked["suggestion"]) == ("plan", True)

    place.planned([story("S1"), story("S2")], size="large")
    run = place.bob("--session", "discard", request="add many things", expect=3)
    assert (run.asked["kind"], "$17.50" in run.asked["problems"][0], place.calls(role="prd")) == ("C001", True, [])
    assert place.answer(run, "go").asked["kind"] == "plan"


@pytest.mark.parametrize(
    ("declared", "kind", "with_yes"),
    [({"risk": "high"}, "C002", 0), ({"risk": "high", "destructive": ["Drops the sessions table."]}, "C005", 3)],
)
def test_a_plan_is_put_under_its_first_criterion(place, declared, kind, with_yes):
    place.planned(
        [story("S1", **declared)],
        {"develop": [write("work_S1.py", "run('DROP TABLE sessions')") if with_yes else EDIT]},
    )
    assert place.bob(expect=3).asked["kind"] == kind
    run = place.bob("--yes", expect=with_yes)
    if with_yes:
        assert (len(run.asked["problems"]), place.calls("S1")) == (3, [])
        place.answer(run, "go", "", 0, "--yes")  # What was allowed in the plan is not asked about again.


@pytest.mark.parametrize(
    ("edit", "kinds", "routine"),
    [
        pytest.param(MANY, ["C006"], True, marks=pytest.mark.long),
        pytest.param(write("app/auth.py", "#"), ["C002"], True, marks=pytest.mark.long),
        (f"{MANY}; {write('app/auth.py', '#')}", ["C002", "C006"], True),
        (f"{MANY}; {write('app/auth.py', '#')}; rm README.md", ["C005", "C002", "C006"], False),
        (write("0002_user_specs.sql", "ALTER TABLE users DROP COLUMN email;"), ["C005"], False),
    ],
)
def test_a_diff_raises_its_criteria_in_order_before_any_reviewer_is_paid(place, edit, kinds, routine):
    place.planned([story("S1")], {"develop": [f"{EDIT}; {edit}"]})
    run = place.answer(place.bob(expect=3), "go")
    assert (run.asked["kind"], len(run.asked["problems"]), place.roles("S1")) == (kinds[0], len(kinds), ["develop"])
    assert place.bob("--yes", expect=0 if routine else 3).status == ("done" if routine else "waiting")


def test_no_way_back_into_the_run_gets_round_a_destructive_change(place):
    place.planned(
        [story("S1")], {"develop": [f"{EDIT}; rm README.md"], "fix": [EDIT, write("README.md", "# Sample\n")]}
    )
    place.bob("--yes", expect=3)
    place.dera("task", "retry", "S1", expect=2)
    for steps in ([["cancel", "S1"], ["retry", "S1"]], [["message", "S1", "Go on."]]):
        for step in steps:
            place.dera("task", *step, expect=0)
        run = place.bob("--yes", expect=3)
        assert (run.asked["kind"], place.calls(role="qa")) == ("C005", [])
    run = place.answer(run, "revise", "Keep it.", 0, "--yes")
    assert "It deletes README.md" in place.calls(role="fix")[1].prompt
    assert "README.md" in place.files(run.branch)


def test_an_executor_asks_and_goes_on_from_its_edits_with_the_answer(place):
    steps = [
        f"echo '# first' > work_S1.py; {asking('Which store?', 'Redis', 'Postgres')}",
        asking("I need STRIPE_KEY.", kind="access"),
        'echo "# $STRIPE_KEY" >> work_S1.py',
    ]
    place.planned([story("S1")], {"develop": steps})
    run = place.bob("--yes", expect=3)
    assert (run.asked["kind"], run.asked["options"]["2"]) == ("C003", "Postgres")
    run = place.answer(run, "2", "", 3, "--yes")
    assert (run.asked["kind"], "The answer: Postgres" in place.calls(role="develop")[1].prompt) == ("C007", True)
    place.configure(sandbox={"writable": [str(place.shared)], "env": ["STRIPE_KEY"]})
    place.env["STRIPE_KEY"] = "provided"
    run = place.answer(run, "retry", "", 0, "--yes")
    assert (place.show(run.branch, "work_S1.py"), run.tasks["S1"]["corrections"]) == ("# first\n# provided", 0)


def test_a_second_error_stops_even_with_yes(place):
    place.planned([story("S1")], {"develop": ["exit 1"]})
    assert (place.bob("--yes", expect=3).asked["kind"], place.roles("S1")) == ("C004", ["develop"] * 2)


def test_a_secret_is_stopped_before_it_is_in_any_commit_of_the_branch(place):
    place.add_remote()
    place.planned(
        [story("S1")], {"develop": [write("work_S1.py", f"KEY = '{TOKEN}'")], "fix": [write("work_S1.py", "#")]}
    )
    run = place.bob("--yes", "--push", expect=3)
    assert (run.asked["kind"], TOKEN in str(run.asked) + run.stderr) == ("C005", False)
    run = place.answer(run, "revise", "Read it from the environment.", 0, "--yes")
    assert TOKEN not in place.git("log", "-p", run.branch, cwd=place.remote)


def test_a_secret_in_the_users_own_unpushed_commit_stops_the_push(place):
    place.add_remote()
    for text in (f"KEY = '{TOKEN}'\n", "#\n"):
        place.write({"settings.py": text})
        place.commit()
    place.planned([story("S1")])
    run = place.bob("--yes", "--push", expect=3)
    assert (run.asked["kind"], "settings.py" in run.asked["problems"][0]) == ("C005", True)
    assert place.bob("--yes", "--push", expect=3).asked == run.asked
    run = place.answer(run, "accept", "", 0, "--yes")
    assert (place.on_remote(run.branch), place.pulls()) == ("", [])


def test_an_imported_plan_is_watched_for_scope(world):
    world.plan({"T1": ""}, files={"T1": ["work_T1.py"]})
    world.script({"develop": [MANY]})
    assert world.run(expect=3).checkpoints[0]["kind"] == "C006"
    assert world.run("--yes").decisions[0]["answered_by"] == "--yes"


def test_a_redraft_cannot_widen_what_may_be_deleted_and_is_shown(place):
    redraft = {"story": story("S2", files=["work_S2.py", "README.md"], criteria=["Anything goes."])}
    steps = {"S2 validation": [REJECT, {}], "redraft": [redraft], "S2 develop": ["echo '#' > work_S2.py; rm README.md"]}
    place.planned([story("S1"), story("S2", ["S1"])], steps)
    run = place.bob("--yes", expect=3)
    assert (run.asked["kind"], "replaced “S2 works.”" in run.notes[0]) == ("C005", True)
