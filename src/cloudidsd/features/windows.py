"""Counters over the last seconds, minutes and hours, in fixed space.

Each window has two generations, counted from its owner's first event: the current one, and the whole one
before. So it reaches back between one and two periods, and its counts are exact.
"""

from typing import Any

from cloudidsd.connections import reports as r
from cloudidsd.jit import Record, helper
from cloudidsd.units import HOUR, MINUTE, SECOND

PERIODS = (SECOND, MINUTE, 2 * HOUR)
HORIZONS = ("2s", "2m", "4h")
SECONDS, MINUTES, HOURS = range(len(PERIODS))
_WINDOWS = len(PERIODS)

LANES = 11
"""How many sorts of connection each source and target can have waiting for a snapshot."""


def window_fields(counters: int, kind: str = "i4") -> list[tuple[Any, ...]]:
    return [
        ("since", "i8", (_WINDOWS,)),  # the capture's time at which the owner's main counter last left 0
        ("begins", "i8", (_WINDOWS,)),  # of the current generations
        ("totals", kind, (_WINDOWS, counters)),
        ("older", kind, (_WINDOWS, counters)),  # the part of each total that is in the generation before
    ]


@helper
def advance(owner: Record, report: Record, is_new: bool, main_counter: int) -> None:
    """Bring the windows up to this report's moment."""
    for window in range(_WINDOWS):
        elapsed = report.clock - owner.begins[window]
        if is_new or elapsed >= 2 * PERIODS[window]:
            owner.begins[window] = report.clock
            for counter in range(owner.totals.shape[1]):
                owner.totals[window, counter] = owner.older[window, counter] = 0
        elif elapsed >= PERIODS[window]:
            owner.begins[window] += PERIODS[window]
            for counter in range(owner.totals.shape[1]):
                owner.totals[window, counter] -= owner.older[window, counter]
                owner.older[window, counter] = owner.totals[window, counter]
        if not owner.totals[window, main_counter]:
            owner.since[window] = report.start_time if report.occasion & r.FIRST else report.time


@helper
def add(owner: Record, counter: int, amount: int) -> None:
    for window in range(_WINDOWS):
        _raise(owner, window, counter, amount)


@helper
def _raise(owner: Record, window: int, counter: int, amount: int) -> None:
    """Hours of flood can fill a counter. Then it stays full."""
    before = owner.totals[window, counter]
    owner.totals[window, counter] = before + amount
    owner.totals[window, counter] = max(owner.totals[window, counter], before)


@helper
def add_distinct(owner: Record, counter: int, seen_before: int) -> None:
    """Count a value once, given when it was last seen."""
    for window in range(_WINDOWS):
        if seen_before < owner.begins[window]:
            if seen_before >= owner.begins[window] - PERIODS[window] and owner.older[window, counter] > 0:
                owner.older[window, counter] -= 1
            else:
                _raise(owner, window, counter, 1)


@helper
def take_back(owner: Record, counter: int, counted_at: int) -> None:
    """Undo one count, in the windows that still hold it."""
    for window in range(_WINDOWS):
        if counted_at >= owner.begins[window] - PERIODS[window] and owner.totals[window, counter] > 0:
            owner.totals[window, counter] -= 1
            if counted_at < owner.begins[window]:
                owner.older[window, counter] = max(owner.older[window, counter] - 1, 0)
            owner.older[window, counter] = min(owner.older[window, counter], owner.totals[window, counter])


@helper
def move_holding(owner: Record, report: Record) -> None:
    """Keep the gauges of open sessions. An owner that was evicted in between never goes below 0."""
    if report.holding != report.holding_before:
        owner.holding[report.holding] += 1
        owner.holding[report.holding_before] = max(owner.holding[report.holding_before] - 1, 0)


@helper
def held_open(owner: Record) -> int:
    total = 0
    for holding in range(r.SILENT, r.HOLDINGS):
        total += owner.holding[holding]
    return total
