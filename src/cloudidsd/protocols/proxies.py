"""Whom a proxy speaks for: X-Forwarded-For, and the PROXY header in both versions."""

from cloudidsd.decode.addresses import IPV4_MAPPED
from cloudidsd.decode.fields import i64, u8, u16, u32
from cloudidsd.decode.trust import is_among
from cloudidsd.jit import Array, Record, checked_helper, checked_routine
from cloudidsd.protocols import text
from cloudidsd.protocols.text import COLON, COMMA, DOT, NOWHERE, SPACE

_VERSION_1 = text.words(b"proxy tcp4 ", b"proxy tcp6 ", b"proxy unknown")
_VERSION_2, _VERSION_2_SIZE = 0x0D0A0D0A000D0A51, 16
_PROXIED, _OVER_IPV4, _OVER_IPV6 = 0x21, 1, 2
_OPEN, _CLOSE = b"[]"
_GROUPS = 8


@checked_routine
def read_address(data: Array, at: int, end: int) -> tuple[bool, int, int]:
    """Whether the range is an address, with or without a port, and its two halves."""
    if at < end and u8(data, at) == _OPEN:
        return _read_ipv6(data, at + 1, text.find(data, at, end, _CLOSE))
    address, after = _read_ipv4(data, at, end)
    if address == NOWHERE:
        return _read_ipv6(data, at, end)
    if after < end and u8(data, after) == COLON:
        after = text.number(data, after + 1, end, 10)[1]
    return after == end, 0, IPV4_MAPPED | address


@checked_routine
def _read_ipv4(data: Array, at: int, end: int) -> tuple[int, int]:
    address = 0
    for part in range(4):
        value, at = text.number(data, at + (1 if part else 0), end, 10)
        if not 0 <= value <= 255 or (part < 3 and (at >= end or u8(data, at) != DOT)):
            return NOWHERE, at
        address = address << 8 | value
    return address, at


@checked_routine
def _read_ipv6(data: Array, at: int, end: int) -> tuple[bool, int, int]:
    high = low = head_high = head_low = groups = 0
    gap = NOWHERE
    while at < end and groups < _GROUPS:
        if at + 1 < end and u16(data, at) == COLON << 8 | COLON and gap == NOWHERE:
            gap, head_high, head_low, high, low, at = groups, high, low, 0, 0, at + 2
            continue
        if groups and gap != groups:
            if u8(data, at) != COLON:
                return False, 0, 0
            at += 1
        value, after = _read_ipv4(data, at, end)
        if value != NOWHERE and after == end:
            high, low = _append(high, low, value >> 16)
            groups, value = groups + 1, value & 0xFFFF
        else:
            value, after = text.number(data, at, min(end, at + 4), 16)
            if value == NOWHERE:
                return False, 0, 0
        high, low = _append(high, low, value)
        groups, at = groups + 1, after
    for _ in range(_GROUPS - gap):
        head_high, head_low = _append(head_high, head_low, 0)
    is_whole = groups == _GROUPS if gap == NOWHERE else groups < _GROUPS
    return at == end and is_whole, head_high | high, head_low | low


@checked_helper
def _append(high: int, low: int, group: int) -> tuple[int, int]:
    return _shifted(high) | low >> 48 & 0xFFFF, _shifted(low) | group


@checked_helper
def _shifted(half: int) -> int:
    """By one group, as a signed 64-bit number."""
    return ((half & 0xFFFFFFFFFFFF ^ 1 << 47) - (1 << 47)) << 16


@checked_routine
def forwarded_for(data: Array, at: int, end: int, proxies: Array) -> tuple[bool, int, int]:
    """The last address of the list that is no proxy's, or else its first. What is before it may be made up.

    Returns False if an entry on the way there is no address.
    """
    while True:
        start = end
        while start > at and u8(data, start - 1) != COMMA:
            start -= 1
        first, last = text.trim(data, start, end)
        is_address, high, low = read_address(data, first, last)
        if not is_address or start == at or not is_among(high, low, proxies):
            return is_address, high, low
        end = start - 1


@checked_routine
def read_header(dialogue: Record, data: Array, at: int, span: Record) -> int:
    """Where a PROXY header ends, or `at` if there is none. Only a configured proxy's is believed."""
    is_address, high, low, after = False, 0, 0, at
    version, start = text.match(data, at, span.end, _VERSION_1)
    if version != NOWHERE:
        end, after = text.line(data, at, span)
        stop = text.find(data, start, end, SPACE)
        if stop < end:
            is_address, high, low = read_address(data, start, stop)
    elif at + _VERSION_2_SIZE <= span.end and i64(data, at) == _VERSION_2:
        start, family = at + _VERSION_2_SIZE, u8(data, at + 13) >> 4
        after = start + u16(data, at + 14)
        room = min(after, span.end) - start if u8(data, at + 12) == _PROXIED else 0
        if family == _OVER_IPV4 and room >= 4:
            is_address, low = True, IPV4_MAPPED | u32(data, start)
        elif family == _OVER_IPV6 and room >= 16:
            is_address, high, low = True, i64(data, start), i64(data, start + 8)
    if is_address and span.is_from_proxy and not dialogue.is_proxied:
        dialogue.is_proxied, dialogue.client_high, dialogue.client_low = True, high, low
    return after
