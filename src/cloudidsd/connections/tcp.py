"""TCP's states and byte counts, as Zeek defines them, and the shape of the dialogue."""

from cloudidsd.connections import reports as r
from cloudidsd.connections.direction import IS_WEB_PORT
from cloudidsd.decode.packets import (
    ACK,
    FIN,
    HTTP_REQUEST,
    HTTP_SWITCH,
    RST,
    SYN,
    TUNNELLED,
    URG,
    WINDOW_SHUT,
)
from cloudidsd.jit import Record, helper
from cloudidsd.units import MILLISECOND

SHUT = r.SENT_FIN | r.SENT_RST
_PLAUSIBLE_STEP = 1 << 25
_LEAST_WINDOW = 1 << 16
_PAUSE_MS, _TRICKLE_BYTES = 800, 512
_FIRST_REQUEST_IN_TLS = 5  # the latest turn in which it can come
_HASTY_MS = 250  # a client that waits longer has timed out, which is the server's fault
_MAX_COUNT, _MAX_SHORT, _MAX_INT = 255, 65535, (1 << 31) - 1


@helper
def originator(connection: Record) -> int:
    return 1 if connection.marks & r.SWAPPED else 0


@helper
def distance(number: int, base: int) -> int:
    """From one sequence number to another, the short way round."""
    return ((number - base + (1 << 31)) & 0xFFFFFFFF) - (1 << 31)


@helper
def _past_syn(connection: Record, side: int, number: int) -> int:
    return distance(number, connection.top[side] - connection.bytes[side])


@helper
def starts_anew(connection: Record, side: int, packet: Record) -> bool:
    """Whether this packet opens another connection between the same ports."""
    if packet.tcp_flags & (SYN | ACK | RST) != SYN:
        # If neither side fits, the capture has lost too much to follow the connection any further.
        return bool(connection.sides[1 - side] & r.OUT_OF_WINDOW and not _fits(connection, side, packet))
    if (connection.sides[0] | connection.sides[1]) & SHUT:
        return True
    if not connection.packets[side]:
        return False
    return _past_syn(connection, side, packet.seq) != 0


@helper
def _fits(connection: Record, side: int, packet: Record) -> bool:
    """Whether the sender knows the connection's numbers, which a blind forger has to guess (RFC 5961)."""
    ahead, sent = distance(packet.seq, connection.top[side]), connection.bytes[side]
    if -1 <= ahead <= 1:  # a keep-alive is one behind
        return True
    if not packet.tcp_flags & ACK:  # a repeated SYN, or the reset of a segment that crossed ours
        return bool(-min(sent, _LEAST_WINDOW) <= ahead < 0)
    acked = distance(packet.ack, connection.top[1 - side])
    return acked == 0 or (_in_flight(ahead, sent) and _in_flight(acked, connection.bytes[1 - side]))


@helper
def _in_flight(distance: int, sent: int) -> bool:
    """No number lies before the SYN, and a window grows only with what was sent."""
    reach = min(sent, _PLAUSIBLE_STEP)
    return -reach <= distance <= reach + _LEAST_WINDOW


@helper
def admits(connection: Record, side: int, packet: Record) -> bool:
    """False for a packet that its receiver will ignore, and that must not speak for the real peer."""
    if not connection.marks & r.SYNCHRONIZED:
        return True
    if not _fits(connection, side, packet):
        connection.sides[side] |= r.OUT_OF_WINDOW
        return False
    connection.sides[0] &= ~r.OUT_OF_WINDOW
    connection.sides[1] &= ~r.OUT_OF_WINDOW
    return True


@helper
def follow(connection: Record, side: int, packet: Record) -> None:
    """Take in one packet. It is not yet counted in `connection.packets`."""
    flags, peer = packet.tcp_flags, 1 - side
    own, other = connection.sides[side], connection.sides[peer]
    if not (own & SHUT and other & SHUT):
        connection.last = max(connection.last, packet.clock)
    if packet.marks & TUNNELLED:  # a tunnel can forge either side, at any point
        connection.marks = connection.marks & ~r.PROVEN | TUNNELLED
    if flags & URG:
        connection.urgent = min(connection.urgent + 1, _MAX_COUNT)

    if flags & (SYN | FIN | RST):
        own = _note_control(connection, side, flags)
    if flags & (SYN | RST | ACK) == ACK:
        if not connection.marks & r.COMPLETED:
            own = _note_handshake(connection, side, own, packet)
        own |= r.SENT_ACK
    elif flags & (SYN | RST | ACK) == RST | ACK and _is_check(connection, side, packet):
        connection.marks |= r.COMPLETED | r.CHECKED
    if not flags & RST:
        own = own & ~r.DEAF | r.TALKED | (r.DEAF if packet.marks & WINDOW_SHUT else 0)

    if flags & ACK and not flags & RST:
        if not other & r.NUMBERED:
            connection.top[peer] = packet.ack
            connection.sides[peer] |= r.NUMBERED
        step = _advance(connection, peer, packet.ack)
        if step > 1:  # data that the capture missed; a step of 1 may be a FIN
            _note_speech(connection, peer, step, packet.clock)
    if not connection.packets[side]:
        connection.top[side], connection.bytes[side] = packet.seq, 0
        own |= r.NUMBERED
    if not flags & RST:
        control, payload = (1 if flags & SYN else 0) + (1 if flags & FIN else 0), packet.payload
        if abs(distance(packet.seq, connection.top[side])) > _PLAUSIBLE_STEP:
            connection.oddities = min(connection.oddities + 1, _MAX_COUNT)
        step = _advance(connection, side, packet.seq + payload + control) - control
        if step > 0 and payload:
            own |= packet.marks & (HTTP_REQUEST | HTTP_SWITCH)
            _note_speech(connection, side, step, packet.clock)
    connection.sides[side] = own


@helper
def _note_control(connection: Record, side: int, flags: int) -> int:
    own: int = connection.sides[side]
    other = connection.sides[1 - side]
    if flags & (FIN | RST) and not (own | other) & SHUT:
        connection.marks |= r.CLOSER * side
        if side == 0 and connection.turns == 1 and not connection.marks & r.SPEAKER:
            waited = (connection.last - connection.start) // MILLISECOND - connection.spoke_at
            connection.marks |= r.ABANDONED if waited < _HASTY_MS else 0
    if flags & RST:
        # A reset after both FINs changes nothing.
        return own if own & other & r.SENT_FIN else own | r.SENT_RST | r.OPENED
    if flags & SYN and side and not (own & r.TALKED or _is_judged_a_session(connection)):
        connection.marks &= ~r.COMPLETED  # an ACK that came before the SYN-ACK was sent blind
    if flags & SYN:
        own |= r.SENT_SYN if flags & ACK else r.SENT_SYN | r.SENT_PLAIN_SYN
    if flags & FIN:
        own |= r.SENT_FIN
        if other & r.SENT_FIN:  # so the reset that followed the peer's FIN was part of a normal close
            connection.sides[1 - side] &= ~r.SENT_RST
    return own | r.OPENED


@helper
def _note_handshake(connection: Record, side: int, own: int, packet: Record) -> int:
    """A plain ACK, before the handshake is known to be complete."""
    other = connection.sides[1 - side]
    if connection.sides[0] & (r.SENT_SYN | r.SENT_PLAIN_SYN) == r.SENT_SYN and not connection.packets[1]:
        connection.marks |= r.SWAPPED  # all that came before was a SYN-ACK
    if side != originator(connection):
        return own
    if other & r.SENT_SYN:
        past_syn = _past_syn(connection, 1 - side, packet.ack)
        if 0 < past_syn <= _PLAUSIBLE_STEP:
            connection.marks |= r.COMPLETED
            if past_syn == 1 and own & r.SENT_PLAIN_SYN and _is_untouched(connection, side, packet):
                connection.marks |= r.SYNCHRONIZED | r.PROVEN  # its sender has seen the SYN-ACK
        return own | r.OPENED
    if own & r.SENT_PLAIN_SYN and abs(distance(packet.seq, connection.top[side])) <= _PLAUSIBLE_STEP:
        connection.marks |= r.COMPLETED  # the SYN-ACK went by another way
    return own


@helper
def _is_untouched(connection: Record, side: int, ack: Record) -> bool:
    """Whether nothing that may be forged has shaped the connection before its handshake ends."""
    if connection.marks & TUNNELLED or (connection.sides[0] | connection.sides[1]) & SHUT:
        return False
    is_next = ack.seq == connection.top[side] or connection.packets[side] == 1
    return bool(is_next and ack.ack == connection.top[1 - side] and not _is_judged_a_session(connection))


@helper
def _is_check(connection: Record, side: int, reset: Record) -> bool:
    """The host behind a forged address resets a SYN-ACK too, but acknowledges nothing."""
    is_half_open = connection.sides[0] & r.SENT_PLAIN_SYN and connection.sides[1] & r.SENT_SYN
    if side or connection.marks & r.COMPLETED or not is_half_open:
        return False
    return _past_syn(connection, 1, reset.ack) == 1


@helper
def _advance(connection: Record, side: int, number: int) -> int:
    step = distance(number, connection.top[side])
    if step <= 0:
        return 0
    connection.top[side] = number
    connection.bytes[side] += step
    if step <= _PLAUSIBLE_STEP and (connection.packets[0] or connection.packets[1]):
        connection.marks |= r.MOVED
    return step


@helper
def _note_speech(connection: Record, side: int, size: int, clock: int) -> None:
    """A turn is all that one side says before the other speaks, however it is cut into packets."""
    now = min((clock - connection.start) // MILLISECOND, _MAX_INT)
    is_reply = side != originator(connection)
    if connection.turns == 0 or (connection.marks & r.SPEAKER != 0) != side:
        if connection.turns == 0:
            connection.marks |= r.FIRST_SPEAKER * side
        elif is_reply:
            connection.reply_wait = min(max(connection.reply_wait, now - connection.spoke_at), _MAX_SHORT)
        else:
            if connection.turn_bytes == connection.reply_bytes:
                connection.repeats = min(connection.repeats + 1, _MAX_COUNT)
            connection.reply_bytes = connection.turn_bytes
        connection.marks = connection.marks & ~r.SPEAKER | r.SPEAKER * side
        connection.turns = min(connection.turns + 1, _MAX_COUNT)
        connection.turn_bytes = 0
        connection.marks &= ~r.TRICKLES
    elif not is_reply and now - connection.spoke_at >= _PAUSE_MS:
        if not _may_be_in_a_request(connection, side):
            connection.marks |= r.STREAMS
        elif size < _TRICKLE_BYTES:
            connection.marks |= r.TRICKLES
    connection.turn_bytes = min(connection.turn_bytes + size, _MAX_SHORT)
    connection.spoke_at = now


@helper
def _may_be_in_a_request(connection: Record, client: int) -> bool:
    """Sensors, log shippers and heartbeats trickle too, but only a web server has to wait for the end."""
    if connection.sides[1 - client] & HTTP_SWITCH:
        return False
    if connection.sides[client] & HTTP_REQUEST:
        return True
    is_web = IS_WEB_PORT[connection.src_port if client else connection.dst_port]
    return bool(is_web and connection.turns <= _FIRST_REQUEST_IN_TLS and not is_midstream(connection))


@helper
def payload_bytes(connection: Record, side: int) -> int:
    done = connection.sides[side]
    size: int = connection.bytes[side] - (1 if done & r.SENT_SYN else 0) - (1 if done & r.SENT_FIN else 0)
    return max(size, 0)


@helper
def offset_of(connection: Record, side: int, packet: Record) -> int:
    """How much payload its sender sent before this packet's."""
    has_syn = connection.sides[side] & r.SENT_SYN and not packet.tcp_flags & SYN
    return _past_syn(connection, side, packet.seq) - (1 if has_syn else 0)


@helper
def is_midstream(connection: Record) -> bool:
    return not (connection.sides[0] | connection.sides[1]) & r.SENT_SYN


@helper
def is_closed(connection: Record) -> bool:
    """A reset, both FINs, or a FIN whose peer was never seen."""
    first, second = connection.sides[0], connection.sides[1]
    if (first | second) & r.SENT_RST or first & second & r.SENT_FIN:
        return True
    return bool(first & r.SENT_FIN and not connection.packets[1])


@helper
def state(connection: Record) -> int:
    side = originator(connection)
    orig, resp = connection.sides[side], connection.sides[1 - side]
    only_syn = orig & r.SENT_SYN and not orig & (r.SENT_ACK | r.SENT_FIN)
    if resp & r.SENT_RST:
        no_bytes = payload_bytes(connection, 0) == 0 and payload_bytes(connection, 1) == 0
        if no_bytes if orig & r.SENT_RST else only_syn:
            return r.REJ
        return r.RSTR if orig & r.OPENED else r.RSTRH
    if orig & r.SENT_RST:
        if resp & r.OPENED:
            return r.RSTO
        return r.RSTOS0 if only_syn else r.OTH
    if orig & resp & r.SENT_FIN:
        return r.SF
    if orig & r.SENT_FIN:
        return r.S2 if resp & r.OPENED else r.SH
    if resp & r.SENT_FIN:
        return r.S3 if orig & r.OPENED else r.SHR
    if orig & r.SENT_SYN and not connection.packets[1 - side]:
        return r.S0
    return r.S1 if orig & resp & r.OPENED else r.OTH


@helper
def _is_judged_a_session(connection: Record) -> bool:
    return bool(connection.marks & r.REPORTED and connection.outcome == r.ANSWERED)


@helper
def outcome(connection: Record) -> int:
    first, second = connection.sides[0], connection.sides[1]
    # One side can feign a session by itself, but not against a peer that has only ever said no.
    is_rebuffed = second & (r.SENT_RST | r.TALKED) == r.SENT_RST and not _is_judged_a_session(connection)
    if connection.marks & r.COMPLETED and not is_rebuffed:
        return r.ANSWERED
    if first & r.SENT_PLAIN_SYN:
        if second & r.SENT_SYN:
            return r.HALF_OPEN
        if (
            not second & r.SENT_RST
            and connection.marks & r.MOVED
            and second & r.TALKED
            and first & r.SENT_ACK
        ):
            return r.ANSWERED
    else:
        # Joined in mid-stream: it is real if both sides talk, or if one side's numbers move sensibly.
        orderly = connection.marks & r.MOVED and connection.oddities < min(
            connection.packets[0] // 4 + 1, _MAX_COUNT
        )
        if first & second & r.TALKED or (orderly and not is_rebuffed):
            return r.ANSWERED
        if first & r.SENT_SYN or not first & r.TALKED:
            return r.STRAY
    return r.REFUSED if second & r.SENT_RST or connection.marks & r.COMPLAINED_OF else r.UNANSWERED
