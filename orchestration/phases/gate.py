"""QA and tech review, one after the other."""

from orchestration.bob import surface
from orchestration.engine import setbacks
from orchestration.engine.feedback import Feedback
from orchestration.engine.job import Job
from orchestration.engine.states import move
from orchestration.models import Attempt
from orchestration.phases.judge import judge
from sdd.gates import covers, is_test
from sdd.models import CheckRun, Phase
from sdd.text import printable


def run(job: Job) -> None:
    task = job.task
    changes = job.clone.changes(task.base, task.commit)
    red = task.check_runs.filter(result=CheckRun.Result.REPRODUCED)
    latest = task.check_runs.exclude(tree__in=red.values("tree")).last()
    runs = {run.name: run for run in task.check_runs.filter(tree=latest.tree)} if latest else {}
    verdict, feedback = judge(
        job,
        task.base,
        task.commit,
        [*runs.values(), *red.order_by("-pk")[:1]],
        untouched=[path for path in task.files if not any(covers(path, changed) for changed in task.changed)],
        undeclared=[path for path in task.changed if task.files and not any(covers(f, path) for f in task.files)],
        altered_tests=[printable(c.path) for c in changes if c.status != "A" and is_test(c.path)],
        doubts=[signal.text for signal in surface.doubts(job.session, task)],
        earlier=Feedback(**task.feedback) if task.feedback else None,
    )
    with job.concluding(Attempt.Outcome.PASSED if verdict.passed else Attempt.Outcome.REJECTED):
        verdict.save()
        if verdict.passed:
            move(job.session, task, str(verdict), phase=Phase.REVIEW if job.phase == Phase.QA else Phase.LAND)
        else:
            setbacks.correct(job.session, task, feedback)
