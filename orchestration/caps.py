"""What agents may use in a task, an epic and a day.

A run is booked before it starts, and sets aside its share of the dollars and hours that are left. So agents that run
side by side cannot each spend the same remainder.
"""

from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta

from django.db import transaction
from django.db.models import Count, Q, Sum
from django.utils import timezone

from orchestration.agents.protocol import Failure, Reply, Usage
from orchestration.config import Cap
from orchestration.engine.job import Job
from orchestration.engine.states import one_at_a_time
from orchestration.models import Checkpoint, Cost

DAY, HOUR = timedelta(days=1), 3600
RUNNING = Q(seconds=None, attempt__ended_at=None)
SUMS = ["usd", "input_tokens", "output_tokens", "seconds", "allowed_usd", "allowed_seconds"]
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
    used: Counter[str] = field(default_factory=Counter)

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
    caps, task, session, yesterday = job.config.caps, job.attempt.task_id, job.session, timezone.now() - DAY
    scopes = [
        (Meter("day", "cap-day", caps.day), Q(created_at__gt=yesterday)),
        (Meter("agent", f"cap-agent-{agent}"[:100], caps.agent), Q(created_at__gt=yesterday, agent=agent)),
        (Meter("epic", f"cap-epic-{session.pk}", caps.epic), Q(attempt__session=session.pk)),
        *([(Meter("task", f"cap-task-{task}", caps.task), Q(attempt__task=task))] if task else []),
    ]
    allowed = Checkpoint.objects.filter(key__in=[meter.key for meter, _ in scopes], answer=Checkpoint.Option.GO)
    since = dict(allowed.values_list("key", "answered_at"))
    counts = {
        f"in_{meter.scope}": own & (Q(created_at__gt=since[meter.key]) | RUNNING) if meter.key in since else own
        for meter, own in scopes
    }
    # One query for all, since every agent's start waits for it.
    costs = Cost.objects.filter(created_at__gte=min(yesterday, session.started_at)).annotate(now=RUNNING, **counts)
    for group in costs.values("now", *counts).annotate(runs=Count("pk"), **{f"all_{name}": Sum(name) for name in SUMS}):
        usd, taken, given, seconds, held_usd, held_seconds = (group[f"all_{name}"] or 0 for name in SUMS)
        used = {"usd": usd, "tokens": taken + given, "runs": group["runs"], "hours": seconds / HOUR}
        held = {"running": group["runs"], "held_usd": held_usd, "held_hours": held_seconds / HOUR}
        for meter, _ in scopes:
            if group[f"in_{meter.scope}"]:
                meter.used.update(used | held if group["now"] else used)
    return [meter for meter, _ in scopes]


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
