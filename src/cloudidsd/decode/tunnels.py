"""VXLAN, GENEVE, GRE, ERSPAN and IP-in-IP. Each returns what `links.find_ip` takes."""

from cloudidsd.decode.fields import u8, u16
from cloudidsd.decode.links import ANY_IP, ETHERNET
from cloudidsd.decode.packets import BAD_HEADER, CUT_SHORT, GRE, IPIP, IPV6_IN_IP, UDP
from cloudidsd.jit import Array, Record, checked_helper, helper

MAX_TUNNEL_DEPTH = 8

_VXLAN_PORT, _LINUX_VXLAN_PORT, _GENEVE_PORT, _GRE_PORT = 4789, 8472, 6081, 4754
_VXLAN_HAS_ID = 0x08
_GRE_CHECKSUM, _GRE_ROUTING, _GRE_KEY, _GRE_SEQUENCE, _GRE_ACK = 0x8000, 0x4000, 0x2000, 0x1000, 0x80
_ERSPAN_1_OR_2, _ERSPAN_3 = 0x88BE, 0x22EB


@helper
def is_carrier(packet: Record) -> bool:
    if packet.protocol == UDP:
        return packet.dst_port in (_VXLAN_PORT, _LINUX_VXLAN_PORT, _GENEVE_PORT, _GRE_PORT)
    return packet.protocol in (IPIP, IPV6_IN_IP, GRE)


@checked_helper
def tunnel_payload(data: Array, at: int, end: int, carrier: Record) -> tuple[int, int]:
    if at + 8 > end:
        return 0, CUT_SHORT
    if carrier.protocol in (IPIP, IPV6_IN_IP):
        return ANY_IP, at
    if carrier.protocol == GRE or carrier.dst_port == _GRE_PORT:
        return _gre_payload(data, at, end)
    first = u8(data, at)
    if carrier.dst_port == _GENEVE_PORT:
        version, option_words = first >> 6, first & 0x3F
        return (u16(data, at + 2), at + 8 + option_words * 4) if version == 0 else (0, BAD_HEADER)
    return (ETHERNET, at + 8) if first & _VXLAN_HAS_ID else (0, BAD_HEADER)


@checked_helper
def _gre_payload(data: Array, at: int, end: int) -> tuple[int, int]:
    flags, kind = u16(data, at), u16(data, at + 2)
    if flags & _GRE_ROUTING or flags & 7 > 1:
        return 0, BAD_HEADER
    at += 4
    for optional_word in (_GRE_CHECKSUM, _GRE_KEY, _GRE_SEQUENCE, _GRE_ACK):
        if flags & optional_word:
            at += 4
    if kind == _ERSPAN_1_OR_2:
        # Type I has neither a sequence number nor a header of its own.
        return ETHERNET, at + 8 if flags & _GRE_SEQUENCE else at
    if kind == _ERSPAN_3:
        if at + 12 > end:
            return 0, CUT_SHORT
        has_subheader = u8(data, at + 11) & 1
        return ETHERNET, at + 12 + 8 * has_subheader
    return kind, at
