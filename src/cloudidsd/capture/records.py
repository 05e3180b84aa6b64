"""Finds the packet records of a pcap or pcapng stream in a buffer."""

import numpy as np

from cloudidsd.capture.frames import NO_TIME
from cloudidsd.jit import Array, Record, check_range, checked_helper, checked_kernel, helper
from cloudidsd.tables import prefetch
from cloudidsd.units import SECOND

MAX_BLOCK = 16 << 20
"""The largest record or block, as in libpcap. Real frames stay under 512 kB."""
LAST_SECOND = np.iinfo(np.int64).max // SECOND - 1
_FRAMES_AHEAD, _BYTES_AHEAD = 3, 2048

INTERFACE = np.dtype(
    [
        ("ticks_per_second", "u8"),
        ("tick", "u8"),  # in nanoseconds; 0 where that is no whole number
        ("last_tick", "u8"),  # the latest that a time can hold
        ("offset", "i8"),  # nanoseconds to add
        ("link_type", "u4"),
        ("snap_length", "u4"),
    ],
    align=True,
)

# Why indexing stopped.
BATCH_FULL, NEEDS_BYTES, AT_HEADER, TOO_LARGE, BAD_LENGTH, BAD_INTERFACE = range(6)

# A pcap record: seconds, fraction, bytes present, bytes on the wire.
PCAP_FRACTION, PCAP_CAPTURED, PCAP_LENGTH = 4, 8, 12
PCAP_VERSIONS = (0x00020004, 0x00040002, 0x02000400, 0x04000200)  # 2.4, seen in either byte order
PCAP_MAGICS = (0xA1B2C3D4, 0xA1B23C4D, 0xD4C3B2A1, 0x4D3CB2A1)

# A pcapng block: type, size, body, size again.
SECTION_BLOCK, INTERFACE_BLOCK, OLD_PACKET_BLOCK, SIMPLE_BLOCK, PACKET_BLOCK = 0x0A0D0D0A, 1, 2, 3, 6
WORD = 4
BLOCK_SIZE, BLOCK_BODY, MIN_BLOCK = 4, 8, 12
PACKET_TIME_HIGH, PACKET_TIME_LOW, PACKET_CAPTURED, PACKET_LENGTH, PACKET_DATA = 12, 16, 20, 24, 28
SIMPLE_DATA = 12
PCAPNG = 0
"""In place of the size of a pcap record's header."""


@checked_kernel
def index_records(
    data: Array, at: int, record_header: int, big_endian: bool, interfaces: Array, index: Array
) -> tuple[int, int, int]:
    """Fills `index` from `data[at:]`. Returns how many frames, where it stopped, and why."""
    if record_header == PCAPNG:
        return _index_pcapng(data, at, big_endian, interfaces, index)
    return _index_pcap(data, at, record_header, big_endian, interfaces[0], index)


@helper
def read_word(data: Array, at: int, big_endian: bool) -> int:
    check_range(data, at, WORD)
    start = np.uint64(at)
    a, b = np.int64(data[start]), np.int64(data[start + np.uint64(1)])
    c, d = np.int64(data[start + np.uint64(2)]), np.int64(data[start + np.uint64(3)])
    return int(a << 24 | b << 16 | c << 8 | d if big_endian else d << 24 | c << 16 | b << 8 | a)


@checked_helper
def _index_pcap(
    data: Array, at: int, record_header: int, big_endian: bool, interface: Record, index: Array
) -> tuple[int, int, int]:
    for count in range(len(index)):
        if at + record_header > len(data):
            return count, at, NEEDS_BYTES
        seconds, fraction = read_word(data, at, big_endian), read_word(data, at + PCAP_FRACTION, big_endian)
        captured = read_word(data, at + PCAP_CAPTURED, big_endian)
        if captured == 0 and seconds in PCAP_MAGICS and fraction in PCAP_VERSIONS:
            return count, at, AT_HEADER  # files joined with cat
        if captured > MAX_BLOCK - record_header:
            return count, at, TOO_LARGE
        if at + record_header + captured > len(data):
            return count, at, NEEDS_BYTES
        prefetch(data, at + _FRAMES_AHEAD * (record_header + captured))  # a guess, since sizes come in runs
        prefetch(data, at + _BYTES_AHEAD)
        frame = index[count]
        frame["time"] = seconds * SECOND + fraction * np.int64(interface["tick"])
        frame["offset"] = at + record_header
        frame["captured"] = captured
        frame["length"] = max(captured, read_word(data, at + PCAP_LENGTH, big_endian))
        frame["link_type"] = interface["link_type"]
        at += record_header + captured
    return len(index), at, BATCH_FULL


@checked_helper
def _index_pcapng(
    data: Array, at: int, big_endian: bool, interfaces: Array, index: Array
) -> tuple[int, int, int]:
    count = 0
    while count < len(index):
        if at + MIN_BLOCK > len(data):
            return count, at, NEEDS_BYTES
        kind, size = read_word(data, at, big_endian), read_word(data, at + BLOCK_SIZE, big_endian)
        if kind in (SECTION_BLOCK, INTERFACE_BLOCK):
            return count, at, AT_HEADER
        if size > MAX_BLOCK:
            return count, at, TOO_LARGE
        if at + size > len(data):
            return count, at, NEEDS_BYTES
        if size < MIN_BLOCK or size % WORD or read_word(data, at + size - WORD, big_endian) != size:
            return count, at, BAD_LENGTH
        if kind in (PACKET_BLOCK, OLD_PACKET_BLOCK, SIMPLE_BLOCK):
            start = SIMPLE_DATA if kind == SIMPLE_BLOCK else PACKET_DATA
            room = size - start - WORD
            if room < 0:
                return count, at, BAD_LENGTH
            first = read_word(data, at + BLOCK_BODY, big_endian)
            number = 0 if kind == SIMPLE_BLOCK else first
            if kind == OLD_PACKET_BLOCK:  # 16 bits, then a count of drops
                number = first >> 16 if big_endian else first & 0xFFFF
            if number >= len(interfaces):
                return count, at, BAD_INTERFACE
            interface, frame = interfaces[number], index[count]
            if kind == SIMPLE_BLOCK:
                length = first
                captured = min(length, room, interface["snap_length"] or room)
                frame["time"] = NO_TIME
            else:
                length = read_word(data, at + PACKET_LENGTH, big_endian)
                captured = read_word(data, at + PACKET_CAPTURED, big_endian)
                if captured > room:
                    return count, at, BAD_LENGTH
                high = np.uint64(read_word(data, at + PACKET_TIME_HIGH, big_endian))
                low = np.uint64(read_word(data, at + PACKET_TIME_LOW, big_endian))
                frame["time"] = _time(high << np.uint64(32) | low, interface)
            frame["offset"] = at + start
            frame["captured"] = captured
            frame["length"] = max(captured, length)
            frame["link_type"] = interface["link_type"]
            count += 1
        at += size
    return count, at, BATCH_FULL


@helper
def _time(ticks: np.uint64, interface: Record) -> int:
    if ticks > interface["last_tick"]:
        return NO_TIME
    if interface["tick"]:
        since = np.int64(ticks * interface["tick"])
    else:
        per_second = interface["ticks_per_second"]
        fraction = ticks % per_second / per_second
        since = np.int64(ticks // per_second) * SECOND + np.int64(fraction * SECOND)
    return max(int(since + interface["offset"]), NO_TIME)
