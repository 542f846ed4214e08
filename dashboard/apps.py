from django.apps import AppConfig, apps
from django.db.models.signals import m2m_changed, post_migrate
from django.utils.translation import gettext_lazy as _


class DashboardConfig(AppConfig):
    name = "dashboard"
    verbose_name = _("Access")

    def ready(self) -> None:
        from dashboard.roles import admit_members, create_roles

        post_migrate.connect(create_roles, sender=self)
        m2m_changed.connect(admit_members, sender=apps.get_model("auth.User_groups"))
