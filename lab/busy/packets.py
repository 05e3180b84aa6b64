"""Packets as arrays of headers, and their merging into the product's frames."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from cloudidsd.capture.frames import FRAME, MAX_BATCH, Frames
from cloudidsd.units import SECOND

WORDS = 24
"""Each packet has a slot of this many 32-bit words."""
BODY = 10
"""The word at which the IP header ends, whichever its version."""
SKIP, CAPTURED, LENGTH, BY_CLIENT = range(4)
EPOCH = 1_700_000_000 * SECOND
_RAW_IP = 101
_SLICE = 100_000


@dataclass(frozen=True, slots=True)
class Packets:
    """In order of time, which is in seconds since the sensor started."""

    time: np.ndarray
    slots: np.ndarray
    facts: np.ndarray
    """Columns: the slot's bytes before the packet, bytes captured, length, whether the client sent it."""
    begins: float
    """When the first was sent, even if that was before the sensor started."""

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, part: slice) -> Self:
        return Packets(self.time[part], self.slots[part], self.facts[part], self.begins)


class Activity(NamedTuple):
    name: str
    chunks: Iterator[Packets]
    """No chunk begins before the one that it follows."""
    begins: float = -np.inf
    """Its first chunk is not made until the simulation gets here."""


def join(parts: Sequence[Packets]) -> Packets:
    if len(parts) == 1:
        return parts[0]
    time, slots, facts = _concatenated(parts)
    order = time.argsort(kind="stable")
    return Packets(time[order], slots.take(order, 0), facts.take(order, 0), min(p.begins for p in parts))


def _concatenated(parts: Sequence[Packets]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    slots = np.concatenate([part.slots for part in parts], dtype=">u4")
    return np.concatenate([p.time for p in parts]), slots, np.concatenate([p.facts for p in parts])


def ip_size(addresses: np.ndarray) -> int:
    return 40 if addresses[0, 0] else 20


def write_ip(slots: np.ndarray, src: np.ndarray, dst: np.ndarray, protocol: int, end: int = BODY) -> None:
    """An IP header that ends at that word, but for its length. Checksums stay 0, as under offload."""
    if ip_size(src) == 20:
        slots[:, end - 4], slots[:, end - 3] = 0x4000, 64 << 24 | protocol << 16
        slots[:, end - 2], slots[:, end - 1] = src[:, 1], dst[:, 1]
    else:
        slots[:, end - 10], slots[:, end - 9] = 6 << 28, protocol << 8 | 64
        slots[:, end - 8 : end - 4] = src.astype(">u8", order="C").view(">u4")
        slots[:, end - 4 : end] = dst.astype(">u8", order="C").view(">u4")


def write_length(slots: np.ndarray, header: int, carried: np.ndarray | int, end: int = BODY) -> None:
    if header == 20:
        slots[:, end - 5] = 0x45 << 24 | carried + header
    else:
        slots.view(">u2")[:, 2 * (end - 9)] = carried


def finish(time, slots, header: int, captured, carried, by_client, begins: float) -> Packets:
    """`captured` and `carried` are the bytes after the IP header."""
    write_length(slots, header, carried)
    facts = np.empty((len(time), 4), np.int32)
    facts[:, SKIP], facts[:, BY_CLIENT] = 4 * BODY - header, by_client
    facts[:, CAPTURED], facts[:, LENGTH] = captured + header, carried + header
    return Packets(time, slots, facts, begins)


def seen(time: np.ndarray) -> np.ndarray:
    """The positions of the times at which the sensor was running, in order."""
    late = np.flatnonzero(time >= 0)
    return late[time[late].argsort()]


def merge(
    activities: Iterable[Activity], seconds: float, watch: Callable[[str, Packets], None] | None = None
) -> Iterator[Frames]:
    """Their packets up to `seconds`, a slice of time at once. `watch` is shown each chunk."""
    queue = [(activity.begins, number, activity) for number, activity in enumerate(activities)]
    heapq.heapify(queue)
    waiting: list[Packets] = []
    fresh = 0
    while queue and queue[0][0] < seconds:
        horizon, number, activity = heapq.heappop(queue)
        if fresh >= _SLICE:
            yield from _release(waiting, horizon)
            fresh = 0
        if (chunk := next(activity.chunks, None)) is None:
            continue
        heapq.heappush(queue, (max(horizon, chunk.begins), number, activity))
        if len(chunk := chunk[: chunk.time.searchsorted(seconds)]):
            waiting.append(chunk)
            fresh += len(chunk)
            if watch:
                watch(activity.name, chunk)
    yield from _release(waiting, seconds)


def _release(waiting: list[Packets], until: float) -> Iterator[Frames]:
    cuts = [(chunk, int(chunk.time.searchsorted(until))) for chunk in waiting]
    due = [chunk[:cut] for chunk, cut in cuts if cut]
    waiting[:] = [_rest(chunk, cut) for chunk, cut in cuts if cut < len(chunk)]
    if not due:
        return
    time, slots, facts = _concatenated(due)
    order = time.argsort(kind="stable")
    facts = facts.take(order, 0)
    index = np.empty(len(time), FRAME)
    index["time"] = (time[order] * SECOND).astype(np.int64) + EPOCH
    index["offset"] = order * (4 * WORDS) + facts[:, SKIP]
    index["captured"], index["length"], index["link_type"] = facts[:, CAPTURED], facts[:, LENGTH], _RAW_IP
    data = slots.view(np.uint8).ravel()
    for at in range(0, len(index), MAX_BATCH):
        yield Frames(data, index[at : at + MAX_BATCH])


def _rest(chunk: Packets, cut: int) -> Packets:
    """A short tail is copied, or it would keep its whole chunk in memory."""
    rest = chunk[cut:]
    if rest.time.base is not None and 4 * len(rest) < len(rest.time.base):
        return Packets(rest.time.copy(), rest.slots.copy(), rest.facts.copy(), rest.begins)
    return rest
