"""Starting, watching and stopping Redis, the web server and the worker."""

import os


def configure() -> None:
    """Whatever Django or Celery project the user's shell is set up for, this is Dera."""
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
    os.environ["DJANGO_SETTINGS_MODULE"] = "dera.settings"
