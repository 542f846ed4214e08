from typing import Any

from django.apps import apps
from django.http import HttpRequest
from django.urls import reverse
from django.utils.text import capfirst
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop


def sidebar(request: HttpRequest) -> list[dict[str, Any]]:
    def items(**icons: str) -> list[dict[str, Any]]:
        models = {apps.get_model(name.replace("_", "."))._meta: icon for name, icon in icons.items()}
        return [
            {
                "title": capfirst(m.verbose_name_plural),
                "icon": icon,
                "link": reverse(f"admin:{m.app_label}_{m.model_name}_changelist"),
            }
            for m, icon in models.items()
            if request.user.has_perm(f"{m.app_label}.view_{m.model_name}")
        ]

    board = {"title": _("Board"), "icon": "view_kanban", "link": reverse("home"), "active": False}
    api = {"title": _("API"), "icon": "api", "link": reverse("api-docs")}
    return [
        {"items": [board, *items(orchestration_checkpoint="front_hand", orchestration_decision="history_edu")]},
        {
            "title": _("Work"),
            "items": items(orchestration_session="play_circle", sdd_epic="flag", sdd_story="book", sdd_task="task"),
        },
        {
            "title": _("Evidence"),
            "items": items(
                sdd_verdict="gavel",
                sdd_checkrun="science",
                orchestration_attempt="bolt",
                orchestration_ciresult="cloud_done",
                orchestration_event="list",
            ),
        },
        {
            "title": _("Knowledge"),
            "items": items(
                kb_entry="lightbulb",
                kb_skill="school",
                kb_block="dataset",
                kb_proposal="edit_note",
                kb_curation="cleaning_services",
                kb_query="search",
                kb_modelrun="paid",
            ),
        },
        {
            "title": _("Set-up"),
            "items": [
                *items(
                    sdd_project="folder",
                    orchestration_agent="smart_toy",
                    orchestration_worker="dns",
                    orchestration_notifier="notifications",
                    dashboard_token="key",
                    auth_user="person",
                    auth_group="group",
                ),
                api,
            ],
        },
    ]


# The admin theme's own words, for which it ships no translation.
THEME_WORDS = [
    gettext_noop("Filters"),
    gettext_noop("Apply Filters"),
    gettext_noop("Type to search"),
    gettext_noop("Select action"),
    gettext_noop("Select all rows"),
    gettext_noop("Select record"),
    gettext_noop("Select value"),
    gettext_noop("No results found"),
    gettext_noop("Welcome back to"),
    gettext_noop("This page yielded into no results. Create a new item or reset your filters."),
    gettext_noop("Reset filters"),
    gettext_noop("Light"),
    gettext_noop("Dark"),
    gettext_noop("System"),
]
