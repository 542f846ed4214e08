"""Moving SQLite's write-ahead log into the database.

Before 3.51.3, SQLite can lose committed writes when one connection does that just as another starts the log anew. So
no connection does it by itself (see the settings), and here it is done while the write lock keeps all writers out.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

from django.conf import settings


def checkpoint(database: str) -> None:
    log = Path(f"{database}-wal")
    if not log.exists() or log.stat().st_size <= settings.WAL_BYTES:
        return
    with closing(sqlite3.connect(database, timeout=5)) as holder, closing(sqlite3.connect(database)) as mover:
        holder.execute("BEGIN IMMEDIATE")
        mover.execute("PRAGMA wal_checkpoint(PASSIVE)")
