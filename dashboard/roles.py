"""Three groups of users. The permissions that stand for a token's scopes are in access.py."""

from typing import Any

from django.contrib.auth.models import Group, Permission, User
from django.db.models import Q

VIEW = Q(content_type__app_label__in=["sdd", "kb", "orchestration"], codename__startswith="view_")
DECIDE = Q(content_type__app_label="orchestration", codename__in=["change_checkpoint", "change_session"])
ROLES = {"Viewer": VIEW, "Approver": VIEW | DECIDE, "Administrator": Q()}


def create_roles(using: str, **_: Any) -> None:
    for name, granted in ROLES.items():
        group = Group.objects.using(using).get_or_create(name=name)[0]
        group.permissions.add(*Permission.objects.using(using).filter(granted))


def admit_members(instance: User | Group, action: str, pk_set: set[int] | None, **_: Any) -> None:
    """The login page admits staff alone, and whoever is given a role is meant to sign in."""
    if action == "post_add":
        users = (pk_set or ()) if isinstance(instance, Group) else [instance.pk]
        User.objects.filter(pk__in=users, groups__name__in=ROLES).update(is_staff=True)
