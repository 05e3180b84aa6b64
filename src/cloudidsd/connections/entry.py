"""What a packet does to its connection's entry in the table."""

from cloudidsd.connections import reports as r
from cloudidsd.connections import tcp
from cloudidsd.connections.direction import far_port, sent_by_responder
from cloudidsd.connections.lifetime import SHORTEST_LIFE, deadline
from cloudidsd.connections.reporting import is_stream, outcome
from cloudidsd.decode import packets as p
from cloudidsd.jit import Record, helper
from cloudidsd.tables import mix
from cloudidsd.units import SECOND

_BUSY_PACKETS, _BUSY_SESSION_PACKETS = 32, 4096
_MAX_COUNT = 255
_HALF_SECOND = SECOND // 2
_OPENING_FLAGS = p.SYN | p.FIN | p.RST | p.ACK


@helper
def fingerprint_of(seed: int, packet: Record) -> int:
    """The same for both directions, except among pieces."""
    src = mix(seed + packet.src_port, packet.src_high, packet.src_low)
    dst = mix(seed + far_port(packet), packet.dst_high, packet.dst_low)
    if packet.marks & p.PIECE:
        return mix(src, dst, -1 - packet.protocol)
    return mix(seed + packet.protocol, min(src, dst), max(src, dst))


@helper
def side_of(connection: Record, packet: Record) -> int:
    same_address = packet.src_low == connection.src_low and packet.src_high == connection.src_high
    return 0 if same_address and packet.src_port == connection.src_port else 1


@helper
def is_over(connection: Record, side: int, packet: Record, split_icmp: bool) -> bool:
    if packet.clock - connection.start >= SHORTEST_LIFE and packet.clock >= deadline(connection):
        return True
    if is_stream(connection):
        return tcp.starts_anew(connection, side, packet)
    return split_icmp and packet.protocol in (p.ICMP, p.ICMPV6) and not packet.marks & p.PIECE


@helper
def begin(new: Record, packet: Record, fingerprint: int) -> None:
    new.fingerprint, new.protocol = fingerprint, packet.protocol
    new.src_high, new.src_low, new.src_port = packet.src_high, packet.src_low, packet.src_port
    new.dst_high, new.dst_low, new.dst_port = packet.dst_high, packet.dst_low, far_port(packet)
    new.start = new.last = new.seen = packet.clock
    new.start_time = packet.time
    new.marks = packet.marks & p.LASTING_MARKS | r.SOLICITED | (r.SWAPPED if sent_by_responder(packet) else 0)
    flags = packet.tcp_flags & _OPENING_FLAGS
    if is_stream(new) and (flags in (0, p.FIN) or (flags & p.SYN and flags & (p.FIN | p.RST))):
        new.marks |= r.ODD_FLAGS
    for side in range(2):
        new.bytes[side] = new.packets[side] = new.top[side] = new.sides[side] = 0
        new.fresh_packets[side] = new.fresh_bytes[side] = 0
    new.spoke_at = new.reply_wait = new.turn_bytes = new.reply_bytes = new.turns = new.repeats = 0
    new.oddities = new.urgent = new.complaints = new.outcome = new.holding = 0


@helper
def update(connection: Record, side: int, packet: Record, solicited: bool) -> bool:
    """Returns whether the packet was admitted."""
    if is_stream(connection):
        if not tcp.admits(connection, side, packet):
            connection.packets[side] += 1
            return False
        tcp.follow(connection, side, packet)
    else:
        connection.last = max(connection.last, packet.clock)
        if packet.marks & p.PIECE:
            connection.packets[1] += packet.seq
            if packet.marks & p.WRONG_FRAGMENT:
                connection.oddities = min(connection.oddities + 1, _MAX_COUNT)
        connection.bytes[side] += packet.payload
        if packet.tcp_flags & p.RST and not connection.packets[side]:
            connection.sides[side] = r.SENT_RST
        if not solicited:
            connection.marks &= ~r.SOLICITED
    connection.seen = max(connection.seen, packet.clock)
    connection.packets[side] += 1
    connection.fresh_packets[side] += 1
    connection.fresh_bytes[side] += packet.length
    connection.complaints = max(connection.complaints - 1, 0)
    return True


@helper
def note_complaint(connection: Record, quoted: Record) -> bool:
    """An ICMP error quotes this connection. It is called for unless errors outnumber its packets."""
    connection.marks |= r.COMPLAINED_OF | (r.EXPIRED if quoted.marks & p.EXPIRED else 0)
    connection.complaints = min(connection.complaints + 1, _MAX_COUNT)
    return bool(connection.complaints <= min(connection.packets[0] + connection.packets[1], _MAX_COUNT - 1))


@helper
def cannot_wait(connection: Record, side: int, packet: Record, seen_before: int) -> bool:
    fresh = connection.fresh_packets[side]
    if connection.outcome == r.ANSWERED and is_stream(connection):
        closes = packet.tcp_flags & (p.FIN | p.RST) and not connection.marks & r.CLOSE_REPORTED
        wakes = packet.payload and connection.holding in (r.SILENT, r.WAITING, r.PARKED)
        return bool(fresh >= _BUSY_SESSION_PACKETS or wakes or (closes and tcp.is_closed(connection)))
    if fresh >= _BUSY_PACKETS or (packet.marks & p.WRONG_FRAGMENT and connection.oddities == 1):
        return True
    # A flood may be many thin flows that each go on. Left to their visits, they would show only every 5 s.
    is_one_sided = connection.outcome == r.STRAY or not (
        connection.outcome == r.ANSWERED or is_stream(connection)
    )
    if is_one_sided and packet.clock // _HALF_SECOND != seen_before // _HALF_SECOND:
        return True
    if connection.outcome == r.HALF_OPEN and side == 0 and connection.packets[0] == 2:
        return True  # a repeated SYN or a reset: the client is real
    return bool(connection.outcome != r.ANSWERED and outcome(connection) == r.ANSWERED)
