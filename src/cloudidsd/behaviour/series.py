"""A series: the latest check-ins of a host with one service of a peer, or the latest bursts of a session."""

import numpy as np

from cloudidsd.jit import Record, helper
from cloudidsd.protocols.exchanges import BURST_PAUSE
from cloudidsd.units import HOUR, MILLISECOND, MINUTE

LENGTH = 16
LEAST_CHECK_INS = 12
LEAST_COMMANDS = 3
LONGEST_GAP = 3 * HOUR
"""A longer silence ends a series."""
YOUNG = 2 * LENGTH
_LONGEST_WAIT = 10 * MINUTE
_NEAR, _MOST = 0.65, 0.8
_MAX_INT = (1 << 31) - 1

BY_PEER, IS_TEXT, IS_CROWDED = (1 << n for n in range(3))
"""The peer spoke first; it began with text; more connections began within it, which `sent` leaves out."""

CHECK_IN = np.dtype(
    [("at", "i8"), ("length_ms", "i4"), ("sent", "i4"), ("received", "i4"), ("marks", "i4")], align=True
)
SERIES = np.dtype(
    [
        ("began", "i8"),
        ("count", "i8"),
        ("commands", "i8"),  # bursts that the peer began, each of another size than its last
        ("command_bytes", "i8"),
        ("noted_at", "i8"),
        ("counted_at", "i8"),  # as a peer of its host
        ("latest", CHECK_IN, (LENGTH,)),  # newest first
    ],
    align=True,
)


@helper
def restart(series: Record) -> None:
    series.count = series.commands = series.command_bytes = series.noted_at = 0


@helper
def add(series: Record, at: int, sent: int, received: int, marks: int) -> bool:
    """Whether this is a new check-in. Records come at a connection's end, and so not in order."""
    latest = series.latest
    if series.count and abs(at - latest[0].at) > LONGEST_GAP + latest[0].length_ms * MILLISECOND:
        if at < latest[0].at and at > series.began:
            return False
        restart(series)
    held, place = min(series.count, LENGTH), 0
    while place < held and latest[place].at > at + BURST_PAUSE:
        place += 1
    if place < held and at < latest[place].at + latest[place].length_ms * MILLISECOND + BURST_PAUSE:
        near = latest[place]
        near.length_ms = min(max(near.length_ms, (at - near.at) // MILLISECOND), _MAX_INT)
        near.marks |= IS_CROWDED
        return False
    if place == LENGTH:
        return False
    for position in range(min(held, LENGTH - 1), place, -1):
        latest[position] = latest[position - 1]
    new = latest[place]
    new.at, new.length_ms, new.marks = at, 0, marks
    new.sent, new.received = min(sent, _MAX_INT), min(received, _MAX_INT)
    series.began = min(series.began, at) if series.count else at
    series.count += 1
    return True


@helper
def is_young(series: Record) -> bool:
    return bool(series.count <= YOUNG)


@helper
def is_even(series: Record) -> bool:
    """Whether most gaps are near their mean, as a timer's are and those of users' requests are not."""
    latest, gaps, near = series.latest, min(series.count, LENGTH) - 1, 0
    mean = (latest[0].at - latest[gaps].at) / gaps
    for position in range(gaps):
        near += abs(latest[position].at - latest[position + 1].at - mean) <= _NEAR * mean
    return bool(near >= _MOST * gaps)


@helper
def is_due(series: Record, now: int) -> bool:
    """A young series is looked at on every other check-in, and an old one ever more seldom."""
    if is_young(series):
        return bool(series.count >= LEAST_CHECK_INS and series.count % 2 == 0)
    return bool(abs(now - series.noted_at) >= min((now - series.began) // 8, _LONGEST_WAIT))
