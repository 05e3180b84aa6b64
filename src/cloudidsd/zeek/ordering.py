"""The rows of all files in the order in which their events ended.

Zeek writes a row when it is done with a connection, up to some minutes after the last packet.
"""

import heapq
import logging
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from cloudidsd.incidents.wording import counted, span
from cloudidsd.units import FOREVER, HOUR, MINUTE, NEVER
from cloudidsd.zeek.files import LogFile
from cloudidsd.zeek.parsing import Table, tables

log = logging.getLogger(__name__)

DISORDER = 15 * MINUTE
MOST_HELD = 1 << 20
BATCH = 8192
_LEAST_SORTED = 1 << 15
_LAST_ROWS = 101

Batch = dict[str, pa.Table]
"""By log."""


def in_order(files: Sequence[tuple[int, LogFile]], on_progress: Callable[[int], None]) -> Iterator[Batch]:
    """Each file comes with its first time, and is opened only then. The one furthest behind is read on."""
    readers = [(time, number, tables(file, on_progress)) for number, (time, file) in enumerate(files)]
    heapq.heapify(readers)
    held = _Held()
    while readers:
        _, number, reader = readers[0]
        if (part := next(reader, None)) is None:
            heapq.heappop(readers)
        elif len(table := part[1]):
            held.add(part)
            reached = int(np.median(table["time"][-_LAST_ROWS:].to_numpy()))
            heapq.heapreplace(readers, (reached, number, reader))
        if readers and held.is_worth_sorting:
            yield from held.release(readers[0][0] - DISORDER)
    yield from held.release(FOREVER)
    if held.late:
        late = counted(held.late, "row")
        log.warning(
            "%s came over %s out of order, and were taken as late; sort the logs by ts", late, span(HOUR)
        )


class _Held:
    def __init__(self) -> None:
        self.late = 0
        self._parts: list[tuple[int, Table]] = []
        """Each with its earliest time."""
        self._left_over = self._new = 0
        self._released = NEVER

    def add(self, part: Table) -> None:
        times = part[1]["time"].to_numpy()
        self._parts.append((int(times.min()), part))
        self._new += len(times)
        self.late += int(np.count_nonzero(times < self._released - HOUR))

    @property
    def is_worth_sorting(self) -> bool:
        return self._new >= max(self._left_over, _LEAST_SORTED)

    def release(self, before: int) -> Iterator[Batch]:
        excess = sum(len(table) for _, (_, table) in self._parts) - MOST_HELD // 2
        ordered = self._take_in_order(FOREVER if excess > 0 else before)
        if not ordered:
            return
        own_times = {name: table["time"].to_numpy() for name, table in ordered.items()}
        times = np.sort(np.concatenate(list(own_times.values())), kind="stable")
        count = max(int(np.searchsorted(times, before)), excess)
        done = dict.fromkeys(ordered, 0)
        while (taken := sum(done.values())) < count:
            self._released = max(self._released, last := int(times[min(taken + BATCH, count) - 1]))
            # Very many rows of one moment are still taken a batch at a time.
            stops = {
                name: min(int(np.searchsorted(own, last, "right")), done[name] + BATCH)
                for name, own in own_times.items()
            }
            yield {
                name: ordered[name][done[name] : stop] for name, stop in stops.items() if stop > done[name]
            }
            done = stops
        self._parts[:0] = [
            (int(own_times[name][at]), (name, ordered[name][at:]))
            for name, at in done.items()
            if at < len(ordered[name])
        ]
        self._left_over, self._new = len(times) - sum(done.values()), 0

    def _take_in_order(self, before: int) -> Batch:
        """The parts that have any row before this time."""
        due: dict[str, list[pa.Table]] = {}
        for earliest, (name, table) in self._parts:
            if earliest < before:
                due.setdefault(name, []).append(table)
        self._parts = [each for each in self._parts if each[0] >= before]
        return {name: pa.concat_tables(parts).sort_by("time") for name, parts in due.items()}
