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
                _refuse_a_strangers_database()
                call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
            if connection.vendor == "sqlite":
                with connection.cursor() as cursor:
                    cursor.execute("PRAGMA journal_mode=WAL")
    except DatabaseError as error:
        remedy = "Check DATABASE_URL, and that the database is up."
        raise BadInput(f"The database cannot be opened: {str(error).strip()}", remedy) from None


def _refuse_a_strangers_database() -> None:
    tables = set(connection.introspection.table_names())
    ours = {"django_migrations", *connection.introspection.django_table_names()}
    if tables - ours and "sdd_epic" not in tables:
        problem = f"DATABASE_URL names another application's database: it has the table {min(tables - ours)}."
        remedy = f"Add the line `DATABASE_URL=` to {settings.DERA_HOME / '.env'}, alone or with a URL for Dera."
        raise BadInput(problem, remedy)
