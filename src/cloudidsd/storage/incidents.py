"""The central log: the latest state of every incident of every sensor."""

import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import NamedTuple

import msgspec

from cloudidsd.errors import InputError
from cloudidsd.incidents.incident import Incident, Priority, State
from cloudidsd.incidents.stories.wording import beginning
from cloudidsd.storage.database import Database, Row, decoding, placeholders
from cloudidsd.storage.layout import StateDirectory
from cloudidsd.storage.schema import CENTRAL_LOG, OLDEST_READABLE
from cloudidsd.storage.search import Mark, Search, packed
from cloudidsd.storage.sqlite import Sqlite

PAGE_ROWS = 1000
MAX_NOTE_CHARACTERS = 2000
MOST_STEPS = 200

# Under the size cap, the least worth goes first. A closed incident's worth is its priority's rank.
_MARKED_WORTH = len(Priority)
_OPEN_WORTH = _MARKED_WORTH + 1
_CLOSED_WORTHS = tuple(range(_OPEN_WORTH))
_ID_PREFIX = re.compile(r"[0-9a-f]{1,16}")
_decode = msgspec.json.Decoder(Incident).decode

_SELECT = "SELECT body, sensor, mark, note FROM incidents"
_COPIED = (
    "kind", "priority", "closed", "attacker", "target", "first_seen", "last_seen",
    "progress", "updated_at", "stored_at", "body", "story",
)  # fmt: skip
_UPSERT = f"""
    INSERT INTO incidents (id, sensor, worth, {", ".join(_COPIED)}) VALUES (?, ?, ?, {placeholders(_COPIED)})
    ON CONFLICT (id, sensor) DO UPDATE SET
        {", ".join(f"{column} = excluded.{column}" for column in _COPIED)},
        worth = CASE WHEN incidents.mark <> 0 AND excluded.closed = 1
            THEN {_MARKED_WORTH} ELSE excluded.worth END
    WHERE (excluded.progress, excluded.updated_at) > (incidents.progress, incidents.updated_at)"""


class Entry(NamedTuple):
    """An incident, with what the log knows besides."""

    incident: Incident
    sensor: str = ""
    mark: Mark = Mark.NONE
    note: str = ""

    @property
    def is_open(self) -> bool:
        return self.incident.state is not State.CLOSED


def version_of(incident: Incident) -> tuple[int, int]:
    """Orders the states of one incident. Progress comes before time, because clocks can step back."""
    progress = (incident.state is State.CLOSED) << 3 | incident.priority.rank << 1 | incident.got_in
    return progress, incident.updated_at


class CentralLog:
    def __init__(self, database: Database) -> None:
        self.database = database

    def store(self, incidents: Iterable[tuple[str, Incident]]) -> None:
        """Store (sensor, incident) pairs. Repeats and stale states change nothing, in any order."""
        now, latest = time.time_ns(), dict[tuple[str, str], Incident]()
        for sensor, incident in incidents:
            known = latest.setdefault(key := (sensor, incident.id), incident)
            if known is not incident and version_of(incident) > version_of(known):
                latest[key] = incident
        self.database.execute_many(_UPSERT, [_row(sensor, each, now) for (sensor, _), each in latest.items()])

    def versions(self, ids: Sequence[str]) -> dict[tuple[str, str], tuple[int, int]]:
        """The stored `version_of` each of these incidents, by sensor and id."""
        found: dict[tuple[str, str], tuple[int, int]] = {}
        for start in range(0, len(ids), PAGE_ROWS):
            page = ids[start : start + PAGE_ROWS]
            sql = f"SELECT sensor, id, progress, updated_at FROM incidents WHERE id IN ({placeholders(page)})"
            found |= {(row[0], row[1]): (row[2], row[3]) for row in self.database.execute(sql, page)}
        return found

    def search(self, search: Search, limit: int | None = None) -> Iterator[Entry]:
        """Newest first. Read a page at a time, so that a slow consumer holds no transaction open."""
        where, values = search.where()
        after, position = "", list[object]()
        while size := PAGE_ROWS if limit is None else min(PAGE_ROWS, limit):
            page = self.entries(
                f"{where} {after} ORDER BY last_seen DESC, id DESC, sensor DESC LIMIT ?",
                [*values, *position, size],
            )
            yield from page
            if len(page) < size:
                return
            limit = None if limit is None else limit - size
            after = "AND (last_seen, id, sensor) < (?, ?, ?)"
            position = [page[-1].incident.last_seen, page[-1].incident.id, page[-1].sensor]

    def changed_since(self, moment: int, search: Search) -> list[Entry]:
        """What was stored after this moment on the wall clock, oldest first."""
        where, values = search.where()
        worths = (*_CLOSED_WORTHS, _OPEN_WORTH)
        return self.entries(
            f"worth IN ({placeholders(worths)}) AND stored_at > ? AND {where} ORDER BY stored_at, updated_at",
            [*worths, moment, *values],
        )

    def still_open(self) -> list[Entry]:
        """Checked to be fit for storing again, since a start that trips over one would do so for ever."""
        entries = self.entries("worth = ?", [_OPEN_WORTH])
        with decoding(self.database):
            for entry in entries:
                _ = int(entry.incident.id, 16), packed(entry.incident.attacker), packed(entry.incident.target)
        return entries

    def urgent(self, since: int) -> list[Entry]:
        """A page of the high-priority incidents that are open, or were stored after this moment."""
        high = Priority.HIGH.rank
        return self.entries(
            "priority = ? AND (worth = ? OR worth IN (?, ?) AND stored_at > ?) LIMIT ?",
            [high, _OPEN_WORTH, high, _MARKED_WORTH, since, PAGE_ROWS],
        )

    def story_of(self, incident: Incident) -> list[Entry]:
        """Its story's steps in order; of very many, the most urgent and earliest."""
        if not incident.link:
            return []
        steps = self.entries(
            "story = ? ORDER BY priority DESC, first_seen LIMIT ?", [incident.link.story, MOST_STEPS]
        )
        return sorted(steps, key=lambda entry: beginning(entry.incident))

    def about_domain(self, domain: str, search: Search, limit: int) -> list[Entry]:
        """The latest that name this domain, or one under it."""
        where, values = search.where()
        pattern = f'%"domain":"%{domain}"%'
        found = self.entries(
            f"{where} AND body LIKE ? ORDER BY last_seen DESC LIMIT ?", [*values, pattern, PAGE_ROWS]
        )
        return [each for each in found if f".{each.incident.details.get('domain')}".endswith(f".{domain}")][
            :limit
        ]

    def marked_false(self, kinds: Sequence[str]) -> list[Entry]:
        return self.entries(
            f"worth IN (?, ?) AND mark = ? AND kind IN ({placeholders(kinds)})",
            [_MARKED_WORTH, _OPEN_WORTH, int(Mark.FALSE), *kinds],
        )

    def open_ids(self, mark: Mark | None = None) -> frozenset[str]:
        where, values = Search(mark=mark).where()
        rows = self.database.execute(
            f"SELECT id FROM incidents WHERE worth = ? AND {where}", [_OPEN_WORTH, *values]
        )
        return frozenset(row[0] for row in rows)

    def find(self, id_prefix: str, sensor: str | None = None) -> Entry:
        prefix = id_prefix.strip().lower()
        if not _ID_PREFIX.fullmatch(prefix):
            raise InputError(f"{id_prefix!r} is not an incident's id: those are up to 16 hex digits")
        found = self.entries(
            "id BETWEEN ? AND ? AND sensor = COALESCE(?, sensor) LIMIT 2",
            [prefix.ljust(16, "0"), prefix.ljust(16, "f"), sensor],
        )
        if not found:
            raise InputError(f"no incident {prefix} in {self.database.name}")
        if len(found) > 1:
            same_id = found[0].incident.id == found[1].incident.id
            advice = "choose one with --sensor" if same_id else "give more digits"
            raise InputError(f"more than one incident matches {prefix}; {advice}")
        return found[0]

    def mark(self, entry: Entry, mark: Mark, note: str | None = None) -> None:
        """Record the operator's opinion. Without a note, the earlier one stays."""
        self.database.execute(
            f"""UPDATE incidents SET mark = ?, note = COALESCE(?, note), worth = CASE
                WHEN closed = 0 THEN worth WHEN ? <> 0 THEN {_MARKED_WORTH} ELSE priority END
                WHERE id = ? AND sensor = ?""",
            [int(mark), note and checked_note(note), int(mark), entry.incident.id, entry.sensor],
        )

    def expired(self, before: int) -> list[Entry]:
        """A page of the closed incidents that were last stored before this moment."""
        return self.entries(
            f"worth IN ({placeholders(_CLOSED_WORTHS)}) AND stored_at < ? LIMIT ?",
            [*_CLOSED_WORTHS, before, PAGE_ROWS],
        )

    def least_worth(self, count: int) -> list[Entry]:
        """The closed incidents to give up first: low priority before high, old before new, marked last."""
        return self.entries("worth < ? ORDER BY worth, stored_at LIMIT ?", [_OPEN_WORTH, count])

    def remove(self, entries: Iterable[Entry]) -> None:
        keys = [(entry.incident.id, entry.sensor) for entry in entries]
        self.database.execute_many("DELETE FROM incidents WHERE id = ? AND sensor = ?", keys)

    def entries(self, where: str, values: Row) -> list[Entry]:
        rows = self.database.execute(f"{_SELECT} WHERE {where}", values)
        with decoding(self.database):
            return [Entry(_decode(body), sensor, Mark(mark), note) for body, sensor, mark, note in rows]


def checked_note(note: str) -> str:
    if len(note) > MAX_NOTE_CHARACTERS:
        raise InputError(f"a note holds at most {MAX_NOTE_CHARACTERS:,} characters; this has {len(note):,}")
    return note.encode(errors="replace").decode()


def _row(sensor: str, incident: Incident, now: int) -> Row:
    closed, rank = incident.state is State.CLOSED, incident.priority.rank
    return (
        incident.id, sensor, rank if closed else _OPEN_WORTH, incident.kind, rank, int(closed),
        packed(incident.attacker), packed(incident.target), incident.first_seen, incident.last_seen,
        *version_of(incident), now, msgspec.json.encode(incident).decode(),
        incident.link and incident.link.story,
    )  # fmt: skip


@contextmanager
def open_central_log(state: StateDirectory, *, write: bool = False) -> Iterator[CentralLog]:
    """For an operator's command. It works beside a running daemon."""
    database = Sqlite(state.central_log, CENTRAL_LOG, write=write, oldest_readable=OLDEST_READABLE)
    with closing(database):
        yield CentralLog(database)
