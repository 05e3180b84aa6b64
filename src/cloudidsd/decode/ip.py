"""IPv4 and IPv6 headers."""

from cloudidsd.decode.addresses import IPV4_MAPPED
from cloudidsd.decode.fields import i64, u8, u16, u32
from cloudidsd.decode.packets import BAD_HEADER, CUT_SHORT, TOO_DEEP
from cloudidsd.jit import Array, Record, checked_helper, helper

MAX_EXTENSION_HEADERS = 16

WHOLE = 0
MORE_FRAGMENTS = 1
"""A fragment's place is one number: its id << 16 | its offset in bytes | MORE_FRAGMENTS."""
DIRECT = 0
"""In place of the offset of a source route's last address."""

_V4_SIZE, _V4_LENGTH, _V4_ID, _V4_FRAGMENT, _V4_PROTOCOL, _V4_SRC, _V4_DST = 20, 2, 4, 6, 9, 12, 16
_V6_SIZE, _V6_LENGTH, _V6_NEXT, _V6_SRC, _V6_DST = 40, 4, 6, 8, 24
_HOP_BY_HOP, _ROUTING, _FRAGMENT, _AUTHENTICATION, _DESTINATION = 0, 43, 44, 51, 60
_EXTENSIONS = (_HOP_BY_HOP, _ROUTING, _FRAGMENT, _AUTHENTICATION, _DESTINATION)
_LEAST_EXTENSION, _V6_PLACE = 8, 0xFFF9
_ADDRESS_SIZE = 16
_IPV4_TRANSLATED = -1 << 48


@helper
def is_ipv4(high: int, low: int) -> bool:
    return high == 0 and low >> 32 == IPV4_MAPPED >> 32


@helper
def is_group(high: int, low: int) -> bool:
    """Multicast, or 255.255.255.255."""
    if is_ipv4(high, low):
        return low >> 28 & 15 == 14 or low & 0xFFFFFFFF == 0xFFFFFFFF
    return high >> 56 == -1


@checked_helper
def read_ip(data: Array, at: int, end: int, wire_end: int, packet: Record) -> tuple[int, int, int]:
    """Fill in addresses, protocol and lengths.

    `end` is where the captured bytes stop and `wire_end` where the frame did. Returns the payload's offset,
    the fragment's place, and the offset of a source route's last address.
    """
    if at + _V4_SIZE > end:
        return CUT_SHORT, WHOLE, DIRECT
    version = u8(data, at) >> 4
    if version == 4:
        at, place = _read_v4(data, at, wire_end, packet)
        return at, place, DIRECT
    if version != 6:
        return BAD_HEADER, WHOLE, DIRECT
    if at + _V6_SIZE > end:
        return CUT_SHORT, WHOLE, DIRECT
    packet.src_high, packet.src_low = read_v6_address(data, at + _V6_SRC)
    packet.dst_high, packet.dst_low = read_v6_address(data, at + _V6_DST)
    packet.protocol = u8(data, at + _V6_NEXT)
    # Offloads and jumbograms leave the length at 0.
    packet.payload = u16(data, at + _V6_LENGTH) or wire_end - at - _V6_SIZE
    packet.length = packet.payload + _V6_SIZE
    return read_extensions(data, at + _V6_SIZE, end, packet)


@checked_helper
def read_v6_address(data: Array, at: int) -> tuple[int, int]:
    """::ffff:a.b.c.d becomes ::ffff:0:a.b.c.d, so that an IPv6 packet cannot pass for an IPv4 host's."""
    high, low = i64(data, at), i64(data, at + 8)
    return high, (low ^ IPV4_MAPPED | _IPV4_TRANSLATED) if is_ipv4(high, low) else low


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
def read_extensions(data: Array, at: int, end: int, packet: Record) -> tuple[int, int, int]:
    """Step over IPv6 extension headers, as far as the transport header or the data of a fragment."""
    route_end = DIRECT
    for _ in range(MAX_EXTENSION_HEADERS + 1):
        kind = packet.protocol
        if kind not in _EXTENSIONS:
            return at, WHOLE, route_end
        if packet.payload < _LEAST_EXTENSION:
            return BAD_HEADER, WHOLE, DIRECT
        if at + _LEAST_EXTENSION > end:
            return CUT_SHORT, WHOLE, DIRECT
        units = u8(data, at + 1)
        size = 8 if kind == _FRAGMENT else (units + 2) * 4 if kind == _AUTHENTICATION else (units + 1) * 8
        if size > packet.payload:
            return BAD_HEADER, WHOLE, DIRECT
        packet.protocol = u8(data, at)
        packet.payload -= size
        if kind == _FRAGMENT and u16(data, at + 2) & _V6_PLACE:
            return at + size, u32(data, at + 4) << 16 | u16(data, at + 2) & _V6_PLACE, route_end
        source_routed = kind == _ROUTING and u8(data, at + 2) == 0 and u8(data, at + 3) > 0
        if source_routed and size > _ADDRESS_SIZE and at + size <= end:
            route_end = at + size - _ADDRESS_SIZE
        at += size
    return TOO_DEEP, WHOLE, DIRECT
