import threading
from datetime import timedelta

import pytest
from django.utils import timezone

from orchestration import caps, providers
from orchestration.agents.protocol import Failure, Reply, Usage
from orchestration.config import Config
from orchestration.engine.job import Job, PhaseError
from orchestration.models import Cost, Pause
from tests.support.factories import AttemptFactory, SessionFactory, StoryFactory, TaskFactory


def jobs(number, **limits):
    story = StoryFactory(epic=SessionFactory(configuration={"caps": limits}).epic)
    return [Job(AttemptFactory(task=TaskFactory(story=story)), threading.Event()) for _ in range(number)]


def spend(job, agent="dev", **usage):
    caps.settle(caps.book(job, agent, "claude", budgets=True), Reply(usage=Usage(**usage)), 1)


def test_agents_side_by_side_share_what_is_left(db):
    first, *others = jobs(6, epic={"usd": 10})
    spend(first, usd=2)
    assert [caps.book(job, "dev", "claude", budgets=True).allowed_usd for job in others[:4]] == [2] * 4
    with pytest.raises(caps.Capped):
        caps.book(others[4], "dev", "claude", budgets=True)


def test_tokens_are_capped_where_no_price_is_known(db):
    job, other = jobs(2, task={"tokens": 1000})
    spend(job, input_tokens=900, output_tokens=100)
    assert Cost.objects.get().usd is None
    caps.admit(other, "dev")
    with pytest.raises(caps.Capped):
        caps.admit(job, "dev")


@pytest.mark.parametrize(("scope", "stopped"), [("day", ["dev", "qa"]), ("agent", ["dev"])])
def test_a_days_caps_count_every_project_for_24_hours(db, scope, stopped):
    [one], [other] = jobs(1), jobs(1, **{scope: {"usd": 5}})
    spend(one, usd=5)
    assert [name for name in ("dev", "qa") if any(meter.reached for meter in caps.meters(other, name))] == stopped
    Cost.objects.update(created_at=timezone.now() - timedelta(hours=25))
    assert not any(meter.reached for meter in caps.meters(other, "dev"))


def test_a_limit_that_names_no_reset_pauses_that_provider_alone(db):
    [job], config = jobs(1), Config.model_validate({"agents": {"default": "claude", "qa": "codex"}})
    providers.take_note(config.agent(["dev"]), Reply(failure=Failure.USAGE_LIMIT))
    assert providers.choose(job, config.agent(["qa"])).adapter == "codex"
    with pytest.raises(PhaseError) as raised:
        providers.choose(job, config.agent(["dev"]))
    assert raised.value.retry_at > timezone.now() + timedelta(minutes=14)


@pytest.mark.parametrize(("minutes_ago", "seconds"), [(1, 30), (60, 900)])
def test_a_reset_that_has_only_just_passed_costs_a_short_rest(db, minutes_ago, seconds):
    before, agent = timezone.now(), Config.model_validate({"agents": {"default": "claude"}}).agent(["dev"])
    providers.take_note(agent, Reply(failure=Failure.USAGE_LIMIT, retry_at=before - timedelta(minutes=minutes_ago)))
    assert before <= Pause.objects.get().until - timedelta(seconds=seconds) <= timezone.now()
