"""Whether an agent's provider can be used now. What one run finds out about it, the next need not."""

import shlex
from datetime import timedelta

from django.utils import timezone

from orchestration.agents.protocol import Failure, Reply
from orchestration.config import Agent, Program
from orchestration.engine.job import Job, PhaseError
from orchestration.engine.questions import access_key
from orchestration.models import Pause

# How long a provider is left alone if it does not say.
RESTS = {Failure.USAGE_LIMIT: timedelta(minutes=15), Failure.RATE_LIMIT: timedelta(seconds=30)}
CLOCKS_DIFFER = timedelta(minutes=5)  # A reset that is no longer past than this is about to take effect.


def choose(job: Job, agent: Agent) -> Program:
    """The agent's own settings, or its fallback's while its provider is paused."""
    usable: list[Program] = [agent, *([agent.fallback] if agent.fallback else [])]
    paused = dict(Pause.objects.filter(until__gt=timezone.now()).values_list("provider", "until"))
    chosen = next((each for each in usable if _name(each) not in paused), None)
    if chosen is None:
        raise PhaseError(Failure.USAGE_LIMIT, "", min(paused[_name(each)] for each in usable))
    asked = set(job.session.checkpoints.filter(answer="").values_list("key", flat=True))
    for failure in (Failure.NOT_LOGGED_IN, Failure.NO_CREDIT):
        if access_key(failure, str(chosen.adapter)) in asked:
            raise PhaseError(failure, "", adapter=str(chosen.adapter))
    return chosen


def take_note(agent: Program, reply: Reply) -> None:
    if reply.failure in RESTS:
        now, until = timezone.now(), reply.retry_at
        if until is None or until < now - CLOCKS_DIFFER:
            until = now + RESTS[reply.failure]
        elif until <= now:
            until = now + RESTS[Failure.RATE_LIMIT]
        Pause.objects.update_or_create(provider=_name(agent), defaults={"until": until})


def _name(agent: Program) -> str:
    """A wrapper may be on another account."""
    return shlex.join([str(agent.adapter), *agent.command])[:1000]
