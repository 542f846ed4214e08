"""One function for each phase. It does the slow work, and then concludes its attempt."""

from collections.abc import Callable

from orchestration.engine.job import Job
from orchestration.phases import (
    catch_up,
    check,
    deliver,
    documents,
    execute,
    gate,
    join,
    land,
    plan,
    prepare,
    push,
    quality_gate,
    record,
    self_healing,
    validation,
)
from sdd.models import EDITING, Phase

PHASES: dict[str, Callable[[Job], None]] = {
    Phase.PREPARE: prepare.run,
    Phase.PLAN: plan.run,
    Phase.DOCUMENTS: documents.run,
    Phase.VALIDATION: validation.run,
    Phase.REDRAFT: validation.redraft,
    **dict.fromkeys(EDITING, execute.run),
    Phase.CHECK: check.run,
    Phase.QA: gate.run,
    Phase.REVIEW: gate.run,
    Phase.LAND: land.run,
    Phase.SELF_HEALING: self_healing.run,
    Phase.QUALITY_GATE: quality_gate.run,
    Phase.JOIN: join.run,
    Phase.RECORD: record.run,
    Phase.CATCH_UP: catch_up.run,
    Phase.DELIVER: deliver.run,
    Phase.PUSH: push.run,
}
