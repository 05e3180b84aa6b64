"""The order in which connections are visited, and evicted.

Every connection waits in exactly one first-in, first-out queue. All entries of a queue wait equally long,
so its head is the next one due, and a packet never has to move an entry.
"""

import numpy as np

from cloudidsd.connections.records import OPENING_TIME, TICK_LENGTH
from cloudidsd.jit import Array, Record, helper
from cloudidsd.units import FOREVER, SECOND

VISITS_APART = 5 * SECOND

# Forged packets can make answered datagrams, and sessions of which only one side is seen.
NEW, WEAK, FORGEABLE, ESTABLISHED = range(4)
QUEUES = 4

LINK = np.dtype([("next", "i4"), ("due", "i4")])  # the tick, modulo 2**32
QUEUE_FIELDS = [("heads", "i8", (QUEUES,)), ("tails", "i8", (QUEUES,)), ("lengths", "i8", (QUEUES,))]


@helper
def push(state: Record, links: Array, queue: int, slot: int) -> None:
    links[slot].due = state.tick + 1 + (OPENING_TIME if queue == NEW else VISITS_APART) // TICK_LENGTH
    if state.lengths[queue]:
        links[state.tails[queue]].next = slot
    else:
        state.heads[queue] = slot
    state.tails[queue] = slot
    state.lengths[queue] += 1


@helper
def pop(state: Record, links: Array, queue: int) -> int:
    slot: int = state.heads[queue]
    state.heads[queue] = links[slot].next
    state.lengths[queue] -= 1
    return slot


@helper
def next_due(state: Record, links: Array) -> tuple[int, int]:
    """The queue whose head is due first, and the tick at which it is."""
    first, soonest = NEW, FOREVER
    for queue in range(QUEUES):
        if state.lengths[queue]:
            due = state.tick + np.int32(links[state.heads[queue]].due - state.tick)
            if due < soonest:
                first, soonest = queue, due
    return first, soonest


@helper
def weakest(state: Record, capacity: int) -> int:
    """The queue to evict from. A class that fills most of the table gives way, so that none goes unseen."""
    if state.lengths[ESTABLISHED] > capacity - capacity // 4:
        return ESTABLISHED
    if state.lengths[FORGEABLE] > capacity // 8:
        return FORGEABLE
    if state.lengths[WEAK]:
        return WEAK
    return NEW
