"""Wiring: settings, ASGI, the Celery app, the launcher and the command line."""

import gc

# Importing Django makes some hundred thousand objects that stay. By default they are searched for garbage many times.
gc.set_threshold(50_000)
