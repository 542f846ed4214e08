"""The knowledge base's records, and where skills and proposals are decided."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.safestring import SafeString
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from unfold.admin import ModelAdmin
from unfold.decorators import display

from dashboard.access import actor_of
from dashboard.admin.base import Record, listed, preformatted
from kb import blocks, curation, entries
from kb.models import Block, Curation, Entry, ModelRun, Proposal, Query, Skill
from orchestration.git.run import GitError
from orchestration.knowledge import curating
from sdd.errors import BadInput


class Decidable(Record):
    list_select_related = ["project"]
    change_form_outer_after_template = "admin/row_actions.html"

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        context["row_actions"] = self.get_action_choices(request)[1:]
        return super().render_change_form(request, context, *args, **kwargs)

    def has_answer_permission(self, request: HttpRequest) -> bool:
        return actor_of(request).may_answer

    def each(self, request: HttpRequest, rows: QuerySet[Any], act: Callable[[Any, str], object]) -> None:
        for row in rows.order_by("pk"):
            try:
                messages.success(request, f"{row}: {act(row, request.user.get_username()) or gettext('Done.')}")
            except (BadInput, GitError, OSError) as error:
                messages.error(request, f"{row}: {error}")


@admin.register(Entry)
class EntryAdmin(Decidable):
    list_display = ["title", "type", "state", "landed", "confidence", "project"]
    list_filter = ["status", "type", "claimed"]
    search_fields = ["title", "ref"]
    fields = [
        "project",
        "type",
        "status",
        "landed",
        "confidence",
        "summary",
        "body",
        "source",
        "ref",
        "agent",
        "epic",
        "task",
    ]
    actions = ["archive", "restore"]

    @display(description=_("landed"), boolean=True)
    def landed(self, entry: Entry) -> bool:
        return not entry.claimed

    @admin.action(description=_("Archive"), permissions=["answer"])
    def archive(self, request: HttpRequest, rows: QuerySet[Entry]) -> None:
        self.each(request, rows, lambda entry, by: entries.shelve(entry, archived=True))

    @admin.action(description=_("Restore"), permissions=["answer"])
    def restore(self, request: HttpRequest, rows: QuerySet[Entry]) -> None:
        self.each(request, rows, lambda entry, by: entries.shelve(entry, archived=False))


@admin.register(Skill)
class SkillAdmin(Decidable):
    list_display = ["name", "role", "summary", "state", "project"]
    list_filter = ["status"]
    fields = ["project", "name", "role", "status", "trigger", "summary", "steps", "decided_by"]
    actions = ["approve", "reject"]

    @display(description=_("instructions"))
    def steps(self, skill: Skill) -> SafeString:
        return preformatted(skill.instructions)

    @admin.action(description=_("Approve"), permissions=["answer"])
    def approve(self, request: HttpRequest, rows: QuerySet[Skill]) -> None:
        self.each(request, rows, lambda skill, by: curating.decide_skill(skill, by, approve=True))

    @admin.action(description=_("Reject"), permissions=["answer"])
    def reject(self, request: HttpRequest, rows: QuerySet[Skill]) -> None:
        self.each(request, rows, lambda skill, by: curating.decide_skill(skill, by, approve=False))


@admin.register(Proposal)
class ProposalAdmin(Decidable):
    list_display = ["slug", "agent", "state", "project", "created_at"]
    list_filter = ["status"]
    fields = ["project", "slug", "agent", "status", "change", "decided_by"]
    actions = ["merge", "reject"]

    @display(description=_("Diff"))
    def change(self, proposal: Proposal) -> SafeString:
        return preformatted(blocks.difference(proposal))

    @admin.action(description=_("Merge"), permissions=["answer"])
    def merge(self, request: HttpRequest, rows: QuerySet[Proposal]) -> None:
        self.each(request, rows, lambda proposal, by: blocks.decide(proposal, by, merge=True))

    @admin.action(description=_("Reject"), permissions=["answer"])
    def reject(self, request: HttpRequest, rows: QuerySet[Proposal]) -> None:
        self.each(request, rows, lambda proposal, by: blocks.decide(proposal, by, merge=False))


class BlockForm(forms.ModelForm):
    def clean(self) -> None:
        super().clean()
        given = {"slug": self.instance.slug} | self.cleaned_data
        try:
            if not self.errors:
                blocks.checked(given["slug"], given["body"], given["title"])
        except BadInput as error:
            raise forms.ValidationError(str(error)) from None


@admin.register(Block)
class BlockAdmin(ModelAdmin):
    form = BlockForm
    list_display = ["slug", "title", "version", "project"]
    list_select_related = ["project"]
    fields = ["project", "slug", "title", "body", "history"]

    def get_readonly_fields(self, request: HttpRequest, obj: Block | None = None) -> list[str]:
        return ["history", *(["project", "slug"] if obj else [])]

    def save_model(self, request: HttpRequest, block: Block, form: Any, change: bool) -> None:
        block.pk = blocks.save(block.project, block.slug, block.body, request.user.get_username(), block.title).pk

    def delete_model(self, request: HttpRequest, block: Block) -> None:
        blocks.remove(block)

    def delete_queryset(self, request: HttpRequest, rows: QuerySet[Block]) -> None:
        for block in rows:
            blocks.remove(block)

    @display(description=_("versions"))
    def history(self, block: Block) -> SafeString | str:
        versions = block.versions.order_by("-pk")[:20] if block.pk else []
        return listed(
            [f"v{each.version}, {each.author}, {each.created_at:%Y-%m-%d}:\n{each.body}" for each in versions]
        )


@admin.register(Curation)
class CurationAdmin(Decidable):
    list_display = ["__str__", "undone", "project", "created_at"]
    fields = ["project", "undone", "written"]
    actions = ["undo"]

    @display(description=_("report"))
    def written(self, done: Curation) -> SafeString:
        return preformatted(done.report)

    @admin.action(description=_("Undo"), permissions=["answer"])
    def undo(self, request: HttpRequest, rows: QuerySet[Curation]) -> None:
        self.each(
            request, rows, lambda done, by: gettext("Entries put back: %(count)s.") % {"count": curation.undo(done)}
        )


@admin.register(Query)
class QueryAdmin(Record):
    list_display = ["__str__", "purpose", "asker", "mode", "sufficient", "created_at"]
    list_filter = ["purpose", "sufficient"]
    fields = ["project", "purpose", "asker", "task", "text", "mode", "sufficient", "found"]

    @display(description=_("Sources"))
    def found(self, query: Query) -> SafeString | str:
        return listed([f"{hit['ref']}: {hit['title']}" for hit in query.hits])


@admin.register(ModelRun)
class ModelRunAdmin(Record):
    list_display = ["purpose", "model", "tokens", "usd", "project", "created_at"]
    list_select_related = ["project"]
