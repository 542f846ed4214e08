import sqlite3
from contextlib import closing

import pytest
from django.conf import settings

from orchestration import wal


def test_the_log_is_moved_only_while_no_one_can_write(tmp_path, monkeypatch):
    file, connect, refused = str(tmp_path / "db"), sqlite3.connect, []

    def write_meanwhile(statement):
        if "wal_checkpoint" in statement:
            with pytest.raises(sqlite3.OperationalError, match="locked") as error:
                writer.execute("insert into t values (1)")
            refused.append(error)

    def watched(*args, **kwargs):
        connection = connect(*args, **kwargs)
        connection.set_trace_callback(write_meanwhile)
        return connection

    with closing(connect(file, timeout=0, isolation_level=None)) as writer:
        writer.executescript(f"PRAGMA journal_mode=WAL; {settings.DATABASES['default']['OPTIONS']['init_command']}")
        writer.executescript("create table t (a); insert into t values (zeroblob(9000000))")
        assert (tmp_path / "db").stat().st_size < 100_000, "no connection moves the log by itself"
        monkeypatch.setattr(sqlite3, "connect", watched)
        wal.checkpoint(file)
        writer.execute("insert into t values (2)")
        assert len(refused) == 1
        assert (tmp_path / "db-wal").stat().st_size <= settings.WAL_BYTES < (tmp_path / "db").stat().st_size
