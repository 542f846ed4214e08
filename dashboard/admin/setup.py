"""Projects, agents, tokens, users and groups."""

from typing import Any

import pydantic
from django import forms
from django.contrib import admin
from django.contrib.auth import admin as auth
from django.contrib.auth.models import Group, User
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils import timezone
from django.utils.safestring import SafeString
from django.utils.translation import gettext_lazy as _
from unfold import forms as unfold_forms
from unfold.admin import ModelAdmin
from unfold.decorators import display
from unfold.widgets import UnfoldAdminCheckboxSelectMultipleWidget

from dashboard import starting
from dashboard.admin.base import badge
from dashboard.models import Scope, Token, usual_scopes
from dashboard.templatetags.dera import word
from orchestration.models import Agent
from sdd.models import Project

admin.site.unregister([User, Group])


class ProjectForm(forms.ModelForm):
    def clean_path(self) -> str:
        return starting.repository(self.cleaned_data["path"])


@admin.register(Project)
class ProjectAdmin(ModelAdmin):
    form = ProjectForm
    list_display = ["name", "path", "created_at"]
    fields = ["name", "path"]


class AgentForm(forms.ModelForm):
    def clean(self) -> None:
        super().clean()
        given = {name: self.cleaned_data.get(name, "") for name in ("adapter", "model", "command")}
        try:
            Agent(**given).settings.model_dump()
        except pydantic.ValidationError as error:
            self.add_error("command", error.errors()[0]["msg"].removeprefix("Value error, "))


@admin.register(Agent)
class AgentAdmin(ModelAdmin):
    form = AgentForm
    list_display = ["name", "adapter", "model", "project"]
    list_select_related = ["project"]


class TokenForm(forms.ModelForm):
    scopes = forms.MultipleChoiceField(
        label=_("Scopes"), choices=Scope, initial=usual_scopes, widget=UnfoldAdminCheckboxSelectMultipleWidget
    )


@admin.register(Token)
class TokenAdmin(ModelAdmin):
    form = TokenForm
    list_display = ["name", "hint", "standing", "granted", "expires_at", "used_at"]
    fields = ["name", "scopes", "expires_at"]
    actions = ["revoke"]

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False  # The audit trail names it.

    def save_model(self, request: HttpRequest, token: Token, form: Any, change: bool) -> None:
        form.instance.secret = "" if change else token.new_secret()
        super().save_model(request, token, form, change)

    def response_add(self, request: HttpRequest, token: Any, post_url_continue: str | None = None) -> HttpResponse:
        """On this response alone: a message would be stored in a cookie."""
        context = self.admin_site.each_context(request) | {
            "opts": self.opts,
            "title": token.name,
            "secret": token.secret,
        }
        return TemplateResponse(request, "admin/new_token.html", context)

    @admin.action(description=_("Revoke the selected tokens"), permissions=["change"])
    def revoke(self, request: HttpRequest, tokens: QuerySet[Token]) -> None:
        tokens.filter(revoked_at=None).update(revoked_at=timezone.now())

    @display(description=_("status"))
    def standing(self, token: Token) -> SafeString:
        return badge(token.state, word(token.state))

    @display(description=_("scopes"))
    def granted(self, token: Token) -> str:
        return ", ".join(token.scopes)


@admin.register(User)
class UserAdmin(auth.UserAdmin, ModelAdmin):
    form = unfold_forms.UserChangeForm
    add_form = unfold_forms.UserCreationForm
    change_password_form = unfold_forms.AdminPasswordChangeForm
    add_fieldsets = [(None, {"fields": ["username", "email", "password1", "password2", "groups"]})]
    filter_horizontal = ["user_permissions"]

    def formfield_for_manytomany(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        boxes = {"widget": UnfoldAdminCheckboxSelectMultipleWidget} if db_field.name == "groups" else {}
        return super().formfield_for_manytomany(db_field, request, **kwargs | boxes)


@admin.register(Group)
class GroupAdmin(auth.GroupAdmin, ModelAdmin):
    pass
