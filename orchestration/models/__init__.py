from orchestration.models.agents import Agent
from orchestration.models.attempts import LIVE, Attempt, Cost, Output, Pause, Worker
from orchestration.models.checkpoints import Checkpoint
from orchestration.models.events import CiResult, Decision, Event, last_event
from orchestration.models.notifiers import Notifier
from orchestration.models.runs import BOB, Request, Session, clone_of

__all__ = [
    "BOB",
    "LIVE",
    "Agent",
    "Attempt",
    "Checkpoint",
    "CiResult",
    "Cost",
    "Decision",
    "Event",
    "Notifier",
    "Output",
    "Pause",
    "Request",
    "Session",
    "Worker",
    "clone_of",
    "last_event",
]
