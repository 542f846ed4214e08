import pytest
from django.contrib import admin
from django.contrib.auth.models import Permission
from django.urls import reverse

from orchestration.engine import setbacks
from orchestration.engine.feedback import Feedback
from orchestration.models import Checkpoint, Output
from sdd.models import Phase, Status, Task
from tests.support.factories import AttemptFactory, CheckRunFactory, TaskFactory, VerdictFactory

MARKUP = "<img src=x onerror=alert(1)> ![a](//elsewhere.example/b)"
admin.autodiscover()
OURS = [model for model in admin.site._registry if model._meta.app_label in {"sdd", "orchestration"}]


def page(model, view, *args):
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_{view}", args=args)


@pytest.fixture
def checkpoint(db):
    task = TaskFactory(title=MARKUP, criteria=[MARKUP], status=Status.RUNNING, phase=Phase.QA, corrections=3)
    VerdictFactory(task=task, passed=False, reply={"verdict": "rejected", "summary": MARKUP, "findings": []})
    CheckRunFactory(story=task.story, task=task, output=MARKUP)
    Output.objects.create(
        attempt=AttemptFactory(task=task, ended_at="2027-01-01T00:00Z"), entries=[["message", MARKUP]]
    )
    setbacks.correct(task.story.epic.session, task, Feedback(gate="QA", summary=MARKUP))
    return Checkpoint.objects.get()


@pytest.mark.parametrize("model", OURS)
def test_every_page_shows_text_as_text_and_changes_nothing(admin_client, checkpoint, model):
    row = model.objects.first().pk
    for url in (page(model, "changelist"), page(model, "change", row)):
        response = admin_client.get(url)
        assert response.status_code == 200
        assert "<img src=x" not in response.text
        assert 'src="//elsewhere' not in response.text
    for url in (page(model, "add"), page(model, "change", row), page(model, "delete", row)):
        assert admin_client.post(url, {"status": "done", "post": "yes"}).status_code == 403


def test_only_the_offered_options_are_buttons_and_others_are_refused(admin_client, checkpoint):
    shown = admin_client.get(page(Checkpoint, "change", checkpoint.pk)).text
    assert page(Checkpoint, "answer_retry", checkpoint.pk) in shown
    assert page(Checkpoint, "answer_accept", checkpoint.pk) not in shown
    admin_client.post(page(Checkpoint, "answer_accept", checkpoint.pk), {"_form_submitted": "1"})
    assert Task.objects.get().status == "blocked"


def test_the_list_action_retries(admin_client, checkpoint):
    admin_client.post(page(Checkpoint, "changelist"), {"action": "retry_selected", "_selected_action": checkpoint.pk})
    assert Checkpoint.objects.values_list("answer", "answered_by").get() == ("retry", "admin")
    assert Task.objects.values_list("status", "phase", "corrections").get() == ("running", "fix", 4)


def test_a_stranger_or_a_viewer_cannot_answer(client, django_user_model, checkpoint):
    url = page(Checkpoint, "answer_abort", checkpoint.pk)
    assert client.post(url, {"_form_submitted": "1"}).status_code == 302
    viewer = django_user_model.objects.create(username="viewer", is_staff=True)
    viewer.user_permissions.add(Permission.objects.get(codename="view_checkpoint"))
    client.force_login(viewer)
    assert client.post(url, {"_form_submitted": "1"}).status_code == 403
    assert Checkpoint.objects.get().answer == ""
