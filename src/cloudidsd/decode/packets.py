"""What the decoder yields, and the names of what it cannot read."""

import numpy as np

ADDRESSES = [("src_high", "i8"), ("src_low", "i8"), ("dst_high", "i8"), ("dst_low", "i8")]

PACKET = np.dtype(
    [
        ("clock", "i8"),  # see decode.clock
        ("time", "i8"),  # as the capture gives it
        *ADDRESSES,
        ("seq", "i4"),  # for a PIECE: how many pieces it made whole
        ("ack", "i4"),
        ("length", "i4"),  # of the IP packet on the wire
        ("payload", "i4"),  # bytes after the transport header, by the headers' own account
        ("header_at", "i4"),  # where the IP header is in the batch's data
        ("src_port", "u2"),  # ICMP: the type
        ("dst_port", "u2"),  # ICMP: the code
        ("header_length", "i2"),  # IP and transport; 0 if they are not in the batch's data
        ("captured", "u2"),  # how much of the payload follows them, there or in the decoder's `heads`
        ("marks", "i2"),
        ("protocol", "u1"),
        ("tcp_flags", "u1"),  # RST also stands for SCTP's ABORT
    ],
    align=True,
)

# Marks
TUNNELLED = 1  # came out of a tunnel
CARRIER = 2  # looks like a tunnel, but was not opened
PIECE = 4  # has no transport header: a fragment, or a packet too broken to have one
WRONG_FRAGMENT = 8  # overlaps another, or ends past 65,535 bytes
HAS_OPTIONS = 16  # TCP
TO_GROUP = 32  # multicast or broadcast
TIME_ONLY = 64  # not a packet, but a live source's word that time has passed
WINDOW_SHUT = 128  # TCP: the sender will take no more data
QUOTED = 256  # not a packet, but the one that the next, an ICMP error, complains of
EXPIRED = 512  # QUOTED: it ran out of hops on the way
HTTP_REQUEST = 1024  # TCP: the payload begins with a method
HTTP_SWITCH = 2048  # TCP: it begins with the status 101, after which the session is no longer HTTP
LASTING_MARKS = 0xFF
"""Those that a connection takes from its first packet."""

ICMP, IPIP, TCP, UDP, IPV6_IN_IP, GRE, ICMPV6, SCTP = 1, 4, 6, 17, 41, 47, 58, 132
FIN, SYN, RST, PSH, ACK, URG = 1, 2, 4, 8, 16, 32

# A decoder returns one of these in place of an offset.
SKIPS = ("not_ip", "cut_short", "bad_header", "unknown_link_type", "too_deep", "too_many_fragments")
NOT_IP, CUT_SHORT, BAD_HEADER, UNKNOWN_LINK_TYPE, TOO_DEEP, TOO_MANY_FRAGMENTS = range(-len(SKIPS), 0)
