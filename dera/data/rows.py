"""Copying a whole database. Whatever the server, a copy at rest is a SQLite file."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from django.core.management.color import no_style
from django.db import connection, connections, transaction
from django.db.migrations.executor import MigrationExecutor

from kb.library import batches


@contextmanager
def opened(file: Path) -> Iterator[str]:
    """A SQLite file, under a database alias."""
    alias = str(file)
    sqlite = {"ENGINE": "django.db.backends.sqlite3", "NAME": str(file), "OPTIONS": {}}
    connections.settings[alias] = connections.settings["default"] | sqlite
    try:
        yield alias
    finally:
        connections[alias].close()
        del connections[alias], connections.settings[alias]


def save(file: Path) -> None:
    """As it is at one moment, while others write, and at whatever schema it has."""
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("VACUUM INTO %s", [str(file)])
        return
    with opened(file) as alias:
        MigrationExecutor(connections[alias]).migrate(_applied("default"))
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            copy("default", alias)


def is_whole(file: Path) -> bool:
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as database:
            return database.execute("PRAGMA quick_check").fetchall() == [("ok",)]
    except sqlite3.Error:
        return False


def copy(source: str, target: str) -> None:
    """Replace the target's rows with the source's, in one transaction. Both have the same migrations."""
    into, state = connections[target], MigrationExecutor(connections[source]).loader.project_state(_applied(source))
    models = [model for model in state.apps.get_models(include_auto_created=True) if not model._meta.proxy]
    quoted = into.ops.quote_name
    with transaction.atomic(target), into.cursor() as cursor:
        for statement in into.ops.sql_flush(no_style(), [model._meta.db_table for model in models]):
            cursor.execute(statement)
        for model in models:
            fields = model._meta.concrete_fields
            columns, slots = ", ".join(quoted(str(f.column)) for f in fields), ", ".join(["%s"] * len(fields))
            rows = model._base_manager.using(source).order_by().values_list(*(f.attname for f in fields))
            # Not through `save`, which would set each time of creation to now.
            for batch in batches(rows.iterator()):
                values = [[f.get_db_prep_save(v, into) for f, v in zip(fields, row, strict=True)] for row in batch]
                cursor.executemany(f"INSERT INTO {quoted(model._meta.db_table)} ({columns}) VALUES ({slots})", values)
        for statement in into.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)


def _applied(alias: str) -> list[tuple[str, str]]:
    """The last of each app."""
    return list(dict(sorted(MigrationExecutor(connections[alias]).loader.applied_migrations)).items())
