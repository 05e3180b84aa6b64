"""A connection in the table, and the reports that the table makes of it."""

import numpy as np

from cloudidsd.decode.packets import ADDRESSES
from cloudidsd.units import MILLISECOND, SECOND

TICK_LENGTH = 100 * MILLISECOND
OPENING_TIME = 3 * TICK_LENGTH
"""How long an opening has to be answered in before it is judged. A later answer corrects the counts."""
IDLE_TIME = 2 * SECOND
"""Any party on a loaded machine may be quiet for less than this."""

# Side 0 sent the first packet and is `src`. It is also the originator, unless the connection is SWAPPED.
CONNECTION = np.dtype(
    [
        ("fingerprint", "i8"),
        *ADDRESSES,
        ("start", "i8"),  # these three are on the clock
        ("last", "i8"),  # the latest packet that counts towards the duration
        ("seen", "i8"),  # the latest packet
        ("start_time", "i8"),
        ("bytes", "i8", (2,)),  # TCP: sequence numbers used, SYN and FIN included
        ("packets", "u4", (2,)),
        ("top", "i4", (2,)),  # TCP: the furthest sequence number
        ("fresh_packets", "u4", (2,)),  # since the last report
        ("fresh_bytes", "u4", (2,)),
        ("spoke_at", "i4"),  # when the latest data came, in ms from the start
        ("marks", "i4"),
        ("src_port", "u2"),
        ("dst_port", "u2"),
        ("reply_wait", "u2"),  # ms
        ("turn_bytes", "u2"),
        ("reply_bytes", "u2"),
        ("sides", "i2", (2,)),  # what each side has done
        ("protocol", "u1"),
        ("turns", "u1"),
        ("repeats", "u1"),
        ("oddities", "u1"),  # TCP: packets far outside the sequence; PIECES: wrong fragments
        ("urgent", "u1"),
        ("complaints", "u1"),  # ICMP errors about it, less the packets sent since
        ("outcome", "i1"),  # as last reported
        ("holding", "i1"),
    ],
    align=True,
)

# Marks of a connection. Those of its first packet take the low byte.
SWAPPED = 1 << 8
REPORTED = 1 << 9
CLOSE_REPORTED = 1 << 10
ENDED = 1 << 11  # out of the index; the slot is freed at its next visit
COMPLETED = 1 << 12  # the originator acknowledged the responder's SYN
PROVEN = 1 << 13  # SYNCHRONIZED, and no tunnel has carried any of it
COMPLAINED_OF = 1 << 14
SOLICITED = 1 << 15  # ICMP errors about packets that were really sent
ODD_FLAGS = 1 << 16
MOVED = 1 << 17  # sequence numbers advanced from one packet to another
SPEAKER = 1 << 18  # the side that sent data last
FIRST_SPEAKER = 1 << 19
CLOSER = 1 << 20  # the side that sent the first FIN or RST
CUT_OFF = 1 << 21  # ended by the end of input, not by its own course
TRICKLES = 1 << 22  # the client pauses within a request, and then says only a little
ABANDONED = 1 << 23  # the client hung up right after its first request, before any reply
CHECKED = 1 << 24  # the client acknowledged the SYN-ACK with a reset, as a load balancer's check does
SYNCHRONIZED = 1 << 25  # the handshake was exact, so packets that do not fit its numbers are forged
RECORD_DUE = 1 << 26  # another minute has passed, so its next report is INTERIM
EXPIRED = 1 << 27  # a router said that one of its packets ran out of hops
UNRECORDED = 1 << 28  # it failed among too many others to get a record
STREAMS = 1 << 29  # the client sends one message after another, and needs no reply

# What a side of a TCP connection has done
SENT_SYN, SENT_FIN, SENT_RST, SENT_ACK, SENT_PLAIN_SYN, OPENED, NUMBERED, TALKED = (1 << n for n in range(8))
DEAF = 1 << 8  # its latest packet shut its window
OUT_OF_WINDOW = 1 << 9  # its latest packet did not fit the connection's numbers
# The bits above are its packets' HTTP_REQUEST and HTTP_SWITCH.

STATES = ("SF", "S0", "S1", "S2", "S3", "SH", "SHR", "REJ", "RSTO", "RSTR", "RSTOS0", "RSTRH", "OTH")
SF, S0, S1, S2, S3, SH, SHR, REJ, RSTO, RSTR, RSTOS0, RSTRH, OTH = range(len(STATES))

# How the opening went. A STRAY is a reply to nothing; a RELATED one is an ICMP error that was called for.
ANSWERED, UNANSWERED, REFUSED, HALF_OPEN, STRAY, RELATED = range(6)

# What an open TCP session is doing: the client has said nothing, has had no reply yet, drags out its
# request or will not take the reply, has been idle since its first reply, or is being served.
HOLDINGS = 6
NOT_HELD, SILENT, WAITING, STALLING, PARKED, SERVED = range(HOLDINGS)

# Occasions for a report. One report may have several.
FIRST, CLOSING, FINAL, NEWS, TICK, INTERIM = (1 << n for n in range(6))

CONTENT_COUNTS = 13  # see protocols.content

# `src` is the originator, unless the responder sent first and was not properly answered (`reply_only`).
REPORT = np.dtype(
    [
        ("clock", "i8"),
        ("time", "i8"),
        ("start", "i8"),  # on the clock
        ("start_time", "i8"),
        ("duration", "i8"),
        ("idle", "i8"),
        *ADDRESSES,
        ("src_bytes", "i8"),
        ("dst_bytes", "i8"),
        ("src_packets", "i8"),
        ("dst_packets", "i8"),
        ("fresh_packets", "i8"),  # from src, since the last report
        ("fresh_bytes", "i8"),
        ("slot", "i4"),
        ("marks", "i4"),
        ("src_port", "u2"),
        ("dst_port", "u2"),
        ("reply_wait", "u2"),
        ("reply_bytes", "u2"),
        ("protocol", "u1"),
        ("turns", "u1"),
        ("repeats", "u1"),
        ("urgent", "u1"),
        ("wrong_fragments", "u1"),
        ("occasion", "i1"),
        ("state", "i1"),
        ("outcome", "i1"),
        ("outcome_before", "i1"),
        ("holding", "i1"),
        ("holding_before", "i1"),
        ("reply_only", "?"),
        ("midstream", "?"),
        ("closed", "?"),
        ("server_closed", "?"),
        ("server_first", "?"),
        ("server_last", "?"),
        ("content", "u1", (CONTENT_COUNTS,)),  # 0 until `protocols` fills it in
    ],
    align=True,
)

# A packet with payload that its connection admitted. Pairs have the originator first.
SEGMENT = np.dtype(
    [
        ("clock", "i8"),  # the table's, which never goes back
        ("start_time", "i8"),
        ("offset", "i8"),  # TCP: of its first byte, among all that its sender sent
        ("bytes", "i8", (2,)),
        ("packets", "u4", (2,)),
        ("packet", "i4"),  # its position in the batch
        ("reports", "i4"),  # how many were made before it
        ("slot", "i4"),
        ("marks", "i4"),
        ("fresh", "i4"),  # bytes that were not sent before
        ("pause", "i4"),  # TCP: ms since the data before it
        ("side", "i1"),  # 0 if the originator sent it
        ("midstream", "?"),
        ("is_session", "?"),  # TCP: both sides take part
    ],
    align=True,
)
