"""Sightings to fleet incidents. All that it knows is in the database, so any collector can carry on."""

import bisect
import time
from collections.abc import Iterable, Iterator, Sequence
from ipaddress import ip_network

import msgspec

from cloudidsd.fleet.scans import FLEET, SCAN_KINDS, Seen, distinct, incident_of
from cloudidsd.fleet.settings import CollectSettings
from cloudidsd.incidents.incident import Change, Incident, State, Update
from cloudidsd.incidents.site import Suppression
from cloudidsd.sinks.nats.messages import Sighting
from cloudidsd.storage.database import Database, placeholders
from cloudidsd.storage.incidents import CentralLog
from cloudidsd.storage.search import Search, packed
from cloudidsd.units import HOUR, SECOND

WINDOW = 4 * HOUR
PATIENCE = HOUR
"""How long a scan may pause before it counts as over."""
REDRAW = 30 * SECOND
REDRAW_BUDGET_SECONDS = 0.1
"""Of a turn. Thousands of scanners at thousands of sensors must not hold up the stream."""
TURN_SIGHTINGS, TURN_INCIDENTS = 900, 100
_decode = msgspec.json.Decoder(Sighting).decode


def note_sightings(database: Database, sightings: Iterable[tuple[str, int, Sighting]], now: int) -> None:
    """Takes each with its sensor and the time of its report. Repeats and overtaken ones change nothing."""
    rows = []
    for sensor, sent_at, each in sightings:
        body = msgspec.json.encode(each).decode()
        rows.append((packed(each.source), sensor, each.protocol, each.misses, sent_at, now, body))
    database.execute_many(
        """INSERT INTO sightings VALUES (?, ?, ?, ?, ?, ?, 0, ?)
            ON CONFLICT (source, sensor, protocol) DO UPDATE
            SET misses = excluded.misses, sent_at = excluded.sent_at, stored_at = excluded.stored_at,
                judged = 0, body = excluded.body
            WHERE excluded.sent_at > sightings.sent_at""",
        sorted(rows),
    )


class Correlator:
    """For one turn: inside a transaction that holds the lock of `turns`."""

    def __init__(
        self, database: Database, settings: CollectSettings, suppressions: Sequence[Suppression], now: int
    ) -> None:
        self._database, self._log = database, CentralLog(database)
        self._settings, self._suppressions, self._now = settings, suppressions, now
        self.has_more = False

    def run(self) -> list[Update]:
        updates = [*self._open(), *self._redraw()]
        self._log.store((FLEET, update.incident) for update in updates)
        return updates

    def _open(self) -> Iterator[Update]:
        execute = self._database.execute
        rows = execute(
            "SELECT source FROM sightings WHERE judged = 0 ORDER BY stored_at LIMIT ?", [TURN_SIGHTINGS]
        )
        self.has_more = len(rows) == TURN_SIGHTINGS
        if not (sources := sorted({row[0] for row in rows})):
            return
        among = f"source IN ({placeholders(sources)})"
        # Marked before they are read, so that what another collector stores meanwhile is read next time.
        execute(f"UPDATE sightings SET judged = 1 WHERE judged = 0 AND {among}", sources)
        execute(f"UPDATE scanners SET active_at = ? WHERE {among}", [self._now, *sources])
        ripe = execute(
            f"""SELECT source FROM sightings WHERE {among} AND misses > 0
                AND NOT EXISTS (SELECT 1 FROM scanners WHERE scanners.source = sightings.source)
                GROUP BY source HAVING SUM(misses) >= ? AND COUNT(DISTINCT sensor) >= ?""",
            [*sources, self._settings.scan_probes, self._settings.scan_sensors],
        )
        for (source,) in ripe:
            incident = self._draw_up(source)
            if not incident or any(rule.covers(incident) for rule in self._suppressions):
                continue
            # A report that comes again after its incident has closed must not announce it again.
            if not (self._is_told_already(incident) or self._log.versions([incident.id])):
                execute(
                    "INSERT INTO scanners VALUES (?, ?, ?, ?)", [source, incident.id, self._now, self._now]
                )
                yield Update(Change.OPENED, incident)

    def _redraw(self) -> Iterator[Update]:
        execute, over = self._database.execute, self._now - PATIENCE
        due = execute(
            """SELECT source, body, active_at FROM scanners JOIN incidents ON id = incident AND sensor = ?
                WHERE active_at < ? OR (active_at > drawn_at AND drawn_at < ?) ORDER BY drawn_at LIMIT ?""",
            [FLEET, over, self._now - REDRAW, TURN_INCIDENTS],
        )
        deadline = time.monotonic() + REDRAW_BUDGET_SECONDS
        for source, body, active_at in due:
            before = msgspec.json.decode(body, type=Incident)
            update = _grown(before, self._draw_up(source), self._now)
            if active_at < over:
                execute("DELETE FROM scanners WHERE source = ?", [source])
                execute("DELETE FROM sightings WHERE source = ? AND judged = 1", [source])
                yield Update(Change.CLOSED, msgspec.structs.replace(update.incident, state=State.CLOSED))
            else:
                execute("UPDATE scanners SET drawn_at = ? WHERE source = ?", [self._now, source])
                yield update
            if time.monotonic() > deadline:
                return

    def _draw_up(self, source: bytes) -> Incident | None:
        rows = self._database.execute(
            "SELECT sensor, body FROM sightings WHERE source = ? AND misses > 0", [source]
        )
        seen = _within_window([(sensor, _decode(body)) for sensor, body in rows])
        sightings = distinct(seen)
        places = min(len({sensor for sensor, _ in seen}), len({each.target for each in sightings}))
        is_ripe = places >= self._settings.scan_sensors
        is_ripe &= sum(each.misses for each in sightings) >= self._settings.scan_probes
        return incident_of(seen, self._now) if is_ripe else None

    def _is_told_already(self, incident: Incident) -> bool:
        """The source's own sensor, or a mirror, may see the scan across hosts."""
        search = Search(since=incident.first_seen, attacker=ip_network(incident.attacker), kinds=SCAN_KINDS)
        return any(
            entry.sensor != FLEET and entry.incident.targets >= self._settings.scan_sensors
            for entry in self._log.search(search)
        )


def _within_window(seen: Seen) -> Seen:
    """The most that fit one window. A backlog brings days at once, and a sensor's clock may be far out."""
    ordered = sorted(seen, key=lambda pair: pair[1].last_seen)
    times = [sighting.last_seen for _, sighting in ordered]
    spans = [(bisect.bisect_left(times, last - WINDOW), end + 1) for end, last in enumerate(times)]
    return ordered[slice(*max(reversed(spans), key=lambda span: span[1] - span[0], default=(0, 0)))]


def _grown(before: Incident, fresh: Incident | None, now: int) -> Update:
    """An incident keeps its id and its start, and its priority never falls."""
    fresh = fresh or before
    is_graver = fresh.priority.rank > before.priority.rank
    incident = msgspec.structs.replace(
        fresh,
        id=before.id,
        state=State.ESCALATED if is_graver else before.state,
        priority=fresh.priority if is_graver else before.priority,
        first_seen=min(before.first_seen, fresh.first_seen),
        opened_at=before.opened_at,
        updated_at=max(now, before.updated_at + 1),
    )
    return Update(Change.ESCALATED if is_graver else Change.GREW, incident)
