from django.contrib import admin
from django.db.models import Count, OuterRef, QuerySet, Subquery
from django.http import HttpRequest
from django.utils.safestring import SafeString
from django.utils.translation import gettext_lazy as _
from unfold.decorators import display

from dashboard.admin.base import Record, badge
from orchestration.engine.placement import HOLDS_A_SLOT
from orchestration.models import LIVE, Attempt, Worker


@admin.register(Worker)
class WorkerAdmin(Record):
    list_display = fields = ["host", "standing", "load", "slots", "kind", "version", "seen_at"]
    ordering = ["-seen_at"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Worker]:
        held = Attempt.objects.filter(LIVE, worker=OuterRef("root"), phase__in=HOLDS_A_SLOT).order_by()
        count = Subquery(held.values("worker").annotate(count=Count("pk")).values("count"))
        return Worker.objects.annotate(is_present=Worker.present(), held=count).order_by(*self.ordering)

    @display(description=_("status"))
    def standing(self, worker: Worker) -> SafeString:
        if not getattr(worker, "is_present", False):
            return badge("lost", _("Gone"))
        return badge("paused", _("Draining")) if worker.draining else badge("active", _("Up"))

    @display(description=_("kind"))
    def kind(self, worker: Worker) -> str:
        return str(_("worker") if worker.joined else _("server"))

    @display(description=_("At work"))
    def load(self, worker: Worker) -> int:
        return getattr(worker, "held", 0) or 0
