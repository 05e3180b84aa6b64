"""Amounts that are summed over a period, and worth a note each time that they have grown by an eighth."""

import numpy as np

from cloudidsd.jit import Array, Record, helper
from cloudidsd.tables import ABSENT, Cache, claim, find
from cloudidsd.units import HOUR

METER = np.dtype([("since", "i8"), ("amount", "i8"), ("before", "i8"), ("mark", "i8"), ("noted_at", "i8")])


@helper
def add(keys: Cache, meters: Array, key: int, row: Record, amount: int, period: int) -> int:
    """Returns the meter's slot. A period begins with its first amount."""
    slot, is_new = claim(keys, key, row.clock, period)
    meter = meters[slot]
    if is_new or abs(row.time - meter.since) >= period:
        meter.before = 0 if is_new else meter.amount
        meter.since, meter.amount, meter.mark = row.time, 0, 0
    meter.amount += amount
    return slot


@helper
def is_due(meter: Record, now: int, least: int) -> bool:
    return bool(meter.amount >= least and (meter.amount > meter.mark or now - meter.noted_at >= HOUR))


@helper
def set_noted(meter: Record, now: int) -> None:
    meter.mark, meter.noted_at = meter.amount + meter.amount // 8, now


@helper
def lately(keys: Cache, meters: Array, key: int) -> int:
    """The larger of this period's amount and the last one's."""
    slot = find(keys.lookup, keys.keys, key)
    return 0 if slot == ABSENT else int(max(meters[slot].amount, meters[slot].before))
