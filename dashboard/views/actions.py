"""What the buttons on the pages do. Each answers with one line, and on failure leaves typed text in place."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from dashboard.access import actor_of, requires
from dashboard.inputs import LONGEST_MESSAGE, AnswerForm, cleaned
from dashboard.models import Scope
from orchestration.engine import answers, control, steering
from orchestration.engine.release import NotAllowed
from orchestration.engine.states import Refused
from orchestration.models import Checkpoint, Session
from sdd.errors import BadInput
from sdd.models import Status, Task


class MessageForm(forms.Form):
    text = forms.CharField(required=False, max_length=LONGEST_MESSAGE)


class LineForm(forms.Form):
    where = forms.CharField(max_length=7000)
    comment = forms.CharField(required=False, max_length=LONGEST_MESSAGE)


class PlaceForm(forms.Form):
    before = forms.ModelChoiceField(Task.objects.all(), required=False)
    first = forms.BooleanField(required=False)


def action(scope: Scope) -> Callable[[Callable[..., str]], Callable[..., HttpResponse]]:
    def decorate(act: Callable[..., str]) -> Callable[..., HttpResponse]:
        @require_POST
        @requires(scope)
        @wraps(act)
        def view(request: HttpRequest, **kwargs: Any) -> HttpResponse:
            try:
                said, status = act(request, **kwargs), 200
            except ValidationError as error:
                said, status = " ".join(error.messages), 400
            except NotAllowed as refusal:
                said, status = str(refusal), 403
            except (Refused, BadInput) as refusal:
                said, status = str(refusal), 409
            return render(request, "dashboard/toast.html", {"said": said, "failed": status != 200}, status=status)

        return view

    return decorate


@action(Scope.ANSWER)
def answer(request: HttpRequest, pk: int) -> str:
    answers.answer(get_object_or_404(Checkpoint, pk=pk), by=actor_of(request), **cleaned(AnswerForm(request.POST)))
    return _("Checkpoint %(number)s is answered.") % {"number": pk}


@action(Scope.RUN)
def steer(request: HttpRequest, pk: int, verb: str) -> str:
    getattr(steering, verb)(get_object_or_404(Task, pk=pk), actor_of(request))
    return _("Done.")


@action(Scope.RUN)
def control_run(request: HttpRequest, pk: int, verb: str) -> str:
    getattr(control, verb)(get_object_or_404(Session, pk=pk).pk, actor_of(request))
    return _("Done.")


@action(Scope.RUN)
def explain(request: HttpRequest, pk: int) -> str:
    control.explain(get_object_or_404(Session, pk=pk).pk, actor_of(request), on=request.POST.get("on") == "true")
    return _("Done.")


@action(Scope.RUN)
def reorder(request: HttpRequest, pk: int) -> str:
    steering.prioritise(get_object_or_404(Task, pk=pk), actor_of(request), **cleaned(PlaceForm(request.POST)))
    return _("The queue is reordered.")


@action(Scope.RUN)
def message(request: HttpRequest, pk: int) -> str:
    pairs = zip(request.POST.getlist("where"), request.POST.getlist("comment"), strict=False)
    lines = [cleaned(LineForm({"where": where, "comment": comment})) for where, comment in pairs]
    parts = [
        cleaned(MessageForm(request.POST))["text"],
        *("{where}\n{comment}".format(**line) for line in lines if line["comment"]),
    ]
    if not any(parts):
        raise ValidationError(_("Write a message, or comment on a line."))
    task = steering.message(get_object_or_404(Task, pk=pk), actor_of(request), "\n\n".join(filter(None, parts)))
    if task.status in {Status.WAITING, Status.PAUSED} or task.story.epic.session.status == Session.Status.PAUSED:
        return _("Saved. %(task)s gets it when it goes on.") % {"task": task.key}
    return _("Sent to the executor of %(task)s.") % {"task": task.key}
