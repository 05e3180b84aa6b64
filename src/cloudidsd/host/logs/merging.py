"""Traffic and the logs of the same time, as one stream."""

from collections.abc import Iterable, Iterator

import numpy as np

from cloudidsd.capture.frames import Frames
from cloudidsd.connections.records import RECORD
from cloudidsd.jit import Array
from cloudidsd.units import FOREVER, MILLISECOND

_STRIDE = 200 * MILLISECOND  # a line may come so late, so that not every line cuts a batch of frames
_NO_RECORDS = np.zeros(0, RECORD)


class _Logged:
    def __init__(self, batches: Iterator[Array]) -> None:
        self._batches, self._rows = batches, next(batches, None)

    @property
    def next_time(self) -> int:
        return FOREVER if self._rows is None else int(self._rows["time"][0])

    def until(self, time: int) -> Iterator[tuple[Array, Array]]:
        while self._rows is not None and self.next_time <= time:
            cut = int(np.searchsorted(self._rows["time"], time, "right"))
            yield _NO_RECORDS, self._rows[:cut]
            self._rows = self._rows[cut:] if cut < len(self._rows) else next(self._batches, None)


def with_logs(
    traffic: Iterable[Frames | tuple[Array, Array]], logs: Iterator[Array]
) -> Iterator[Frames | tuple[Array, Array]]:
    """`traffic` is frames, or Zeek's records and exchanges."""
    logged = _Logged(logs)
    for batch in traffic:
        parts = [batch.index] if isinstance(batch, Frames) else list(batch)
        times = [np.maximum.accumulate(part["time"]) for part in parts]
        while any(map(len, parts)):
            yield from logged.until(min(int(each[0]) for each in times if len(each)))
            cuts = [int(np.searchsorted(each, logged.next_time + _STRIDE)) for each in times]
            first, *others = (part[:cut] for part, cut in zip(parts, cuts, strict=True))
            yield Frames(batch.data, first) if isinstance(batch, Frames) else (first, others[0])
            parts, times = (
                [each[cut:] for each, cut in zip(some, cuts, strict=True)] for some in (parts, times)
            )
    yield from logged.until(FOREVER)
