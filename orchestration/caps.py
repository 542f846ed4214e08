"""What agents may use in a task, an epic and a day.

A run is booked before it starts, and sets aside its share of the dollars and hours that are left. So agents that run
side by side cannot each spend the same remainder.
"""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any

from django.db import transaction
from django.db.models import Count, F, Max, Q, Sum
from django.utils import timezone

from orchestration.agents.protocol import Failure, Reply, Usage
from orchestration.config import Cap
from orchestration.engine.job import Job
from orchestration.engine.states import one_at_a_time
from orchestration.models import Checkpoint, Cost

DAY, HOUR = timedelta(days=1), 3600
RUNNING = Q(seconds=None, attempt__ended_at=None)
UNITS = {"usd": "${:,.2f}", "tokens": "{:,} tokens", "runs": "{:,} agent runs", "hours": "{:,.3g} agent hours"}


class Capped(Exception):
    """The agent may not start, or has used up its share."""

    def __init__(self, agent: str) -> None:
        self.agent = agent


@dataclass
class Meter:
    scope: str
    key: str  # of its checkpoint. A GO there sets it back to zero.
    cap: Cap
    costs: Q
    answers: Q

    @cached_property
    def used(self) -> dict[str, Any]:
        allowed = Checkpoint.objects.filter(self.answers, key=self.key, answer=Checkpoint.Option.GO)
        since = allowed.aggregate(last=Max("answered_at"))["last"]
        totals = Cost.objects.filter(self.costs, Q(created_at__gt=since) | RUNNING if since else Q()).aggregate(
            dollars=Sum("usd", default=0),
            tokens=Sum(F("input_tokens") + F("output_tokens"), default=0),
            runs=Count("pk"),
            hours=Sum("seconds", default=0) / HOUR,
            running=Count("pk", filter=RUNNING),
            held_usd=Sum("allowed_usd", filter=RUNNING, default=0),
            held_hours=Sum("allowed_seconds", filter=RUNNING, default=0) / HOUR,
        )
        return totals | {"usd": totals["dollars"]}

    @property
    def reached(self) -> list[str]:
        return [
            f"{form.format(self.used[unit])}, of {form.format(most)} (`caps.{self.scope}.{unit}`)"
            for unit, form in UNITS.items()
            if self.used[unit] >= (most := getattr(self.cap, unit))
        ]

    @property
    def is_spoken_for(self) -> bool:
        """What is left is set aside for agents that are still at work."""
        return min(self.share("usd", 1), self.share("hours", 1)) <= 1e-9

    def share(self, unit: str, slots: int) -> float:
        free = getattr(self.cap, unit) - self.used[unit] - self.used[f"held_{unit}"]
        return float(free / (1 if self.scope == "task" else max(slots - self.used["running"], 1)))


def meters(job: Job, agent: str) -> list[Meter]:
    caps, task, today = job.config.caps, job.attempt.task_id, Q(created_at__gt=timezone.now() - DAY)
    own = Q(session=job.session)
    return [
        Meter("day", "cap-day", caps.day, today, Q()),
        Meter("agent", f"cap-agent-{agent}"[:100], caps.agent, today & Q(agent=agent), Q()),
        Meter("epic", "cap-epic", caps.epic, Q(attempt__session=job.session), own),
        *([Meter("task", f"cap-task-{task}", caps.task, Q(attempt__task=task), own)] if task else []),
    ]


def admit(job: Job, agent: str) -> list[Meter]:
    read = meters(job, agent)
    if any(meter.reached or meter.is_spoken_for for meter in read):
        raise Capped(agent)
    return read


def book(job: Job, agent: str, adapter: str, *, budgets: bool) -> Cost:
    """With `budgets`, the adapter can be held to a sum in dollars."""
    earlier = job.story.attempts.filter(task=job.attempt.task, phase=job.phase)
    # One whose share was too small gets all that is free.
    slots = 1 if earlier.filter(failure=Failure.LIMIT_REACHED).exists() else job.config.max_parallel
    with transaction.atomic():
        one_at_a_time()
        read = admit(job, agent)
        usd, hours = (min(meter.share(unit, slots) for meter in read) for unit in ("usd", "hours"))
        allowed = {"allowed_usd": usd * budgets, "allowed_seconds": min(hours * HOUR, job.seconds)}
        return Cost.objects.create(attempt=job.attempt, agent=agent, adapter=adapter, **allowed)


def settle(cost: Cost, reply: Reply, seconds: float) -> None:
    """Both CLIs report a conversation's running total, so the earlier runs of this one are taken off."""
    total = reply.usage or Usage()
    earlier = Cost.objects.filter(conversation=reply.conversation).exclude(conversation="")
    before = earlier.aggregate(**{name: Sum(name, default=0) for name in ("input_tokens", "output_tokens", "usd")})
    cost.model, cost.conversation = reply.model, reply.conversation
    cost.input_tokens = max(total.input_tokens - before["input_tokens"], 0)
    cost.output_tokens = max(total.output_tokens - before["output_tokens"], 0)
    cost.usd = None if total.usd is None else max(total.usd - before["usd"], 0)
    cost.seconds = seconds
    cost.save()
