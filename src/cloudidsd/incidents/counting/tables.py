"""The table in which a detection counts exchanges. A request here is any of them.

A row with enough evidence is handed out half a second after the request that changed it. So a page load is
judged whole, and the cost of judging follows the number of clients, not of requests.
"""

from typing import Any, NamedTuple

import numpy as np

from cloudidsd.connections.records import CONNECTION_FIELDS
from cloudidsd.jit import Array, Record, helper
from cloudidsd.tables import Cache, claim, mix, new_cache, new_seed
from cloudidsd.units import FOREVER, SECOND

DELAY = SECOND // 2
_MARKS = 1 << 18
SALT = 0x2545F4914F6CDD1D  # fixed, so that the same traffic gives the same result

_STATE = np.dtype([("seed", "i8"), ("head", "i8"), ("tail", "i8")])


def row_type(counts: int, *fields: tuple[Any, ...]) -> np.dtype[Any]:
    """Its connection is that of the latest request that was evidence."""
    common = [
        ("run", "i8"),  # tells this run of requests from every other
        ("view", "i8"),  # 0 for packets, or else which log
        ("first_asked", "i8"),
        ("last_asked", "i8"),
        ("halved_at", "i8"),
        ("held_until", "i8"),  # it is not handed out before this clock
        ("is_unproven", "?"),
        ("counts", "f4", (counts,)),  # they halve as they age
    ]
    return np.dtype([*CONNECTION_FIELDS, *common, *fields], align=True)


class Table(NamedTuple):
    cache: Cache
    rows: Array
    """With a blank one at the end."""
    due: Array
    """The clock at which each row is handed out, or 0."""
    queue: Array
    marks: Array
    """Tags of what has been seen. The latest takes an older one's place."""
    state: Array

    @property
    def waiting(self) -> int:
        return int(self.state["tail"][0] - self.state["head"][0])

    @property
    def next_due(self) -> int:
        return int(self.due[self.queue[self.state["head"][0] % len(self.queue)]]) if self.waiting else FOREVER


def new_table(capacity: int, row: np.dtype[Any]) -> Table:
    due, queue, marks = np.zeros(capacity, np.int64), np.zeros(capacity, np.int32), np.zeros(_MARKS, np.int32)
    state = np.array([(new_seed(), 0, 0)], _STATE)
    return Table(new_cache(capacity), np.zeros(capacity + 1, row), due, queue, marks, state)


@helper
def client_of(request: Record, key: int, seed: int) -> int:
    return mix(mix(seed, request.src_high, request.src_low), key, 0)


@helper
def begin_run(rows: Array, slot: int, request: Record, key: int) -> None:
    rows[slot] = rows[len(rows) - 1]
    row = rows[slot]
    row.run = mix(key + request.asked_at, request.src_high, request.src_low)
    row.first_asked = row.halved_at = request.asked_at


@helper
def slot_of_run(table: Table, key: int, request: Record, pause: int, half_life: int) -> int:
    """The row of this client and key. After a pause it begins anew.

    Times are the requests' own, since a log may come in bursts.
    """
    slot, is_new = claim(table.cache, client_of(request, key, table.state[0].seed), request.clock, pause)
    row = table.rows[slot]
    if is_new or abs(request.asked_at - row.last_asked) > pause:
        begin_run(table.rows, slot, request, key)
    while request.asked_at - row.halved_at > half_life:
        row.halved_at += half_life
        halve(row)
    row.last_asked = max(row.last_asked, request.asked_at)
    return slot


@helper
def halve(row: Record) -> None:
    """What is left is as if the run had begun half as long ago."""
    row.first_asked += max(row.last_asked - row.first_asked, 0) // 2
    for count in range(len(row.counts)):
        row.counts[count] /= 2


@helper
def is_marked(marks: Array, first: int, second: int) -> bool:
    mark = mix(SALT, first, second)
    return bool(marks[mark & (_MARKS - 1)] == mark >> 33)


@helper
def mark_as_new(marks: Array, first: int, second: int) -> bool:
    """Whether this pair had no mark yet."""
    mark = mix(SALT, first, second)
    is_new: bool = marks[mark & (_MARKS - 1)] != mark >> 33
    marks[mark & (_MARKS - 1)] = mark >> 33
    return is_new


@helper
def keep_example(row: Record, request: Record) -> None:
    row.clock, row.time, row.start, row.last = request.clock, request.time, request.start, request.time
    row.src_high, row.src_low, row.src_port = request.src_high, request.src_low, request.src_port
    row.dst_high, row.dst_low, row.dst_port = request.dst_high, request.dst_low, request.dst_port
    row.src_bytes, row.dst_bytes = request.src_bytes, request.dst_bytes
    row.protocol, row.state = request.protocol, request.state
    # To block the client that a proxy names would stop nothing.
    row.proven = request.proven and not (request.is_proxied or row.is_unproven)


@helper
def schedule(table: Table, slot: int, clock: int) -> None:
    if not table.due[slot]:
        state = table.state[0]
        table.due[slot], table.queue[state.tail % len(table.queue)] = clock + DELAY, slot
        state.tail += 1


@helper
def hand_out(table: Table, before: int, out: Array, count: int) -> int:
    """Appends the rows that fall due before this clock."""
    state = table.state[0]
    while state.head < state.tail:
        slot = table.queue[state.head % len(table.queue)]
        due = table.due[slot]
        if due >= before:
            break
        state.head, table.due[slot] = state.head + 1, 0
        if table.rows[slot].held_until > due:
            schedule(table, slot, due)
        else:
            out[count] = table.rows[slot]
            out[count].time, out[count].clock = out[count].time + due - out[count].clock, due
            count += 1
    return count


def share(part: Array, whole: Array) -> Array:
    shares: Array = part / np.maximum(whole, 1e-6)
    return shares


def pace(count: Array, rows: Array) -> Array:
    """A second. Logs tell time only to the second."""
    paces: Array = count / ((rows["last_asked"] - rows["first_asked"]) / SECOND + 1)
    return paces
