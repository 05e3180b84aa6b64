"""A target's failed connections, kept apart by how they fail.

A flood fails in one way. A busy server's lost queries and the Internet's stray probes mostly fail in others.
"""

import numpy as np

from cloudidsd.connections import reports as r
from cloudidsd.features.traits import is_server_port
from cloudidsd.features.windows import add, add_distinct, advance, take_back, window_fields
from cloudidsd.jit import Array, Record, helper
from cloudidsd.units import NEVER

WAYS = ("none", "unasked", "half_open", "at_service", "elsewhere")
NONE, _UNASKED, _HALF_OPEN, _AT_SERVICE, _ELSEWHERE = range(len(WAYS))

COUNTERS = ("connections", "packets", "sources")
CONNECTIONS, PACKETS, SOURCES = range(len(COUNTERS))
FAILURES = np.dtype(window_fields(len(COUNTERS), "i8"), align=True)


@helper
def way_of(report: Record, outcome: int) -> int:
    if outcome in (r.ANSWERED, r.RELATED):
        return NONE
    if outcome == r.STRAY or report.midstream:
        return _UNASKED
    if outcome == r.HALF_OPEN:
        return _HALF_OPEN
    return _AT_SERVICE if is_server_port(report) else _ELSEWHERE


@helper
def forget(ways: Array) -> None:
    """For a new target. Each window empties when it is next brought up."""
    for way in range(NONE + 1, len(ways)):
        for window in range(len(ways[way].begins)):
            ways[way].begins[window] = NEVER


@helper
def count_failure(ways: Array, report: Record, troubled_before: int) -> None:
    way = way_of(report, report.outcome)
    if way != NONE:
        advance(ways[way], report, False, PACKETS)
        add(ways[way], PACKETS, report.fresh_packets)
        if report.occasion & r.FIRST:
            add(ways[way], CONNECTIONS, 1)
            add_distinct(ways[way], SOURCES, troubled_before)
    elif not report.occasion & r.FIRST and report.outcome_before not in (r.ANSWERED, r.RELATED):
        before = way_of(report, report.outcome_before)
        for counter in (CONNECTIONS, PACKETS, SOURCES):  # a late answer
            take_back(ways[before], counter, report.start + r.OPENING_TIME)
