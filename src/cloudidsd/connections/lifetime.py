"""When a connection ends, by Zeek's timers."""

from cloudidsd.connections import reports as r
from cloudidsd.connections.direction import DNS_PORT
from cloudidsd.connections.tcp import is_closed
from cloudidsd.decode.packets import PIECE, TCP, UDP
from cloudidsd.jit import Record, helper
from cloudidsd.units import HOUR, MINUTE, SECOND

_ATTEMPT = _LINGER = 5 * SECOND
_TCP_IDLE, _TERMINAL_IDLE, _DNS_IDLE, _OTHER_IDLE = 5 * MINUTE, HOUR, 10 * SECOND, MINUTE
_TERMINAL_PORTS = (21, 22, 23, 513)
SHORTEST_LIFE = _ATTEMPT


@helper
def deadline(connection: Record) -> int:
    seen: int = connection.seen
    if connection.protocol != TCP or connection.marks & PIECE:
        is_dns = connection.protocol == UDP and DNS_PORT in (connection.src_port, connection.dst_port)
        return seen + (_DNS_IDLE if is_dns else _OTHER_IDLE)
    if is_closed(connection):
        return seen + _LINGER
    if connection.sides[0] & r.SENT_PLAIN_SYN and not connection.packets[1]:
        start: int = connection.start
        return start + _ATTEMPT
    if connection.src_port in _TERMINAL_PORTS or connection.dst_port in _TERMINAL_PORTS:
        return seen + _TERMINAL_IDLE
    return seen + _TCP_IDLE
