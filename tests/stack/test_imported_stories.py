"""BMAD and AIOS stories run as stories, each with its own agents."""

import pytest

from tests.support.plans import STORY

pytestmark = pytest.mark.unlearned

REJECTED = {"verdict": "rejected", "summary": "No."}


def story(name, needs="None", status="Draft", executor="@dev", gate="@architect"):
    head = f'Status: {status}\nBlocked By: {needs}\n```yaml\nexecutor: "{executor}"\nquality_gate: "{gate}"\n'
    return {f"stories/{name}.md": STORY.format(id=name, status=f"{head}quality_gate_tools: [shelf_review]\n```")}


def sprint(*statuses):
    rows = "".join(f"  1-{n}-shelf: {status}\n" for n, status in enumerate(statuses, 1))
    return f"development_status:\n{rows}"


def test_independent_stories_run_side_by_side_under_their_own_agents_and_join_with_their_marks(world):
    world.write(story("1.1", executor="@data-engineer", gate="@auditor") | story("1.2", gate="@dev"))
    world.write(story("1.3", status="Done") | {"stories/sprint-status.yaml": sprint("backlog", "backlog", "done")})
    world.write({".claude/agents/auditor.md": "You audit shelves."})
    world.commit()
    meet = 'touch "$SHARED/at-$TASK"; until [ -e "$SHARED/at-1.1" -a -e "$SHARED/at-1.2" ]; do sleep 0.05; done'
    world.script({"develop": [f"{meet}; echo '#' > work_$TASK.py; echo Mine. >> stories/1.3.md"]})
    run = world.run(plan="stories")

    assert {key: task["status"] for key, task in run.tasks.items()} == dict.fromkeys(["1.1", "1.2", "1.3"], "done")
    assert [(s["id"], s["executor"], s["quality_gate"], s["joined"]) for s in run.stories] == [
        ("1.1", "data-engineer", "auditor", True),
        ("1.2", "dev", "review", True),
    ]
    develop, _, review = world.calls("1.1")
    assert "You are the data engineer" in develop.prompt
    assert ("You audit shelves." in review.prompt, "shelf_review" in review.prompt) == (True, True)
    assert "would judge their own work" in "".join(run.notes)
    assert world.git("show", f"{run.branch}:stories/sprint-status.yaml") == sprint("done", "done", "done").strip()
    assert "stories/1.3.md" not in world.git("diff", "--name-only", "main", run.branch)


def test_a_stopped_story_holds_only_its_dependants_and_an_edit_reaches_every_story(world):
    world.configure(max_parallel=1)
    world.write(story("1.1") | story("1.2", "1.1") | story("1.3") | story("1.4", "1.1"))
    world.write(story("1.5", "1.3", status="Deferred") | story("1.6", "1.5"))
    world.commit()
    world.script({"1.1 develop": ["exit 1", "exit 1", "echo '#' > one.py"]})
    statuses = [task["status"] for task in world.run(plan="stories", expect=3).tasks.values()]
    assert statuses == ["waiting", "pending", "done", "pending", "skipped", "skipped"]

    (world.repo / "stories/1.2.md").unlink()
    world.write(story("1.4", "1.3", status="Cancelled") | story("1.5", "1.3"))
    for file in (world.repo / "stories/1.1.md", world.repo / "stories/1.3.md"):
        file.write_text(file.read_text().replace("It counts them", "It counts them twice"))
    run = world.run(plan="stories")

    assert "added 1.5; changed 1.1, 1.3; removed 1.2, 1.4" in run.stderr
    assert [s["id"] for s in run.stories if s["joined"]] == ["1.1", "1.3-v1", "1.6", "1.3", "1.5"]
    assert all("twice" in world.calls(key, "develop")[-1].prompt for key in ("1.1", "1.3"))
    assert world.calls("1.5")[0].start > world.calls("1.3")[-1].end
    done = world.git("grep", "-l", "Status: Done", run.branch, "--", "stories").split()
    assert [name[-6:-3] for name in done] == ["1.1", "1.3", "1.5", "1.6"]
