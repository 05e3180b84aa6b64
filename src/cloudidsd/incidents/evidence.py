"""The first packets of an incident: their headers, and nothing of their payload."""

import struct

import numpy as np

from cloudidsd.decode.links import LINK_RAW
from cloudidsd.decode.packets import PACKET, QUOTED, SYN, TCP, TIME_ONLY
from cloudidsd.incidents.observation import Observation
from cloudidsd.incidents.party import Address
from cloudidsd.jit import Array, Record, checked_kernel, helper, kernel, widened
from cloudidsd.tables import prefetch, prefetch_bytes
from cloudidsd.units import SECOND

MAX_PACKETS = 100
_RECENT = 1 << 14
_RECORD_HEAD, _HEADER_BYTES = 16, 96
_SEARCHES = 50
_AHEAD = 12
_DISORDER = 10 * SECOND  # among the times of neighbouring packets, at most

_KEPT = np.dtype([("packet", PACKET), ("header", "u1", (_HEADER_BYTES,))], align=True)
_NANOSECOND_PCAP = struct.pack("<IHHiIII", 0xA1B23C4D, 2, 4, 0, 0, _HEADER_BYTES, LINK_RAW)
_PAIR, _FROM_SOURCE, _TO_TARGET = range(3)


class RecentHeaders:
    """A verdict comes some tenths of a second after its packets, so the latest headers are kept at hand."""

    def __init__(self) -> None:
        self.kept = np.zeros(_RECENT, _KEPT)
        self.ends = np.zeros((_RECENT, 2), np.int32)
        """The last bits of each one's source and destination, so that a search need touch few of them."""
        self.total = 0
        self.written = np.zeros(MAX_PACKETS * (_RECORD_HEAD + _HEADER_BYTES), np.uint8)

    def warm_up(self) -> None:
        _search(self.kept, self.ends, 0, 0, 0, (0, 0), (0, 0), 0, _PAIR, 0, 0, self.written)

    def keep(self, data: Array, packets: Array) -> None:
        self.total = _keep(data, packets, self.kept, self.ends, self.total)


class Evidence:
    def __init__(self) -> None:
        self._records = b""
        self._sought: object = None
        self._packets = self._next = self._searches = self._handed_over = 0

    def gather(self, recent: RecentHeaders, seen: Observation, by_target: bool, since: int) -> None:
        room = MAX_PACKETS - self._packets
        if not room or self._searches == _SEARCHES:
            return
        self._searches += 1
        is_snapshot = seen.is_snapshot
        is_one_of_many = is_snapshot and seen["failed"] and not seen["wrong_fragment"]
        scope = (_TO_TARGET if by_target else _FROM_SOURCE) if is_one_of_many else _PAIR
        flags = SYN * (is_snapshot and seen.protocol == TCP and not (seen["midstream"] or seen["fragments"]))
        sought = recent.total, since, seen.src, seen.dst, seen.protocol, scope, flags
        if sought == self._sought:
            return
        first, self._sought = max(recent.total - _RECENT, self._next), sought
        count, last, size = _search(recent.kept, recent.ends, first, *sought, room, recent.written)
        if count:
            self._packets, self._next = self._packets + count, last + 1
            self._records += recent.written[:size].tobytes()

    def news(self) -> bytes:
        """All of it as a pcap file, if there is more than last time."""
        if self._packets == self._handed_over:
            return b""
        self._handed_over = self._packets
        return _NANOSECOND_PCAP + self._records


@checked_kernel
def _keep(data: Array, packets: Array, kept: Array, ends: Array, total: int) -> int:
    for number in range(len(packets)):
        packet, coming = packets[number], packets[min(number + _AHEAD, len(packets) - 1)].header_at
        prefetch_bytes(data, coming, coming + _HEADER_BYTES)
        prefetch(kept, (total + _AHEAD) % _RECENT)
        if packet.header_length > 0 and not packet.marks & (QUOTED | TIME_ONLY):
            entry = kept[total % _RECENT]
            entry.packet = packet
            ends[total % _RECENT, 0], ends[total % _RECENT, 1] = (
                np.int32(packet.src_low),
                np.int32(packet.dst_low),
            )
            # A fixed size is copied at once. What follows the headers is never written out.
            start = data[packet.header_at :]
            if len(start) >= _HEADER_BYTES:
                _copy(start[:_HEADER_BYTES], entry.header)
            else:
                _copy(start, entry.header)
            total += 1
    return total


@helper
def _copy(source: Array, target: Array) -> None:
    for offset in range(min(len(source), _HEADER_BYTES)):
        target[offset] = source[offset]


@kernel
def _search(
    kept: Array,
    ends: Array,
    first: int,
    stop: int,
    since: int,
    src: Address,
    dst: Address,
    protocol: int,
    scope: int,
    flags: int,
    room: int,
    written: Array,
) -> tuple[int, int, int]:
    """Writes pcap records. Returns how many, the number of the last one's packet, and their size."""
    count = last = size = 0
    sought = np.int32(dst[1] if scope == _TO_TARGET else src[1])
    for number in range(_first_from(kept, first, stop, since - _DISORDER), stop):
        place = np.uint64(number & _RECENT - 1)
        if ends[place, 0] != sought and ends[place, 1] != sought:
            continue
        packet = kept[place].packet
        if count == room or packet.time < since or packet.protocol != protocol:
            continue
        from_source, to_target = _is_from(packet, src), _is_to(packet, dst)
        is_alike = packet.tcp_flags & flags == flags and (
            (scope == _FROM_SOURCE and from_source) or (scope == _TO_TARGET and to_target)
        )
        if is_alike or (from_source and to_target) or (_is_from(packet, dst) and _is_to(packet, src)):
            count, last, size = count + 1, number, size + _write_record(kept[place], written[size:])
    return count, last, size


@helper
def _first_from(kept: Array, first: int, stop: int, time: int) -> int:
    while first < stop:
        middle = (first + stop) // 2
        first, stop = (middle + 1, stop) if kept[middle % _RECENT].packet.time < time else (first, middle)
    return first


@helper
def _write_record(entry: Record, record: Array) -> int:
    packet = entry.packet
    size = min(widened(packet.header_length), _HEADER_BYTES)
    words = (packet.time // SECOND, packet.time % SECOND, size, max(widened(packet.length), size))
    for at in range(_RECORD_HEAD):
        record[at] = words[at // 4] >> 8 * (at % 4) & 0xFF
    _copy(entry.header[:size], record[_RECORD_HEAD:])
    return _RECORD_HEAD + size


@helper
def _is_from(packet: Record, address: Address) -> bool:
    return bool(packet.src_high == address[0] and packet.src_low == address[1])


@helper
def _is_to(packet: Record, address: Address) -> bool:
    return bool(packet.dst_high == address[0] and packet.dst_low == address[1])
