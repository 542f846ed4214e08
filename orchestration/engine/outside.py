"""What CI and a pull request's reviewers report. It becomes a task, which goes through the gates like any other."""

from django.db.models import Max, Q

from orchestration.engine import control, questions, release
from orchestration.engine.advance import advance
from orchestration.engine.feedback import FailedCheck, Feedback
from orchestration.engine.states import Actor, locked, move, note_decision
from orchestration.models import CiResult, Session
from sdd.gates import MAX_REPAIRS
from sdd.models import FINAL, Phase, Status, Task

CI = "CI"


def report_ci(session: Session, by: Actor, *, commit: str, name: str, passed: bool, log: str, url: str) -> CiResult:
    """Record a result. A failure becomes a task that repairs the branch, unless one is already at it."""
    with locked(session.pk) as session:
        earlier = session.ci_results.filter(name=name)
        if repeated := earlier.filter(commit=commit, passed=passed).first():
            return repeated
        result = CiResult(session=session, commit=commit, name=name, passed=passed, log=log, url=url)
        note_decision(session, by, f"CI {name} {'passed' if passed else 'failed'}", commit=commit)
        if not passed and not control.is_closed(session) and not _is_outdated(session, result):
            result.repair = Task.objects.filter(ci_results__in=earlier).exclude(status__in=FINAL).first()
            result.repair = result.repair or _repair_ci(session, result, by)
        for repair in Task.objects.filter(ci_results__in=earlier.filter(commit=commit)).exclude(status__in=FINAL):
            if passed:  # It failed and passed on one commit, so there is nothing to mend.
                Task.objects.filter(pk=repair.pk).update(optional=True)
                release.leave_out(session, repair, Status.CANCELLED, with_dependants=False)
        result.save()
        advance(session)
        return result


def _is_outdated(session: Session, result: CiResult) -> bool:
    """Whether that job has since passed on a later commit, or been repaired in one."""
    commits = list(session.events.filter(kind="branch").values_list("data__commit", flat=True))
    later = commits[commits.index(result.commit) + 1 :] if result.commit in commits else []
    since = Q(passed=True, commit__in=later) | Q(repair__commit__in=later)
    return session.ci_results.filter(since, name=result.name).exists()


def _repair_ci(session: Session, result: CiResult, by: Actor) -> Task:
    check = FailedCheck(
        name=result.name, command=result.name, result="failed", failures=[], output=result.log[-12_000:]
    )
    feedback = Feedback(
        gate=CI, summary=f"CI failed on commit {result.commit[:10]}. {result.url}".strip(), checks=[check]
    )
    task = control.add_task(
        session,
        session.trunk,
        by,
        "ci-repair",
        title=f"Make CI pass: {result.name}",
        objective=f"The CI job `{result.name}` fails on the branch. Find the cause in its log, and mend that.",
        description=check.output[-4000:],
        criteria=["The cause of the failure in the log is mended, and no check is weakened."],
        phase=Phase.REPAIR,
        may_be_empty=True,  # The job may be flaky. The reviewers judge that, and the next commit runs it again.
        feedback=feedback.model_dump(),
    )
    same = session.ci_results.filter(name=result.name)
    since_green = same.filter(pk__gt=same.filter(passed=True).aggregate(last=Max("pk", default=0))["last"])
    if (tried := since_green.values("repair").distinct().count()) >= MAX_REPAIRS:  # A bot and an agent must not loop.
        move(session, task, "CI keeps failing", repairs=tried, blocked_by=CI)
        questions.blocked(session, task, feedback)
    return task


def report_review(session: Session, by: Actor, comments: dict[str, str]) -> None:
    """Comments on the pull request, by id. Those that are new become one task."""
    with locked(session.pk) as session:
        new = {key: text for key, text in comments.items() if key not in session.comments_seen}
        if not new or control.is_closed(session):
            return
        note_decision(session, by, f"{len(new)} review comment(s)")
        control.add_task(
            session,
            session.trunk,
            by,
            "review-repair",
            title="Address the review comments on the pull request",
            objective="Reviewers of the pull request ask for the changes below. Make them, and nothing else. "
            "A comment that asks for nothing needs no change.",
            description="\n\n".join(new.values()),
            criteria=["Each comment that asks for a change is addressed."],
            may_be_empty=True,
            optional=True,
        )
        session.comments_seen += list(new)
        session.save(update_fields=["comments_seen"])
        advance(session)
