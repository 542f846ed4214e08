from typing import Any

from django.http import HttpRequest
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.translation import gettext_lazy as _
from unfold.admin import ModelAdmin
from unfold.decorators import display

from dashboard.templatetags.dera import tone


def badge(state: str, label: Any) -> SafeString:
    return format_html('<span class="pill {}">{}</span>', tone(state), label)


def link(url: str, text: Any) -> SafeString:
    return format_html('<a class="link" href="{}">{}</a>', url, text)


def preformatted(text: str) -> SafeString:
    return format_html('<pre class="output" tabindex="0">{}</pre>', text)


def listed(items: list[Any]) -> SafeString | str:
    return format_html_join("", '<p class="verbatim">{}</p>', zip(items)) or "-"


class Record(ModelAdmin):
    """Rows change through the engine alone, so that no form can fake a status."""

    ordering = ["-pk"]
    list_per_page = 50
    show_full_result_count = False

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    @display(description=_("status"), ordering="status")
    def state(self, row: Any) -> SafeString:
        return badge(row.status, row.get_status_display())
