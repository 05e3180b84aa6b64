"""One frame, from its outermost IP header to its innermost transport header."""

from typing import NamedTuple

from cloudidsd.decode import packets as p
from cloudidsd.decode.copies import Copies, is_copy
from cloudidsd.decode.fragments import Reassembly, add_fragment
from cloudidsd.decode.ip import DIRECT, WHOLE, is_group, is_ipv4, read_extensions, read_ip, read_v6_address
from cloudidsd.decode.links import ETHERNET, LINK_ETHERNET, LINK_RAW, find_ip, is_broadcast, link_payload
from cloudidsd.decode.transport import is_icmp_error, is_time_exceeded, read_quote, read_transport
from cloudidsd.decode.trust import comes_from
from cloudidsd.decode.tunnels import MAX_TUNNEL_DEPTH, is_carrier, tunnel_payload
from cloudidsd.jit import Array, Record, checked_helper, helper

MOST_FROM_ONE_FRAME = MAX_TUNNEL_DEPTH + 3
"""A piece at each depth, the packet, and the one that it quotes."""
ORDINARY_HEADERS = 128
"""Bytes of an IP packet within which its ports are to be found."""

_READ = 0
_LONGEST_HEADERS = (1 << 15) - 1


class Workspace(NamedTuple):
    state: Array
    trusted: Array
    """The ranges whose tunnels are opened and whose source routes are followed."""
    reassembly: Reassembly
    copies: Copies
    packets: Array


@checked_helper
def read_layers(
    space: Workspace,
    count: int,
    clock: int,
    time: int,
    data: Array,
    link_type: int,
    link_at: int,
    end: int,
    wire_end: int,
) -> tuple[int, int]:
    """Write the frame's packets from `count` on. Returns the new count and, if negative, a skip.

    While the inside of a tunnel is read, its carrier waits in `packets[count]`, to stand if that fails.
    """
    packets, carriers, in_batch = space.packets, 0, True
    kind, at = link_payload(data, link_at, end, link_type)
    for depth in range(MAX_TUNNEL_DEPTH + 1):
        ip_at = find_ip(data, kind, at, end)
        if ip_at < 0:
            return _give_up(count, carriers, ip_at)
        if depth == 0:
            space.state[0].ip_packets += 1
        packet = packets[count + carriers]
        start_packet(packet, clock, time, ip_at, p.TUNNELLED if depth else 0)
        at, place, route_end = read_ip(data, ip_at, end, wire_end, packet)
        if at >= 0:
            end, wire_end = min(end, at + packet.payload), at + packet.payload
            packet.header_length = min(at - ip_at, end - ip_at, _LONGEST_HEADERS) if in_batch else 0
            if carriers and is_copy(space.copies, packets[count], packet, place, data, at, end):
                return count, _READ
        # Anyone else could spread a flood over made-up destinations.
        if route_end != DIRECT and comes_from(packet, space.trusted):
            packet.dst_high, packet.dst_low = read_v6_address(data, route_end)
        if at >= 0 and _is_for_a_group(packet, data, link_at, link_type):
            packet.marks |= p.TO_GROUP

        if place != WHOLE:
            packets[count] = packet
            count, carriers = count + 1, 0
            head, at, end = _reassemble(space, count, data, at, end, place)
            if head < 0:
                return count, at
            packet, data, in_batch = packets[count], space.reassembly.heads, False
            ip_at, wire_end = head, at + packet.payload

        if at >= 0:
            at = read_transport(data, at, end, packet)
        if at < 0:
            # A flood of broken packets is still a flood, but a short snap length breaks none.
            is_snapped = at == p.CUT_SHORT and end < wire_end and end - ip_at < ORDINARY_HEADERS
            if carriers or is_snapped or packet.length == 0:
                return _give_up(count, carriers, at)
            packet.marks |= p.PIECE
            return count + 1, at
        if in_batch:
            packet.header_length = min(at - ip_at, end - ip_at, _LONGEST_HEADERS)
            if packet.header_length == at - ip_at:
                packet.captured = min(end - at, packet.payload, _LONGEST_HEADERS)
        elif packet.protocol == p.UDP:  # its head may soon be written over, which TCP could not afford
            packet.header_at, packet.captured = at, min(end - at, packet.payload)
        if carriers:
            packets[count] = packet
            packet = packets[count]

        if not is_carrier(packet):
            return count + 1 + _put_quote_first(packets, count, data, at, end), _READ
        packet.marks |= p.CARRIER
        if not comes_from(packet, space.trusted):
            return count + 1, _READ
        carriers = 1
        kind, at = tunnel_payload(data, at, end, packet)
        link_type, link_at = LINK_ETHERNET if kind == ETHERNET else LINK_RAW, at
    return count + 1, p.TOO_DEEP


@helper
def start_packet(packet: Record, clock: int, time: int, header_at: int, marks: int) -> None:
    packet.clock, packet.time, packet.header_at, packet.marks = clock, time, header_at, marks
    packet.seq = packet.ack = packet.length = packet.header_length = packet.captured = 0
    packet.src_port = packet.dst_port = packet.tcp_flags = 0


@checked_helper
def _is_for_a_group(packet: Record, data: Array, link_at: int, link_type: int) -> bool:
    """Only the link can tell a subnet's broadcast address from a host's."""
    if is_group(packet.dst_high, packet.dst_low):
        return True
    may_be_broadcast = packet.dst_low & 0xFF == 0xFF and is_ipv4(packet.dst_high, packet.dst_low)
    return bool(may_be_broadcast and is_broadcast(data, link_at, link_type))


@helper
def _give_up(count: int, carriers: int, skip: int) -> tuple[int, int]:
    """What only looks like a tunnel, or carries something other than IP, has been read all the same."""
    return count + carriers, _READ if carriers and skip in (p.NOT_IP, p.BAD_HEADER) else skip


@checked_helper
def _reassemble(
    space: Workspace, count: int, data: Array, at: int, end: int, place: int
) -> tuple[int, int, int]:
    """File the piece before `count`. If that makes a datagram whole, it is `packets[count]`.

    Returns where in `heads` its bytes start (negative until it is whole), its payload starts, and both end.
    """
    space.packets[count] = space.packets[count - 1]
    piece, whole = space.packets[count - 1], space.packets[count]
    piece.marks |= p.PIECE
    head, end = add_fragment(space.reassembly, space.state[0].seed, data, at, end, place, piece, whole)
    if head < 0:
        return head, head if head == p.TOO_MANY_FRAGMENTS else _READ, end
    whole.header_length = whole.captured = 0
    if is_ipv4(whole.src_high, whole.src_low):
        return head, head, end
    at, place, _ = read_extensions(space.reassembly.heads, head, end, whole)
    return head, at if place == WHOLE else p.BAD_HEADER, end


@checked_helper
def _put_quote_first(packets: Array, count: int, data: Array, at: int, end: int) -> int:
    """If `packets[count]` is an ICMP error, put the packet that it quotes before it. Returns 1 if so."""
    packet = packets[count]
    if not is_icmp_error(packet.protocol, packet.src_port):
        return 0
    packets[count + 1] = packet
    if read_quote(data, at, end, packet):
        packet.marks |= p.EXPIRED if is_time_exceeded(packets[count + 1]) else 0
        return 1
    packets[count] = packets[count + 1]
    return 0
