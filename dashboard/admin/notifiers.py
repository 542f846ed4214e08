from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _
from unfold.admin import ModelAdmin
from unfold.widgets import UnfoldAdminPasswordWidget

from orchestration.models import Notifier
from orchestration.notices import herald


class NotifierForm(forms.ModelForm):
    secret = forms.CharField(
        label=_("Apprise URL, or bot token"),
        help_text=_("It is stored encrypted, and never shown again. Leave it empty to keep the one that is there."),
        required=False,
        max_length=4000,
        widget=UnfoldAdminPasswordWidget(attrs={"autocomplete": "new-password"}),
    )

    def clean(self) -> None:
        super().clean()
        notifier, chat = self.instance, self.cleaned_data.get("chat")
        if self.cleaned_data.get("secret") or not notifier.pk or (chat is None) != (notifier.chat is None):
            notifier.chat = chat
            notifier.keep(self.cleaned_data.get("secret", ""))


@admin.register(Notifier)
class NotifierAdmin(ModelAdmin):
    form = NotifierForm
    list_display = ["name", "service", "chat", "last_error"]
    actions = ["try_out"]

    def get_fields(self, request: HttpRequest, obj: Notifier | None = None) -> list[str]:
        if obj is None or self.has_change_permission(request):
            return ["name", "secret", "chat"]
        return ["name", "chat"]

    @admin.action(description=_("Send a test message"), permissions=["change"])
    def try_out(self, request: HttpRequest, notifiers: QuerySet[Notifier]) -> None:
        for notifier in notifiers:
            try:
                herald.send(notifier, "Dera", "This is a test.")
                self.message_user(request, _("Sent to %(name)s.") % {"name": notifier}, messages.SUCCESS)
            except herald.Undelivered as reason:
                self.message_user(request, f"{notifier}: {reason.args[0]}", messages.ERROR)
