"""The order in which connections are visited, and evicted.

Every connection waits in exactly one first-in, first-out queue. All entries of a queue wait equally long,
so its head is the next one due, and a packet never has to move an entry.
"""

import numpy as np

from cloudidsd.connections.reports import OPENING_TIME, TICK_LENGTH
from cloudidsd.jit import Array, Record, helper
from cloudidsd.units import FOREVER, SECOND

VISITS_APART = 5 * SECOND

# Forged packets can make answered datagrams, and sessions of which only one side is seen.
# An unsettled session is established, but is looked at again sooner.
QUEUES = 5
NEW, WEAK, FORGEABLE, UNSETTLED, ESTABLISHED = range(QUEUES)
_SECOND_LOOK = 8 * TICK_LENGTH

_ENTRY = np.dtype([("slot", "i4"), ("due", "i2")])  # the tick, modulo 2**16
QUEUE_FIELDS = [("heads", "i8", (QUEUES,)), ("lengths", "i8", (QUEUES,))]


def new_rings(capacity: int) -> Array:
    """One for each queue. Unlike a linked list, a ring tells at once who comes a few places later."""
    return np.zeros((QUEUES, 1 << (capacity - 1).bit_length()), _ENTRY)


@helper
def entry_at(state: Record, rings: Array, queue: int, place: int) -> Record:
    """Place 0 is the head. Past the end are stale entries, whose slots are still within the table."""
    return rings[queue, (state.heads[queue] + place) & (rings.shape[1] - 1)]


@helper
def push(state: Record, rings: Array, queue: int, slot: int) -> None:
    entry = entry_at(state, rings, queue, state.lengths[queue])
    entry.slot = slot
    wait = OPENING_TIME if queue == NEW else _SECOND_LOOK if queue == UNSETTLED else VISITS_APART
    entry.due = state.tick + 1 + wait // TICK_LENGTH
    state.lengths[queue] += 1


@helper
def pop(state: Record, rings: Array, queue: int) -> int:
    slot: int = entry_at(state, rings, queue, 0).slot
    state.heads[queue] += 1
    state.lengths[queue] -= 1
    return slot


@helper
def next_due(state: Record, rings: Array) -> tuple[int, int]:
    """The queue whose head is due first, and the tick at which it is."""
    first, soonest = NEW, FOREVER
    for queue in range(QUEUES):
        if state.lengths[queue]:
            due = state.tick + np.int16(entry_at(state, rings, queue, 0).due - state.tick)
            if due < soonest:
                first, soonest = queue, due
    return first, soonest


@helper
def weakest(state: Record, capacity: int) -> int:
    """The queue to evict from. A class that fills most of the table gives way, so that none goes unseen."""
    if state.lengths[ESTABLISHED] + state.lengths[UNSETTLED] > capacity - capacity // 4:
        return ESTABLISHED if state.lengths[ESTABLISHED] > state.lengths[UNSETTLED] else UNSETTLED
    if state.lengths[FORGEABLE] > capacity // 8:
        return FORGEABLE
    if state.lengths[WEAK]:
        return WEAK
    return NEW
