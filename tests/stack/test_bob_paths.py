"""The four paths, from `dera bob` to a branch."""

import json
import shutil

import pytest
import yaml

from tests.support.bob import PAPER, REJECT, REQUEST, requirements, story
from tests.support.world import passing_test, write

FOLDER = "docs/stories/add-refresh-tokens"
DEBTS = PAPER | {
    "debts": [
        {"id": "TD-02", "title": "No index", "severity": "low", "files": ["db.py"], "description": "Slow."},
        {"id": "TD-01", "title": "Plain passwords", "severity": "critical", "files": ["db.py"], "description": "Bad."},
    ]
}
CRASH = "exit 1"


def detected(place):
    return json.loads(place.dera("detect", "--json", expect=0).stdout)["path"]


def planners(place):
    return [call.role for call in place.calls() if call.role not in {"develop", "qa", "review"}]


def test_a_five_story_epic_once_approved_asks_for_the_first_push_and_go_alone(place):
    place.add_remote()
    types = ["code", "database", "infrastructure", "ui", "research"]
    place.planned([story(f"S{n}", [f"S{n - 1}"] * (n > 1), type=kind) for n, kind in enumerate(types, 1)])
    run = place.bob(expect=3)
    assert (run.asked["kind"], run.tasks, place.calls(role="develop")) == ("plan", {}, [])
    assert "Cleanup: 0 locks, 0 sessions, 0 snapshots removed" in run.stderr

    run = place.answer(run, "go")
    assert (run.asked["kind"], place.on_remote(run.branch)) == ("C005", "")
    for number in range(1, 6):
        run = place.answer(run, "go")
        assert (run.asked["kind"], list(run.asked["options"])) == ("go", ["go", "pause", "review", "abort"])
        assert f"{number} of 5" in run.asked["reason"]
        assert len(place.calls(role="develop")) == number
        assert place.on_remote(run.branch) == run.head
        [pull] = place.pulls()
        assert pull["body"].count("- [x]") == number
        place.on_github({"body": f"From a colleague.\n{pull['body']}"} if number == 1 else None)
    run = place.answer(run, "go", expect=0)

    assert place.rows("select kind from orchestration_checkpoint") == [("plan",), ("C005",), *[("go",)] * 5]
    assert (run.status, run.pull_request, pull["title"]) == ("done", pull["url"], "Refresh tokens")
    assert pull["body"].startswith("From a colleague.")
    agents = (
        "select t.key, a.phase, a.agent from orchestration_attempt a join sdd_task t on t.id = task_id where role = ''"
    )
    assert [agent for _, phase, agent in place.rows(agents) if phase in {"develop", "review"}] == [
        *("dev", "kisuke", "bulma", "dev", "zero-two", "kisuke", "yoko", "dev", "senku", "pm")
    ]
    assert planners(place) == ["classify", "epic", "stories", "validate_stories", *["validation"] * 4]
    for role in ("validation", "develop"):
        prompt = place.calls("S5", role)[0].prompt
        assert "id: S1 | title: Story S1 | executor: dev | status: done | files_modified: work_S1.py\n" in prompt
        assert "id: S4 | title: Story S4 | executor: yoko | quality_gate: dev | status: done | acceptance" in prompt
    assert {f"{FOLDER}/epic.md", f"{FOLDER}/S5.story.md", "work_S5.py"} <= set(place.files(run.branch))
    assert "status: Done" in place.show(run.branch, f"{FOLDER}/S5.story.md")
    place.assert_green(run.branch)

    calls = len(place.calls())
    assert (place.bob().head, len(place.calls()), len(place.pulls())) == (run.head, calls, 1)


def test_a_large_feature_gets_a_prd_and_a_large_story_gets_a_task_plan(place):
    def task(key, after=()):
        return story(key, after, files=[f"work_S1.{key}.py"], user_stories=["US-01"], title=f"A | {key}")

    tasks = [task("T1"), task("T2"), task("T3", ["T1", "T2"])]
    lacking = PAPER | {"tasks": [task("T1", ["T9"])]}
    large = story("S1", size="large", files=["work_S1.T3.py"], tests=["test_T1.py"])
    place.planned([large], {"spec": [lacking, PAPER | {"tasks": tasks}]}, size="large")
    run = place.bob("--yes")

    assert planners(place) == ["classify", "prd", "epic", "stories", "validate_stories", "spec", "spec", "quality_gate"]
    assert all(
        said in place.calls(role="spec")[1].prompt for said in ["T1 depends on T9", "No task changes work_S1.T3"]
    )
    assert {key: each["status"] for key, each in run.tasks.items()} == dict.fromkeys(
        ["S1.T1", "S1.T2", "S1.T3"], "done"
    )
    place.git("checkout", "-q", run.branch)
    plan = json.loads(place.dera("plan", f"{FOLDER}/S1", "--json", expect=0).stdout)
    assert [(t["title"], t["done"], t["depends_on"]) for t in plan["tasks"]][2] == ("A | T3", True, ["S1.T1", "S1.T2"])
    assert "- [x] S1 works." in (place.repo / FOLDER / "S1/task_plan.md").read_text()
    assert {f"{FOLDER}/prd.md", f"{FOLDER}/S1/spec_tech.md"} <= set(place.files(run.branch))


def test_a_bug_starts_from_a_test_that_dera_sees_fail(place):
    place.write({"calc.py": "def double(x):\n    return x + 2\n"})
    place.commit()
    fix = write("calc.py", "def double(x):\n    return x * 2\n")
    weak, real = (write("test_S1.py", passing_test(f"import calc; assert calc.double({n}) == {2 * n}")) for n in (2, 3))
    steps = {"reproduce": [weak, f"{real} && {fix}"], "develop": [f"{weak} && {fix}"], "fix": [real]}
    place.planned([story("S1", files=["calc.py"])], steps, kind="bug_fix")
    run = place.bob("--yes", request="double(3) gives 5")

    assert planners(place) == ["classify", "stories", "validate_stories", "reproduce", "reproduce", "fix"]
    assert "AssertionError" in place.calls(role="develop")[0].prompt
    assert "pass even without the fix" in place.calls(role="fix")[0].prompt
    assert "failed without the fix, as it should" in place.calls(role="qa")[0].prompt
    assert ([*run.stories], [*run.tasks], run.tasks["S1"]["reproduced"]) == (["S1"], ["S1"], True)
    place.assert_green(run.branch)


def test_a_refactoring_may_not_touch_tests_that_it_does_not_name(place):
    steps = {"develop": ["echo '#' | tee -a work_S1.py test_base.py"], "fix": [write("test_base.py", passing_test())]}
    place.planned([story("S1", tests=[])], steps, kind="refactoring")
    run = place.bob("--yes", request="split the parser")
    assert "Undo the edits to test_base.py" in place.calls(role="fix")[0].prompt
    assert place.git("diff", "main", run.branch, "--", "test_base.py") == ""


def test_a_faulty_plan_goes_back_with_its_errors_and_so_does_one_that_the_po_refuses(place):
    faulty = [story("S1", ["S2"], criteria=[]), story("S2", ["S1"], tests=[], files=["../x.py"]), story("S2")]
    good = {"stories": [story("S1", user_stories=["US-01"]), story("S2")]}
    place.planned(good["stories"], {"stories": [{"stories": faulty}, good], "validate_stories": [REJECT, {}]})
    run = place.bob(expect=3)
    _, second, third = (call.prompt for call in place.calls(role="stories"))
    for said in ["S2 is used twice", "S1 has no acceptance", "names no test file", "../x.py", "user story US-01"]:
        assert said in second
    assert "It is unclear" in third
    assert run.asked["kind"] == "plan"


@pytest.mark.long
def test_the_plan_is_read_edited_and_revised_before_any_code_is_written(place):
    first, second = ({"stories": [story("S1", user_stories=["US-01"]), story(key)]} for key in ("S2", "S3"))
    place.planned(first["stories"], {"stories": [first, second]})
    run = place.answer(place.bob(expect=3), "revise", "Drop S2.")
    assert "Drop S2." in place.calls(role="stories")[1].prompt
    assert "S2.story.md" not in place.dera("documents", expect=0).stdout

    edited, text = place.folder / "edited.md", place.dera("documents", "S1", expect=0).stdout
    edited.write_text(text.replace("quality_gate: kisuke", "quality_gate: '@dev'"))
    assert "both executor and quality gate" in place.dera("documents", "S1", "--file", edited, expect=2).stderr
    place.env["EDITOR"] = "sed -i 's/S1 works./It greets in French./'"
    place.dera("documents", "S1", "--edit", expect=0)
    edited.write_text("")
    place.dera("documents", "S3", "--file", edited, expect=0)
    assert "already settled" in place.dera("answer", f"c{run.asked['id']}", "go", expect=2).stderr

    run = place.bob("--yes")
    assert place.calls(role="qa")[0].criteria == [{"id": "1", "text": "It greets in French."}]
    assert (list(run.stories), place.roles("S1")[0]) == (["S1"], "validation")
    assert [name for name in place.files(run.branch) if "story" in name] == [f"{FOLDER}/S1.story.md"]
    assert "only while the plan waits" in place.dera("documents", "S1", "--edit", expect=2).stderr


def test_an_empty_request_is_refused_and_a_vague_one_gets_a_question(place):
    unsure = {"question": {"kind": "choice", "text": "Which tokens?", "options": ["API tokens", "CSRF tokens"]}}
    place.planned([story("S1")], {"classify": [unsure, {"title": "Tokens", "size": "small"}]})
    for empty in ([""], [" ?! "], []):
        assert "request is empty" in place.dera("bob", *empty, expect=2).stderr
    assert place.rows("select * from orchestration_session") == []

    run = place.bob(request="Make it better, please", expect=3)
    assert (run.asked["kind"], place.calls()) == ("C003", [])
    assert "needs a comment" in place.dera("answer", f"c{run.asked['id']}", "reply", expect=2).stderr
    run = place.answer(run, "reply", "Tokens should refresh.")
    assert (run.asked["kind"], run.asked["options"]["2"], run.stories) == ("C003", "CSRF tokens", {})
    run = place.answer(run, "1")
    assert all(said in place.calls(role="stories")[0].prompt for said in ["Tokens should refresh.", "API tokens"])


def test_onboarding_then_brownfield_and_the_choice_of_debts(place):
    settings = (place.repo / ".dera-core/project-config.yaml").read_text()
    place.git("rm", "-qr", "ARCHITECTURE.md", ".dera-core", "test_base.py")
    place.write({"Makefile": "test:\n\ttrue\n"})
    place.commit()
    place.root.mkdir()
    (place.root / "user-config.yaml").write_text(yaml.safe_dump({**yaml.safe_load(settings), "checks": {}}))
    together = 'touch "$SHARED/at-$(date +%N)"; until [ $(ls "$SHARED" | grep -c ^at-) = 4 ]; do sleep .1; done'
    sides = ["structure", "database", "ui", "infrastructure"]
    steps = {f"analyze_{side}": [{"run": together, "document": f"Of {side}."}] for side in sides}
    steps |= {"consolidate": [DEBTS], "epic": [requirements("TD-01")]}
    place.planned([story("S1", user_stories=["TD-01"]), story("S2")], steps)
    assert detected(place) == "onboarding"

    run = place.bob(request="", expect=3)
    assert "test: make test" in (place.repo / ".dera-core/project-config.yaml").read_text()
    assert (run.asked["kind"], list(run.asked["options"])) == ("C003", ["debts", "feature", "accept", "abort"])
    assert "Of database." in place.calls(role="consolidate")[0].prompt
    assert "## TD-01: Plain passwords" in place.show(run.branch, "docs/ARCHITECTURE/technical-debt-report.md")
    assert detected(place) == "enhancement"  # from the unmerged branch

    run = place.answer(run, "debts", "", 0, "--yes")
    assert (run.request["kind"], run.user_stories) == ("tech_debt", {"TD-01": ["S1"]})

    place.planned([story("S1")])
    run = place.bob("--yes")
    assert (len(place.calls(role="consolidate")), run.request["path"]) == (1, "enhancement")
    assert "docs/ARCHITECTURE/ARCHITECTURE.md" in place.files(run.branch)


@pytest.mark.long
def test_brownfield_with_a_request_goes_straight_on_to_it(place):
    place.git("rm", "-q", "ARCHITECTURE.md")
    place.commit()
    place.planned([story("S1")], {"consolidate": [DEBTS]})
    run = place.bob("--yes")
    assert (run.request["path"], run.stories["S1"]["status"]) == ("brownfield", "done")
    assert any("Technical debts found: 2" in note for note in run.notes)


def test_greenfield_from_an_empty_folder_and_again(place):
    settings = yaml.safe_load((place.repo / ".dera-core/project-config.yaml").read_text())
    shutil.rmtree(place.repo)
    place.repo.mkdir()
    place.root.mkdir()
    (place.root / "user-config.yaml").write_text(yaml.safe_dump(settings | {"checks": {}}))
    skeleton = story("S1", type="infrastructure", files=["Makefile"], tests=[])
    steps = {
        "research": [CRASH, CRASH, PAPER],
        "journeys": [CRASH],
        "validate_architecture": [REJECT, {}],
        "S1 develop": [write("Makefile", "test:\n\ttrue\n")],
    }
    place.planned([skeleton, story("S2")], steps)
    assert detected(place) == "greenfield"

    run = place.bob(request="a link shortener", expect=3)
    assert (run.asked["kind"], place.calls(), place.git("status", "--porcelain")) == ("go", [], "")
    run = place.answer(run, "go")
    assert (run.asked["kind"], list(run.asked["options"])) == ("C004", ["retry", "skip", "abort"])
    run = place.answer(place.answer(run, "retry"), "skip")
    papers = ["docs/ARCHITECTURE/ARCHITECTURE.md", "docs/prd/PRD.md", "docs/research/market-analysis.md"]
    assert (run.asked["kind"], [name for name in place.files(run.branch) if name.startswith("docs")]) == ("go", papers)
    assert "It is unclear" in place.calls(role="architecture")[1].prompt
    place.dera("answer", f"c{run.asked['id']}", "pause", expect=0)
    assert json.loads(place.dera("status", "--json").stdout)["status"] == "paused"
    first = place.bob("--yes", request="")
    assert [each["status"] for each in first.stories.values()] == ["done", "done"]
    assert first.tasks["S2"]["checks"] == [{"name": "test", "command": "make test", "result": "passed"}]

    place.planned([story("S3")], {"prd": [requirements("US-01") | {"document": "# Second edition"}]})
    again = place.bob("--yes", "--workflow", "greenfield", request="a link shortener, with statistics")
    assert place.git("rev-parse", first.branch) == again.base
    added = set(place.files(again.branch)) - set(place.files(first.branch))
    assert added == {"docs/stories/mvp/S3.story.md", "docs/ux/user-journeys.md", "work_S3.py"}
    assert place.show(again.branch, "docs/prd/PRD.md").startswith("# Second edition\n\n## User stories")


def test_init_detects_commands_makes_a_remote_if_wanted_and_overwrites_nothing(place):
    place.add_gh()
    place.git("rm", "-qr", ".dera-core", "test_base.py")
    place.write({"package.json": '{"scripts": {"test": "vitest run", "lint": "eslint ."}}', "pnpm-lock.yaml": ""})
    place.commit()
    facts = json.loads(place.dera("init", "--json", "--github", "--profile", "advanced", expect=0).stdout)
    commands = {"setup": "pnpm install --frozen-lockfile", "checks.test": "pnpm test", "linters.lint": "pnpm run lint"}
    assert (facts["commands"], facts["path"]) == (commands, "enhancement")
    assert place.on_remote("main") == place.git("rev-parse", "HEAD")

    file = place.repo / ".dera-core/project-config.yaml"
    file.write_text(mine := file.read_text().replace("pnpm test", "pnpm test:ci  # mine"))
    place.dera("init", expect=0)
    assert file.read_text() == mine
    shown = json.loads(place.dera("config", "--json", expect=0).stdout)
    assert (shown["values"]["user_profile"], shown["sources"]["user_profile"]) == ("advanced", "user")


def test_in_the_advanced_profile_bob_stays_out_and_an_agent_is_run_directly(place):
    place.dera("config", "user_profile", "advanced", expect=0)
    assert "dera agent" in place.dera("bob", REQUEST, expect=2).stderr
    assert "no agent named" in place.dera("agent", "nobody", "x", expect=2).stderr
    for _ in range(2):
        run = json.loads(place.dera("agent", "@architect", "rename the flag", "--json", expect=0).stdout)
    assert (place.roles("T1"), len(place.calls())) == (["develop", "qa", "review"], 3)
    assert place.git("diff", "--name-only", "main", run["branch"]) == "work_T1.py"


def test_a_docs_link_is_refused_before_anything_is_paid_for(place):
    (place.repo / "docs").symlink_to("website")
    place.commit()
    assert ("docs is a file, link" in place.dera("bob", REQUEST, expect=2).stderr, place.calls()) == (True, [])


def test_documents_that_a_check_refuses_still_reach_the_agents(place):
    place.configure(checks={"test": "test ! -e docs"})
    place.planned([story("S1"), story("S2")], {"epic": [requirements("US-01") | {"document": "The grand design."}]})
    run = place.answer(place.bob("--yes", expect=3), "accept", "", 0, "--yes")
    assert "The grand design." in place.calls("S1", "develop")[0].prompt
    assert not [name for name in place.files(run.branch) if name.startswith("docs")]
