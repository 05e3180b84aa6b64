"""The queues, beside plain ones."""

from collections import deque
from random import Random

import numba
import numpy as np
import pytest

from cloudidsd.connections import queues


@numba.njit
def push(states, rings, queue, slot):
    queues.push(states[0], rings, queue, slot)


@numba.njit
def pop(states, rings, queue):
    return queues.pop(states[0], rings, queue)


@pytest.mark.parametrize("capacity", [1, 511, 512, 3000])
def test_full_queues_keep_their_order_while_they_trade_pages(capacity):
    states, rings = np.zeros(1, [*queues.QUEUE_FIELDS, ("tick", "i8")]), queues.new_rings(capacity)
    chance, plain = Random(capacity), [deque() for _ in range(queues.QUEUES)]
    for slot in range(capacity):
        push(states, rings, queues.NEW, slot)
        plain[queues.NEW].append(slot)
    for _ in range(200):
        source, target = chance.choices(range(queues.QUEUES), k=2)
        for _ in range(chance.randint(0, len(plain[source]))):
            slot = plain[source].popleft()
            assert pop(states, rings, source) == slot
            push(states, rings, target, slot)
            plain[target].append(slot)
        assert states["pages_in_use"] <= len(rings.stock)
    assert states["lengths"][0].tolist() == list(map(len, plain))
