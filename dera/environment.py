"""The variables that the settings are read from. A wrong one is named, and no password in it is shown."""

import json
import os
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import environ

from dera.home import FLAGS
from sdd.errors import BadInput

SQLITE, POSTGRES = "django.db.backends.sqlite3", "django.db.backends.postgresql"


class Variables(environ.FileAwareEnv):
    def get_value(self, var: str, *args: Any, **kwargs: Any) -> Any:
        try:
            value = super().get_value(var, *args, **kwargs)
        except (OSError, UnicodeError) as error:
            raise BadInput(f"{var}_FILE cannot be read: {error}.", "") from None
        return value.strip() if isinstance(value, str) else value  # A file ends with a line break.

    def whole_number(self, name: str, usual: int, least: int, most: int) -> int:
        given = self.str(name, default="") or str(usual)
        if not given.isdecimal() or not least <= int(given) <= most:
            raise BadInput(f"{name} is {given}.", f"It takes a whole number from {least} to {most}.")
        return int(given)

    def database(self, name: str) -> dict[str, Any]:
        try:
            with warnings.catch_warnings(action="ignore"):  # They quote the URL.
                found = dict(self.db_url_config(self.str(name)))
        except ValueError:
            found = {}
        if found.get("ENGINE") not in {SQLITE, POSTGRES}:
            remedy = "Give one like postgres://USER:PASSWORD@HOST/NAME, with the password percent-encoded."
            raise BadInput(f"{name} is no address of a Postgres or SQLite database.", remedy)
        if found["ENGINE"] == POSTGRES and not find_spec("psycopg"):
            raise BadInput(f"{name} names Postgres, which has no driver here.", "Install Dera's `postgres` extra.")
        return found


def read(file: Path) -> Variables:
    """Flags win over the file, and the file over the shell, whose DATABASE_URL is often another project's."""
    environ.Env.read_env(file, overwrite=True)
    os.environ |= json.loads(os.environ.get(FLAGS, "{}"))
    return Variables()
