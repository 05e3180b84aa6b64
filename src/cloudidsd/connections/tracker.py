"""Packets to reports on connections.

A connection is reported 0.3 s after it starts, when its opening has had time to be answered; after that
when it closes, when it has sent many packets, at intervals while it stays open, and at its end.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cloudidsd.connections import queues, tcp
from cloudidsd.connections import records as r
from cloudidsd.connections.direction import far_port, sent_by_responder
from cloudidsd.connections.lifetime import SHORTEST_LIFE, deadline
from cloudidsd.connections.records import TICK_LENGTH
from cloudidsd.connections.reporting import has_news, is_stream, outcome, write_report
from cloudidsd.decode import packets as p
from cloudidsd.jit import Array, Record, helper, kernel
from cloudidsd.tables import (
    ABSENT,
    expect,
    find,
    insert,
    likely_slot,
    mix,
    new_index,
    new_seed,
    prefetch,
    remove,
)

MAX_CONNECTIONS = 262_144

_BATCH = 2048
_PACKETS_AHEAD, _VISITS_AHEAD = 32, 8
_MOST_FROM_ONE_STEP = 4
_BUSY_PACKETS, _BUSY_SESSION_PACKETS = 32, 4096
_SECOND_CHANCES = 4
_MAX_COUNT = 255
_OPENING_FLAGS = p.SYN | p.FIN | p.RST | p.ACK

_STATE = np.dtype(
    [
        *queues.QUEUE_FIELDS,
        ("seed", "i8"),
        ("tick", "i8"),
        ("clock", "i8"),
        ("time_offset", "i8"),  # the capture's time less the clock
        ("reports", "i8"),
        ("unused", "i8"),  # the first slot that has never been used
        ("free", "i8"),  # how many slots wait to be used again
        ("fingerprints", "i8", (_PACKETS_AHEAD,)),
        ("connections", "i8"),
        ("evicted", "i8"),
        ("tick_has_reports", "?"),
        ("quote_matched", "?"),
        ("all_finals", "?"),
        ("split_icmp", "?"),
        ("as_zeek", "?"),
    ],
    align=True,
)


class _Table(NamedTuple):
    state: Array
    lookup: Array
    connections: Array
    rings: Array
    free_slots: Array
    reports: Array


class Tracker:
    def __init__(self, capacity: int = MAX_CONNECTIONS, *, layout: str | None = None) -> None:
        """`layout` is a format of `extract`, which needs a report of every end, also those without news.

        KDD takes each ICMP message for a connection, and Zeek knows nothing of SCTP's ports.
        """
        self._table = _Table(
            np.zeros(1, _STATE),
            new_index(capacity),
            np.zeros(capacity, r.CONNECTION),
            queues.new_rings(capacity),
            np.zeros(capacity, np.int32),
            np.zeros(_BATCH + _MOST_FROM_ONE_STEP, r.REPORT),
        )
        self.counters: Record = self._table.state[0]
        self.counters["seed"] = new_seed()
        self.counters["all_finals"] = layout is not None
        self.counters["split_icmp"], self.counters["as_zeek"] = layout == "kdd", layout == "zeek"

    def track(self, packets: Array, *, is_last: bool = False) -> Iterator[Array]:
        """Yields arrays of REPORT, each valid until the next. `is_last` ends every connection afterwards."""
        while True:
            done = _track(self._table, packets, is_last)
            count = self.counters["reports"]
            yield self._table.reports[:count]
            if count < _BATCH:
                return
            packets = packets[done:]

    @property
    def clock(self) -> int:
        return int(self.counters["clock"])

    def share_used(self) -> float:
        return float(self.counters["lengths"].sum() / len(self._table.connections))


@kernel
def _track(table: _Table, packets: Array, is_last: bool) -> int:
    """Works until the reports are full. Returns how many packets were taken in."""
    state, connections = table.state[0], table.connections
    state.reports = 0
    for number in range(len(packets)):
        packet = packets[number]
        if number % _PACKETS_AHEAD == 0:
            _look_ahead(table, packets[number : number + _PACKETS_AHEAD])
        if packet.clock >= (state.tick + 1) * TICK_LENGTH:
            _pass_time(table, packet.clock // TICK_LENGTH)
        if state.reports >= _BATCH:
            return number
        state.clock = max(state.clock, packet.clock)
        state.time_offset = packet.time - packet.clock
        if packet.marks & p.TIME_ONLY:
            continue

        fingerprint = state.fingerprints[number % _PACKETS_AHEAD]
        slot = find(table.lookup, connections, fingerprint)
        if packet.marks & p.QUOTED:
            state.quote_matched = slot != ABSENT and _note_complaint(connections[slot])
            continue
        side = 0
        if slot != ABSENT:
            connection = connections[slot]
            side = _side(connection, packet)
            if _is_over(connection, side, packet, state.split_icmp):
                _end(table, slot)
                slot, side = ABSENT, 0
        if slot == ABSENT:
            slot = _allocate(table)
            _begin(connections[slot], packet, fingerprint)
            insert(table.lookup, fingerprint, slot)
            queues.push(state, table.rings, queues.NEW, slot)
            if not packet.marks & p.PIECE:
                state.connections += 1
        connection = connections[slot]
        _update(connection, side, packet, state.quote_matched)
        state.quote_matched = False
        if connection.marks & r.REPORTED and _cannot_wait(connection, side, packet):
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
        state.fingerprints[number] = _fingerprint(state.seed, packet)
        expect(table.lookup, state.fingerprints[number])
    for number in range(len(packets)):
        prefetch(table.connections, likely_slot(table.lookup, state.fingerprints[number]))


@helper
def _fingerprint(seed: int, packet: Record) -> int:
    """The same for both directions, except among pieces."""
    src = mix(seed + packet.src_port, packet.src_high, packet.src_low)
    dst = mix(seed + far_port(packet), packet.dst_high, packet.dst_low)
    if packet.marks & p.PIECE:
        return mix(src, dst, -1 - packet.protocol)
    return mix(seed + packet.protocol, min(src, dst), max(src, dst))


@helper
def _side(connection: Record, packet: Record) -> int:
    same_address = packet.src_low == connection.src_low and packet.src_high == connection.src_high
    return 0 if same_address and packet.src_port == connection.src_port else 1


@helper
def _is_over(connection: Record, side: int, packet: Record, split_icmp: bool) -> bool:
    if packet.clock - connection.start >= SHORTEST_LIFE and packet.clock >= deadline(connection):
        return True
    if is_stream(connection):
        return tcp.starts_anew(connection, side, packet)
    return split_icmp and packet.protocol in (p.ICMP, p.ICMPV6) and not packet.marks & p.PIECE


@helper
def _begin(new: Record, packet: Record, fingerprint: int) -> None:
    new.fingerprint, new.protocol = fingerprint, packet.protocol
    new.src_high, new.src_low, new.src_port = packet.src_high, packet.src_low, packet.src_port
    new.dst_high, new.dst_low, new.dst_port = packet.dst_high, packet.dst_low, far_port(packet)
    new.start = new.last = new.seen = packet.clock
    new.start_time = packet.time
    new.marks = packet.marks | r.SOLICITED | (r.SWAPPED if sent_by_responder(packet) else 0)
    flags = packet.tcp_flags & _OPENING_FLAGS
    if is_stream(new) and (flags in (0, p.FIN) or (flags & p.SYN and flags & (p.FIN | p.RST))):
        new.marks |= r.ODD_FLAGS
    for side in range(2):
        new.bytes[side] = new.packets[side] = new.top[side] = new.sides[side] = 0
        new.fresh_packets[side] = new.fresh_bytes[side] = 0
    new.spoke_at = new.reply_wait = new.turn_bytes = new.reply_bytes = new.turns = new.repeats = 0
    new.oddities = new.urgent = new.complaints = new.outcome = new.holding = 0


@helper
def _update(connection: Record, side: int, packet: Record, solicited: bool) -> None:
    if is_stream(connection):
        tcp.follow(connection, side, packet)
    else:
        connection.last = max(connection.last, packet.clock)
        if packet.marks & p.PIECE:
            connection.packets[1] += packet.seq
            if packet.marks & p.WRONG_FRAGMENT:
                connection.oddities = min(connection.oddities + 1, _MAX_COUNT)
        connection.bytes[side] += packet.payload
        if packet.tcp_flags & p.RST and not connection.packets[side]:
            connection.sides[side] = r.SENT_RST
        if not solicited:
            connection.marks &= ~r.SOLICITED
    connection.seen = max(connection.seen, packet.clock)
    connection.packets[side] += 1
    connection.fresh_packets[side] += 1
    connection.fresh_bytes[side] += packet.length
    connection.complaints = max(connection.complaints - 1, 0)


@helper
def _note_complaint(connection: Record) -> bool:
    """An ICMP error quotes this connection. It is called for unless errors outnumber its packets."""
    connection.marks |= r.COMPLAINED_OF
    connection.complaints = min(connection.complaints + 1, _MAX_COUNT)
    return bool(connection.complaints <= min(connection.packets[0] + connection.packets[1], _MAX_COUNT - 1))


@helper
def _cannot_wait(connection: Record, side: int, packet: Record) -> bool:
    fresh = connection.fresh_packets[side]
    if connection.outcome == r.ANSWERED and is_stream(connection):
        closes = packet.tcp_flags & (p.FIN | p.RST) and not connection.marks & r.CLOSE_REPORTED
        wakes = packet.payload and connection.holding in (r.SILENT, r.WAITING)
        return bool(fresh >= _BUSY_SESSION_PACKETS or wakes or (closes and tcp.is_closed(connection)))
    if fresh >= _BUSY_PACKETS or (packet.marks & p.WRONG_FRAGMENT and connection.oddities == 1):
        return True
    return bool(connection.outcome != r.ANSWERED and outcome(connection) == r.ANSWERED)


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
    prefetch(table.connections, queues.entry_at(state, table.rings, queue, 2 * _VISITS_AHEAD).slot)
    soon = table.connections[queues.entry_at(state, table.rings, queue, _VISITS_AHEAD).slot]
    expect(table.lookup, soon.fingerprint)
    connection = table.connections[slot]
    is_news = queue == queues.NEW or has_news(connection)
    if must_end or connection.marks & r.ENDED or state.clock >= deadline(connection):
        _end(table, slot)
        if is_news or connection.holding != r.NOT_HELD or state.all_finals:
            _report(table, slot, r.FINAL)
        table.free_slots[state.free] = slot
        state.free += 1
        return
    # An idle session is reported each time its age doubles.
    visits = (state.clock - connection.start) // queues.VISITS_APART
    if is_news or (connection.holding != r.NOT_HELD and visits & (visits - 1) == 0):
        _report(table, slot, r.NEWS)
    if connection.outcome != r.ANSWERED or connection.marks & r.CLOSE_REPORTED:
        queue = queues.WEAK
    else:
        queue = queues.ESTABLISHED if is_stream(connection) and connection.packets[1] else queues.FORGEABLE
    queues.push(state, table.rings, queue, slot)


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
