"""A replay's incidents until it ends. There may be too many for memory."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager

import msgspec

from cloudidsd.errors import InputError
from cloudidsd.incidents.incident import Incident
from cloudidsd.incidents.stories.wording import beginning

_PAGE = 1000
_ORDER = "ORDER BY first_seen, opened_at, rowid"
_decode = msgspec.json.Decoder(Incident).decode


class Spool(AbstractContextManager["Spool"]):
    """It keeps each incident's latest state, and gives them in the order in which they began."""

    def __init__(self) -> None:
        # Past 2 MB, SQLite moves a database without a name to a private file, which nothing outlives.
        self._database = sqlite3.connect("")
        self._database.execute("CREATE TABLE incidents (id PRIMARY KEY, first_seen, opened_at, story, body)")
        self._unwritten: dict[str, Incident] = {}

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._database.close()
        if isinstance(error, sqlite3.OperationalError):
            raise InputError(f"cannot keep the incidents in a temporary file; set TMPDIR: {error}") from error

    def __len__(self) -> int:
        return int(self._query("SELECT COUNT(*) FROM incidents").fetchone()[0])

    def keep(self, incident: Incident) -> None:
        self._unwritten[incident.id] = incident
        if len(self._unwritten) >= _PAGE:
            self._write()

    def _write(self) -> None:
        incidents, self._unwritten = self._unwritten.values(), {}
        self._database.executemany(
            """INSERT INTO incidents VALUES (?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET
                (first_seen, opened_at, story, body) = (?2, ?3, ?4, ?5)""",
            (
                (each.id, *beginning(each), each.link and each.link.story, msgspec.json.encode(each))
                for each in incidents
            ),
        )

    def _query(self, sql: str) -> sqlite3.Cursor:
        self._write()
        return self._database.execute(sql)

    def pages(self) -> Iterator[list[Incident]]:
        found = self._query(f"SELECT body FROM incidents {_ORDER}")
        while rows := found.fetchmany(_PAGE):
            yield [_decode(body) for (body,) in rows]

    def in_stories(self) -> list[Incident]:
        """Those that share a story with another."""
        shared = "SELECT story FROM incidents GROUP BY story HAVING COUNT(*) > 1"
        found = self._query(f"SELECT body FROM incidents WHERE story IN ({shared}) {_ORDER}")
        return [_decode(body) for (body,) in found]
