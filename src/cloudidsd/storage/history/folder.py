"""What lies where in the history's folder. A file's name says all that retention needs to know."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from cloudidsd.units import SECOND

JOURNAL = "journal"
TABLES = TOTALS, CONNECTIONS, LOGINS, PORTS, REPLAYED = "totals", "connections", "logins", "ports", "replayed"
_AFTER_ALL_STAMPS = "~"
_NAME = re.compile(r"\d{8}T\d{6}\.\d{9}(-forgeable)?\.(parquet|journal)")


class Part(NamedTuple):
    """One file of a table, or one journal. Parts sort by the time at which they were begun."""

    name: str
    table: str
    path: Path

    @property
    def day(self) -> str:
        return day_of(self.name)

    @property
    def is_forgeable(self) -> bool:
        return "-forgeable" in self.name

    @property
    def size(self) -> int:
        with suppress(FileNotFoundError):
            return self.path.stat().st_size
        return 0


def stamp(nanoseconds: int) -> str:
    seconds, fraction = divmod(nanoseconds, SECOND)
    return f"{datetime.fromtimestamp(seconds, UTC):%Y%m%dT%H%M%S}.{fraction:09}"


def day_of(name: str) -> str:
    return name.partition("T")[0]


def new_part(folder: Path, table: str, begun: str, *, is_forgeable: bool = False) -> Part:
    name = f"{begun}{'-forgeable' * is_forgeable}.{'journal' if table == JOURNAL else 'parquet'}"
    return Part(name, table, folder / table / name)


def parts(folder: Path, *tables: str) -> list[Part]:
    """Oldest first."""
    return sorted(part for table in tables for part in _parts_of(folder, table))


def _parts_of(folder: Path, table: str) -> Iterator[Part]:
    with suppress(FileNotFoundError):
        for name in filter(_NAME.fullmatch, os.listdir(folder / table)):  # noqa: PTH208
            yield Part(name, table, folder / table / name)


def begun(name: str) -> str:
    return name.rpartition(".")[0].removesuffix("-forgeable")


def coverage(folder: Path, table: str) -> Iterator[tuple[Part, tuple[str, str]]]:
    """Each file holds the journals from the one that it was begun with, until the next of its sort was."""
    following = dict.fromkeys((False, True), _AFTER_ALL_STAMPS)
    for part in reversed(parts(folder, table)):
        yield part, (begun(part.name), following[part.is_forgeable])
        following[part.is_forgeable] = begun(part.name)


def size_of(folder: Path) -> int:
    with suppress(OSError):  # the writer reports that
        return sum(part.size for part in parts(folder, JOURNAL, *TABLES))
    return 0


def expire(folder: Path, cutoff: int) -> None:
    """Delete what was stored on the days before the cutoff's, also if it was set aside as damaged."""
    first_kept = day_of(stamp(cutoff))
    for table in (JOURNAL, *TABLES):
        for path in (folder / table).glob("*"):
            if _NAME.match(path.name) and day_of(path.name) < first_kept:
                path.unlink(missing_ok=True)
