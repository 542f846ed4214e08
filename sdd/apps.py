from django.apps import AppConfig


class SddConfig(AppConfig):
    name = "sdd"
    verbose_name = "Work"
