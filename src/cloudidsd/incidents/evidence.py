"""The first packets of an incident: their headers, and nothing of their payload."""

import struct

import numpy as np

from cloudidsd.decode.links import LINK_RAW
from cloudidsd.decode.packets import PACKET, QUOTED, SYN, TCP, TIME_ONLY
from cloudidsd.incidents.observation import Observation
from cloudidsd.incidents.party import Address
from cloudidsd.jit import Array, Record, checked_kernel, helper, kernel
from cloudidsd.units import SECOND

MAX_PACKETS = 100
_RECENT = 1 << 14
_HEADER_BYTES = 96
_SEARCHES = 50

_KEPT = np.dtype([("packet", PACKET), ("header", "u1", (_HEADER_BYTES,))], align=True)
_NANOSECOND_PCAP = struct.pack("<IHHiIII", 0xA1B23C4D, 2, 4, 0, 0, _HEADER_BYTES, LINK_RAW)
_PAIR, _FROM_SOURCE, _TO_TARGET = range(3)


class RecentHeaders:
    """A verdict comes some tenths of a second after its packets, so the latest headers are kept at hand."""

    def __init__(self) -> None:
        self.kept = np.zeros(_RECENT, _KEPT)
        self.total = 0

    def warm_up(self) -> None:
        _search(self.kept, 0, 0, 0, (0, 0), (0, 0), 0, _PAIR, 0, np.empty(0, np.int64))

    def keep(self, data: Array, packets: Array) -> None:
        self.total = _keep(data, packets, self.kept, self.total)


class Evidence:
    def __init__(self) -> None:
        self._records: dict[int, bytes] = {}
        self._searches = self._handed_over = 0

    def gather(self, recent: RecentHeaders, seen: Observation, by_target: bool, since: int) -> None:
        room = MAX_PACKETS - len(self._records)
        if not room or self._searches == _SEARCHES:
            return
        self._searches += 1
        is_snapshot = len(seen.row) > 0
        is_one_of_many = is_snapshot and seen["failed"] and not seen["wrong_fragment"]
        scope = (_TO_TARGET if by_target else _FROM_SOURCE) if is_one_of_many else _PAIR
        flags = SYN * (is_snapshot and seen.protocol == TCP and not (seen["midstream"] or seen["fragments"]))
        first = max(recent.total - _RECENT, max(self._records, default=-1) + 1)
        found = np.empty(room, np.int64)
        count = _search(
            recent.kept, first, recent.total, since, seen.src, seen.dst, seen.protocol, scope, flags, found
        )
        for number in found[:count].tolist():
            packet, header = recent.kept[number % _RECENT]
            seconds, nanoseconds = divmod(int(packet["time"]), SECOND)
            kept = header[: packet["header_length"]].tobytes()
            length = max(int(packet["length"]), len(kept))
            self._records[number] = (
                struct.pack("<4I", seconds % (1 << 32), nanoseconds, len(kept), length) + kept
            )

    def news(self) -> bytes:
        """All of it as a pcap file, if there is more than last time."""
        if len(self._records) == self._handed_over:
            return b""
        self._handed_over = len(self._records)
        return _NANOSECOND_PCAP + b"".join(self._records.values())


@checked_kernel
def _keep(data: Array, packets: Array, kept: Array, total: int) -> int:
    for number in range(len(packets)):
        packet = packets[number]
        if packet.header_length > 0 and not packet.marks & (QUOTED | TIME_ONLY):
            entry = kept[total % _RECENT]
            entry.packet = packet
            _copy(data[packet.header_at : packet.header_at + packet.header_length], entry.header)
            total += 1
    return total


@helper
def _copy(source: Array, target: Array) -> None:
    for offset in range(min(len(source), _HEADER_BYTES)):
        target[offset] = source[offset]


@kernel
def _search(
    kept: Array,
    first: int,
    stop: int,
    since: int,
    src: Address,
    dst: Address,
    protocol: int,
    scope: int,
    flags: int,
    found: Array,
) -> int:
    count = 0
    for number in range(first, stop):
        packet = kept[number % _RECENT].packet
        if count == len(found) or packet.time < since or packet.protocol != protocol:
            continue
        from_source, to_target = _is_from(packet, src), _is_to(packet, dst)
        is_alike = packet.tcp_flags & flags == flags and (
            (scope == _FROM_SOURCE and from_source) or (scope == _TO_TARGET and to_target)
        )
        if is_alike or (from_source and to_target) or (_is_from(packet, dst) and _is_to(packet, src)):
            found[count] = number
            count += 1
    return count


@helper
def _is_from(packet: Record, address: Address) -> bool:
    return bool(packet.src_high == address[0] and packet.src_low == address[1])


@helper
def _is_to(packet: Record, address: Address) -> bool:
    return bool(packet.dst_high == address[0] and packet.dst_low == address[1])
