"""The SDD format: `task_plan.md`, one `tasks/<ID>.md` for each row of its table, and perhaps `sdd_state.yaml`."""

from sdd.formats.task_plan.layout import task_rows
from sdd.formats.task_plan.reader import read
from sdd.formats.task_plan.writer import write

__all__ = ["read", "task_rows", "write"]
