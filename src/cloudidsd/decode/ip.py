"""IPv4 and IPv6 headers."""

from cloudidsd.decode.addresses import IPV4_MAPPED
from cloudidsd.decode.fields import i64, u8, u16, u32
from cloudidsd.decode.packets import BAD_HEADER, CUT_SHORT, TOO_DEEP
from cloudidsd.jit import Array, Record, checked_helper

MAX_EXTENSION_HEADERS = 16

WHOLE = 0
MORE_FRAGMENTS = 1
"""A fragment's place is one number: its id << 16 | its offset in bytes | MORE_FRAGMENTS."""

_V4_SIZE, _V4_LENGTH, _V4_ID, _V4_FRAGMENT, _V4_PROTOCOL, _V4_SRC, _V4_DST = 20, 2, 4, 6, 9, 12, 16
_V6_SIZE, _V6_LENGTH, _V6_NEXT, _V6_SRC, _V6_DST = 40, 4, 6, 8, 24
_HOP_BY_HOP, _ROUTING, _FRAGMENT, _AUTHENTICATION, _DESTINATION = 0, 43, 44, 51, 60
_EXTENSIONS = (_HOP_BY_HOP, _ROUTING, _FRAGMENT, _AUTHENTICATION, _DESTINATION)


@checked_helper
def read_ip(data: Array, at: int, end: int, wire_end: int, packet: Record) -> tuple[int, int]:
    """Fill in addresses, protocol and lengths. Returns the payload's offset and the fragment's place.

    `end` is where the captured bytes stop and `wire_end` where the frame did.
    """
    if at + _V4_SIZE > end:
        return CUT_SHORT, WHOLE
    version = u8(data, at) >> 4
    if version == 4:
        return _read_v4(data, at, wire_end, packet)
    if version != 6:
        return BAD_HEADER, WHOLE
    if at + _V6_SIZE > end:
        return CUT_SHORT, WHOLE
    packet.src_high, packet.src_low = i64(data, at + _V6_SRC), i64(data, at + _V6_SRC + 8)
    packet.dst_high, packet.dst_low = i64(data, at + _V6_DST), i64(data, at + _V6_DST + 8)
    packet.protocol = u8(data, at + _V6_NEXT)
    # Offloads and jumbograms leave the length at 0.
    packet.payload = u16(data, at + _V6_LENGTH) or wire_end - at - _V6_SIZE
    packet.length = packet.payload + _V6_SIZE
    return read_extensions(data, at + _V6_SIZE, end, packet)


@checked_helper
def _read_v4(data: Array, at: int, wire_end: int, packet: Record) -> tuple[int, int]:
    size = (u8(data, at) & 15) * 4
    length = u16(data, at + _V4_LENGTH) or wire_end - at  # 0 under offload
    if size < _V4_SIZE or length < size:
        return BAD_HEADER, WHOLE
    packet.src_high, packet.src_low = 0, IPV4_MAPPED | u32(data, at + _V4_SRC)
    packet.dst_high, packet.dst_low = 0, IPV4_MAPPED | u32(data, at + _V4_DST)
    packet.protocol = u8(data, at + _V4_PROTOCOL)
    packet.length, packet.payload = length, length - size
    field = u16(data, at + _V4_FRAGMENT)
    place = (field & 0x1FFF) << 3 | (field >> 13 & MORE_FRAGMENTS)
    return at + size, (u16(data, at + _V4_ID) << 16 | place) if place else WHOLE


@checked_helper
def read_extensions(data: Array, at: int, end: int, packet: Record) -> tuple[int, int]:
    """Step over IPv6 extension headers, as far as the transport header or the data of a fragment."""
    for _ in range(MAX_EXTENSION_HEADERS):
        kind = packet.protocol
        if kind not in _EXTENSIONS:
            return at, WHOLE
        if at + 8 > end:
            return CUT_SHORT, WHOLE
        units = u8(data, at + 1)
        size = 8 if kind == _FRAGMENT else (units + 2) * 4 if kind == _AUTHENTICATION else (units + 1) * 8
        if size > packet.payload:
            return BAD_HEADER, WHOLE
        packet.protocol = u8(data, at)
        packet.payload -= size
        if kind == _FRAGMENT and u16(data, at + 2) & 0xFFF9:
            return at + size, u32(data, at + 4) << 16 | u16(data, at + 2) & 0xFFF9
        source_routed = kind == _ROUTING and u8(data, at + 2) == 0 and u8(data, at + 3) > 0
        if source_routed and units >= 2 and at + size <= end:
            packet.dst_high, packet.dst_low = i64(data, at + size - 16), i64(data, at + size - 8)
        at += size
    return TOO_DEEP, WHOLE
