"""Pages, admin and API: who may do what, bad input, and the cost of a page."""

import re
import shutil
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest
from django.contrib import admin
from django.contrib.auth.models import Group
from django.core.cache import cache
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import timezone

from dashboard.api.auth import CallerThrottle
from dashboard.models import Token
from kb import blocks, entries
from kb.entries import Fact
from kb.models import Block, Curation, Entry, Message, ModelRun, Proposal, Query, Skill
from orchestration import setup
from orchestration.engine import setbacks
from orchestration.engine.feedback import Feedback
from orchestration.engine.states import Actor, note_decision
from orchestration.models import Agent, Checkpoint, CiResult, Cost, Decision, Notifier, Output, Worker
from sdd.models import Phase, Project, Status, Task
from tests.support.factories import AttemptFactory, CheckRunFactory, StoryFactory, TaskFactory, VerdictFactory

MARKUP = "<img src=x onerror=alert(1)> ![a](//elsewhere.example/b) [b](javascript:alert(1))"
admin.autodiscover()
RECORDS = [
    m
    for m in admin.site._registry
    if m._meta.app_label in {"sdd", "orchestration", "kb"} and m.__name__ not in {"Project", "Agent", "Block"}
]
LISTS = [
    "projects",
    "sessions",
    "epics",
    "stories",
    "tasks",
    "verdicts",
    "check-runs",
    "checkpoints",
    "events",
    "ci-results",
    *("kb", "kb-chat", "kb-curations", "kb-skills", "kb-blocks", "kb-proposals", "kb-queries"),
]
TABS = ["overview", "transcript", "diff", "checks", "history"]
JSON = {"content_type": "application/json"}


def admin_url(model, view, *args):
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_{view}", args=args)


def populate(story):
    """A blocked task with all its evidence, one at work, one queued and one done."""
    session = story.epic.session
    texts = {"title": MARKUP, "objective": MARKUP, "criteria": [MARKUP], "guidance": MARKUP, "agent": MARKUP}
    task = TaskFactory(story=story, status=Status.RUNNING, phase=Phase.QA, corrections=3, revision=1, **texts)
    finding = {"severity": "high", "title": MARKUP, "file": MARKUP}
    VerdictFactory(task=task, passed=False, reply={"verdict": "rejected", "summary": MARKUP, "findings": [finding]})
    CheckRunFactory(story=story, task=task, output=MARKUP)
    attempt = AttemptFactory(task=task, started_at=timezone.now(), ended_at=timezone.now(), agent="qa")
    Output.objects.create(attempt=attempt, entries=[[kind, MARKUP] for kind in ("message", "tool", "result")])
    Cost.objects.create(attempt=attempt, adapter="claude", usd=0.5)
    Worker.objects.create(root=f"root-{task.pk}", host=MARKUP, slots=1, seen_at=timezone.now())
    Notifier.objects.create(name=f"team-{task.pk}", service=MARKUP, last_error=MARKUP)
    CiResult.objects.create(session=session, name=MARKUP, passed=False, log=MARKUP, repair=task)
    note_decision(session, Actor("someone"), "message", task, comment=MARKUP)
    setbacks.correct(session, task, Feedback(gate="QA", summary=MARKUP))
    AttemptFactory(task__story=story, started_at=timezone.now(), pid=1, agent="dev")
    TaskFactory(story=story, depends_on=[task.key])
    TaskFactory(story=story, status=Status.DONE, revision=1)
    learn(session.epic.project, task)
    return Checkpoint.objects.last()


def learn(project, task):
    owned, name = {"project": project}, f"n{task.pk}"
    entries.add(project, [Fact(f"{MARKUP} {name}", ref=MARKUP + name)], source="task", task=task, epic=task.story.epic)
    hits = [{"ref": MARKUP, "title": MARKUP, "type": "note", "entry": Entry.objects.last().pk, "stale": [MARKUP]}]
    for purpose in Query.Purpose:
        Query.objects.create(purpose=purpose, task=task, text=MARKUP, hits=hits, sufficient=False, **owned)
    Message.objects.create(author="vannevar", text=MARKUP, sources=hits, **owned)
    Skill.objects.create(name=name, role="dev", trigger=MARKUP, summary=MARKUP, instructions=MARKUP, **owned)
    Curation.objects.create(gaps=[MARKUP], report=MARKUP, **owned)
    ModelRun.objects.create(model=MARKUP, **owned)
    blocks.save(project, name, MARKUP, MARKUP)
    blocks.propose(project, name, f"{MARKUP}!", MARKUP)


@pytest.fixture
def checkpoint(db):
    return populate(StoryFactory())


def every_page(checkpoint):
    epic = f"/epics/{checkpoint.session.epic_id}/"
    pages = ["/", "/inbox/", epic, f"{epic}?report", *(f"/?task={checkpoint.task_id}&tab={tab}" for tab in TABS)]
    shelf = f"/knowledge/?project={checkpoint.session.epic.project_id}&q=alert&tab="
    pages += [shelf + tab for tab in ("search", "entries", "graph", "health", "chat")]
    pages += [admin_url(model, "changelist") for model in [*RECORDS, Block]]
    return pages + [
        admin_url(model, "change", admin.site._registry[model].get_queryset(None).first().pk) for model in RECORDS
    ]


def bot(*scopes, **fields):
    token = Token(name="ci", scopes=list(scopes), **fields)
    client = Client(headers={"Authorization": f"Bearer {token.new_secret()}"})
    token.save()
    return client


def member(role, users):
    user = users.objects.create(username=role)
    user.groups.add(Group.objects.get(name=role))
    client = Client()
    client.force_login(user)
    return client


@pytest.mark.parametrize("language", ["en", "pt-br"])
def test_text_stays_text_on_every_page(admin_client, checkpoint, language):
    for url in every_page(checkpoint):
        response = admin_client.get(url, headers={"Accept-Language": language})
        assert response.status_code == 200, url
        assert not re.search(r'<img src=x|src="//elsewhere|href="javascript', response.text), url


def test_no_pages_query_count_grows_with_its_rows(admin_client, checkpoint):
    def counts():
        found = {}
        for url in urls:
            with CaptureQueriesContext(connection) as queries:
                admin_client.get(url)
            found[url] = len(queries)
        return found

    urls = [*every_page(checkpoint), "/api/bob/status", *(f"/api/v1/{name}/" for name in LISTS)]
    urls = [url for url in urls if "tab=graph" not in url]  # It asks about each node, of 41 at most.
    counts()
    few = counts()
    for _ in range(3):
        populate(checkpoint.session.trunk)
        populate(StoryFactory())
    counts()  # The scribe learns from the new events.
    assert counts() == few


def test_columns_show_true_counts_past_their_cards(admin_client, db):
    story = StoryFactory()
    Task.objects.bulk_create(TaskFactory.build_batch(260, story=story))
    queued = admin_client.get("/").context["columns"][0]
    assert (queued["count"], len(queued["cards"]), queued["more"]) == (260, 25, 235)


def test_a_search_that_fills_no_column_reads_each_once(admin_client, checkpoint):
    with CaptureQueriesContext(connection) as queries:
        columns = admin_client.get("/?q=onerror").context["columns"]
    assert sum(column["count"] for column in columns) == 1
    assert sum("%onerror%" in query["sql"] for query in queries) == len(columns)


def test_no_form_changes_a_status(admin_client, checkpoint):
    for model in set(RECORDS) - {Checkpoint, Notifier}:
        row = admin.site._registry[model].get_queryset(None).first().pk
        for url in (admin_url(model, "add"), admin_url(model, "change", row), admin_url(model, "delete", row)):
            assert admin_client.post(url, {"status": "done", "post": "yes"}).status_code == 403
    assert admin_client.post(admin_url(Checkpoint, "change", checkpoint.pk), {"option": "accept"}).status_code == 400
    assert admin_client.patch(f"/api/v1/tasks/{checkpoint.task_id}/", {"status": "done"}, **JSON).status_code == 405
    assert admin_client.post(f"/tasks/{checkpoint.task_id}/reorder").status_code == 409
    assert Task.objects.get(pk=checkpoint.task_id).status == "blocked"


def test_a_stranger_gets_nothing(client, checkpoint):
    for url in [*every_page(checkpoint), "/start/", "/api/docs/"]:
        assert client.get(url).url.startswith("/admin/login/"), url
    for url in ["/api/bob/status", "/api/schema/", "/stream", *(f"/api/v1/{name}/" for name in LISTS)]:
        assert (client.get(url).status_code, client.get(url).json()["error"]["code"]) == (401, "not_authenticated")
    assert bot("read").get("/").status_code == 302, "a token opens no page"


def test_a_viewer_sees_an_approver_decides_and_an_administrator_manages(django_user_model, checkpoint):
    viewer, approver, administrator = (
        member(role, django_user_model) for role in ("Viewer", "Approver", "Administrator")
    )
    assert {viewer.get(url).status_code for url in every_page(checkpoint)} == {200}
    assert "hx-post" not in viewer.get(f"/?task={checkpoint.task_id}").text
    decisions = [f"/checkpoints/{checkpoint.pk}/answer", admin_url(Checkpoint, "change", checkpoint.pk), "/start/"]
    decisions += [f"/tasks/{checkpoint.task_id}/{verb}" for verb in ("retry", "cancel", "message", "reorder")]
    decisions += [f"/runs/{checkpoint.session_id}/abort", f"/api/v1/checkpoints/{checkpoint.pk}/answer/"]
    assert {viewer.post(url, {"option": "abort"}).status_code for url in decisions} == {403}
    assert approver.post("/start/", {"path": "/"}).status_code == 403
    for model in (Token, Agent):
        assert [who.get(admin_url(model, "add")).status_code for who in (approver, administrator)] == [403, 200]

    assert approver.post(decisions[0], {"option": "skip", "commit": "another"}).status_code == 409
    assert approver.post(decisions[0], {"option": "skip", "comment": "Later."}).status_code == 200
    assert "already settled by Approver" in administrator.post(decisions[0], {"option": "retry"}).text
    assert Decision.objects.filter(actor="Approver").get().data["comment"] == "Later."


def test_knowledge_is_read_by_a_viewer_and_what_instructs_agents_takes_the_right_to_answer(
    django_user_model, checkpoint
):
    viewer, approver = (member(role, django_user_model) for role in ("Viewer", "Approver"))
    project, proposal = checkpoint.session.epic.project_id, Proposal.objects.get().pk
    adding = {"do": "add", "text": "Zeppelins need helium."}
    assert [who.post("/knowledge/", adding).status_code for who in (viewer, approver)] == [403, 302]
    assert bot("read").post("/api/v1/kb/", {"project": project, "entries": []}, **JSON).status_code == 403
    for path in (f"kb-proposals/{proposal}/merge/", f"kb-skills/{Skill.objects.get().pk}/approve/", "kb-blocks/"):
        assert bot("read", "run").post(f"/api/v1/{path}", {}, **JSON).status_code == 403
    versions = []
    for who in (viewer, approver):
        who.post(admin_url(Proposal, "changelist"), {"action": "merge", "_selected_action": proposal})
        versions.append(Block.objects.get().version)
    assert (versions, Entry.objects.count()) == ([1, 2], 2)


def test_bulk_answers_ask_for_a_comment_and_pass_over_what_is_destructive(admin_client, checkpoint):
    others = [populate(checkpoint.session.trunk) for _ in range(2)]
    Checkpoint.objects.filter(pk=others[1].pk).update(kind="C005")
    chosen = {"action": "retry_selected", "_selected_action": [each.pk for each in (checkpoint, *others)]}
    assert "in bulk: 1" in admin_client.post(admin_url(Checkpoint, "changelist"), chosen).text
    admin_client.post(admin_url(Checkpoint, "changelist"), chosen | {"comment": "Again."})
    assert list(Checkpoint.objects.values_list("answer", "comment")) == [("retry", "Again.")] * 2 + [("", "")]


def test_a_token_is_shown_once_and_stored_as_a_hash(admin_client, db):
    form = {"name": "ci", "scopes": ["read"], "expires_at_0": "2999-01-01", "expires_at_1": "00:00"}
    secret = re.search(r"dera_[\w-]{40,}", admin_client.post(admin_url(Token, "add"), form).text)[0]
    token, client = Token.objects.get(), Client(headers={"Authorization": f"Bearer {secret}"})
    assert secret not in str(list(Token.objects.values())) + admin_client.get(admin_url(Token, "change", token.pk)).text
    assert client.get("/api/bob/status").json()["orchestration"]["active"] is False
    admin_client.post(admin_url(Token, "changelist"), {"action": "revoke", "_selected_action": token.pk})
    assert client.get("/api/bob/status").status_code == 401
    assert bot("read", expires_at=timezone.now() - timedelta(seconds=1)).get("/api/bob/status").status_code == 401


def test_an_agent_from_the_admin_fills_in_what_the_repository_leaves_open(admin_client, db, tmp_path):
    assert "needs a `command`" in admin_client.post(admin_url(Agent, "add"), {"name": "qa", "adapter": "command"}).text
    for name in ("qa", "review"):
        admin_client.post(admin_url(Agent, "add"), {"name": name, "adapter": "codex", "instructions": "Be strict."})
    (tmp_path / ".dera-core").mkdir()
    (tmp_path / ".dera-core/project-config.yaml").write_text("agents: {review: claude}")
    found = setup.read(tmp_path, "", Agent.for_checkout(tmp_path))
    assert [found.config.agent([name]).adapter for name in ("qa", "review")] == ["codex", "claude"]
    assert found.definitions["qa"].prompt == "Be strict."


def test_answering_is_its_own_scope_by_any_route_and_no_token_answers_c005(checkpoint):
    routes = {
        f"/api/v1/checkpoints/{checkpoint.pk}/answer/": {"option": "retry"},
        f"/api/v1/tasks/{checkpoint.task_id}/retry/": {},
        f"/api/v1/tasks/{checkpoint.task_id}/cancel/": {},
        f"/api/v1/tasks/{checkpoint.task_id}/message/": {"text": "Go on."},
    }
    usual, answering = bot("read", "run"), bot("read", "run", "answer")
    assert {usual.post(url, body, **JSON).status_code for url, body in routes.items()} == {403}
    assert bot("read").post("/api/v1/sessions/", {}, **JSON).status_code == 403
    Checkpoint.objects.update(kind="C005")
    assert {answering.post(url, body, **JSON).status_code for url, body in routes.items()} == {403}
    Checkpoint.objects.update(kind="blocked")
    assert answering.post(*next(iter(routes.items())), **JSON).json()["answered_by"] == "token ci"


@pytest.mark.parametrize(
    ("path", "body", "status", "field"),
    [
        ("tasks/?status=nearly", None, 400, "status"),
        ("tasks/?session=1e99", None, 400, "session"),
        ("tasks/?key=a%00", None, 400, "key"),
        ("tasks/?limit=501", None, 400, "limit"),
        ("tasks/?cursor=cD1hYmM=", None, 400, "cursor"),
        ("sessions/1/wait/?timeout=61", None, 400, "timeout"),
        ("sessions/", "{", 400, "body"),
        ("sessions/", "[" * 100_000, 400, "body"),
        ("sessions/", "[]", 400, "non_field_errors"),
        ("ci-results/", {"commit": "abc1234", "passed": False}, 400, "commit"),
        ("ci-results/", {"commit": "abc1234", "passed": False, "log": "x" * 1_000_001}, 400, "log"),
        ("ci-results/", {"log": "x" * 3_000_000}, 413, "body"),
        ("tasks/999/", None, 404, None),
        ("nothing/", None, 404, None),
    ],
    ids=range(14),
)
def test_a_bad_request_has_one_shape_and_names_the_field(db, path, body, status, field):
    client = bot("read", "run")
    response = client.get(f"/api/v1/{path}") if body is None else client.post(f"/api/v1/{path}", body, **JSON)
    error = response.json()["error"]
    assert (response.status_code, set(error)) == (status, {"code", "message", "fields"})
    assert list(error["fields"]) == ([field] if field else [])


def test_the_api_previews_a_plan_at_the_price_of_earlier_tasks_and_starts_nothing(db, tmp_path):
    project = Project.at(tmp_path)
    (tmp_path / "tasks.md").write_text("- [ ] T001 Add apples\n")

    def preview(plan, scope="run"):
        return bot(scope).post(f"/api/v1/projects/{project.pk}/preview/", {"plan": plan}, **JSON)

    assert preview(".").json()["cost"] == {"usd": 1.5, "usd_per_run": 0.5, "assumed": True}
    assert not project.epics.exists()
    task = TaskFactory(status=Status.DONE)
    project.epics.add(task.story.epic)
    Cost.objects.create(attempt=AttemptFactory(story=task.story, task=task), usd=6)
    assert preview(".").json()["cost"] == {"usd": 6, "usd_per_run": 2, "assumed": False}
    assert [preview(name).json()["error"]["fields"].keys() for name in ("../tasks.md", "none.md")] == [{"plan"}] * 2
    assert preview(".", "read").status_code == 403


def test_a_bad_address_or_message_on_the_board_names_the_field(admin_client, checkpoint):
    assert "<code>limit</code>" in admin_client.get("/?limit=many").text
    refusal = admin_client.post(f"/tasks/{checkpoint.task_id}/message", {"text": "x" * 20_001})
    assert (refusal.status_code, "text: " in refusal.text) == (400, True)


def test_cursor_pages_hold_each_row_once_and_a_caller_is_throttled(checkpoint, monkeypatch):
    client, url, seen = bot("read"), "/api/v1/tasks/?limit=3", []
    while url:
        page = client.get(url).json()
        url, seen = page["next"], seen + [task["id"] for task in page["results"]]
    assert seen == list(Task.objects.values_list("pk", flat=True))
    cache.clear()
    monkeypatch.setattr(CallerThrottle, "THROTTLE_RATES", {"caller": "2/min"})
    responses = [client.get("/api/bob/status") for _ in range(3)]
    assert [response.status_code for response in responses] == [200, 200, 429]
    assert responses[-1]["Retry-After"]
    assert bot("read").get("/api/bob/status").status_code == 200


def test_bobs_status_has_its_schema(checkpoint):
    status = bot("read").get("/api/bob/status").json()
    assert {
        name: sorted(part[0] if isinstance(part, list) else part)
        for name, part in status.items()
        if part and not isinstance(part, str)
    } == {
        "orchestration": ["active", "current_story", "epic_id", "mode", "title"],
        "pipeline": ["completed_stages", "current_stage", "stages", "story_progress"],
        "current_agent": ["id", "name", "next", "reason", "started_at", "task"],
        "active_terminals": ["agent", "elapsed", "pid", "task"],
        "surface_decisions": ["action", "checkpoint", "criteria", "reason", "resolved", "timestamp"],
        "elapsed": ["session_seconds", "story_seconds"],
        "educational": ["enabled", "reasoning", "tradeoffs"],
    }
    assert (status["version"], status["errors"], status["pipeline"]["story_progress"]) == ("1.0", [], "1/4")


def test_every_text_has_its_portuguese_and_that_is_compiled(tmp_path, program):
    root, catalogue = Path(__file__).parents[2], "dashboard/locale/pt_BR/LC_MESSAGES/django"
    for folder in ("dashboard", "kb", "orchestration", "sdd", "templates"):
        shutil.copytree(root / folder, tmp_path / folder)
    (tmp_path / "locale").symlink_to("dashboard/locale")
    extract = [
        sys.executable,
        "-m",
        "django",
        "makemessages",
        "-l",
        "pt_BR",
        "-e",
        "py,html",
        "--no-obsolete",
        "-i",
        "locale",
    ]
    subprocess.run(extract, cwd=tmp_path, env={"PATH": str(Path(program("msgfmt")).parent)}, check=True)
    compiled = subprocess.run(
        [program("msgfmt"), "--statistics", "-o", "new.mo", f"{catalogue}.po"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert re.fullmatch(r"\d+ translated messages\.\n", compiled.stderr)
    fresh, shipped = (
        subprocess.check_output([program("msgunfmt"), file], text=True).partition("\n\n")[2]
        for file in (tmp_path / "new.mo", root / f"{catalogue}.mo")
    )
    assert fresh == shipped


def test_the_chosen_executor_is_offered_however_old_its_runs(admin_client, db):
    TaskFactory(agent="yoko")
    assert admin_client.get("/?agent=bulma").context["executors"] == ["bulma", "dev", "yoko"]


def test_a_change_that_git_no_longer_has_is_a_refusal_at_every_door(admin_client, checkpoint):
    Task.objects.update(base="a" * 40, commit="b" * 40)
    refusal = admin_client.get(f"/api/v1/tasks/{checkpoint.task_id}/diff/")
    assert (refusal.status_code, refusal.json()["error"]["code"]) == (409, "conflict")
    for url in (f"/?task={checkpoint.task_id}&tab=diff", admin_url(Checkpoint, "change", checkpoint.pk)):
        assert '<tr class="note">' in admin_client.get(url).text
