"""The rare parts of a capture, which say how to read its records: file, section and interface headers."""

import struct

import numpy as np

from cloudidsd.capture.records import (
    BAD_INTERFACE,
    BAD_LENGTH,
    BLOCK_BODY,
    BLOCK_SIZE,
    INTERFACE,
    LAST_SECOND,
    MAX_BLOCK,
    MIN_BLOCK,
    PCAPNG,
    SECTION_BLOCK,
    TOO_LARGE,
    WORD,
)
from cloudidsd.errors import InputError
from cloudidsd.jit import Array
from cloudidsd.units import SECOND

MAX_INTERFACES = 65_536
MICROSECONDS = 1_000_000
MAX_TICKS = np.iinfo(np.uint64).max

PCAP_HEADER = "IHHiIII"
LINK_TYPE_MASK = 0xFFFF  # the bits above it describe a frame check sequence
PCAP_FORMS = {
    # magic: ticks in a second, size of a record's header
    0xA1B2C3D4: (MICROSECONDS, 16),
    0xA1B23C4D: (SECOND, 16),
    0xA1B2CD34: (MICROSECONDS, 24),
}
SECTION_MAGIC = SECTION_BLOCK.to_bytes(WORD)
SECTION_ORDERS = {b"\x1a\x2b\x3c\x4d": ">", b"\x4d\x3c\x2b\x1a": "<"}
INTERFACE_BODY = "HxxI"
END_OF_OPTIONS, RESOLUTION_OPTION, OFFSET_OPTION = 0, 9, 14
BINARY_RESOLUTION = 0x80

FAULTS = {
    TOO_LARGE: f"is damaged, or has a record above the limit of {MAX_BLOCK >> 20} MiB",
    BAD_LENGTH: "is damaged: the lengths in a block disagree",
    BAD_INTERFACE: "is damaged: a packet names an interface that was not declared",
}


class Layout:
    """How the records that follow are to be read."""

    def __init__(self) -> None:
        self.known = False
        self.record_header = PCAPNG
        self.order = "<"
        self._interfaces = np.empty(MAX_INTERFACES, INTERFACE)
        self._count = 0

    @property
    def interfaces(self) -> Array:
        return self._interfaces[: self._count]

    def read_header(self, data: memoryview) -> int:
        """Takes in the header at the start of `data` and returns its size, or 0 if some of it is missing."""
        if len(data) < WORD:
            return 0
        if data[:WORD] == SECTION_MAGIC or (self.known and self.record_header == PCAPNG):
            return self._read_block(data)
        for order in "<>":
            if form := PCAP_FORMS.get(struct.unpack_from(order + "I", data)[0]):
                return self._read_pcap_header(data, order, *form)
        raise InputError("is not a pcap or pcapng capture (plain, gzip, zstd, xz or lz4)")

    def _read_pcap_header(self, data: memoryview, order: str, per_second: int, record_header: int) -> int:
        header = struct.Struct(order + PCAP_HEADER)
        if len(data) < header.size:
            return 0
        *_, snap_length, link_type = header.unpack_from(data)
        self.known, self.order, self.record_header, self._count = True, order, record_header, 0
        self._add_interface(link_type & LINK_TYPE_MASK, snap_length, per_second, 0)
        return header.size

    def _read_block(self, data: memoryview) -> int:
        if len(data) < MIN_BLOCK:
            return 0
        starts_section = data[:WORD] == SECTION_MAGIC
        order = SECTION_ORDERS.get(bytes(data[BLOCK_BODY:MIN_BLOCK])) if starts_section else self.order
        if order is None:
            raise InputError("is damaged: a section has no byte-order mark")
        size: int = struct.unpack_from(order + "I", data, BLOCK_SIZE)[0]
        if size > MAX_BLOCK:
            raise InputError(FAULTS[TOO_LARGE])
        if len(data) < size:
            return 0
        if size < MIN_BLOCK or size % WORD or data[size - WORD : size] != data[BLOCK_SIZE:BLOCK_BODY]:
            raise InputError(FAULTS[BAD_LENGTH])
        if starts_section:
            self.known, self.order, self.record_header, self._count = True, order, PCAPNG, 0
        else:
            try:
                self._read_interface(data[BLOCK_BODY : size - WORD])
            except struct.error as error:
                raise InputError(FAULTS[BAD_LENGTH]) from error
        return size

    def _read_interface(self, body: memoryview) -> None:
        link_type, snap_length = struct.unpack_from(self.order + INTERFACE_BODY, body)
        per_second, offset = MICROSECONDS, 0
        options = body[struct.calcsize(INTERFACE_BODY) :]
        while options:
            code, size = struct.unpack_from(self.order + "HH", options)
            value, options = options[WORD : WORD + size], options[WORD + size + -size % WORD :]
            if code == END_OF_OPTIONS:
                break
            if code == RESOLUTION_OPTION:
                (power,) = struct.unpack("B", value)
                per_second = 2 ** (power - BINARY_RESOLUTION) if power & BINARY_RESOLUTION else 10**power
            elif code == OFFSET_OPTION:
                (offset,) = struct.unpack(self.order + "q", value)
        if per_second > MAX_TICKS or abs(offset) > LAST_SECOND:
            raise InputError("is damaged: an interface has an impossible clock")
        self._add_interface(link_type, snap_length, per_second, offset)

    def _add_interface(self, link_type: int, snap_length: int, per_second: int, offset: int) -> None:
        if self._count == MAX_INTERFACES:
            raise InputError(f"has more interfaces than the limit of {MAX_INTERFACES:,}")
        tick = 0 if SECOND % per_second else SECOND // per_second
        last_tick = min((LAST_SECOND - max(offset, 0)) * per_second, MAX_TICKS)
        clock = per_second, tick, last_tick, offset * SECOND
        self._interfaces[self._count] = (*clock, link_type, snap_length)
        self._count += 1
