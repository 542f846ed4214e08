from importlib import import_module

from django.apps import AppConfig


class DeraConfig(AppConfig):
    name = "dera"

    def ready(self) -> None:
        # Here, and not in __init__.py as is usual, so that `dera --help` does not pay for Celery.
        import_module("dera.celery")
