from datetime import timedelta
from typing import Any

from django import template
from django.utils.formats import number_format
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from markdown_it import MarkdownIt

from orchestration import activity
from orchestration.models import Checkpoint
from sdd.models import Phase
from sdd.report import Spend

register = template.Library()

# HTML is escaped, and nothing is linked or fetched.
MARKDOWN = MarkdownIt("js-default").disable(["link", "image", "autolink", "reference"])
TONES = {
    **dict.fromkeys(["done", "passed", "approved", "approved_with_notes", "met", "active"], "good"),
    **dict.fromkeys(["running", "old_failures", "reproduced"], "live"),
    **dict.fromkeys(["waiting", "paused", "incomplete", "open", "no_tests", "flaky", "unverified", "partial"], "warn"),
    **dict.fromkeys(["needs_repair", "medium", "expired", "provisional"], "warn"),
    **dict.fromkeys(["blocked", "aborted", "rejected", "failed", "missing", "timed_out", "error"], "bad"),
    **dict.fromkeys(["critical", "high", "revoked"], "bad"),
}
WORDS = {
    **dict(Checkpoint.Option.choices),
    **dict(Phase.choices),
    "approved": gettext_lazy("Approved"),
    "approved_with_notes": gettext_lazy("Approved with notes"),
    "rejected": gettext_lazy("Rejected"),
    "passed": gettext_lazy("Passed"),
    "failed": gettext_lazy("Failed"),
    "flaky": gettext_lazy("Flaky"),
    "unverified": gettext_lazy("Unverified"),
    "exempt": gettext_lazy("No code changed"),
    "met": gettext_lazy("Met"),
    "partial": gettext_lazy("Partial"),
    "critical": gettext_lazy("Critical"),
    "high": gettext_lazy("High"),
    "medium": gettext_lazy("Medium"),
    "low": gettext_lazy("Low"),
    "open": gettext_lazy("Open"),
    "withdrawn": gettext_lazy("Withdrawn"),
    "active": gettext_lazy("Active"),
    "expired": gettext_lazy("Expired"),
    "revoked": gettext_lazy("Revoked"),
    "approval": gettext_lazy("Approval"),
    "resume": gettext_lazy("Resume"),
    "cancel": gettext_lazy("Cancel"),
    "message": gettext_lazy("Message"),
    "": gettext_lazy("Not yet"),
}


@register.filter
def tone(word: str) -> str:
    return TONES.get(word, "idle")


@register.filter
def word(name: str) -> Any:
    return WORDS.get(name, name)


@register.filter
def option(name: str) -> Any:
    return dict(Checkpoint.Option.choices).get(name) or word(name)


@register.filter
def markdown(text: str) -> SafeString:
    return SafeString(MARKDOWN.render(text))


@register.filter
def duration(span: timedelta) -> str:
    return f"{span.total_seconds():.1f}s" if span < timedelta(seconds=10) else activity.duration(span)


@register.filter
def money(spend: Spend | None) -> str:
    """An unknown price never reads as 0."""
    if not spend or not spend.runs:
        return "–"
    if spend.unpriced < spend.runs:
        dollars = number_format(f"{spend.usd:.2f}", force_grouping=True)
        return f"≥ ${dollars}" if spend.unpriced else f"${dollars}"
    if spend.tokens:
        return _("%(count)s tokens") % {"count": number_format(spend.tokens, force_grouping=True)}
    return _("cost unknown")
