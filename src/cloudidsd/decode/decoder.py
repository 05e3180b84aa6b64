"""Batches of frames to batches of packets."""

import logging
from collections.abc import Iterator, Sequence

import numpy as np

from cloudidsd.capture.frames import NO_TIME, Frames
from cloudidsd.decode.addresses import Network
from cloudidsd.decode.clock import CLOCK_FIELDS, read_clock
from cloudidsd.decode.copies import new_copies
from cloudidsd.decode.fragments import new_reassembly
from cloudidsd.decode.layers import MOST_FROM_ONE_FRAME, Workspace, read_layers, start_packet
from cloudidsd.decode.links import READABLE_LINK_TYPES
from cloudidsd.decode.packets import PACKET, SKIPS, TIME_ONLY, UNKNOWN_LINK_TYPE
from cloudidsd.decode.trust import address_ranges
from cloudidsd.jit import Array, Record, bound, checked_kernel
from cloudidsd.tables import new_seed, prefetch

_log = logging.getLogger(__name__)

_BATCH, _FRAMES_AHEAD = 8192, 8
_MOST_LINK_TYPES_NAMED = 16
_MAX_FRAME, _USUAL_HEADERS = 1 << 30, 64

_STATE = np.dtype(
    [
        *CLOCK_FIELDS,
        ("seed", "i8"),
        ("packets", "i8"),
        ("ip_packets", "i8"),
        ("bytes", "i8"),
        ("skips", "i8", (len(SKIPS),)),
        ("saw_unknown_link", "?"),
    ],
    align=True,
)


class Decoder:
    def __init__(self, tunnel_sources: Sequence[Network]) -> None:
        self._space = Workspace(
            np.zeros(1, _STATE),
            address_ranges(tunnel_sources),
            new_reassembly(),
            new_copies(),
            np.zeros(_BATCH + MOST_FROM_ONE_FRAME + 1, PACKET),
        )
        self.fragment_cache = self._space.reassembly.cache
        self.heads = self._space.reassembly.heads
        """The first bytes of reassembled datagrams."""
        self.counters: Record = self._space.state[0]
        self.counters["seed"] = new_seed()
        self._named: set[int] = set()
        self._decode = bound(_decode, self._space)

    def open_tunnels_from(self, sources: Sequence[Network]) -> None:
        self._space = self._space._replace(trusted=address_ranges(sources))
        self._decode = bound(_decode, self._space)

    def decode(self, frames: Frames) -> Iterator[Array]:
        """Yields arrays of PACKET, each valid until the next."""
        index = frames.index
        while True:
            done, count = self._decode(frames.data, index, frames.clock)
            yield self._space.packets[:count]
            index = index[done:]
            if not len(index):
                break
        if self.counters["saw_unknown_link"]:
            self.counters["saw_unknown_link"] = False
            self._name_unknown_link_types(frames.index)

    def skipped(self) -> dict[str, int]:
        return dict(zip(SKIPS, self.counters["skips"].tolist(), strict=True))

    def _name_unknown_link_types(self, index: Array) -> None:
        unreadable = set(np.unique(index["link_type"]).tolist()) - READABLE_LINK_TYPES - self._named
        for link_type in sorted(unreadable)[: _MOST_LINK_TYPES_NAMED - len(self._named)]:
            self._named.add(link_type)
            _log.warning("link type %d cannot be read; its packets are counted and skipped", link_type)


@checked_kernel
def _decode(space: Workspace, data: Array, frames: Array, live_time: int) -> tuple[int, int]:
    """Returns how many frames were read and how many packets were written."""
    state, count = space.state[0], 0
    for number in range(len(frames)):
        if count >= _BATCH:
            return number, count
        frame, coming = frames[number], frames[min(number + _FRAMES_AHEAD, len(frames) - 1)].offset
        prefetch(data, coming)
        prefetch(data, coming + _USUAL_HEADERS)
        clock, time = read_clock(state, frame.time)
        state.packets += 1
        state.bytes += frame.length
        end = min(frame.offset + frame.captured, len(data))
        wire_end = max(end, frame.offset + min(frame.length, _MAX_FRAME))
        count, skip = read_layers(
            space, count, clock, time, data, frame.link_type, frame.offset, end, wire_end
        )
        if skip < 0:
            state.skips[len(SKIPS) + skip] += 1
            state.saw_unknown_link |= skip == UNKNOWN_LINK_TYPE

    if live_time != NO_TIME:
        clock, time = read_clock(state, live_time)
        start_packet(space.packets[count], clock, time, 0, TIME_ONLY)
        count += 1
    return len(frames), count
