import hashlib
import sqlite3
import stat
from contextlib import closing

import pytest

from cloudidsd.errors import InputError
from cloudidsd.storage.behaviour import BEHAVIOUR_BASE
from cloudidsd.storage.database import CorruptError, StorageError, schema_version
from cloudidsd.storage.schema import CENTRAL_LOG
from cloudidsd.storage.sqlite import KeptOpen, Sqlite

FIRST = [["CREATE TABLE pets (name TEXT)"]]
SECOND = [*FIRST, ["ALTER TABLE pets ADD COLUMN legs INTEGER", "UPDATE pets SET legs = 4"]]


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "odd ?name#%20.db"
    with closing(Sqlite(path, FIRST, write=True)) as database:
        database.execute("INSERT INTO pets VALUES ('Rex')")
    return path


def test_a_migration_keeps_the_rows_and_leaves_a_private_backup(path):
    with closing(Sqlite(path, SECOND, write=True)) as database:
        assert database.execute("SELECT * FROM pets") == [("Rex", 4)]
        assert schema_version(database, SECOND) == 2
    backup = path.with_name(f"{path.name}.v1.bak")
    assert not backup.stat().st_mode & stat.S_IRWXO
    with closing(Sqlite(backup, FIRST, write=False)) as database:
        assert database.execute("SELECT * FROM pets") == [("Rex",)]


def test_a_migration_that_fails_changes_nothing(path):
    with pytest.raises(StorageError, match="no such table"):
        Sqlite(path, [*SECOND, ["UPDATE nowhere SET x = 1"]], write=True)
    with closing(Sqlite(path, FIRST, write=False)) as database:
        assert database.execute("SELECT * FROM pets") == [("Rex",)]


@pytest.mark.parametrize("write", [True, False])
def test_a_later_format_is_refused_and_left_alone(path, write):
    Sqlite(path, SECOND, write=True).close()
    before = path.read_bytes()
    with pytest.raises(InputError, match="has format 2"):
        Sqlite(path, FIRST, write=write)
    assert path.read_bytes() == before


def test_a_reader_does_not_migrate(path):
    with pytest.raises(StorageError, match="start the daemon"):
        Sqlite(path, SECOND, write=False)


@pytest.mark.parametrize(
    ("migrations", "digests"),
    [(CENTRAL_LOG, ["df8f2c3b672a", "6a0e408e45dd"]), (BEHAVIOUR_BASE, ["9d4856da6686"])],
)
def test_steps_that_users_may_have_run_never_change(migrations, digests):
    """To change a schema, append a step, and add its digest here."""
    steps = [" ".join(" ".join(step).split()) for step in migrations]
    assert [hashlib.sha256(step.encode()).hexdigest()[:12] for step in steps] == digests


def test_a_damaged_file_is_set_aside_whole_and_a_new_one_begun(path):
    damaged = b"x" * 100 + path.read_bytes()[100:]
    path.write_bytes(damaged)
    with closing(KeptOpen(path, FIRST, patience=1)) as kept:
        with pytest.raises(CorruptError), kept.use():
            pass
        with kept.use() as database:
            assert database.execute("SELECT * FROM pets") == []
    assert [file.read_bytes() for file in path.parent.glob("*.corrupt-*")] == [damaged]


def test_a_reader_that_never_lets_go_cannot_make_the_write_ahead_log_endless(path, monkeypatch):
    monkeypatch.setattr("cloudidsd.storage.sqlite.MAX_WAL_BYTES", 100_000)
    with closing(KeptOpen(path, FIRST, patience=0.01)) as kept, closing(sqlite3.connect(path)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM pets").fetchall()
        with pytest.raises(StorageError, match="read transaction"):
            for _ in range(20):
                with kept.use() as database:
                    database.execute("INSERT INTO pets VALUES (?)", ["x" * 20_000])
        reader.rollback()
        with kept.use() as database:
            database.execute("DELETE FROM pets")
