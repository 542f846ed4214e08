from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class SddConfig(AppConfig):
    name = "sdd"
    verbose_name = _("Work")
