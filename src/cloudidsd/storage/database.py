"""The seam between our SQL and a database, and the migrations that run across it.

SQL that passes here marks parameters with `?`, and keeps to what SQLite and PostgreSQL share.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Protocol

from cloudidsd.errors import InputError

Row = Sequence[Any]
Migrations = Sequence[Sequence[str]]
"""The statements that lead to each version, from version 1. Steps are only ever appended."""
_VERSIONS = "schema_version"


class StorageError(InputError):
    """A database cannot be read or written just now."""


class CorruptError(StorageError):
    """A database is damaged, so that trying again will not help."""


class Database(Protocol):
    name: str
    """What messages call it. Holds no secret."""

    def execute(self, sql: str, parameters: Row = ()) -> list[Row]: ...

    def execute_many(self, sql: str, rows: Iterable[Row]) -> None:
        """All or nothing."""

    def transaction(self) -> AbstractContextManager[None]:
        """All or nothing, and durable once it ends. An inner one is part of the outer one."""

    def has_table(self, table: str) -> bool: ...

    def back_up(self, version: int) -> None: ...


@contextmanager
def decoding(database: Database) -> Iterator[None]:
    """Around code that parses stored values. Databases do not notice damage inside a value."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise CorruptError(f"{database.name}: holds a damaged record") from error


def placeholders(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))


def schema_version(database: Database, migrations: Migrations, table: str = _VERSIONS) -> int:
    """The stored version, 0 for an empty database. Refuses one that a later release wrote."""
    if not database.has_table(table):
        return 0
    steps = sorted(row[0] for row in database.execute(f"SELECT version FROM {table}"))
    version = len(steps)
    if not steps or steps != list(range(1, version + 1)):
        raise CorruptError(f"{database.name}: its record of versions is damaged")
    if version > len(migrations):
        raise InputError(
            f"{database.name} has format {version}, and this cloudidsd reads up to {len(migrations)}; "
            "upgrade, or restore the backup made before the last upgrade"
        )
    return version


def migrate(database: Database, migrations: Migrations, table: str = _VERSIONS) -> None:
    """Bring the database to the latest version, whole or not at all, after a backup."""
    version = schema_version(database, migrations, table)
    if version == len(migrations):
        return
    if version:
        database.back_up(version)
    with database.transaction():
        # Asked again, since another process may have been first.
        version = schema_version(database, migrations, table)
        database.execute(f"CREATE TABLE IF NOT EXISTS {table} (version INTEGER PRIMARY KEY)")
        for number, statements in enumerate(migrations[version:], start=version + 1):
            for statement in statements:
                database.execute(statement)
            database.execute(f"INSERT INTO {table} VALUES (?)", [number])
