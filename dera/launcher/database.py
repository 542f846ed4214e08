import django
from django.conf import settings
from django.core.management import call_command
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from dera.launcher import configure
from sdd.errors import BadInput


def open_database() -> None:
    """Set Django up, with every migration applied."""
    configure()
    django.setup()
    try:
        with FileLock(settings.DERA_HOME / "data/migrate.lock"):
            executor = MigrationExecutor(connection)
            if executor.migration_plan(executor.loader.graph.leaf_nodes()):
                call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
    except DatabaseError as error:
        remedy = "Check DATABASE_URL, and that the database is up."
        raise BadInput(f"The database cannot be opened: {str(error).strip()}", remedy) from None
