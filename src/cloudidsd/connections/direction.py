"""Which side of a connection is the originator, by Zeek's rules."""

from collections.abc import Iterable

import numpy as np

from cloudidsd.decode.addresses import IPV4_MAPPED
from cloudidsd.decode.packets import ACK, ICMP, ICMPV6, SYN, TCP, UDP
from cloudidsd.jit import Array, Record, helper, widened

_BROADCAST = IPV4_MAPPED | 0xFFFFFFFF
UNPAIRED = -1
DNS_PORT, FIRST_UNPRIVILEGED_PORT = 53, 1024


def port_set(ports: Iterable[int]) -> Array:
    members = np.zeros(1 << 16, np.bool_)
    members[list(ports)] = True
    return members


def _partners(*pairs: tuple[int, int]) -> Array:
    partners = np.full(256, UNPAIRED, np.int64)
    for request, reply in pairs:
        partners[request], partners[reply] = reply, request
    return partners


_UDP_SERVERS = port_set((
    53, 67, 88, 123, 137, 161, 162, 389, 443, 514, 1812, 2123, 2152, 3389, 3544, 4011, 4754, 4789, 5060,
    5072, 5353, 5355, 6081, 20000,
))  # fmt: skip
_TCP_SERVERS = port_set((
    21, 22, 25, 53, 79, 80, 81, 88, 135, 139, 143, 389, 443, 445, 465, 502, 514, 563, 585, 587, 614, 631,
    636, 989, 990, 992, 993, 995, 1080, 1434, 1883, 2811, 3128, 3268, 3306, 3389, 5222, 5223, 5269, 5432,
    6379, 6666, 6667, 6668, 6669, 8000, 8080, 8888, 20000,
))  # fmt: skip
IS_WEB_PORT = port_set((80, 443, 3000, 8000, 8008, 8080, 8443, 8888))
_ICMP_PARTNERS = _partners((8, 0), (13, 14), (15, 16), (10, 9), (17, 18))
_ICMPV6_PARTNERS = _partners((128, 129), (130, 131), (133, 134), (135, 136), (139, 140), (144, 145))


@helper
def icmp_partner(protocol: int, icmp_type: int) -> int:
    """The type that answers, or is answered by, this one."""
    partner: int = _ICMP_PARTNERS[icmp_type] if protocol == ICMP else _ICMPV6_PARTNERS[icmp_type]
    return partner


@helper
def far_port(packet: Record) -> int:
    """The destination port. For paired ICMP messages it is the partner's type, so that both share a key."""
    if packet.protocol in (ICMP, ICMPV6) and icmp_partner(packet.protocol, packet.src_port) != UNPAIRED:
        return icmp_partner(packet.protocol, packet.src_port)
    return widened(packet.dst_port)


@helper
def sent_by_responder(first: Record) -> bool:
    """Whether a connection's first packet seems to come from the server."""
    if first.dst_high == 0 and first.dst_low == _BROADCAST:
        return False
    if first.protocol == UDP:
        return bool(not _UDP_SERVERS[first.dst_port] and _UDP_SERVERS[first.src_port])
    if first.protocol != TCP or first.tcp_flags & (SYN | ACK) == SYN or not _TCP_SERVERS[first.src_port]:
        return False
    if _TCP_SERVERS[first.dst_port]:
        return bool(not first.tcp_flags & SYN and first.src_port < first.dst_port)
    return True
