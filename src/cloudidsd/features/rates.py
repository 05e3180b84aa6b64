"""A target's last 1.6 s, tick by tick.

A window tells how much came. This tells whether it keeps coming, which parts a young flood from a burst.
"""

from typing import Any

from cloudidsd.connections import reports as r
from cloudidsd.jit import Record, helper
from cloudidsd.units import SECOND

_TICKS, _COUNTERS = 16, 4
CONNECTIONS, FAILED, PACKETS, UNRETRIED = range(_COUNTERS)
RATE_FIELDS: list[tuple[Any, ...]] = [("tick", "i8"), ("by_tick", "i4", (_TICKS, _COUNTERS))]

YOUNG = 7
"""The ticks that hold the connections of the last second."""
_STEADY, _STEP = 6, 2
_OVERDUE = 8  # ticks after its first report, by when a real client has repeated its SYN


@helper
def _tick_of(clock: int) -> int:
    return (clock + r.TICK_LENGTH - 1) // r.TICK_LENGTH


@helper
def advance_rates(target: Record, clock: int, is_new: bool) -> None:
    now = _tick_of(clock)
    for ago in range(_TICKS if is_new else min(now - target.tick, _TICKS)):
        for counter in range(_COUNTERS):
            target.by_tick[(now - ago) % _TICKS, counter] = 0
    target.tick = now


@helper
def count(target: Record, counter: int, amount: int) -> None:
    target.by_tick[target.tick % _TICKS, counter] += amount


@helper
def take_back_rate(target: Record, counter: int, start: int) -> None:
    """Undo what the first report of a connection counted, if that is still held."""
    tick = _tick_of(start + r.OPENING_TIME + 1)
    if 0 <= target.tick - tick < _TICKS and target.by_tick[tick % _TICKS, counter]:
        target.by_tick[tick % _TICKS, counter] -= 1


@helper
def total(target: Record, counter: int, clock: int, newest: int, ticks: int) -> int:
    """Over some ticks, of which the newest is so many ago."""
    last, amount = _tick_of(clock) - newest, 0
    for tick in range(last - ticks + 1, min(last, target.tick) + 1):
        amount += target.by_tick[tick % _TICKS, counter]
    return amount


@helper
def pace(target: Record, counter: int, clock: int) -> int:
    """The rate a second in the slowest third of the last 0.6 s, or 0 if it has not lasted that long."""
    if not total(target, counter, clock, _STEADY - 1, 1):
        return 0
    least = total(target, counter, clock, 0, _STEP)
    for newest in range(_STEP, _STEADY, _STEP):
        least = min(least, total(target, counter, clock, newest, _STEP))
    return least * (SECOND // (_STEP * r.TICK_LENGTH))


@helper
def overdue(target: Record, clock: int) -> int:
    return total(target, UNRETRIED, clock, _OVERDUE, _TICKS - _OVERDUE)
