"""How much of what anyone can forge is followed up. A flood uses up only its own target's budget."""

import numpy as np

from cloudidsd.jit import Array, Record, helper
from cloudidsd.tables import mix

_BUDGETS = 1024
_SEED = 0x2545F4914F6CDD1D  # fixed, so that the same traffic loses the same things


def new_budgets() -> Array:
    """Each is the time up to which it has been spent."""
    return np.zeros(_BUDGETS, np.int64)


@helper
def spend(budgets: Array, ends: Record, port: int, clock: int, cost: int, savings: int) -> bool:
    """Whether it can be afforded. A budget grows with the clock, and holds at most `savings` nanoseconds."""
    budget = mix(_SEED + (port << 8) + ends.protocol, ends.dst_high, ends.dst_low) & _BUDGETS - 1
    spent_until = max(budgets[budget], clock - savings) + cost
    if spent_until <= clock:
        budgets[budget] = spent_until
    return bool(spent_until <= clock)
