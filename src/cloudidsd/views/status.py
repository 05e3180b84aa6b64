"""One screen about the sensor and what it sees, with a verdict that a monitoring system can use."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import msgspec

from cloudidsd.behaviour.habits import A_WEEK, YOUTH
from cloudidsd.detect.registry import kind_of
from cloudidsd.incidents.incident import Incident, Priority, State
from cloudidsd.incidents.urgency import is_active, is_intrusion
from cloudidsd.incidents.wording import counted, span
from cloudidsd.storage.incidents import PAGE_ROWS, CentralLog
from cloudidsd.storage.search import Mark, Search
from cloudidsd.storage.summary import totals
from cloudidsd.storage.vitals import Learning, SinkVitals, Vitals
from cloudidsd.units import DAY, HOUR, SECOND
from cloudidsd.views import text
from cloudidsd.views.eve import eve_record
from cloudidsd.views.terminal import SHORT_ID

UNRESPONSIVE_SECONDS, SILENT_SECONDS, MOST_DROPPED = 30, 15 * 60, 0.01
_MOST_LISTED = 5


class Level(IntEnum):
    """The exit statuses of a Nagios plugin."""

    OK = 0
    WARNING = 1
    CRITICAL = 2
    UNKNOWN = 3


@dataclass(frozen=True, slots=True)
class Status:
    now: int
    vitals: Vitals | None
    """None if no daemon runs."""
    active: list[Incident]
    intrusions: list[Incident]
    """Those that are not active, but still open, or of the last day and not yet looked at."""
    still_open: int
    last_day: dict[Priority, int]
    counts_attacks: bool

    @classmethod
    def of(cls, log: CentralLog, vitals: Vitals | None, *, counts_attacks: bool = True) -> "Status":
        now = time.time_ns()
        still_open = [entry for entry in log.still_open() if entry.mark is not Mark.FALSE]
        active = [each for each, *_ in still_open if is_active(each, kind_of(each.kind), now)]
        unread = log.search(Search(since=now - DAY, priority=Priority.MEDIUM, mark=Mark.NONE), PAGE_ROWS)
        serious = {each.id: each for each, *_ in (*still_open, *unread) if not each.dismissed}
        for each in active:
            serious.pop(each.id, None)
        intrusions = [each for each in serious.values() if is_intrusion(each, kind_of(each.kind))]
        last_day = totals(log.database, Search(since=now - DAY)).by_priority
        return cls(
            now,
            vitals,
            _worst_first(active),
            _worst_first(intrusions),
            len(still_open),
            last_day,
            counts_attacks,
        )

    def findings(self) -> list[tuple[Level, str]]:
        found = [*(self._about_attacks() if self.counts_attacks else ()), *self._about_sensor()]
        return sorted(found, key=lambda each: -each[0])

    @property
    def level(self) -> Level:
        return max((level for level, _ in self.findings()), default=Level.OK)

    def summary(self) -> str:
        all_well = "the sensor is healthy" + ", and no serious attack is going on" * self.counts_attacks
        # Nagios takes what follows a bar for performance data.
        return text.printable("; ".join(words for _, words in self.findings()) or all_well).replace("|", "/")

    def _about_attacks(self) -> Iterator[tuple[Level, str]]:
        for priority, level in ((Priority.HIGH, Level.CRITICAL), (Priority.MEDIUM, Level.WARNING)):
            if count := sum(each.priority is priority for each in self.active):
                yield level, f"{counted(count, f'{priority}-priority incident')} active now"
        if self.intrusions:
            is_grave = any(
                each.priority is Priority.HIGH and each.state is not State.CLOSED for each in self.intrusions
            )
            words = f"{counted(len(self.intrusions), 'sign')} of an intrusion to deal with"
            yield Level.CRITICAL if is_grave else Level.WARNING, words

    def _about_sensor(self) -> Iterator[tuple[Level, str]]:
        if not (vitals := self.vitals):
            yield Level.CRITICAL, "the daemon is not running"
            return
        if (age := time.monotonic() - vitals.written_at) > UNRESPONSIVE_SECONDS:
            yield Level.CRITICAL, f"the daemon has not reported for {span(age * SECOND)}"
        yield from ((Level.CRITICAL, problem) for problem in vitals.problems)
        if vitals.silent_seconds >= SILENT_SECONDS:
            yield Level.WARNING, f"no packet for {span(vitals.silent_seconds * SECOND)}"
        if vitals.dropped_share > MOST_DROPPED:
            yield Level.WARNING, f"{vitals.dropped_share:.0%} of the last minute's packets were dropped"
        yield from ((Level.WARNING, warning) for warning in vitals.warnings)

    def rows(self) -> list[tuple[str, str]]:
        vitals, noise = self.vitals, sum(each.priority is Priority.LOW for each in self.active)
        active = self._listed([each for each in self.active if each.priority is not Priority.LOW])
        active += [f"{counted(noise, 'incident')} of low priority"] * bool(noise)
        paused = self.still_open - len(self.active)
        counts = ", ".join(f"{self.last_day[each]:,} {each}" for each in reversed(Priority))
        total = sum(self.last_day.values())
        sections = {
            "Sensor": [_sensor(vitals) if vitals else "not running; see `cloudidsd doctor`"],
            "Traffic": [_traffic(vitals)] if vitals else [],
            "Active now": active or ["nothing" if vitals else "unknown"],
            "Intrusion": self._listed(self.intrusions),
            "Paused": [f"{counted(paused, 'open incident')} with no recent traffic"] * bool(paused),
            "Last day": [f"{counted(total, 'incident')}: {counts}" if total else "no incident"],
            "Sinks": list(map(_sink, vitals.sinks)) if vitals else [],
            "Learning": [_learning(vitals.learning)] if vitals else [],
        }
        return [
            (label * (not number), line)
            for label, lines in sections.items()
            for number, line in enumerate(lines)
        ]

    def _listed(self, incidents: list[Incident]) -> list[str]:
        lines = []
        for each in incidents[:_MOST_LISTED]:
            notes = ["GOT IN"] * each.got_in + [f"last seen {span(self.now - each.last_seen)} ago"]
            notes += [text.program_text(each.program)] if each.program else []
            lines.append(f"{each.id[:SHORT_ID]} {each.priority}: {text.headline(each)}; {'; '.join(notes)}")
        rest = len(incidents) - len(lines)
        return lines + [f"and {rest:,} more; see `cloudidsd alerts list --priority medium`"] * bool(rest)

    def as_json(self) -> dict[str, Any]:
        sensor = msgspec.to_builtins(self.vitals or {})
        sensor.pop("written_at", None)
        name = sensor.get("sensor")
        return {
            "status": self.level.name.lower(),
            "summary": self.summary(),
            "running": self.vitals is not None,
            "healthy": all(level is not Level.CRITICAL for level, _ in self._about_sensor()),
            **sensor,
            "active": [eve_record(each, name) for each in self.active],
            "intrusions": [eve_record(each, name) for each in self.intrusions],
            "open": self.still_open,
            "last_day": self.last_day,
        }


def _worst_first(incidents: list[Incident]) -> list[Incident]:
    return sorted(incidents, key=lambda each: (-each.priority.rank, -each.last_seen))


def _sensor(vitals: Vitals) -> str:
    watching = f"watching {', '.join(vitals.interfaces)} with the bundle {vitals.bundle}"
    return f"{vitals.sensor}, up for {span(max(vitals.uptime_seconds, 1) * SECOND)}, {watching}"


def _traffic(vitals: Vitals) -> str:
    if not vitals.packets:
        return "no packet since the start"
    if not vitals.packets_per_second:
        return f"no packet for {span(vitals.silent_seconds * SECOND)}"
    rate = vitals.packets_per_second
    dropped = f"{vitals.dropped_share:.2%}" if vitals.dropped_share else "none"
    return f"{rate:,.{0 if rate >= 10 else 2}f} packets a second over the last minute, {dropped} dropped"


def _sink(sink: SinkVitals) -> str:
    state = f"FAILING ({sink.error})" if sink.error else "ok"
    return f"{sink.name}: {state}, {sink.delivered:,} delivered" + f", {sink.waiting:,} waiting" * bool(
        sink.waiting
    )


def _learning(learning: Learning) -> str:
    watched, hosts = learning.longest_watched_seconds * SECOND, learning.young_hosts + learning.mature_hosts
    if not learning.mature_hosts:
        progress = f"{watched // HOUR:.0f} of the first {YOUTH // HOUR} hours"
        return f"{progress}; until then, only what needs no history is reported"
    known = f"the habits of {learning.mature_hosts:,} of {counted(hosts, 'host')} are known"
    return known + f"; amounts are judged in {span(A_WEEK - watched)}" * (watched < A_WEEK)
