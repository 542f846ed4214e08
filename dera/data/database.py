"""Opening the database, at this version's schema."""

import django
from django.conf import settings
from django.core.management import call_command
from django.db import DatabaseError, connections, transaction
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from dera.data import moving
from dera.launcher import configure
from dera.launcher.stack import running_url
from dera.terminal import say
from sdd.errors import BadInput


def open_database(*, migrates: bool = True) -> None:
    """Set Django up, with every migration applied."""
    configure()
    django.setup()
    try:
        with FileLock(settings.DERA_HOME / "data/migrate.lock"):
            if is_behind("default"):
                if not migrates:
                    remedy = "Start the server on it first, with the same version of Dera."
                    raise BadInput("The database is empty, or from an older Dera.", remedy)
                _upgrade()
            if connections["default"].vendor == "sqlite":
                with connections["default"].cursor() as cursor:
                    cursor.execute("PRAGMA journal_mode=WAL")
            moving.follow()
    except DatabaseError as error:
        remedy = "Check DATABASE_URL, and that the database is up."
        raise BadInput(f"The database cannot be opened: {str(error).strip()}", remedy) from None


def is_behind(alias: str) -> bool:
    """Refuses a database that is ahead, or somebody else's."""
    executor = MigrationExecutor(connections[alias])
    loader = executor.loader
    behind = bool(executor.migration_plan(loader.graph.leaf_nodes()))
    if behind:
        _refuse_a_strangers(alias)
    if unknown := sorted(key for key in loader.applied_migrations if key not in loader.disk_migrations):
        problem = f"The data is from a newer Dera: it has the migration {'.'.join(unknown[0])}. Nothing was changed."
        raise BadInput(problem, "Run `dera update`.")
    return behind


def migrate(alias: str) -> None:
    """All of the migrations or none."""
    with connections[alias].constraint_checks_disabled(), transaction.atomic(alias):
        call_command("migrate", database=alias, verbosity=0, interactive=False, skip_checks=True)


def _upgrade() -> None:
    kept = ""
    if MigrationExecutor(connections["default"]).loader.applied_migrations:
        from dera.data import backup  # Few starts need it.

        if url := running_url():
            raise BadInput(f"An older Dera is running on this data, at {url}.", "Stop it, and start this one.")
        say(kept := f"The data is backed up in {backup.keep('before-migration', whole=False)}.")
    try:
        migrate("default")
    except Exception as error:
        problem = f"The database could not be migrated, and is as it was: {type(error).__name__}: {error}".strip()
        raise BadInput(problem, f"The version of Dera that wrote it still opens it. {kept}") from None


def _refuse_a_strangers(alias: str) -> None:
    introspection = connections[alias].introspection
    tables = set(introspection.table_names())
    ours = {"django_migrations", *introspection.django_table_names()}
    if tables - ours and "sdd_epic" not in tables:
        problem = f"DATABASE_URL names another application's database: it has the table {min(tables - ours)}."
        remedy = f"Add the line `DATABASE_URL=` to {settings.DERA_HOME / '.env'}, alone or with a URL for Dera."
        raise BadInput(problem, remedy)
