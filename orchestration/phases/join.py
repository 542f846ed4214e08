"""A story that has passed its gate joins the epic's branch, on the tip as it is now."""

from orchestration.bob import drafts
from orchestration.checks.prove import prove
from orchestration.engine import tasklist
from orchestration.engine.branch import Overtaken, move_branch
from orchestration.engine.job import Job
from orchestration.engine.states import move
from orchestration.models import Attempt
from orchestration.phases.land import message
from orchestration.phases.stacking import with_marks
from sdd.formats import story_file
from sdd.models import Phase, Status
from sdd.progress import all_done, progress_of
from sdd.text import printable


def run(job: Job) -> None:
    story, trunk, clone, tip = job.story, job.branch, job.clone, job.branch.head
    merge = clone.merge(tip, story.head)
    if merge.conflicts:
        _refit(job, tip)
        return
    changed = [printable(c.path) for c in clone.changes(story.base, story.head) if c.path not in story.plan_files]
    notes = "\n\n".join(filter(None, story.tasks.filter(status=Status.DONE).values_list("notes", flat=True)))
    if bobs := job.session.is_bobs:
        spec = story.spec.model_copy(update={"status": "Done" if all_done(story.tasks.all()) else "Partly done"})
        path, text = story.documents["Story"], story_file.write(spec, story.proven, changed, notes)
        marked = with_marks(job, merge.tree, progress_of(story))
        if clone.read(merge.tree, path) is not None:  # A person may have gone on without the documents.
            marked = clone.with_files(marked, {path: text})
    else:  # Not on the story's own branch, where its marks would conflict with those of its neighbours.
        own = story.tasks.filter(key=story.key, status=Status.DONE).first()
        marked = with_marks(job, merge.tree, progress_of(trunk, landing=own), trunk)
    # A check that dislikes Dera's Markdown costs the story its marks, and nothing more.
    proofs = (prove(job, tree, tip) for tree in (marked, merge.tree))
    if (proof := next((each for each in proofs if not each.objections(trunk)), None)) is None:
        _refit(job, tip)
        return
    verdict = story.verdicts.filter(gate=Phase.QUALITY_GATE).latest("pk")
    said = message(f"Finish {story}", {"Dera-Story": story.key, "Dera-Gate": f"{verdict.word} by {story.quality_gate}"})
    parent, merged = (story.head, "") if clone.git.is_ancestor(tip, story.head) else (tip, story.head)
    commit = clone.commit(proof.tree, parent, said, tuple(job.session.author), merged)
    with job.concluding(Attempt.Outcome.PASSED):
        move_branch(job.session, trunk, old=tip, commit=commit, proof=proof, task=None, joining=story)
        fields = {"joined": True, "changed": changed, "notes": notes, "errors": 0}
        if bobs:
            drafts.put(job.session, path, drafts.STORY, text)
        # An imported plan asks for no GO between stories, and is pushed at its end.
        after: dict[str, str] = {"phase": Phase.PUSH} if bobs else {"status": Status.DONE}
        move(job.session, story, f"Joined {story.epic.branch} as {commit[:10]}.", **after, **fields)


def _refit(job: Job, tip: str) -> None:
    """The story starts again from the epic's tip, with one task that carries all its work there."""
    story = job.story
    with job.concluding(Attempt.Outcome.NEEDS_REPAIR):
        if job.branch.head != tip:
            raise Overtaken
        tasklist.carry(job.session, story, story.head, story.base, f"the work of {story}")
        fields = {"base": tip, "head": tip, "proven": [], **job.branch.baseline}
        move(job.session, story, "It is fitted to the work that was finished first.", phase=Phase.DEVELOPMENT, **fields)
