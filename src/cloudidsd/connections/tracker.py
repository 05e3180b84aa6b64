"""Packets to reports on connections.

A connection is reported 0.3 s after it starts, when its opening has had time to be answered; after that
when it closes, when it has sent many packets, at intervals while it stays open, and at its end.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cloudidsd.connections import entry, queues
from cloudidsd.connections import reports as r
from cloudidsd.connections.budgets import new_budgets, spend
from cloudidsd.connections.lifetime import deadline
from cloudidsd.connections.reporting import (
    has_news,
    is_stream,
    is_unsettled,
    outcome,
    write_report,
    write_segment,
)
from cloudidsd.connections.reports import TICK_LENGTH
from cloudidsd.decode import packets as p
from cloudidsd.jit import Array, Record, bound, helper, kernel, widened
from cloudidsd.tables import (
    ABSENT,
    expect,
    find,
    insert,
    likely_slot,
    new_index,
    new_seed,
    prefetch,
    remove,
)
from cloudidsd.units import MINUTE, SECOND

MAX_CONNECTIONS = 262_144
FAILURE_RATE, _FAILURE_SAVINGS = 1000, 10 * SECOND
"""Failed connections a second to one target that get a record, where floods are spared theirs."""

_BATCH, _SEGMENTS = 2048, 8192
_PACKETS_AHEAD, _VISITS_AHEAD = 32, 12
MAX_REPORTS = _BATCH + 4
"""In one batch, since a step may add a few to one that is all but full."""
_SECOND_CHANCES = 4
_BETWEEN_VISITS = queues.VISITS_APART + TICK_LENGTH

_STATE = np.dtype(
    [
        *queues.QUEUE_FIELDS,
        ("seed", "i8"),
        ("tick", "i8"),
        ("clock", "i8"),
        ("time_offset", "i8"),  # the capture's time less the clock
        ("reports", "i8"),
        ("segments", "i8"),
        ("unused", "i8"),  # the first slot that has never been used
        ("free", "i8"),  # how many slots wait to be used again
        ("fingerprints", "i8", (_PACKETS_AHEAD,)),
        ("connections", "i8"),
        ("evicted", "i8"),
        ("unrecorded", "i8"),
        ("tick_has_reports", "?"),
        ("quote_matched", "?"),
        ("all_finals", "?"),
        ("spares_floods", "?"),
        ("split_icmp", "?"),
        ("as_zeek", "?"),
    ],
    align=True,
)


class _Table(NamedTuple):
    state: Array
    lookup: Array
    connections: Array
    rests: Array
    """For each connection, how many of its next visits would find nothing to do unless a packet comes."""
    rings: queues.Rings
    free_slots: Array
    reports: Array
    segments: Array
    budgets: Array
    refusal_budgets: Array


class Tracker:
    def __init__(
        self,
        capacity: int = MAX_CONNECTIONS,
        *,
        every_end: bool = False,
        spare_floods: bool = False,
        layout: str = "csv",
    ) -> None:
        """Connection records need a report of `every_end`, also of those without news.

        `layout` is a format of `extract`: KDD splits ICMP by message, and Zeek ignores SCTP's ports.
        """
        self._table = _Table(
            np.zeros(1, _STATE),
            new_index(capacity),
            np.zeros(capacity, r.CONNECTION),
            np.zeros(capacity, np.uint8),
            queues.new_rings(capacity),
            np.zeros(capacity, np.int32),
            np.zeros(MAX_REPORTS, r.REPORT),
            np.zeros(_SEGMENTS, r.SEGMENT),
            new_budgets(),
            new_budgets(),
        )
        self._track = bound(_track, self._table)
        self.counters: Record = self._table.state[0]
        self.counters["seed"] = new_seed()
        self.counters["all_finals"], self.counters["spares_floods"] = every_end, spare_floods
        self.counters["split_icmp"], self.counters["as_zeek"] = layout.startswith("kdd"), layout == "zeek"

    def track(self, packets: Array, *, is_last: bool = False) -> Iterator[Array]:
        """Yields arrays of REPORT, each valid until the next. `is_last` ends every connection afterwards."""
        done = 0
        while True:
            done = self._track(packets, done, is_last)
            count = self.counters["reports"]
            yield self._table.reports[:count]
            if count < _BATCH and done == len(packets):
                return

    def end_all(self) -> Iterator[Array]:
        return self.track(np.zeros(0, p.PACKET), is_last=True)

    @property
    def segments(self) -> Array:
        """Those that came with the latest reports. They are made only along with `every_end`."""
        return self._table.segments[: self.counters["segments"]]

    @property
    def clock(self) -> int:
        return int(self.counters["clock"])

    @property
    def time_offset(self) -> int:
        """The capture's time less the clock."""
        return int(self.counters["time_offset"])

    @property
    def capacity(self) -> int:
        return len(self._table.connections)

    def share_used(self) -> float:
        return float(self.counters["lengths"].sum() / len(self._table.connections))


@kernel
def _track(table: _Table, packets: Array, first: int, is_last: bool) -> int:
    """Works until the reports or the segments are full. Returns the first packet that is left."""
    state, connections = table.state[0], table.connections
    state.reports = state.segments = 0
    for number in range(first, len(packets)):
        packet = packets[number]
        if (number - first) % _PACKETS_AHEAD == 0:
            _look_ahead(table, packets[number : number + _PACKETS_AHEAD])
        if packet.clock >= (state.tick + 1) * TICK_LENGTH:
            _pass_time(table, packet.clock // TICK_LENGTH)
        if state.reports >= _BATCH or state.segments == _SEGMENTS:
            return number
        state.clock = max(state.clock, packet.clock)
        state.time_offset = packet.time - packet.clock
        if packet.marks & p.TIME_ONLY:
            continue

        fingerprint = state.fingerprints[(number - first) % _PACKETS_AHEAD]
        slot = find(table.lookup, connections, fingerprint)
        if slot != ABSENT:
            table.rests[slot] = 0
        if packet.marks & p.QUOTED:
            state.quote_matched = slot != ABSENT and entry.note_complaint(connections[slot], packet)
            continue
        side = 0
        if slot != ABSENT:
            connection = connections[slot]
            side = entry.side_of(connection, packet)
            if entry.is_over(connection, side, packet, state.split_icmp):
                _end(table, slot)
                slot, side = ABSENT, 0
        if slot == ABSENT:
            slot = _allocate(table)
            entry.begin(connections[slot], packet, fingerprint)
            insert(table.lookup, fingerprint, slot)
            queues.push(state, table.rings, queues.NEW, slot)
            if not packet.marks & p.PIECE:
                state.connections += 1
        connection = connections[slot]
        seen_before, sent_before = connection.seen, connection.bytes[side]
        spoke_at = connection.spoke_at if connection.turns else ABSENT
        is_admitted = entry.update(connection, side, packet, state.quote_matched)
        state.quote_matched = False
        if packet.payload and is_admitted and state.all_finals and not packet.marks & p.PIECE:
            segment = table.segments[state.segments]
            write_segment(connection, side, packet, segment)
            segment.clock, segment.packet, segment.slot = state.clock, number, slot
            segment.reports, segment.fresh = (
                state.reports,
                min(connection.bytes[side] - sent_before, packet.payload),
            )
            segment.pause = 0 if spoke_at == ABSENT else connection.spoke_at - spoke_at
            state.segments += 1
        if connection.marks & r.REPORTED and entry.cannot_wait(connection, side, packet, seen_before):
            _report(table, slot, 0)
    if is_last:
        _end_all(table)
    return len(packets)


@helper
def _look_ahead(table: _Table, packets: Array) -> None:
    """Take the fingerprints of the next packets, and send for their connections."""
    state = table.state[0]
    for number in range(len(packets)):
        packet = packets[number]
        if state.as_zeek and packet.protocol == p.SCTP:
            packet.src_port = packet.dst_port = 0
        state.fingerprints[number] = entry.fingerprint_of(state.seed, packet)
        expect(table.lookup, state.fingerprints[number])
    for number in range(len(packets)):
        slot = likely_slot(table.lookup, state.fingerprints[number])
        if slot != ABSENT:
            prefetch(table.connections, slot)
            prefetch(table.rests, slot)


@helper
def _report(table: _Table, slot: int, occasion: int) -> None:
    state = table.state[0]
    report = table.reports[state.reports]
    write_report(table.connections[slot], report, occasion, state.clock)
    report.slot, report.clock, report.time = slot, state.clock, state.clock + state.time_offset
    state.reports += 1
    state.tick_has_reports = True


@helper
def _end(table: _Table, slot: int) -> None:
    """Take a connection out of the index. Its last report is made at its next visit, in its turn."""
    connection = table.connections[slot]
    if not connection.marks & r.ENDED:
        remove(table.lookup, connection.fingerprint, slot)
        connection.marks |= r.ENDED


@helper
def _visit(table: _Table, queue: int, must_end: bool) -> None:
    """Report on the head of a queue if there is cause, and then free it or let it wait again."""
    state = table.state[0]
    slot = queues.pop(state, table.rings, queue)
    _look_ahead_in_queue(table, queue, must_end)
    if table.rests[slot] and not must_end:
        table.rests[slot] -= 1
        queues.push(state, table.rings, queue, slot)
        return
    connection, table.rests[slot] = table.connections[slot], 0
    is_news = queue == queues.NEW or has_news(connection)
    if must_end or connection.marks & r.ENDED or state.clock >= deadline(connection):
        _end(table, slot)
        is_recorded = state.all_finals and not (state.spares_floods and _is_one_too_many(table, connection))
        if is_news or connection.holding != r.NOT_HELD or is_recorded:
            _report(table, slot, r.FINAL)
        table.free_slots[state.free] = slot
        state.free += 1
        return
    # An idle session is reported each time its age doubles.
    age = state.clock - connection.start
    visits, is_due = age // queues.VISITS_APART, age >= MINUTE and age % MINUTE < _BETWEEN_VISITS
    if is_due:
        connection.marks |= r.RECORD_DUE
    if is_news or (connection.holding != r.NOT_HELD and visits & (visits - 1) == 0):
        _report(table, slot, r.NEWS)
    elif (
        is_due
        and connection.outcome == r.ANSWERED
        and state.clock - connection.seen < MINUTE + _BETWEEN_VISITS
    ):
        _report(table, slot, 0)  # it has fallen silent since its last record
    queue = _next_queue(connection, state.clock)
    queues.push(state, table.rings, queue, slot)
    if queue == queues.ESTABLISHED and not has_news(connection):
        table.rests[slot] = _idle_visits(connection, state.clock)


@helper
def _look_ahead_in_queue(table: _Table, queue: int, must_end: bool) -> None:
    state = table.state[0]
    later = queues.entry_at(state, table.rings, queue, 2 * _VISITS_AHEAD).slot
    if must_end or not table.rests[later]:
        prefetch(table.connections, later)
    soon = queues.entry_at(state, table.rings, queue, _VISITS_AHEAD).slot
    if must_end or not (table.rests[soon] or queue in (queues.NEW, queues.UNSETTLED)):
        connection = table.connections[soon]
        if must_end or state.clock >= deadline(connection):
            expect(table.lookup, connection.fingerprint)


@helper
def _idle_visits(connection: Record, now: int) -> int:
    """How many surely come before its deadline, its next minute, and the next doubling of its age."""
    age = now - connection.start
    doubled = queues.VISITS_APART
    while doubled <= age:
        doubled *= 2
    quiet = min(deadline(connection) - now, MINUTE - age % MINUTE, doubled - age)
    if age % MINUTE < TICK_LENGTH:  # the next visit may still count as the first of this minute
        quiet = 0
    return int(max(quiet - 1, 0) // _BETWEEN_VISITS)


@helper
def _is_one_too_many(table: _Table, connection: Record) -> bool:
    """Each closed port has its own budget, so that a scan's refusals all get their records."""
    result = outcome(connection)
    if result in (r.ANSWERED, r.RELATED):
        return False
    port, state = widened(connection.dst_port) if result == r.REFUSED else 0, table.state[0]
    budgets = table.refusal_budgets if result == r.REFUSED else table.budgets
    if spend(budgets, connection, port, state.clock, SECOND // FAILURE_RATE, _FAILURE_SAVINGS):
        return False
    connection.marks |= r.UNRECORDED
    state.unrecorded += 1
    return True


@helper
def _next_queue(connection: Record, now: int) -> int:
    if connection.outcome != r.ANSWERED or connection.marks & r.CLOSE_REPORTED:
        return queues.WEAK
    if not (is_stream(connection) and connection.packets[1]):
        return queues.FORGEABLE
    return queues.UNSETTLED if is_unsettled(connection, now) else queues.ESTABLISHED


@helper
def _allocate(table: _Table) -> int:
    state = table.state[0]
    if not state.free and state.unused < len(table.connections):
        state.unused += 1
        return int(state.unused - 1)
    chances = _SECOND_CHANCES
    while not state.free:
        queue = queues.weakest(state, len(table.connections))
        # A connection that is in use, or has been answered since its last visit, goes round again.
        head = table.connections[queues.entry_at(state, table.rings, queue, 0).slot]
        spared = chances > 1 and (queue == queues.NEW or has_news(head)) and outcome(head) == r.ANSWERED
        chances -= 1
        if not spared:
            state.evicted += 1
        _visit(table, queue, not spared)
    state.free -= 1
    prefetch(table.connections, table.free_slots[max(state.free - _VISITS_AHEAD, 0)])
    slot: int = table.free_slots[state.free]
    return slot


@helper
def _pass_time(table: _Table, tick: int) -> None:
    """Make the visits that are due up to this tick, or as many as there is room to report."""
    state = table.state[0]
    while state.reports < _BATCH:
        queue, due = queues.next_due(state, table.rings)
        upcoming = state.tick + 1
        if due > upcoming and not state.tick_has_reports:
            if state.tick >= tick:
                return
            state.tick = min(due - 1, tick)
            continue
        if upcoming > tick:
            return
        state.clock = upcoming * TICK_LENGTH
        if due <= upcoming:
            _visit(table, queue, False)
        else:
            _close_tick(table)
            state.tick = upcoming


@helper
def _close_tick(table: _Table) -> None:
    state = table.state[0]
    mark = table.reports[state.reports]
    mark.occasion, mark.clock, mark.time = r.TICK, state.clock, state.clock + state.time_offset
    state.reports += 1
    state.tick_has_reports = False


@helper
def _end_all(table: _Table) -> None:
    state = table.state[0]
    for queue in range(queues.QUEUES):
        while state.lengths[queue] and state.reports < _BATCH:
            table.connections[queues.entry_at(state, table.rings, queue, 0).slot].marks |= r.CUT_OFF
            _visit(table, queue, queue != queues.NEW)
    if state.reports < _BATCH:
        _close_tick(table)
