"""TCP, UDP and ICMP headers."""

from cloudidsd.decode.fields import u8, u16, u32
from cloudidsd.decode.ip import read_ip
from cloudidsd.decode.packets import (
    BAD_HEADER,
    CUT_SHORT,
    HAS_OPTIONS,
    HTTP_REQUEST,
    HTTP_SWITCH,
    ICMP,
    ICMPV6,
    QUOTED,
    RST,
    SCTP,
    TCP,
    UDP,
    WINDOW_SHUT,
)
from cloudidsd.jit import Array, Record, checked_helper, helper

_TCP_SIZE, _TCP_SEQ, _TCP_ACK, _TCP_OFFSET, _TCP_FLAGS, _TCP_WINDOW = 20, 4, 8, 12, 13, 14
_METHODS = tuple(map(int.from_bytes, (b"GET ", b"POST", b"HEAD", b"PUT ", b"PATC", b"DELE", b"OPTI")))
_HTTP, _SWITCHING, _CAPITAL = int.from_bytes(b"HTTP"), int.from_bytes(b" 101"), ord("A") >> 5
_STATUS, _OPENING_SIZE = 8, 12
_UDP_LENGTH = 4
_SCTP_SIZE, _SCTP_ABORT = 12, 6
_DATAGRAM_SIZE = 8  # UDP and ICMP alike
ICMP_ECHO_REPLIES = {ICMP: 0, ICMPV6: 129}
_ICMP_ERRORS = (3, 4, 5, 11, 12)
_FIRST_ICMPV6_MESSAGE = 128
_TIME_EXCEEDED, _TIME_EXCEEDED_V6 = 11, 3


@checked_helper
def read_transport(data: Array, at: int, end: int, packet: Record) -> int:
    """Fill in ports, flags and the payload's length. Returns the payload's offset."""
    if packet.protocol == TCP:
        if packet.payload < _TCP_SIZE:
            return BAD_HEADER
        if at + _TCP_FLAGS >= end:
            return CUT_SHORT
        size = (u8(data, at + _TCP_OFFSET) >> 4) * 4
        if size < _TCP_SIZE or size > packet.payload:
            return BAD_HEADER
        packet.seq, packet.ack = u32(data, at + _TCP_SEQ), u32(data, at + _TCP_ACK)
        packet.tcp_flags = u8(data, at + _TCP_FLAGS)
        if size > _TCP_SIZE:
            packet.marks |= HAS_OPTIONS
        if at + _TCP_WINDOW + 2 <= end and u16(data, at + _TCP_WINDOW) == 0:
            packet.marks |= WINDOW_SHUT
        if at + size + _OPENING_SIZE <= end:
            packet.marks |= _http_mark(data, at + size)
    elif packet.protocol in (UDP, ICMP, ICMPV6):
        size = _DATAGRAM_SIZE
        if packet.payload < size:
            return BAD_HEADER
        if at + size > end:
            return CUT_SHORT
        if packet.protocol == UDP and u16(data, at + _UDP_LENGTH) >= size:  # 0 in a jumbogram
            packet.payload = min(packet.payload, u16(data, at + _UDP_LENGTH))
    elif packet.protocol == SCTP and at + _SCTP_SIZE < end:
        size = _SCTP_SIZE
        if u8(data, at + size) == _SCTP_ABORT:
            packet.tcp_flags = RST
    else:
        return at
    _read_ports(data, at, packet)
    packet.payload -= size
    return at + size


@checked_helper
def _http_mark(data: Array, at: int) -> int:
    word = u32(data, at)
    if word >> 29 != _CAPITAL:
        return 0
    if word == _HTTP:
        return HTTP_SWITCH if u32(data, at + _STATUS) == _SWITCHING else 0
    return HTTP_REQUEST if word in _METHODS else 0


@checked_helper
def _read_ports(data: Array, at: int, packet: Record) -> None:
    if packet.protocol in (ICMP, ICMPV6):
        packet.src_port, packet.dst_port = u8(data, at), u8(data, at + 1)
    else:
        packet.src_port, packet.dst_port = u16(data, at), u16(data, at + 2)


@helper
def is_icmp_error(protocol: int, icmp_type: int) -> bool:
    if protocol == ICMP:
        return icmp_type in _ICMP_ERRORS
    return protocol == ICMPV6 and icmp_type < _FIRST_ICMPV6_MESSAGE


@helper
def is_time_exceeded(error: Record) -> bool:
    return bool(error.src_port == (_TIME_EXCEEDED if error.protocol == ICMP else _TIME_EXCEEDED_V6))


@checked_helper
def read_quote(data: Array, at: int, end: int, quoted: Record) -> bool:
    """Read the packet that an ICMP error quotes, as far as its ports."""
    at = read_ip(data, at, end, end, quoted)[0]
    if at < 0 or at + 4 > end:
        return False
    quoted.src_port = quoted.dst_port = 0
    if quoted.protocol in (TCP, UDP, ICMP, ICMPV6, SCTP):
        _read_ports(data, at, quoted)
    quoted.marks = QUOTED
    return True
