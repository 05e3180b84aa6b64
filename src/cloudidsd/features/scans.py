"""A source's tries at one host, which show a vertical scan, and at one port, which show a horizontal one.

Whatever else the source does stays out of these windows. They begin when it tries a second endpoint.
"""

import numpy as np

from cloudidsd.connections import reports as r
from cloudidsd.features.snapshots import ANSWERED_PORTS
from cloudidsd.features.windows import add, add_distinct, advance, window_fields
from cloudidsd.jit import Array, Record, helper
from cloudidsd.tables import ABSENT, Cache, claim, fetch_vacancy, find, mix
from cloudidsd.units import HOUR

MAX_SCANS = 16_384
VERTICAL, HORIZONTAL = range(2)
FIRST_CLIENT_PORT = 32_768

COUNTERS = ("misses", "tries", "packets", "work", "answers", "expired", "near", "high_ports")
MISSES, TRIES, PACKETS, WORK, ANSWERS, EXPIRED, NEAR, HIGH_PORTS = range(len(COUNTERS))
_WORTH = 4 * HOUR

SCAN = np.dtype(
    [
        *window_fields(len(COUNTERS)),
        ("place", "i8"),  # of its latest miss
        ("answered_ports", "u2", (ANSWERED_PORTS,)),
        ("answers", "u1"),
    ],
    align=True,
)


@helper
def scan_key(source_key: int, axis: int, high: int, low: int, port: int) -> int:
    return mix(source_key, high, low) if axis == VERTICAL else mix(source_key + 1, port, 0)


@helper
def bring_up(cache: Cache, scans: Array, key: int, report: Record, may_begin: bool) -> int:
    """The slot, with its windows at this report's moment. ABSENT if it has none and may not begin."""
    if may_begin:
        slot, is_new = claim(cache, key, report.clock, _WORTH)
    else:
        slot, is_new = find(cache.lookup, cache.keys, key), False
    if slot != ABSENT:
        advance(scans[slot], report, is_new, TRIES)
        if is_new:
            fetch_vacancy(cache, scans, report.clock)
            scans[slot].place = scans[slot].answers = 0
    return slot


@helper
def count_miss(scan: Record, axis: int, report: Record, port: int, missed_before: int) -> None:
    """Near is the same source port at one host, and the same /16 or /64 for one port."""
    add_distinct(scan, MISSES, missed_before)
    add_distinct(scan, HIGH_PORTS, missed_before if port >= FIRST_CLIENT_PORT else report.clock)
    add(scan, EXPIRED, 1 if report.marks & r.EXPIRED else 0)
    place = report.src_port + 1 if axis == VERTICAL else report.dst_high or report.dst_low >> 16
    add(scan, NEAR, 1 if place == scan.place else 0)
    scan.place = place


@helper
def note_answer(owner: Record, port: int) -> None:
    for position in range(owner.answers):
        if owner.answered_ports[position] == port:
            return
    if owner.answers == ANSWERED_PORTS:
        for position in range(1, ANSWERED_PORTS):
            owner.answered_ports[position - 1] = owner.answered_ports[position]
        owner.answers -= 1
    owner.answered_ports[owner.answers] = port
    owner.answers += 1
