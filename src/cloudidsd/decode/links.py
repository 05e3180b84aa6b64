"""From a link header to the IP header.

Each step returns what comes next, as an EtherType, and where it starts. A negative offset is a skip.
"""

from cloudidsd.decode.fields import u8, u16, u32
from cloudidsd.decode.packets import BAD_HEADER, CUT_SHORT, NOT_IP, TOO_DEEP, UNKNOWN_LINK_TYPE
from cloudidsd.jit import Array, checked_helper

MAX_LINK_HEADERS = 32

IPV4, IPV6, ETHERNET, PPP = 0x0800, 0x86DD, 0x6558, 0x880B
ANY_IP = 0x10000  # no EtherType: the version field decides
_VLANS = (0x8100, 0x88A8, 0x9100)
_MPLS = (0x8847, 0x8848)
_PPPOE_SESSION, _VNTAG, _PBB = 0x8864, 0x8926, 0x88E7
_MAX_802_3_LENGTH = 1500
_SNAP = 0xAAAA0300
_PPP_ADDRESS_AND_CONTROL = 0xFF03
_PPP_IPV4, _PPP_IPV6, _PPP_MPLS = 0x21, 0x57, (0x281, 0x283)
_NFLOG_PAYLOAD, _SLL_BROADCAST = 9, 1

LINK_ETHERNET, LINK_RAW = 1, 101
_LINK_LOOPBACKS = (0, 108)
_LINK_PPPS = (9, 50)
_LINK_RAW_IPS = (12, 14, LINK_RAW, 228, 229)
_LINK_PPPOE, _LINK_SLL, _LINK_NFLOG, _LINK_SLL2 = 51, 113, 239, 276
READABLE_LINK_TYPES = {
    LINK_ETHERNET, _LINK_PPPOE, _LINK_SLL, _LINK_NFLOG, _LINK_SLL2,
    *_LINK_LOOPBACKS, *_LINK_PPPS, *_LINK_RAW_IPS,
}  # fmt: skip


@checked_helper
def link_payload(data: Array, at: int, end: int, link_type: int) -> tuple[int, int]:
    if link_type == LINK_ETHERNET:
        return ETHERNET, at
    if link_type == _LINK_SLL:
        return _typed_header(data, at, end, 14, 16)
    if link_type == _LINK_SLL2:
        return _typed_header(data, at, end, 0, 20)
    if link_type in _LINK_RAW_IPS:
        return ANY_IP, at
    if link_type in _LINK_LOOPBACKS:
        # The family's number and byte order differ from system to system.
        return ANY_IP, at + 4
    if link_type in _LINK_PPPS:
        return PPP, at
    if link_type == _LINK_PPPOE:
        return _PPPOE_SESSION, at
    if link_type == _LINK_NFLOG:
        return ANY_IP, _nflog_payload(data, at + 4, end)
    return 0, UNKNOWN_LINK_TYPE


@checked_helper
def is_broadcast(data: Array, at: int, link_type: int) -> bool:
    """Of a whole link header."""
    if link_type == LINK_ETHERNET:
        return u32(data, at) == 0xFFFFFFFF
    if link_type in (_LINK_SLL, _LINK_SLL2):
        return u8(data, at + (1 if link_type == _LINK_SLL else 10)) == _SLL_BROADCAST
    return False


@checked_helper
def find_ip(data: Array, kind: int, at: int, end: int) -> int:
    """Step over tags, labels and inner link headers."""
    for _ in range(MAX_LINK_HEADERS + 1):
        if at < 0 or kind in (IPV4, IPV6):
            return at
        if kind == ETHERNET:
            kind, at = _typed_header(data, at, end, 12, 14)
        else:
            kind, at = _rarer_header(data, kind, at, end)
    return TOO_DEEP


@checked_helper
def _rarer_header(data: Array, kind: int, at: int, end: int) -> tuple[int, int]:
    if kind in _VLANS:
        return _typed_header(data, at, end, 2, 4)
    if kind == _VNTAG:
        return _typed_header(data, at, end, 4, 6)
    if kind == _PBB:
        return ETHERNET, at + 4
    if kind == _PPPOE_SESSION:
        return PPP, at + 6
    if at + 5 > end:
        return 0, CUT_SHORT
    if kind == ANY_IP:
        return (IPV4, at) if u8(data, at) >> 4 in (4, 6) else (0, NOT_IP)
    if kind in _MPLS:
        if not u8(data, at + 2) & 1:
            return kind, at + 4
        # After the last label, a zero nibble starts the control word of an Ethernet pseudowire.
        return (ANY_IP, at + 4) if u8(data, at + 4) >> 4 else (ETHERNET, at + 8)
    if kind == PPP:
        return _ppp_payload(data, at)
    if kind <= _MAX_802_3_LENGTH and u32(data, at) == _SNAP:
        return _typed_header(data, at, end, 6, 8)
    return 0, NOT_IP


@checked_helper
def _typed_header(data: Array, at: int, end: int, type_offset: int, size: int) -> tuple[int, int]:
    if at + size > end:
        return 0, CUT_SHORT
    return u16(data, at + type_offset), at + size


@checked_helper
def _ppp_payload(data: Array, at: int) -> tuple[int, int]:
    if u16(data, at) == _PPP_ADDRESS_AND_CONTROL:
        at += 2
    # An odd first byte is a protocol number compressed to one byte.
    protocol, at = (u8(data, at), at + 1) if u8(data, at) & 1 else (u16(data, at), at + 2)
    if protocol in (_PPP_IPV4, _PPP_IPV6):
        return ANY_IP, at
    return (_MPLS[0], at) if protocol in _PPP_MPLS else (0, NOT_IP)


@checked_helper
def _nflog_payload(data: Array, at: int, end: int) -> int:
    for _ in range(MAX_LINK_HEADERS):
        if at + 4 > end:
            return CUT_SHORT
        # Attributes are in the writer's byte order, which shows in their small type numbers.
        if u8(data, at + 2):
            size, kind = u8(data, at) | u8(data, at + 1) << 8, u8(data, at + 2)
        else:
            size, kind = u16(data, at), u8(data, at + 3)
        if kind == _NFLOG_PAYLOAD:
            return at + 4
        if size < 4:
            return BAD_HEADER
        at += (size + 3) & ~3
    return TOO_DEEP
