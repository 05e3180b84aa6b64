"""PostgreSQL, behind the seam of `storage.database`."""

import functools
import logging
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager

from cloudidsd.errors import InputError
from cloudidsd.fleet.schema import FLEET_TABLES, VERSION_TABLE
from cloudidsd.storage.database import Row, StorageError, migrate, schema_version
from cloudidsd.storage.incidents import CentralLog
from cloudidsd.storage.schema import CENTRAL_LOG, OLDEST_READABLE
from cloudidsd.views.text import printable

try:
    import psycopg
    import psycopg.conninfo
except ImportError:
    raise InputError("PostgreSQL needs the extra `fleet`: pip install 'cloudidsd[fleet]'") from None

log = logging.getLogger(__name__)

SCHEMES = ("postgresql://", "postgres://")
# Without these, a server that vanishes would hold a collector for a quarter of an hour or more.
_DEFAULTS = {
    "application_name": "cloudidsd",
    "client_encoding": "UTF8",
    "connect_timeout": "10",
    "keepalives_idle": "15",
    "keepalives_interval": "5",
    "tcp_user_timeout": "30000",
}
_IDLE_LIMIT = (
    "SET LOCAL idle_in_transaction_session_timeout = '60s'"  # a frozen collector must free its locks
)
_MIGRATION_LOCK = int.from_bytes(b"cloudids")


class Postgres:
    """One connection, for one thread at a time."""

    def __init__(self, url: str) -> None:
        options = _parse(url)
        place = ":".join(str(options[key]) for key in ("host", "port") if key in options)
        self.name = printable(f"PostgreSQL at {place}/{options.get('dbname', '')}")
        self._in_transaction = False
        with self._explained():
            self._connection = psycopg.connect(
                psycopg.conninfo.make_conninfo(**_DEFAULTS | options), autocommit=True
            )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            reason = str(error).strip().partition("\n")[0].rpartition("failed: ")[2]
            raise StorageError(printable(f"{self.name}: {' '.join(reason.split())}")) from None

    def execute(self, sql: str, parameters: Row = ()) -> list[Row]:
        with self._explained():
            cursor = self._connection.execute(_marked(sql), list(parameters))
            return list(cursor.fetchall()) if cursor.description else []

    def execute_many(self, sql: str, rows: Iterable[Row]) -> None:
        if rows := list(rows):
            with self.transaction(), self._explained(), self._connection.cursor() as cursor:
                cursor.executemany(_marked(sql), rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self._in_transaction:
            yield
            return
        self._in_transaction = True
        try:
            with self._explained(), self._connection.transaction():
                self._connection.execute(_IDLE_LIMIT)
                yield
        finally:
            self._in_transaction = False

    def has_table(self, table: str) -> bool:
        sql = "SELECT 1 FROM pg_tables WHERE tablename = ? AND schemaname = ANY (current_schemas(false))"
        return bool(self.execute(sql, [table]))

    def back_up(self, version: int) -> None:
        """Backups of a server are its operator's. A migration that fails changes nothing."""
        log.warning("%s: changing from format %d; to go back, restore your own backup", self.name, version)

    def upgrade(self) -> None:
        """Makes or migrates every table. Collectors that start together take turns."""
        with self.transaction():
            self.execute("SELECT pg_advisory_xact_lock(?)", [_MIGRATION_LOCK])
            migrate(self, CENTRAL_LOG)
            migrate(self, FLEET_TABLES, VERSION_TABLE)

    def close(self) -> None:
        self._connection.close()


def _marked(sql: str) -> bytes:
    return sql.replace("%", "%%").replace("?", "%s").encode()


def _parse(url: str) -> dict[str, str]:
    try:
        # An @ or / that is not percent-encoded would make part of a password into a name that messages show.
        if url.startswith(SCHEMES) and "\0" not in url:
            options = {key: str(value) for key, value in psycopg.conninfo.conninfo_to_dict(url).items()}
            if not any("@" in options.get(key, "") for key in ("host", "port", "dbname")):
                return options
    except (psycopg.Error, UnicodeError):
        pass  # its message repeats the URL
    raise InputError(
        "the database must be a URL such as postgresql://USER@HOST/NAME; percent-encode special characters"
    )


@contextmanager
def open_fleet_log(url: str, *, upgrade: bool = False) -> Iterator[CentralLog]:
    """Only a collector upgrades. What an operator's command may change is up to its database role."""
    with closing(Postgres(url)) as database:
        if upgrade:
            database.upgrade()
        elif schema_version(database, CENTRAL_LOG) < OLDEST_READABLE:
            raise StorageError(
                f"{database.name} holds no log in this version's format; start `cloudidsd collect`"
            )
        yield CentralLog(database)


class KeptFleetLog:
    """Connects again only after a fault. A login at every poll would look like password guessing."""

    def __init__(self, url: str, *, upgrade: bool = False) -> None:
        self._open = functools.partial(open_fleet_log, url, upgrade=upgrade)
        self._connection = ExitStack()
        self.log: CentralLog | None = None

    @contextmanager
    def use(self) -> Iterator[CentralLog]:
        try:
            self.log = self.log or self._connection.enter_context(self._open())
            yield self.log
        except StorageError:
            self.close()
            raise

    def close(self) -> None:
        self.log = None
        self._connection.close()
