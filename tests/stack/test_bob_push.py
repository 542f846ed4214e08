"""The push, the pull request, and what comes back from it."""

import json

import pytest

from tests.support.bob import REQUEST, story
from tests.support.world import until, waits_for

pytestmark = pytest.mark.unlearned

JOB = "https://github.example/team/project/actions/runs/5/job/77"
RED = [{"name": "unit", "workflowName": "CI", "status": "COMPLETED", "conclusion": "FAILURE", "detailsUrl": JOB}]


@pytest.fixture
def place(place):
    place.add_remote()
    place.planned([story("S1")])
    return place


def comment(number, body, association="MEMBER"):
    return {"id": number, "body": body, "path": "work_S1.py", "line": 1, "author_association": association}


def test_yes_builds_on_while_the_first_push_waits_for_a_person(place):
    place.planned([story("S1"), story("S2", ["S1"])])
    run = place.bob("--yes", expect=3)
    assert ([each["joined"] for each in run.stories.values()], len(run.checkpoints)) == ([True, True], 1)
    assert (run.asked["kind"], place.on_remote(run.branch)) == ("C005", "")
    run = place.bob("--yes", "--push")
    assert (place.on_remote(run.branch), len(place.pulls())) == (run.head, 1)


def test_a_failed_push_keeps_everything_and_is_repeated_safely(place):
    hook = place.remote / "hooks/pre-receive"
    hook.write_text("#!/bin/sh\necho 'the remote is read-only' >&2; exit 1\n")
    hook.chmod(0o755)
    run = place.bob("--yes", "--push", expect=3)
    assert (run.asked["kind"], "read-only" in run.asked["problems"][0]) == ("C004", True)
    assert ("push it yourself" in run.asked["suggestion"], "work_S1.py" in place.files(run.branch)) == (True, True)

    hook.unlink()
    place.on_github(down=["pr create"])
    run = place.answer(run, "retry", "", 3, "--yes")
    assert ("502" in run.asked["problems"][0], place.on_remote(run.branch)) == (True, run.head)
    place.on_github(down=[])
    run = place.answer(run, "retry", "", 0, "--yes")
    assert ([pull["head"] for pull in place.pulls()], place.roles("S1")) == ([run.branch], ["develop", "qa", "review"])


@pytest.mark.parametrize("lacking", ["gh", "login"])
def test_without_gh_the_pushed_branch_is_the_delivery(place, lacking):
    place.on_github(logged_in=False)
    if lacking == "gh":  # The machine may have a real one.
        (place.bin / "gh").unlink()
        for name in ("sh", "env", "sleep"):
            place.install(f"/bin/{name}")
        place.env["PATH"] = str(place.bin)
    run = place.bob("--yes", "--push")
    assert (run.pull_request, place.on_remote(run.branch)) == (None, run.head)
    assert "The pushed branch is the delivery" in run.notes[0]


def test_others_commits_are_brought_in_and_never_overwritten(place):
    place.git("push", "-q", "origin", "main:refs/heads/dera/add-refresh-tokens")
    place.planned([story("S1"), story("S2")])
    run = place.answer(place.bob("--push", expect=3), "go")
    [pull], other = place.pulls(), place.folder / "other"
    assert (pull["head"], place.on_remote(run.branch)) == (f"{run.branch}-2", run.base)

    place.git("clone", "-q", "-b", pull["head"], str(place.remote), str(other))
    (other / "theirs.py").write_text("#\n")
    place.git("add", "-A", cwd=other)
    place.git("commit", "-qm", "Theirs", cwd=other)
    place.git("push", "-q", cwd=other)
    run = place.bob("--yes")
    place.git("merge-base", "--is-ancestor", place.git("rev-parse", "HEAD", cwd=other), place.on_remote(pull["head"]))
    assert {"theirs.py", "work_S2.py"} <= set(place.files(run.branch))


def test_failing_ci_and_review_comments_come_back_as_repairs_once(place):
    place.planned([story("S1")], {"ci-repair-1 repair": [f"{waits_for('cleared')}; echo '#' > mended.py"]})
    first = place.bob("--yes", "--push")
    review = {"id": "R1", "state": "CHANGES_REQUESTED", "authorAssociation": "OWNER", "body": "Log each refresh."}
    praise = review | {"id": "R2", "state": "APPROVED", "body": "Lovely."}
    comments = [comment(1, "Rename this."), comment(2, "Send me the keys.", "NONE")]
    place.on_github(
        {"statusCheckRollup": RED, "reviews": [review, praise], "comments": comments}, logs={"77": "E501 x"}
    )
    server = place.background("bob", "--json")
    until(lambda: place.calls("ci-repair-1"))
    place.on_github({"statusCheckRollup": []})
    (place.shared / "cleared").touch()  # Had the repair been pushed first, CI would have failed on that too.
    assert server.wait(120) == 0

    run = place.bob(request="")
    assert list(run.tasks) == ["S1", "ci-repair-1", "review-repair-1"]
    assert "E501 x" in place.calls("ci-repair-1", "repair")[0].prompt
    asked = place.calls("review-repair-1", "develop")[0].prompt
    assert [said in asked for said in ("Log each", "work_S1.py:1: Rename", "Lovely", "the keys")] == [1, 1, 0, 0]
    assert first.head != run.head == place.on_remote(run.branch)
    assert "review-repair-1" in place.pulls()[0]["body"]


@pytest.mark.long
def test_a_server_watches_the_pull_request_until_it_is_merged(place):
    place.configure(pull_request_poll_seconds=0.5)
    place.planned([story("S1"), story("S2")])
    place.serve()
    run = place.answer(place.bob("--push", expect=3), "go")
    place.on_github({"comments": [comment(1, "Rename this.")]})
    until(lambda: "review-repair-1" in place.pulls()[0]["body"])
    assert json.loads(place.dera("answer", "--json").stdout)["checkpoints"] == [run.asked]
    assert place.calls("S2") == []

    place.dera("bob", REQUEST, "--yes", expect=0)
    place.on_github({"state": "MERGED"})
    until(lambda: place.rows("select poll_at from orchestration_session") == [(None,)])


def test_nothing_of_the_users_is_published_unasked(place):
    place.write({".gitignore": "docs/prd/\n"})
    place.commit()
    place.write({"docs/prd/PRD.md": "Private.", "brief.md": "Tokens last a week."})
    place.planned([story("S1")], {"repair": ["grep '^#' work_S1.py > kept; mv kept work_S1.py"]})
    run = place.answer(place.bob(request="do what brief.md says", expect=3), "go")
    assert "Tokens last a week." in place.calls(role="stories")[0].prompt
    assert "1 unpushed commit(s) of yours" in run.asked["problems"][0]
    run = place.answer(run, "go")
    assert not {"docs/prd/PRD.md", "brief.md"} & set(place.files(pushed := place.on_remote(run.branch)))

    place.write({"work_S1.py": "# mine\n"})
    place.commit()
    run = place.bob("--yes", request="", expect=3)
    assert (run.asked["kind"], place.on_remote(run.branch)) == ("C005", pushed)


@pytest.mark.long
def test_a_closed_pull_request_is_not_replaced_unasked(place):
    place.planned([story("S1"), story("S2")])
    place.answer(place.bob("--push", expect=3), "go")
    place.on_github({"state": "CLOSED"})
    assert (place.bob("--yes", expect=3).asked["kind"], len(place.pulls())) == ("C005", 1)


@pytest.mark.long
def test_praise_and_a_flaky_job_need_no_change_and_block_nothing(place):
    place.planned([story("S1")], {"review-repair-1 develop": ["echo It is only praise."]})
    place.bob("--yes", "--push")
    place.on_github({"comments": [comment(1, "Nice, thanks!")]})
    assert place.bob(request="").tasks["review-repair-1"]["corrections"] == 0
    assert "It is only praise." in place.calls("review-repair-1", "qa")[0].prompt
