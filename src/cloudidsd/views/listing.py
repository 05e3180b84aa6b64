"""Entries of the central log on standard output: a table, EVE lines or CSV."""

import csv
import itertools
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any

import msgspec

from cloudidsd.detect.registry import kind_of
from cloudidsd.incidents.incident import State
from cloudidsd.incidents.wording import protocol_name
from cloudidsd.storage.database import StorageError
from cloudidsd.storage.incidents import PAGE_ROWS, CentralLog, Entry, version_of
from cloudidsd.storage.search import Mark, Search
from cloudidsd.units import SECOND
from cloudidsd.views.eve import eve_record
from cloudidsd.views.text import iso_text, printable, program_text

MARK_WORDS = {Mark.TRUE: "confirmed", Mark.FALSE: "false alarm", Mark.NONE: ""}
POLL_SECONDS = 0.5
# A row is stamped before its transaction commits, so each poll looks this far behind the one before.
_OVERLAP = 5 * SECOND
_FORMULA_STARTS = ("=", "+", "-", "@")
_CSV_COLUMNS = (
    "id", "sensor", "state", "priority", "kind", "category", "direction", "attacker", "target", "protocol",
    "target_port", "first_seen", "last_seen", "opened_at", "connections", "packets", "attackers", "targets",
    "ports", "answered_ports", "got_in", "proven", "via_proxy", "confidence", "mark", "note", "explanation",
    "story_id", "program",
)  # fmt: skip


class Listing:
    """Writes one listing, which may come in parts."""

    def __init__(self, form: str) -> None:
        self._write = {"table": self._table, "json": self._json, "csv": self._csv}[form]
        self.count = 0
        if form == "csv":
            csv.writer(sys.stdout, lineterminator="\n").writerow(_CSV_COLUMNS)

    def write(self, entries: Iterable[Entry]) -> None:
        stream = iter(entries)
        while page := list(itertools.islice(stream, PAGE_ROWS)):
            self._write(page)
            self.count += len(page)
        sys.stdout.flush()

    def _table(self, entries: list[Entry]) -> None:
        from cloudidsd.views.terminal import print_incidents

        fleet = len({entry.sensor for entry in entries}) > 1
        tags = [(MARK_WORDS[entry.mark], f"on {entry.sensor}" if fleet else "") for entry in entries]
        print_incidents([entry.incident for entry in entries], tags=tags, heading=not self.count)

    def _json(self, entries: list[Entry]) -> None:
        sys.stdout.buffer.write(b"".join(json_line(entry) for entry in entries))

    def _csv(self, entries: list[Entry]) -> None:
        csv.writer(sys.stdout, lineterminator="\n").writerows(map(_csv_row, entries))


def json_line(entry: Entry) -> bytes:
    """The EVE record, with the operator's mark and note among its metadata."""
    record = eve_record(entry.incident, entry.sensor)
    extra = {"mark": entry.mark.name.lower() if entry.mark else "", "note": printable(entry.note)}
    record["alert"]["metadata"] |= {name: [value] for name, value in extra.items() if value}
    return msgspec.json.encode(record) + b"\n"


def _csv_row(entry: Entry) -> list[object]:
    incident = entry.incident
    cells: dict[str, Any] = msgspec.structs.asdict(incident) | {
        "sensor": entry.sensor,
        "category": kind_of(incident.kind).category,
        "protocol": protocol_name(incident.protocol),
        "answered_ports": " ".join(map(str, incident.answered_ports)),
        "confidence": round(incident.confidence, 3),
        "mark": entry.mark.name.lower() if entry.mark else "",
        "note": entry.note,
        "story_id": incident.link.story if incident.link else "",
        "program": program_text(incident.program) if incident.program else "",
    }
    cells |= {name: iso_text(cells[name]) for name in ("first_seen", "last_seen", "opened_at")}
    return [_csv_cell(cells[name]) for name in _CSV_COLUMNS]


def _csv_cell(value: object) -> object:
    if not isinstance(value, str):
        return str(value).lower()
    # A spreadsheet would run such a cell as a formula.
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def follow(
    open_log: Callable[[], AbstractContextManager[CentralLog]], search: Search, backlog: int | None
) -> Iterator[list[Entry]]:
    """The latest entries, oldest first; then, for ever, those that open, escalate or close."""
    polled = time.time_ns()
    with open_log() as log:
        known = [*log.changed_since(polled - _OVERLAP, search), *log.still_open()]
        latest = list(log.search(search, backlog))[::-1]
    seen = {_key(entry): _stage(entry) for entry in (*known, *latest)}
    yield latest
    while True:
        time.sleep(POLL_SECONDS)
        now = time.time_ns()
        horizon = min(polled, now) - _OVERLAP
        try:
            with open_log() as log:  # anew each time: the daemon may have replaced a damaged file
                changed = log.changed_since(horizon, search)
        except StorageError:
            continue
        yield [entry for entry in changed if seen.get(_key(entry)) != _stage(entry)]
        seen = {key: stage for key, stage in seen.items() if stage[1] is not State.CLOSED}
        seen |= {_key(entry): _stage(entry) for entry in changed}
        polled = now


def _key(entry: Entry) -> tuple[str, str]:
    return entry.sensor, entry.incident.id


def _stage(entry: Entry) -> tuple[int, State]:
    return version_of(entry.incident)[0], entry.incident.state
