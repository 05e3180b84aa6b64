"""The order in which connections are visited, and evicted.

Every connection waits in exactly one first-in, first-out queue. All entries of a queue wait equally long,
so its head is the next one due, and a packet never has to move an entry.
"""

from typing import Any, NamedTuple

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
_PAGE_BITS = 9
_WITHIN_PAGE = (1 << _PAGE_BITS) - 1
QUEUE_FIELDS = [("heads", "i8", (QUEUES,)), ("lengths", "i8", (QUEUES,)), ("pages_in_use", "i8")]


class Rings(NamedTuple):
    """Unlike a linked list, a ring tells at once who comes a few places later.

    Any one queue may hold every connection, so all take their pages from one stock.
    """

    entries: Array
    pages: Array
    """For each queue, where in `entries` its pages begin."""
    stock: Array
    """The same for the spare pages, from `pages_in_use` on."""


def new_rings(capacity: int) -> Rings:
    pages = (capacity >> _PAGE_BITS) + 2 * QUEUES  # a queue's first and last may be all but empty
    return Rings(
        np.zeros(pages << _PAGE_BITS, _ENTRY),
        np.zeros((QUEUES, 1 << pages.bit_length()), np.uint32),
        np.arange(pages, dtype=np.uint32) << _PAGE_BITS,
    )


@helper
def _page_at(rings: Rings, position: int) -> Any:
    return np.uint64(position >> _PAGE_BITS & rings.pages.shape[1] - 1)


@helper
def entry_at(state: Record, rings: Rings, queue: int, place: int) -> Record:
    """Place 0 is the head. Past the end are stale entries, whose slots are still within the table."""
    position = state.heads[queue] + place
    return rings.entries[rings.pages[queue, _page_at(rings, position)] + np.uint64(position & _WITHIN_PAGE)]


@helper
def push(state: Record, rings: Rings, queue: int, slot: int) -> None:
    tail = state.heads[queue] + state.lengths[queue]
    if not tail & _WITHIN_PAGE:
        rings.pages[queue, _page_at(rings, tail)] = rings.stock[state.pages_in_use]
        state.pages_in_use += 1
    entry = entry_at(state, rings, queue, state.lengths[queue])
    entry.slot = slot
    wait = OPENING_TIME if queue == NEW else _SECOND_LOOK if queue == UNSETTLED else VISITS_APART
    entry.due = state.tick + 1 + wait // TICK_LENGTH
    state.lengths[queue] += 1


@helper
def pop(state: Record, rings: Rings, queue: int) -> int:
    slot: int = entry_at(state, rings, queue, 0).slot
    if state.heads[queue] & _WITHIN_PAGE == _WITHIN_PAGE:
        state.pages_in_use -= 1
        rings.stock[state.pages_in_use] = rings.pages[queue, _page_at(rings, state.heads[queue])]
    state.heads[queue] += 1
    state.lengths[queue] -= 1
    return slot


@helper
def next_due(state: Record, rings: Rings) -> tuple[int, int]:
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
