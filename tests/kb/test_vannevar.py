from datetime import timedelta
from pathlib import Path

import pytest
from django.utils import timezone

from kb import curation
from kb.entries import Fact
from kb.models import Curation, Entry, Library, Message, ModelRun, Skill
from kb.oracle import Unavailable
from orchestration.engine.states import tell
from orchestration.knowledge import chat, curating, keeper, scribe
from orchestration.models import Session
from tests.support.factories import SessionFactory
from tests.support.llama import Llama
from tests.support.secrets import TOKEN

KNOWN = [
    "The watcher is debounced by 400 ms.",
    "File watcher debounce: 400 ms.",
    "We deploy to Heroku.",
    "Invoices are, as has been said a number of times before, rounded half up in cents.",
    "Tests need a running Redis.",
]


@pytest.fixture
def llama(settings, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    with Llama() as server:
        settings.LLAMACPP_URL = server.url
        yield server


@pytest.fixture
def ids(add):
    add(*(Fact(text, "decision") for text in KNOWN))
    return list(Entry.objects.order_by("pk").values_list("pk", flat=True))


def states():
    return list(Entry.objects.order_by("pk").values_list("status", "summary", "superseded_by"))


def test_a_plan_is_applied_reported_booked_and_undone(project, ids, llama, found):
    before = states()
    summary = {"id": ids[3], "summary": "Invoices are rounded half up."}
    plan = {
        "merges": [{"keep": ids[0], "drop": [ids[1]]}],
        "obsolete": [ids[2]],
        "summaries": [summary],
        "gaps": ["Billing"],
    }
    llama.answers += ['{"merges": [{"keep": 1, "dr', plan]
    done = curating.curate(project)

    assert done.counts == {"merged": 1, "retired": 1, "summarised": 1}
    assert (found("watcher"), found("heroku"), found("invoices")) == ([KNOWN[0]], [], [summary["summary"]])
    assert "could not be used" in llama.asked[1]["messages"][1]["content"]
    assert "3 active, 2 retired" in (report := curating.report_file(project).read_text())
    assert "- Billing" in report
    assert list(ModelRun.objects.values_list("model", "tokens", "usd")) == [("llama.cpp tiny.gguf", 10, 0)] * 2
    assert Message.objects.get().unread

    assert (curation.undo(done), states(), found("heroku")) == (3, before, [KNOWN[2]])


def test_a_plan_reaches_only_its_batch_and_a_foolish_one_does_little(project, add, ids, llama):
    add(*(f"Later fact number {number}." for number in range(60)))
    batch = list(Entry.objects.exclude(pk__in=ids).values_list("pk", flat=True))
    llama.answers += [
        {
            "merges": [{"keep": batch[0], "drop": [batch[0], ids[0], 10**30]}, {"keep": ids[0], "drop": batch}],
            "obsolete": [*ids, *batch],
            "summaries": [{"id": batch[-1], "summary": "Cats fly."}, {"id": batch[-2], "summary": TOKEN}],
        }
    ]
    assert curating.curate(project).counts == {"merged": 0, "retired": 15, "summarised": 0}
    assert set(Entry.objects.filter(pk__in=ids).values_list("status", flat=True)) == {"active"}


def test_no_merge_or_summary_drops_a_negation_or_a_number(project, add, llama):
    add("Do not run migrations on Fridays, ever.", "The timeout is 600 s.", "The timeout is 30 s.", "Other.")
    first, second, third, _ = Entry.objects.order_by("pk").values_list("pk", flat=True)
    summary = {"id": first, "summary": "Run migrations on Fridays."}
    llama.answers += [{"merges": [{"keep": third, "drop": [second]}], "summaries": [summary]}]
    assert curating.curate(project).changes == []


def test_an_abort_brings_back_what_its_epic_contradicted_and_no_undo_its_own(project, add, ids, llama, found):
    session = SessionFactory(epic__project=project)
    add("We deploy to Fly.", "Gliders need wind.", "Zeppelins need helium.", epic=session.epic)
    llama.answers += [{"obsolete": [ids[2], Entry.objects.last().pk]}]
    done = curating.curate(project)
    assert found("deploy") == ["We deploy to Fly."]
    Session.objects.update(status=Session.Status.ABORTED)
    tell(session, "session", "Aborted.")
    scribe.catch_up(project)
    assert (found("deploy"), curation.undo(done), found("zeppelins")) == ([KNOWN[2]], 0, [])


def test_nothing_changes_without_enough_entries_a_usable_answer_or_money(project, add, llama):
    add(*KNOWN[:3])
    with pytest.raises(Unavailable, match="takes 4 entries"):
        curating.curate(project)
    add(KNOWN[3])
    llama.answers += ["Sure!", '{"obsolete": "all"}']
    with pytest.raises(Unavailable, match="nothing was changed"):
        curating.curate(project)
    llama.props = {"some": "other program"}
    with pytest.raises(Unavailable, match=r"No llama\.cpp server is up"):
        curating.curate(project)
    ModelRun.objects.create(project=project, usd=10)
    with pytest.raises(Unavailable, match="daily cap"):
        curating.curate(project)
    assert (len(llama.asked), Curation.objects.count()) == (2, 0)


def test_curation_waits_for_quiet_and_for_its_cooldown_and_can_be_turned_off(project, ids, llama, monkeypatch):
    def curations(changed, curated=None):
        now = timezone.now()
        Library.objects.update(
            changed_at=now - timedelta(minutes=changed), curated_at=curated and now - timedelta(minutes=curated)
        )
        keeper.Keeper().tend()
        return Curation.objects.count()

    llama.answers += [{"gaps": []}] * 2
    assert [curations(3), curations(5), curations(5, 29), curations(5, 31)] == [0, 1, 1, 2]
    monkeypatch.setenv("DERA_KB_CURATION", "0")
    assert (curations(5), Message.objects.count()) == (2, 0)


def test_skills_come_from_strong_entries_three_at_most_and_hold_no_secret(project, ids, llama):
    def draft(name, instructions="Do it."):
        return {"name": name, "role": "Architect", "trigger": "When", "summary": "What", "instructions": instructions}

    llama.answers += [
        {"skills": [draft("Leaky", TOKEN), *map(draft, ["../Add a Watcher", "add-a-watcher", "b", "c", "d"])]}
    ]
    assert [(skill.name, skill.role, skill.status) for skill in curating.propose_skills(project)] == [
        (name, "kisuke", "provisional") for name in ("add-a-watcher", "b", "c")
    ]
    Entry.objects.filter(pk__in=ids[:2]).update(confidence=59)
    with pytest.raises(Unavailable, match="take 4 reusable"):
        curating.propose_skills(project)
    assert Skill.objects.count() == 3


def test_the_chat(project, ids, llama):
    def reply(text):
        return chat.say(project, "me", text)[-1]

    llama.answers += [{"answer": f"By 400 ms. {TOKEN}", "sources": [1, 99]}, {"answer": "Guessing.", "sources": [1]}]
    sourced = reply("/kb how is the watcher debounced?")
    assert (sourced.text, [hit["title"] for hit in sourced.sources]) == ("By 400 ms. [secret]", [KNOWN[0]])
    assert "Guessing" not in reply("Where do we deploy?").text
    assert "nothing on this" in reply("What status code does the gateway give?").text
    assert [reply(text).card["states"]["active"] for text in ("What do you know?", "Qual o status da KB?")] == [5, 5]
    assert len(llama.asked) == 2

    assert "Remembered" in reply("[[REMEMBER type=stack: We use Valkey.]]").text
    assert "not kept" in reply(f"Also [[REMEMBER: {TOKEN}]] and {TOKEN}").text
    assert not Message.objects.filter(text__contains=TOKEN[8:])
    reply("Releases happen on Tuesdays")
    assert "index-chat: 2" in reply("[[KB: index-chat]]").text
    (Path(project.path) / "guide.md").write_text("A guide.")
    assert reply("/reindex").text == "reindex: 9 passage(s)"
    assert "The commands are" in reply("/help").text
