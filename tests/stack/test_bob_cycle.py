"""A story's six phases, their error handlers, and stories side by side."""

import json
import os
import select
import shlex
import subprocess

import pytest

from tests.support.bob import FINDING, REJECT, story
from tests.support.world import PYTHON, passing_test, write

pytestmark = pytest.mark.unlearned

UNTIL_BOTH = 'touch "$SHARED/began-$TASK"; until [ -e "$SHARED/began-S1" -a -e "$SHARED/began-S2" ]; do sleep .1; done'


def rabbit(*events):
    return "; ".join(f"echo {shlex.quote(json.dumps(event))}" for event in events)


@pytest.mark.long
def test_the_po_sends_a_story_back_to_the_sm_three_times_and_then_a_person_is_asked(place):
    redraft = {"story": story("S9", criteria=["It is clear now."], files=["work_S2.py"])}
    place.planned([story("S1"), story("S2", ["S1"])], {"S2 validation": [*[REJECT] * 4, {}], "redraft": [redraft]})
    run = place.bob("--yes", expect=3)
    assert place.roles("S2") == ["validation", *["redraft", "validation"] * 3]
    assert (run.asked["kind"], list(run.asked["options"])) == ("blocked", ["retry", "accept", "skip", "abort"])

    run = place.answer(run, "retry", "Mean the header.", 0, "--yes")
    assert "Mean the header." in place.calls(role="redraft")[-1].prompt
    assert place.calls("S2", "qa")[0].criteria == [{"id": "1", "text": "It is clear now."}]
    assert "- [x] It is clear now." in place.show(run.branch, "docs/stories/add-refresh-tokens/S2.story.md")


def test_a_redraft_that_adds_a_destructive_step_stops_even_with_yes(place):
    redraft = {"story": story("S2", destructive=["Drops the sessions table."])}
    place.planned([story("S1"), story("S2", ["S1"])], {"S2 validation": [REJECT, {}], "redraft": [redraft]})
    run = place.bob("--yes", expect=3)
    assert (run.asked["kind"], place.calls("S2", "develop")) == ("C005", [])
    run = place.answer(run, "skip", expect=1)
    assert (run.status, run.stories["S2"]["status"]) == ("incomplete", "skipped")


def test_development_that_times_out_returns_to_the_po_with_its_edits_kept(place):
    place.configure(timeouts={"development": 2})
    place.planned([story("S1")], {"develop": ["echo '# early' > work_S1.py; sleep 60", "echo '# late' >> work_S1.py"]})
    run = place.bob("--yes")
    assert place.roles("S1") == ["develop", "validation", "develop", "qa", "review"]
    assert "did not finish: timeout" in place.calls(role="validation")[0].prompt
    assert place.show(run.branch, "work_S1.py") == "# early\n# late"


def test_self_healing_mends_serious_findings_thrice_and_hands_the_rest_to_the_gate(place):
    serious = {"type": "finding", "severity": "major", "fileName": "work_S1.py", "codegenInstructions": "Close it."}
    minor = {"type": "finding", "severity": "minor", "fileName": "work_S1.py", "comment": "Rename it."}
    scan = rabbit(serious, minor, {"type": "complete", "outcome": "completed"})
    place.program("coderabbit", f'[ "$1 $2 $3" = "review --agent --base-commit" ] && git cat-file -e "$4" && {scan}')
    place.planned([story("S1")])
    run = place.bob("--yes")
    assert list(run.tasks) == ["S1", "S1-heal-1", "S1-heal-2", "S1-heal-3"]
    healing, gate = place.calls("S1-heal-1", "develop")[0].prompt, place.calls(role="quality_gate")[0].prompt
    assert ("Close it." in healing, "Rename it." in healing) == (True, False)
    assert ("Close it." in gate, "Rename it." in gate, "arch_review" in gate) == (True, True, True)


def test_a_review_that_coderabbit_did_not_finish_is_no_pass_and_the_linters_take_over(place):
    place.program("coderabbit", rabbit({"type": "complete", "outcome": "completed", "unreviewedFileCount": 1}))
    place.write({"old.py": "# TODO\n"})
    place.commit()
    place.configure(linters={"todo": "! grep -n TODO *.py", "gone": "no-such-linter"})
    steps = {"S1 develop": ["echo '# TODO' > work_S1.py"], "S1-heal-1 develop": ["echo '# done' > work_S1.py"]}
    place.planned([story("S1")], steps)
    run = place.bob("--yes")
    assert (list(run.tasks), run.stories["S1"]["scanner"]) == (["S1", "S1-heal-1"], "todo")
    assert "CodeRabbit did not finish" in run.notes[0]
    assert place.show(run.branch, "old.py") == "# TODO"


def test_a_story_that_fails_its_gate_three_times_never_reaches_the_branch(place):
    place.configure(linters={"lint": "test -e work_S1-heal-1.py || ! echo work_S1.py"})
    place.planned([story("S1"), story("S2", ["S1"])], {"S1 quality_gate": [REJECT]})
    run = place.bob("--yes", expect=3)
    assert (len(place.calls(role="quality_gate")), list(run.asked["options"])) == (3, ["retry", "skip", "abort"])
    assert FINDING["title"] in place.calls("S1-fix-2", "develop")[0].prompt
    run = place.answer(run, "skip", expect=1)
    assert [each["status"] for each in run.stories.values()] == ["skipped", "skipped"]
    assert not [name for name in place.files(run.branch) if name.startswith("work")]
    assert not [task for task in run.tasks.values() if task["status"] == "done" or task["commit"]]

    place.planned([story("S1")])
    place.dera("task", "retry", "S1", expect=0)
    run = place.bob("--yes")
    assert ([each["joined"] for each in run.stories.values()], len(place.calls("S1", "develop"))) == ([True, True], 1)


def test_executor_and_gate_each_have_their_own_adapter(place):
    agents = json.loads(place.dera("config", "--json").stdout)["values"]["agents"]
    marked = {
        name: {"command": ["env", f"WHO={name}", *agents["default"]["command"]]} for name in ("data-engineer", "dev")
    }
    place.configure(agents={"default": {"command": agents["default"]["command"]}, **marked})
    place.planned([story("S1", type="database")])
    place.bob("--yes")
    assert [(c.role, c.env.get("WHO")) for c in place.calls("S1")] == [
        *[("develop", "data-engineer"), ("qa", None), ("review", "dev")]
    ]


def test_with_yes_independent_stories_run_side_by_side_and_a_conflict_is_repaired(place):
    steps = {
        "develop": [f'{UNTIL_BOTH}; echo "# $TASK" > shared.py; echo "#" > "work_$TASK.py"'],
        "repair": ["printf '# S1\\n# S2\\n' > shared.py"],
    }
    place.planned(
        [story("S1"), story("S2"), story("S3", ["S1", "S2"])], steps | {"S3 develop": ["cp shared.py work_S3.py"]}
    )
    run = place.bob("--yes")
    assert [call.role for call in place.calls() if "merge" in str(call.task)] == ["repair", "qa", "review"]
    assert place.show(run.branch, "work_S3.py") == "# S1\n# S2"
    for task in run.tasks.values():
        place.git("merge-base", "--is-ancestor", task["commit"], run.branch)
    place.assert_green(run.branch)


def test_two_stories_that_are_green_alone_and_red_together_are_held_in_plain_words(place):
    place.write({"names.py": "OLD = 1\n"})
    place.commit()
    steps = {
        "S1 develop": [f"{UNTIL_BOTH}; {write('names.py', 'NEW = 1')}"],
        "S2 develop": [f"{UNTIL_BOTH}; {write('test_S2.py', passing_test('from names import OLD'))}"],
    }
    place.planned([story("S1", files=["names.py"]), story("S2")], steps)
    run = place.bob("--yes", expect=3)
    assert (run.asked["kind"], run.asked["problems"]) == ("blocked", [])
    assert "do not fit together" in run.asked["reason"]
    assert sorted(each["joined"] for each in run.stories.values()) == [False, True]
    place.assert_green(run.branch)


def test_the_users_own_newer_commits_never_meet_them_as_a_conflict(place):
    place.planned([story("S1")], {"repair": ["printf '# mine\\n# develop\\n' > work_S1.py"]})
    run = place.answer(place.bob(expect=3), "go")
    place.write({"work_S1.py": "# mine\n", ".dera-core/notes.md": "Mine too.\n"})
    place.commit()
    run = place.answer(run, "go", expect=0)
    place.git("merge", "--ff-only", run.branch)
    assert (place.repo / "work_S1.py").read_text() == "# mine\n# develop\n"
    assert (place.repo / ".dera-core/notes.md").exists()


@pytest.mark.long
def test_review_shows_the_story_and_asks_again_and_educational_mode_explains(place):
    steps = {"classify": [{"title": "Tokens", "tradeoffs": ["JWT or sessions (chose JWT: stateless)"]}]}
    place.planned([story("S1"), story("S2", type="database")], steps)
    run = place.bob(expect=3)
    assert "JWT" not in str(run.asked)
    assert "on for Run 1" in place.dera("bob", "Bob, ativa modo educativo", expect=0).stderr
    run = place.answer(run, "go")
    assert "Story type 'database' → @bulma builds S2, and @dev judges it" in run.asked["problems"]
    assert "chose JWT" in place.dera("status", expect=0).stdout
    status = json.loads((place.root / "dashboard/bob-status.json").read_text())
    assert (status["pipeline"]["story_progress"], status["pipeline"]["current_stage"]) == ("1/2", "checkpoint")
    assert status["educational"]["tradeoffs"] == ["JWT or sessions (chose JWT: stateless)"]

    assert "Files changed: work_S1.py" in place.dera("answer", f"c{run.asked['id']}", "review", expect=0).stderr
    run = place.answer(place.bob(expect=3), "abort", "", 1, "--run", "1")
    assert (run.status, "work_S1.py" in place.files(run.branch), place.calls("S2")) == ("aborted", True, [])
    place.dera("bob", "turn on educational mode", expect=0)
    assert "educational_mode: true" in (place.root / "user-config.yaml").read_text()


def test_what_a_person_leaves_after_attach_goes_through_the_gates(place):
    place.planned([story("S1")], {"qa": [*[REJECT] * 4, {}]})
    run = place.bob("--yes", expect=3)
    place.program("look", "cat work_S1.py")
    place.program("mend", f"echo '# by hand' >> work_S1.py; {PYTHON} -c 'open(\"{place.repo}/outside\", \"w\")' 2>&-")
    place.env["SHELL"] = str(place.bin / "look")
    assert place.dera("attach", "S1", expect=0).stdout.count("# fix") == 3
    assert place.bob("--yes", expect=3).asked == run.asked

    place.env["SHELL"] = str(place.bin / "mend")
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"typed during the conversation\n")
    done = subprocess.run(
        [*place.command, "attach", "S1"], cwd=place.repo, env=place.env, stdin=terminal, capture_output=True, text=True
    )
    assert "go to the checks" in done.stderr
    assert select.select([terminal], [], [], 0)[0] == [], "the user's shell would run it"
    os.close(keyboard)
    os.close(terminal)
    run = place.bob("--yes")
    assert place.roles("S1")[-3:] == ["qa", "qa", "review"]
    assert "+# by hand" in place.calls(role="review")[0].prompt
    assert not (place.repo / "outside").exists()
    assert "it is done" in place.dera("attach", "S1", expect=2).stderr


def test_a_criterion_that_is_only_partly_met_is_not_done(place):
    half = {"criteria": [{"id": "1", "status": "partial", "evidence": "Half of it."}]}
    place.planned(
        [story("S1", files=["notes.md"], tests=[])], {"S1 develop": ["echo x > notes.md"], "quality_gate": [half]}
    )
    assert not place.bob("--yes", expect=3).stories["S1"]["joined"]


def test_a_later_change_may_update_the_architecture_and_the_files_of_its_story(place):
    place.planned(
        [story("S1", files=["work_S1.py", "auth.py"])],
        {"S1-change-1 develop": ["echo '#' | tee auth.py ARCHITECTURE.md"]},
    )
    place.bob("--yes")
    place.dera("task", "message", "S1", "Mention it.", expect=0)
    assert place.show(place.bob().branch, "ARCHITECTURE.md") == "#"


def test_tests_that_dera_cannot_run_are_one_question(place):
    place.git("rm", "-q", "test_base.py")
    place.write({"app.php": "<?php\n"})
    place.configure(checks=None)
    place.commit()
    test = write("tests/AppTest.php", "<?php")
    place.planned([story("S1", tests=["tests/AppTest.php"])], {"reproduce": [test]}, kind="bug_fix")
    run = place.bob("--yes", expect=3)
    assert (run.asked["kind"], place.roles("S1")) == ("no_tests", ["reproduce"])
    task = place.answer(run, "accept", "", 0, "--yes").tasks["S1"]
    assert (task["verified"], task["reproduced"]) == (False, False)
