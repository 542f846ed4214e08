"""The merge queue: one task at a time, on the tip as it is now."""

from orchestration.bob import asks, surface
from orchestration.checks.guard import Guard
from orchestration.engine.branch import Overtaken, Proof, move_branch
from orchestration.engine.job import Job
from orchestration.engine.states import move
from orchestration.models import Attempt
from orchestration.phases.integrate import integrate
from sdd.models import Phase, Status, Task

ALLOWED: dict[str, str] = {surface.Kind.TESTS: "changed tests", surface.Kind.DROPPED: "lines lost in a merge"}


def run(job: Job) -> None:
    if gone := _built_on_what_was_left_out(job):
        with job.concluding(Attempt.Outcome.OVERTAKEN):
            again: dict[str, object] = {"phase": Phase.CHECK, "revision": job.task.revision + 1, "ahead_of": []}
            move(job.session, job.task, f"it was judged on top of {gone}, and is judged again without", **again)
        return
    candidate = integrate(job)
    if candidate is None:
        return
    task, proof = job.task, candidate.proof
    if candidate.head != task.base:  # Tests that have landed since are held to as well.
        task.doubts += Guard(job, candidate.head, candidate.changes, proof).compare()
    if surface.doubts(job.session, task):
        with job.concluding(Attempt.Outcome.WAITING):
            if not (raised := surface.doubts(job.session, task)):
                raise Overtaken
            asks.about_doubts(job.session, task, raised)
        return
    commit = job.clone.commit(
        proof.tree, candidate.head, _message(task, proof), tuple(job.session.author), task.carries
    )
    if job.story.key:  # Until the story joins the epic, no other ref holds this.
        job.clone.keep(f"stories/{job.story.pk}/{commit}", commit)
    with job.concluding(Attempt.Outcome.PASSED):
        move_branch(job.session, job.story, old=candidate.head, commit=commit, proof=proof, task=task)


def _built_on_what_was_left_out(job: Job) -> str:
    out = job.story.tasks.filter(key__in=job.task.ahead_of, status__in=[Status.SKIPPED, Status.CANCELLED])
    return ", ".join(out.values_list("key", flat=True)) if job.task.ahead_of else ""


def _message(task: Task, proof: Proof) -> str:
    words = {verdict.gate: verdict.word for verdict in task.verdicts.filter(revision=task.revision)}
    checks = ", ".join(f"{run.name} {run.result}" for run in proof.runs)
    allowed = sorted({ALLOWED[kind] for kind, *_ in task.doubts})
    trailers = {
        "Dera-Task": task.key,
        "Dera-Checks": checks if all(run.green for run in proof.runs) else f"unverified; {checks}",
        "Dera-QA": words.get(Phase.QA, "exempt (no code)"),
        "Dera-Review": words.get(Phase.REVIEW, "exempt (no code)"),
        "Dera-Corrections": str(task.corrections),
        **({"Dera-Allowed": ", ".join(allowed)} if allowed else {}),
    }
    return message(f"{task.key}: {task.title}", trailers)


def message(subject: str, trailers: dict[str, str]) -> str:
    # Each part on one line, so that no text from a plan can pass for a trailer.
    subject, *lines = (" ".join(part.split()) for part in [subject, *map(": ".join, trailers.items())])
    return f"{subject}\n\n" + "\n".join(lines) + "\n"
