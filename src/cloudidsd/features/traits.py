"""Small facts about a report that several windows need."""

from cloudidsd.connections import reports as r
from cloudidsd.connections.direction import DNS_PORT, FIRST_UNPRIVILEGED_PORT, IS_WEB_PORT
from cloudidsd.decode.packets import HAS_OPTIONS, ICMP, ICMPV6, PIECE, TCP, TO_GROUP, UDP
from cloudidsd.features.services import IS_UDP_SERVICE, LOGIN_SORT
from cloudidsd.jit import Record, helper
from cloudidsd.units import MILLISECOND

PROTOCOLS = ("tcp", "udp", "icmp", "other")
TCP_CLASS, UDP_CLASS, ICMP_CLASS, OTHER_CLASS = range(len(PROTOCOLS))
_REFUSAL_BYTES = 128


@helper
def protocol_class(protocol: int) -> int:
    if protocol == TCP:
        return TCP_CLASS
    if protocol == UDP:
        return UDP_CLASS
    return ICMP_CLASS if protocol in (ICMP, ICMPV6) else OTHER_CLASS


@helper
def traffic_class(report: Record) -> int:
    """Windows are kept apart by this, so that a UDP flood stands out on a busy TCP server."""
    return OTHER_CLASS if report.marks & PIECE else protocol_class(report.protocol)


@helper
def is_session(report: Record) -> bool:
    return bool(report.outcome == r.ANSWERED and traffic_class(report) == TCP_CLASS)


@helper
def is_work(report: Record) -> bool:
    """A session in which the client has spoken, or a datagram that was answered."""
    is_exchange = report.src_bytes > 0 if is_session(report) else traffic_class(report) == UDP_CLASS
    return bool(report.outcome == r.ANSWERED and is_exchange)


@helper
def is_icmp(report: Record) -> bool:
    return traffic_class(report) == ICMP_CLASS


@helper
def troubles_target(report: Record) -> bool:
    """Whether its source counts among the target's `sources`."""
    return bool(report.outcome != r.ANSWERED or is_icmp(report))


@helper
def is_login(report: Record) -> bool:
    return bool(traffic_class(report) == TCP_CLASS and LOGIN_SORT[report.dst_port])


@helper
def is_server_port(report: Record) -> bool:
    if traffic_class(report) == UDP_CLASS:
        return bool(IS_UDP_SERVICE[report.dst_port])
    return bool(is_login(report) or (traffic_class(report) == TCP_CLASS and IS_WEB_PORT[report.dst_port]))


@helper
def is_dns_reply(report: Record) -> bool:
    is_stray = report.outcome == r.STRAY and traffic_class(report) == UDP_CLASS
    return bool(is_stray and report.src_port == DNS_PORT and report.dst_port >= FIRST_UNPRIVILEGED_PORT)


@helper
def is_multicast(report: Record) -> bool:
    return bool(report.marks & TO_GROUP)


@helper
def is_land(report: Record) -> bool:
    """Both ends are one socket. On loopback that is odd, but it does happen and does no harm."""
    if report.src_low != report.dst_low or report.src_high != report.dst_high:
        return False
    is_loopback = report.src_high == 0 and (report.src_low == 1 or report.src_low >> 24 & 0xFF == 127)
    return bool(report.src_port == report.dst_port and traffic_class(report) == TCP_CLASS and not is_loopback)


@helper
def is_bare(report: Record) -> bool:
    """Every TCP stack puts options on its SYN; packet generators often do not bother."""
    if traffic_class(report) != TCP_CLASS or report.outcome == r.ANSWERED:
        return False
    return bool(not report.marks & HAS_OPTIONS)


@helper
def is_empty(report: Record) -> bool:
    """The client connected, and hung up without a word. A check never gets as far as the server's program."""
    is_wordless = not (report.src_bytes or report.midstream or report.marks & r.CHECKED)
    return bool(is_session(report) and report.closed and is_wordless)


@helper
def is_abandoned(report: Record) -> bool:
    """The client asked for something, hung up at once, and would not take the reply."""
    return bool(is_session(report) and report.marks & r.ABANDONED and report.state == r.RSTO)


@helper
def is_turned_away(report: Record) -> bool:
    """The server took the connection and dropped it, with at most a line of text, as it does when it is full.

    An overloaded server may take long to get round to that.
    """
    if not (is_session(report) and report.server_closed) or report.midstream:
        return False
    is_unanswered = report.src_bytes > 0 and report.dst_bytes == 0
    is_prompt = report.duration - report.reply_wait * MILLISECOND < r.IDLE_TIME
    return bool(report.turns <= 2 and report.dst_bytes < _REFUSAL_BYTES and (is_prompt or is_unanswered))
