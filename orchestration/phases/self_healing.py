"""Critical and high findings of a scanner are mended in up to three rounds. The rest goes to the quality gate."""

from django.db.models import Q

from orchestration.checks import scanners
from orchestration.engine import tasklist
from orchestration.engine.job import Job
from orchestration.engine.states import move, tell
from orchestration.models import Attempt
from sdd.gates import MAX_ROUNDS
from sdd.models import Phase, Status
from sdd.plan import Mark
from sdd.verdicts import SERIOUS

KEPT = 100


def run(job: Job) -> None:
    story, stem = job.story, f"{job.story.key}-heal"
    scan = scanners.scan(job, story.base, story.head)
    findings = sorted(scan.findings, key=lambda finding: finding.severity not in SERIOUS)[:KEPT]
    serious = [finding for finding in findings if finding.severity in SERIOUS]
    with job.concluding(Attempt.Outcome.PASSED):
        for trouble in scan.troubles:
            tell(job.session, "note", f"{story.key}: {trouble}")
        fields = {"scanner": scan.by, "findings": [finding.model_dump() for finding in findings], "errors": 0}
        # A person has skipped a round, or its executor found nothing to mend.
        declined = (
            story.tasks.filter(key__startswith=stem, mark=Mark.OPEN)
            .filter(~Q(status=Status.DONE) | Q(added=0, removed=0))
            .exists()
        )
        if not serious or declined or story.rounds.get(Phase.SELF_HEALING, 0) >= MAX_ROUNDS:
            said = (
                f"{scan.by} leaves {len(findings)} finding(s) for the gate." if scan.by else "Self-healing is skipped."
            )
            move(job.session, story, said, phase=Phase.QUALITY_GATE, **fields)
            return
        tasklist.append(
            job.session,
            story,
            stem,
            title=f"Mend what {scan.by} found in {story}",
            objective="A scanner reports the problems below. Mend each at its cause. Never silence the scanner.",
            description="\n".join(f"- {finding} {finding.fix}".strip() for finding in serious),
            criteria=["Each finding in the description is mended, or shown to be wrong."],
            agent=story.executor if story.quality_gate == "dev" else "dev",  # The gate must not judge its own work.
            optional=True,
            may_be_empty=True,
        )
        said = f"{scan.by} has {len(serious)} critical or high finding(s)."
        move(job.session, story, said, phase=Phase.DEVELOPMENT, rounds=story.sent_back(Phase.SELF_HEALING), **fields)
