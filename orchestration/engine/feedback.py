"""What stands between a task and landing, for the executor that mends it and for the person who is asked."""

from django.utils.translation import gettext_noop
from pydantic import BaseModel

from sdd.models import CheckRun
from sdd.verdicts import SERIOUS, Finding, Judgement

CHECKS = gettext_noop("Dera's checks")
MERGE = gettext_noop("the merge")


class FailedCheck(BaseModel):
    name: str
    command: str
    result: str
    failures: list[str]
    output: str


class Unmet(BaseModel):
    text: str
    status: str
    evidence: str


class Feedback(BaseModel):
    gate: str
    summary: str = ""
    asked: bool = False  # by a person, so it is none of the task's corrections
    nothing_changed: bool = False
    findings: list[Finding] = []
    unmet: list[Unmet] = []
    failed_tests: list[str] = []
    checks: list[FailedCheck] = []
    faults: list[str] = []  # in a draft
    answer: str = ""  # the planner's that has them

    @classmethod
    def from_judgement(cls, gate: str, judgement: Judgement, criteria: list[dict[str, str]]) -> "Feedback":
        texts = {criterion["id"]: criterion["text"] for criterion in criteria}
        serious = [finding for finding in judgement.findings if finding.severity in SERIOUS]
        unmet = [
            Unmet(text=texts.get(criterion.id, criterion.id), status=criterion.status, evidence=criterion.evidence)
            for criterion in judgement.criteria
            if criterion.status != "met"
        ]
        # Minor points go to the executor only when the reviewer rejected for nothing else.
        findings = serious if serious or unmet or judgement.failed_tests else judgement.findings
        return cls(
            gate=gate, summary=judgement.summary, findings=findings, unmet=unmet, failed_tests=judgement.failed_tests
        )

    @classmethod
    def from_checks(
        cls, gate: str, summary: str, runs: list[CheckRun], old_failures: dict[str, list[str]]
    ) -> "Feedback":
        checks = [
            FailedCheck(
                name=run.name,
                command=run.command,
                result=run.get_result_display().lower(),
                failures=[test for test in run.failures if test not in old_failures.get(run.name, [])],
                output=run.output,
            )
            for run in runs
        ]
        return cls(gate=gate, summary=summary, checks=checks)

    def plainly(self) -> list[str]:
        """For a person who does not read code: no conflict, stack trace or line number."""
        if self.gate == MERGE:
            return []
        return [
            *([self.summary] if self.summary else []),
            *self.faults,
            *(finding.title or finding.description for finding in self.findings),
            *(f"Not working yet: {unmet.text}" for unmet in self.unmet),
            *(f"The project's check `{check.name}` does not pass." for check in self.checks if check.command),
        ]

    def problems(self) -> list[str]:
        return [
            *([self.summary] if self.summary else []),
            *self.faults,
            *(str(finding) for finding in self.findings),
            *(f"Criterion {unmet.status}: {unmet.text} ({unmet.evidence})" for unmet in self.unmet),
            *(f"Failed test: {test}" for test in self.failed_tests),
            *(f"{c.name} (`{c.command}`): {c.result}\n{tail(c.output)}".strip() for c in self.checks if c.command),
        ]


def tail(output: str) -> str:
    return "\n".join(output.strip().splitlines()[-12:])
