"""Summarises the sources that touch this sensor too lightly for an incident.

At its first try, a client whose service is down looks like a scanner. So a source is reported only after a
wait, and not at all if it came back to the same place, or asked for a service that we know to exist.
"""

import threading
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
import numpy as np

from cloudidsd.decode.addresses import Network, address_halves, address_text
from cloudidsd.decode.packets import ICMP, ICMPV6, TCP, UDP
from cloudidsd.features.catalog import COLUMN
from cloudidsd.features.services import FIRST_TRACEROUTE_PORT, LAST_TRACEROUTE_PORT
from cloudidsd.features.snapshots import in_networks
from cloudidsd.fleet.scans import SCAN_KINDS, incident_of
from cloudidsd.incidents.findings import Findings, Verdicts
from cloudidsd.incidents.incident import Incident
from cloudidsd.incidents.rows import FLOOD_SIZE
from cloudidsd.incidents.site import Site, within
from cloudidsd.jit import Array
from cloudidsd.sinks.nats.messages import MOST_SAMPLE_PORTS, Sighting
from cloudidsd.units import HOUR, SECOND

MAX_SOURCES = 8192
MAX_SERVICES = 4096
MAX_ROWS = 64
"""Of each sort, from one batch."""
REMEMBERED = 4 * HOUR
SERVICE_REMEMBERED = 24 * HOUR
# A scanner may repeat a probe that got no answer, but once, and promptly.
_SCANNER_TRIES, _SCANNER_PATIENCE = 2, 10 * SECOND
_CUSTOMER_MISSES = 2

_COUNTS = ("misses", "hosts", "connections", "packets", "retries")
_TRAITS = ("tries", "half_open", "bare")
_COLUMNS = [*(COLUMN[f"source_{name}_4h"] for name in _COUNTS), *(COLUMN[name] for name in _TRAITS)]
_NO_TRY = [COLUMN[name] for name in ("stray", "multicast", "fragments", "land", "link_one_way")]


class _Row(NamedTuple):
    """Fields of a snapshot's subject, the verdict's incident, and the features of _COLUMNS."""

    src_high: int
    src_low: int
    dst_high: int
    dst_low: int
    protocol: int
    dst_port: int
    src_port: int
    start: int
    last: int
    answers: int
    incident: int
    misses: float
    hosts: float
    connections: float
    packets: float
    retries: float
    tries: float
    half_open: float
    bare: float

    @property
    def tries_of_each(self) -> float:
        """For each endpoint. A half-open one is no miss, so `retries` leaves it out."""
        return self.connections / max(self.misses + self.answers, 1) if self.half_open else self.retries


_SUBJECT = list(_Row._fields[: _Row._fields.index("incident")])


@dataclass(slots=True)
class _Source:
    latest: _Row
    first_seen: int
    misses: int = 0
    missed_at: int = 0
    """When `misses` last rose."""
    ports: set[int] = field(default_factory=set)
    strange: int = 0
    """Tries at services that we do not know, less those at ones that we do."""
    excused: bool = False
    """It came back, or it has an incident of its own here."""
    customer: bool = False
    reported: int = 0
    news_since: int | None = None

    @property
    def suspicious_misses(self) -> int:
        harmless = self.excused or self.strange <= 0 or (self.customer and self.misses <= _CUSTOMER_MISSES)
        # An open port that a stranger only touches is a probe too.
        return 0 if harmless else self.misses + (0 if self.customer else self.latest.answers)


class SightingTable:
    """`observe` is for the capture thread, and `take` for any other."""

    def __init__(self) -> None:
        self.shed = 0
        self._sources: OrderedDict[tuple[int, int, int], _Source] = OrderedDict()
        self._served_at: OrderedDict[tuple[int, ...], int] = OrderedDict()
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._sources)

    def observe(self, findings: Findings, home: tuple[Network, ...]) -> None:
        for verdicts in findings.verdicts:
            self._sift(verdicts, home)
        for update in findings.updates:
            self._excuse(update.incident)

    def _sift(self, verdicts: Verdicts, home: tuple[Network, ...]) -> None:
        subjects, features = verdicts.snapshots.subjects, verdicts.snapshots.features
        # The sources of a flood are forged, and a sensor that is the source sees a scan whole by itself.
        calm = features[:, COLUMN["target_failed_2s"]] < FLOOD_SIZE
        candidate = calm & in_networks(subjects, "dst", home) & ~subjects["reply_only"]
        candidate &= ~features[:, _NO_TRY].any(axis=1)
        # What remains of a connection that one side has forgotten is no try, unless its flags are a probe's.
        stale = features[:, COLUMN["midstream"]] > features[:, COLUMN["odd_flags"]]
        failed = subjects["failed"]
        with self._lock:
            for row in self._rows(verdicts, candidate & failed & ~stale, counted=True):
                self._note_miss(row)
            spoke = (subjects["src_bytes"] > 0) & (subjects["dst_bytes"] > 0)
            for row in self._rows(verdicts, candidate & ~failed & spoke):
                self._note_service(row)

    def _excuse(self, incident: Incident) -> None:
        """The first probes of a loud scan must not make a second incident of it."""
        if incident.kind in SCAN_KINDS:
            with self._lock:
                for protocol in {incident.protocol, TCP, UDP, ICMP, ICMPV6}:
                    if source := self._sources.get((*address_halves(incident.attacker), protocol)):
                        source.excused = True

    def take(self, site: Site, now: int, settle: int, limit: int) -> list[Sighting]:
        """The sightings that have changed, and have waited for `settle` nanoseconds."""
        due: list[tuple[_Row, int, int, list[int]]] = []
        with self._lock:
            while self._sources and next(iter(self._sources.values())).latest.last < now - REMEMBERED:
                self._sources.popitem(last=False)
            for source in self._sources.values():
                misses = source.suspicious_misses
                if misses == source.reported:
                    source.news_since = None
                elif len(due) < limit and (
                    misses < source.reported or now - (source.news_since or 0) >= settle
                ):
                    source.reported, source.news_since = misses, None
                    due.append((source.latest, source.first_seen, misses, sorted(source.ports)))
        return [each for facts in due if not _is_suppressed(each := _sighting(site, *facts), site, now)]

    def _rows(self, verdicts: Verdicts, chosen: Array, *, counted: bool = False) -> list[_Row]:
        rows = np.flatnonzero(chosen)
        if not len(rows):
            return []
        if len(rows) > MAX_ROWS:
            self.shed += counted * (len(rows) - MAX_ROWS)
            rows = rows[np.linspace(0, len(rows) - 1, MAX_ROWS).astype(int)]
        subjects = verdicts.snapshots.subjects[_SUBJECT][rows].tolist()
        values = verdicts.snapshots.features[rows][:, _COLUMNS].tolist()
        return [
            _Row._make((*subject, incident, *value))
            for subject, incident, value in zip(
                subjects, verdicts.incident[rows].tolist(), values, strict=True
            )
        ]

    def _note_miss(self, row: _Row) -> None:
        key = (row.src_high, row.src_low, row.protocol)
        source = self._sources.get(key)
        is_traceroute = row.protocol == UDP and FIRST_TRACEROUTE_PORT <= row.dst_port <= LAST_TRACEROUTE_PORT
        if row.incident or is_traceroute or not row.misses + row.half_open:
            return
        is_new = source is None
        if source is None:
            source = self._sources[key] = _Source(row, row.start)
            if len(self._sources) > MAX_SOURCES:
                self.shed += self._sources.popitem(last=False)[1].news_since is not None
        self._sources.move_to_end(key)
        if row.misses > source.misses or (row.half_open and (is_new or row.answers > source.latest.answers)):
            served_at = self._served_at.get((row.dst_high, row.dst_low, row.protocol, row.dst_port))
            is_known = served_at is not None and row.start - served_at < SERVICE_REMEMBERED
            source.strange += 1 if row.half_open or row.bare or not is_known else -1
            source.missed_at, source.news_since = row.start, source.news_since or row.last
            if len(source.ports) < MOST_SAMPLE_PORTS:
                source.ports.add(row.dst_port)
        elif row.tries_of_each > 1 and row.start - source.missed_at > _SCANNER_PATIENCE:
            source.excused = True
        persists = row.tries > _SCANNER_TRIES and row.last - row.start > _SCANNER_PATIENCE
        source.excused |= persists or row.tries_of_each > _SCANNER_TRIES
        source.latest, source.misses = row, int(row.misses)

    def _note_service(self, row: _Row) -> None:
        service = (row.dst_high, row.dst_low, row.protocol, row.dst_port)
        self._served_at[service] = row.last
        self._served_at.move_to_end(service)
        if len(self._served_at) > MAX_SERVICES:
            self._served_at.popitem(last=False)
        if source := self._sources.get((row.src_high, row.src_low, row.protocol)):
            # A late answer takes a miss back.
            source.customer, source.misses = True, min(source.misses, int(row.misses))


def _sighting(site: Site, row: _Row, first_seen: int, misses: int, ports: list[int]) -> Sighting:
    source, target = address_text(row.src_high, row.src_low), address_text(row.dst_high, row.dst_low)
    return Sighting(
        source=source,
        protocol=row.protocol,
        misses=misses,
        hosts=int(row.hosts),
        connections=int(row.connections),
        packets=int(row.packets),
        first_seen=first_seen,
        last_seen=row.last,
        target=target,
        source_port=row.src_port,
        ports=tuple(ports),
        direction=site.direction(source, target),
        via_proxy=within(source, site.proxies),
    )


def _is_suppressed(sighting: Sighting, site: Site, now: int) -> bool:
    """What this sensor would not report as a scan, it does not help the fleet to report."""
    if not site.suppressions:
        return False
    incident = incident_of([("", sighting)], now)
    return any(
        rule.covers(msgspec.structs.replace(incident, kind=kind))
        for rule in site.suppressions
        for kind in SCAN_KINDS
    )
