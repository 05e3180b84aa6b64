"""A connection's present state, written out as a report."""

from cloudidsd.connections import reports as r
from cloudidsd.connections import tcp
from cloudidsd.connections.direction import FIRST_UNPRIVILEGED_PORT, port_set
from cloudidsd.decode.packets import ICMP, ICMPV6, PIECE, TCP, UDP
from cloudidsd.decode.transport import ICMP_ECHO_REPLIES, is_icmp_error
from cloudidsd.jit import Record, helper
from cloudidsd.units import SECOND

_ICMP_REPLIES, _ICMPV6_ECHO_REPLY = (ICMP_ECHO_REPLIES[ICMP], 14, 16, 18), ICMP_ECHO_REPLIES[ICMPV6]
# Besides the well-known range: services that are abused to reflect floods.
_REFLECTORS = port_set(
    (1194, 1434, 1900, 3283, 3478, 3702, 5060, 5353, 5683, 10001, 11211, 27015, 37810, 47808)
)
_AIMED_AT = (80, 443)  # no client has these ports, but reflections are aimed at them to pass firewalls
_PAUSE = r.OPENING_TIME // 2  # a session quiet for less is merely between packets
_SLOWEST_READER = 8000  # bytes a second
_LONGEST_READING_PAUSE = 10 * SECOND


@helper
def is_stream(connection: Record) -> bool:
    return bool(connection.protocol == TCP and not connection.marks & PIECE)


@helper
def outcome(connection: Record) -> int:
    if is_stream(connection):
        return tcp.outcome(connection)
    if connection.marks & PIECE:  # side 1 counts the pieces that were made whole
        return r.ANSWERED if 2 * connection.packets[1] >= connection.packets[0] else r.UNANSWERED
    protocol, port = connection.protocol, connection.src_port
    if is_icmp_error(protocol, port):
        return r.RELATED if connection.marks & r.SOLICITED else r.STRAY
    if connection.packets[1]:
        return r.REFUSED if connection.sides[1] & r.SENT_RST else r.ANSWERED
    if protocol == UDP:
        from_service = 0 < port < FIRST_UNPRIVILEGED_PORT or _REFLECTORS[port]
        to_client = connection.dst_port >= FIRST_UNPRIVILEGED_PORT or connection.dst_port in _AIMED_AT
        if connection.marks & r.SWAPPED or (from_service and to_client):
            return r.STRAY
    elif (protocol == ICMP and port in _ICMP_REPLIES) or (protocol == ICMPV6 and port == _ICMPV6_ECHO_REPLY):
        return r.STRAY
    return r.REFUSED if connection.marks & r.COMPLAINED_OF else r.UNANSWERED


@helper
def write_report(connection: Record, report: Record, occasion: int, now: int) -> None:
    """Describe the connection, and note in it what has now been reported."""
    orig = tcp.originator(connection)
    report.outcome_before, report.outcome = connection.outcome, outcome(connection)
    src = orig if connection.packets[orig] and report.outcome == r.ANSWERED else 0
    dst = 1 - src
    report.reply_only = src != orig
    if src == 0:
        report.src_high, report.src_low = connection.src_high, connection.src_low
        report.dst_high, report.dst_low = connection.dst_high, connection.dst_low
        report.src_port, report.dst_port = connection.src_port, connection.dst_port
    else:
        report.src_high, report.src_low = connection.dst_high, connection.dst_low
        report.dst_high, report.dst_low = connection.src_high, connection.src_low
        report.src_port, report.dst_port = connection.dst_port, connection.src_port
    report.protocol, report.marks = connection.protocol, connection.marks
    report.start, report.start_time = connection.start, connection.start_time
    report.duration, report.idle = connection.last - connection.start, now - connection.seen
    report.src_packets, report.dst_packets = connection.packets[src], connection.packets[dst]
    report.fresh_packets, report.fresh_bytes = connection.fresh_packets[src], connection.fresh_bytes[src]
    report.holding_before, report.holding = connection.holding, r.NOT_HELD
    report.urgent, report.turns, report.repeats = connection.urgent, connection.turns, connection.repeats
    report.reply_wait = connection.reply_wait
    for count in range(r.CONTENT_COUNTS):
        report.content[count] = 0
    report.wrong_fragments = connection.oddities if connection.marks & PIECE else 0
    report.server_first = connection.turns > 0 and (connection.marks & r.FIRST_SPEAKER != 0) == dst
    report.server_last = connection.turns > 0 and (connection.marks & r.SPEAKER != 0) == dst
    report.reply_bytes = connection.turn_bytes if report.server_last else connection.reply_bytes
    if is_stream(connection):
        occasion |= _describe_stream(connection, report, src, occasion & r.FINAL != 0)
    else:
        report.src_bytes, report.dst_bytes = connection.bytes[src], connection.bytes[dst]
        report.closed = report.server_closed = report.midstream = False
        if connection.protocol != UDP:
            report.state = r.OTH
        else:
            report.state = r.SF if connection.packets[1] else r.SHR if report.reply_only else r.S0

    if not connection.marks & r.REPORTED:
        occasion |= r.FIRST | r.NEWS
    if has_news(connection) or report.holding != report.holding_before or occasion & r.CLOSING:
        occasion |= r.NEWS
    report.occasion = occasion | (r.INTERIM if connection.marks & r.RECORD_DUE else 0)
    connection.marks = connection.marks & ~r.RECORD_DUE | r.REPORTED
    connection.outcome, connection.holding = report.outcome, report.holding
    connection.fresh_packets[0] = connection.fresh_packets[1] = 0
    connection.fresh_bytes[0] = connection.fresh_bytes[1] = 0


@helper
def write_segment(connection: Record, side: int, packet: Record, segment: Record) -> None:
    """Describe a packet that the connection has just taken in."""
    orig = tcp.originator(connection)
    segment.side, segment.start_time, segment.marks = side ^ orig, connection.start_time, connection.marks
    for end in range(2):
        segment.bytes[end ^ orig] = tcp.payload_bytes(connection, end)
        segment.packets[end ^ orig] = connection.packets[end]
    segment.offset = tcp.offset_of(connection, side, packet)
    segment.midstream = packet.protocol == TCP and tcp.is_midstream(connection)
    both_talk = connection.sides[0] & connection.sides[1] & r.TALKED != 0
    segment.is_session = both_talk and tcp.outcome(connection) == r.ANSWERED


@helper
def has_news(connection: Record) -> bool:
    """The last ACKs of a closed session are no news."""
    if connection.marks & r.CLOSE_REPORTED:
        return False
    return bool(connection.fresh_packets[0] or connection.fresh_packets[1])


@helper
def is_unsettled(connection: Record, now: int) -> bool:
    """Whether a young session has yet to show if it will be used."""
    if now - connection.start >= r.IDLE_TIME:
        return False
    holding = connection.holding
    return bool(holding in (r.SILENT, r.WAITING) or (holding == r.SERVED and connection.turns <= 2))


@helper
def _describe_stream(connection: Record, report: Record, src: int, is_final: bool) -> int:
    report.src_bytes = tcp.payload_bytes(connection, src)
    report.dst_bytes = tcp.payload_bytes(connection, 1 - src)
    report.state = tcp.state(connection)
    report.midstream = tcp.is_midstream(connection)
    report.closed = tcp.is_closed(connection)
    is_shut = (connection.sides[0] | connection.sides[1]) & tcp.SHUT != 0
    report.server_closed = is_shut and (connection.marks & r.CLOSER != 0) != src
    if report.outcome != r.ANSWERED or connection.marks & r.CLOSE_REPORTED:
        return 0
    if report.closed:
        connection.marks |= r.CLOSE_REPORTED
        return r.CLOSING
    if is_final and connection.marks & r.CUT_OFF and connection.marks & r.REPORTED:
        report.holding = report.holding_before
    elif not (is_final or is_shut or report.reply_only):
        first_reply = 2 + report.server_first
        is_at_work = report.midstream or connection.turns > first_reply or connection.marks & r.STREAMS != 0
        # A client that limits its speed shuts its window too, but it has been reading.
        age = report.duration + report.idle
        is_reading = report.dst_bytes > _SLOWEST_READER * (1 + age // SECOND)
        is_reading |= report.midstream and age < _LONGEST_READING_PAUSE
        if connection.marks & r.TRICKLES or (connection.sides[src] & r.DEAF and not is_reading):
            report.holding = r.STALLING
        elif is_at_work or report.idle < _PAUSE:
            report.holding = r.SERVED
        elif connection.turns == first_reply:
            report.holding = r.PARKED
        else:
            report.holding = r.WAITING if report.src_bytes else r.SILENT
    return 0
