from django.apps import AppConfig
from django.db.models.signals import post_migrate
from django.utils.translation import gettext_lazy as _


class DashboardConfig(AppConfig):
    name = "dashboard"
    verbose_name = _("Access")

    def ready(self) -> None:
        from dashboard.roles import create_roles

        post_migrate.connect(create_roles, sender=self)
