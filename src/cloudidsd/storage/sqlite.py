"""SQLite in WAL mode, behind the seam of `database`."""

import logging
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from cloudidsd.storage.database import CorruptError, Migrations, Row, StorageError, migrate, schema_version
from cloudidsd.storage.layout import open_private
from cloudidsd.storage.settings import MEGABYTE

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 10.0
RESTING_WAL_BYTES = 8 * MEGABYTE
MAX_WAL_BYTES = 64 * MEGABYTE
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_DAMAGE_WITHOUT_CODE = ("Could not decode", "unsupported file format")
_PRIMARY_CODE = 0xFF
_SIDE_FILES = ("-wal", "-shm")


class Sqlite:
    """One connection, for one thread at a time."""

    def __init__(
        self,
        path: Path,
        migrations: Migrations,
        *,
        write: bool,
        patience: float = PATIENCE_SECONDS,
        oldest_readable: int | None = None,
    ) -> None:
        self.path = path
        self.name, self._opened_at = str(path), time.monotonic_ns()
        with self._explained():
            if write and not path.exists():
                # SQLite would make it world-readable. Its side files copy this file's mode.
                os.close(open_private(path, os.O_CREAT | os.O_WRONLY))
            self._inode = path.stat().st_ino
            self._connection = sqlite3.connect(
                f"{path.absolute().as_uri()}?{'mode=rw' if write else _reading_mode(path)}",
                uri=True,
                timeout=patience,
                isolation_level=None,
                check_same_thread=False,
            )
        try:
            if write:
                self._prepare(migrations)
            elif schema_version(self, migrations) < (oldest_readable or len(migrations)):
                raise StorageError(f"{path} is not in this version's format yet; (re)start the daemon")
        except BaseException:
            self.close()
            raise

    def _prepare(self, migrations: Migrations) -> None:
        if not schema_version(self, migrations):
            self.execute("PRAGMA auto_vacuum = INCREMENTAL")
        self.execute("PRAGMA journal_mode = WAL")
        self.execute("PRAGMA synchronous = FULL")
        self.execute(f"PRAGMA journal_size_limit = {RESTING_WAL_BYTES}")
        migrate(self, migrations)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except UnicodeDecodeError as error:
            raise CorruptError(f"{self.path}: is damaged") from error
        except sqlite3.Error as error:
            if str(error).startswith(_DAMAGE_WITHOUT_CODE):  # not repeated: it may quote the damaged bytes
                raise CorruptError(f"{self.path}: is damaged") from error
            damaged = getattr(error, "sqlite_errorcode", 0) & _PRIMARY_CODE in _DAMAGE
            raise (CorruptError if damaged else StorageError)(f"{self.path}: {error}") from error
        except OSError as error:
            raise StorageError(f"{self.path}: {error.strerror}") from error

    def execute(self, sql: str, parameters: Row = ()) -> list[Row]:
        with self._explained():
            return self._connection.execute(sql, parameters).fetchall()

    def execute_many(self, sql: str, rows: Iterable[Row]) -> None:
        with self.transaction(), self._explained():
            self._connection.executemany(sql, rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self._connection.in_transaction:
            yield
            return
        self.execute("BEGIN IMMEDIATE")
        try:
            yield
            self.execute("COMMIT")
        except BaseException:
            with suppress(sqlite3.Error):
                self._connection.rollback()
            raise

    def has_table(self, table: str) -> bool:
        return bool(self.execute("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?", [table]))

    def back_up(self, version: int) -> None:
        backup = Path(f"{self.path}.v{version}.bak")
        unfinished = backup.with_suffix(".part")
        try:
            with self._explained():
                os.close(open_private(unfinished, os.O_CREAT | os.O_WRONLY | os.O_TRUNC))
                with closing(sqlite3.connect(unfinished)) as copy:
                    self._connection.backup(copy)
                unfinished.replace(backup)
        finally:
            with suppress(OSError):
                unfinished.unlink()
        log.info("saved %s before changing its format", backup)

    def used_bytes(self) -> int:
        return self._pragma("page_size") * (self._pragma("page_count") - self._pragma("freelist_count"))

    def outside_changes(self) -> tuple[int, int]:
        """It differs from before whenever another program may have written."""
        return self._opened_at, self._pragma("data_version")

    def release_free_pages(self) -> None:
        with self._explained():
            self._connection.executescript("PRAGMA incremental_vacuum")

    def check_file(self) -> None:
        """Refuse to write into a file that is gone, or into a write-ahead log that cannot stop growing."""
        with self._explained():
            if self.path.stat().st_ino != self._inode:
                raise StorageError(f"{self.path} was replaced")
        too_long = _size(Path(f"{self.path}-wal")) > MAX_WAL_BYTES
        if too_long and self.execute("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            raise StorageError(f"{self.path}: another program keeps a read transaction open")

    def _pragma(self, name: str) -> int:
        return int(self.execute(f"PRAGMA {name}")[0][0])

    def close(self) -> None:
        self._connection.close()


def _reading_mode(path: Path) -> str:
    # A WAL reader needs the side files. They are missing only while nothing has the database open, and a
    # reader who may not make them can then take the file as it stands.
    at_rest = not Path(f"{path}-wal").exists()
    return "immutable=1" if at_rest and not os.access(path.parent, os.W_OK) else "mode=ro"


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0


def size_on_disk(path: Path) -> int:
    return sum(_size(Path(f"{path}{suffix}")) for suffix in ("", *_SIDE_FILES))


def set_aside(path: Path) -> Path:
    """Move a damaged database out of the way, with its side files, for someone to recover."""
    aside = Path(f"{path}.corrupt-{time.time_ns()}")
    for suffix in (*_SIDE_FILES, ""):
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{aside}{suffix}")
    return aside


class KeptOpen:
    """A writer's connection that is made again after a fault, on a new file if the old one is damaged."""

    def __init__(self, path: Path, migrations: Migrations, patience: float) -> None:
        self._path = path
        self._migrations = migrations
        self._patience = patience
        self._database: Sqlite | None = None
        self.files_made = 0
        self.files_set_aside = 0

    @contextmanager
    def use(self) -> Iterator[Sqlite]:
        try:
            if self._database is None:
                self.files_made += not os.path.lexists(self._path)
                self._database = Sqlite(self._path, self._migrations, write=True, patience=self._patience)
            self._database.check_file()
            yield self._database
        except StorageError as error:
            self.close()
            if isinstance(error, CorruptError):
                with suppress(OSError):
                    log.error("%s; set aside as %s", error, set_aside(self._path).name)
                    self.files_set_aside += 1
            raise

    def close(self) -> None:
        if self._database is not None:
            self._database.close()
            self._database = None
