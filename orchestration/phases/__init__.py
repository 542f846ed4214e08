"""One function for each phase. It does the slow work, and then concludes its attempt."""

from collections.abc import Callable

from orchestration.engine.job import Job
from orchestration.phases import check, deliver, execute, gate, land, prepare, quality_gate, record
from sdd.models import Phase

PHASES: dict[str, Callable[[Job], None]] = {
    Phase.PREPARE: prepare.run,
    Phase.DEVELOP: execute.run,
    Phase.FIX: execute.run,
    Phase.REPAIR: execute.run,
    Phase.CHECK: check.run,
    Phase.QA: gate.run,
    Phase.REVIEW: gate.run,
    Phase.LAND: land.run,
    Phase.QUALITY_GATE: quality_gate.run,
    Phase.RECORD: record.run,
    Phase.DELIVER: deliver.run,
    Phase.PUSH: deliver.push,
}
