"""Wiring: settings, ASGI, the Celery app, the launcher and the command line."""
