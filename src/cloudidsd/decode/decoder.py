"""Batches of frames to batches of packets."""

import logging
from collections.abc import Iterator, Sequence

import numpy as np

from cloudidsd.capture.frames import NO_TIME, Frames
from cloudidsd.decode.addresses import Network
from cloudidsd.decode.clock import CLOCK_FIELDS, read_clock
from cloudidsd.decode.fragments import Reassembly, add_fragment, new_reassembly
from cloudidsd.decode.ip import WHOLE, read_extensions, read_ip
from cloudidsd.decode.links import READABLE_LINK_TYPES, find_ip, link_payload
from cloudidsd.decode.packets import (
    BAD_HEADER,
    CARRIER,
    CUT_SHORT,
    NOT_IP,
    PACKET,
    PIECE,
    SKIPS,
    TIME_ONLY,
    TOO_DEEP,
    TOO_MANY_FRAGMENTS,
    TUNNELLED,
    UNKNOWN_LINK_TYPE,
)
from cloudidsd.decode.transport import is_icmp_error, read_quote, read_transport
from cloudidsd.decode.tunnels import MAX_TUNNEL_DEPTH, address_ranges, comes_from, is_carrier, tunnel_payload
from cloudidsd.jit import Array, Record, checked_kernel, helper
from cloudidsd.tables import new_seed

_log = logging.getLogger(__name__)

_BATCH = 8192
# A piece at each depth, the packet, and the one that it quotes.
_MOST_FROM_ONE_FRAME = MAX_TUNNEL_DEPTH + 4
_MOST_LINK_TYPES_NAMED = 16
_MAX_FRAME = 1 << 30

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
        self._state = np.zeros(1, _STATE)
        self._state["seed"] = new_seed()
        self._reassembly = new_reassembly()
        self.fragment_cache = self._reassembly.cache
        self._packets = np.zeros(_BATCH + _MOST_FROM_ONE_FRAME, PACKET)
        self._named: set[int] = set()
        self.counters: Record = self._state[0]
        self.open_tunnels_from(tunnel_sources)

    def open_tunnels_from(self, sources: Sequence[Network]) -> None:
        self._tunnel_sources = address_ranges(sources)

    def decode(self, frames: Frames) -> Iterator[Array]:
        """Yields arrays of PACKET, each valid until the next."""
        index = frames.index
        while True:
            done, count = _decode(
                frames.data,
                index,
                frames.clock,
                self._tunnel_sources,
                self._reassembly,
                self._state,
                self._packets,
            )
            yield self._packets[:count]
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
def _decode(
    batch: Array,
    frames: Array,
    live_time: int,
    tunnel_sources: Array,
    reassembly: Reassembly,
    states: Array,
    packets: Array,
) -> tuple[int, int]:
    """Returns how many frames were read and how many packets were written."""
    state, count = states[0], 0
    for number in range(len(frames)):
        if count >= _BATCH:
            return number, count
        frame = frames[number]
        clock, time = read_clock(state, frame.time)
        state.packets += 1
        state.bytes += frame.length
        data, in_batch = batch, True
        end = min(frame.offset + frame.captured, len(batch))
        wire_end = max(end, frame.offset + min(frame.length, _MAX_FRAME))
        kind, at = link_payload(data, frame.offset, end, frame.link_type)
        if at == UNKNOWN_LINK_TYPE:
            state.saw_unknown_link = True

        # While the inside of a tunnel is read, its carrier waits in packets[count], to stand if that fails.
        carriers = 0
        for depth in range(MAX_TUNNEL_DEPTH + 1):
            ip_at = at = find_ip(data, kind, at, end)
            if at < 0:
                break
            if depth == 0:
                state.ip_packets += 1
            packet = packets[count + carriers]
            _start(packet, clock, time, ip_at, TUNNELLED if depth else 0)
            at, place = read_ip(data, at, end, wire_end, packet)
            if at < 0 and packet.length == 0:
                break
            if at >= 0:
                end, wire_end = min(end, at + packet.payload), at + packet.payload
                packet.header_length = min(at, end) - ip_at if in_batch else 0

            if place != WHOLE:
                packets[count] = packet
                packets[count + 1] = packet
                piece, packet = packets[count], packets[count + 1]
                piece.marks |= PIECE
                count, carriers = count + 1, 0
                at, end = add_fragment(reassembly, state.seed, data, at, end, place, piece, packet)
                if at < 0:
                    at = at if at == TOO_MANY_FRAGMENTS else 0
                    break
                data, in_batch, wire_end = reassembly.heads, False, at + packet.payload
                packet.header_length = 0
                if packet.src_high:
                    at, _ = read_extensions(data, at, end, packet)

            if at >= 0:
                at = read_transport(data, at, end, packet)
            if at < 0:
                if not carriers and (at != CUT_SHORT or end == wire_end):
                    # A flood of broken packets is still a flood.
                    packet.marks |= PIECE
                    count += 1
                break
            if in_batch:
                packet.header_length = min(at, end) - ip_at
            if carriers:
                packets[count] = packet
                packet, carriers = packets[count], 0

            if not is_carrier(packet):
                if is_icmp_error(packet.protocol, packet.src_port):
                    packets[count + 1] = packet
                    if read_quote(data, at, end, packet):
                        count += 1
                    else:
                        packets[count] = packets[count + 1]
                count += 1
                break
            packet.marks |= CARRIER
            carriers = 1
            if not comes_from(packet, tunnel_sources):
                break
            kind, at = tunnel_payload(data, at, end, packet)
        else:
            at = TOO_DEEP
        count += carriers
        if at < 0 and not (carriers and at in (NOT_IP, BAD_HEADER)):
            state.skips[len(SKIPS) + at] += 1

    if live_time != NO_TIME:
        clock, time = read_clock(state, live_time)
        _start(packets[count], clock, time, 0, TIME_ONLY)
        count += 1
    return len(frames), count


@helper
def _start(packet: Record, clock: int, time: int, header_at: int, marks: int) -> None:
    packet.clock, packet.time, packet.header_at, packet.marks = clock, time, header_at, marks
    packet.seq = packet.ack = packet.length = packet.header_length = 0
    packet.src_port = packet.dst_port = packet.tcp_flags = 0
