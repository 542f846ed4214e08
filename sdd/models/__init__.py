from sdd.models.epics import Document, Epic, Project
from sdd.models.evidence import CheckRun, Verdict
from sdd.models.states import EDITING, FINAL, Phase, Status
from sdd.models.work import QUEUE_ORDER, Story, Task, Work

__all__ = [
    "EDITING",
    "FINAL",
    "QUEUE_ORDER",
    "CheckRun",
    "Document",
    "Epic",
    "Phase",
    "Project",
    "Status",
    "Story",
    "Task",
    "Verdict",
    "Work",
]
