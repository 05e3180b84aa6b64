"""Reassembly, of no more of a datagram than its headers need."""

from typing import NamedTuple

import numpy as np

from cloudidsd.decode.ip import MORE_FRAGMENTS
from cloudidsd.decode.packets import NOT_IP, TOO_MANY_FRAGMENTS, WRONG_FRAGMENT
from cloudidsd.jit import Array, Record, checked_helper, widened
from cloudidsd.tables import Cache, claim, mix, new_cache
from cloudidsd.units import NEVER, SECOND

MAX_DATAGRAMS = 1024
MAX_PIECES = 128
INCOMPLETE = NOT_IP
_HEAD = 256
_PATIENCE = 30 * SECOND
_MAX_DATAGRAM = 65535
_V4_HEADER = 20
_UNKNOWN = -1

_DATAGRAM = np.dtype(
    [
        ("started", "i8"),
        ("size", "i4"),
        ("covered", "i4"),
        ("furthest", "i4"),
        ("readable", "i4"),  # how much of the head was captured
        ("arrivals", "i4"),
        ("pieces", "i4"),
        ("protocol", "i4"),
        ("spans", "i4", (MAX_PIECES,)),  # start / 8 << 17 | stop
    ]
)


class Reassembly(NamedTuple):
    cache: Cache
    datagrams: Array
    heads: Array


def new_reassembly() -> Reassembly:
    heads = np.zeros(MAX_DATAGRAMS * _HEAD, np.uint8)
    return Reassembly(new_cache(MAX_DATAGRAMS), np.zeros(MAX_DATAGRAMS, _DATAGRAM), heads)


@checked_helper
def add_fragment(
    table: Reassembly, seed: int, data: Array, at: int, end: int, place: int, piece: Record, whole: Record
) -> tuple[int, int]:
    """File a piece. If that completes a datagram, fill in `whole` and return its bytes' range in `heads`."""
    start, last = place & 0xFFF8, not place & MORE_FRAGMENTS
    stop = start + piece.payload
    is_v4 = piece.src_high == 0
    if stop + (_V4_HEADER if is_v4 else 0) > _MAX_DATAGRAM:
        piece.marks |= WRONG_FRAGMENT
        return INCOMPLETE, 0

    key = mix(mix(seed, piece.src_high, piece.src_low), piece.dst_high, piece.dst_low)
    key = mix(key, place >> 16, widened(piece.protocol) if is_v4 else 0)
    slot, is_new = claim(table.cache, key, piece.clock, 0)
    datagram = table.datagrams[slot]
    if is_new or piece.clock - datagram.started > _PATIENCE:
        datagram.started, datagram.size, datagram.readable = piece.clock, _UNKNOWN, _HEAD
        datagram.covered = datagram.furthest = datagram.arrivals = datagram.pieces = 0
    datagram.arrivals += 1

    span = start << 14 | stop
    for position in range(datagram.pieces):
        other = datagram.spans[position]
        if other == span:  # a copy, as mirrors and bridges make them
            return INCOMPLETE, 0
        if start < other & 0x1FFFF and other >> 17 << 3 < stop:
            piece.marks |= WRONG_FRAGMENT
            return INCOMPLETE, 0
    if datagram.pieces == MAX_PIECES:
        return TOO_MANY_FRAGMENTS, 0
    datagram.spans[datagram.pieces] = span
    datagram.pieces += 1
    datagram.covered += piece.payload
    datagram.furthest = max(datagram.furthest, stop)
    if last:
        datagram.size = stop
    if start == 0:
        datagram.protocol = piece.protocol

    captured = max(0, min(piece.payload, end - at))
    if captured < piece.payload:
        datagram.readable = min(datagram.readable, start + captured)
    head = slot * _HEAD
    for offset in range(min(captured, _HEAD - start)):
        table.heads[head + start + offset] = data[at + offset]
    if not datagram.covered == datagram.size == datagram.furthest:
        return INCOMPLETE, 0

    datagram.started = NEVER
    piece.seq = datagram.arrivals
    whole.protocol, whole.payload = datagram.protocol, datagram.size
    whole.length = datagram.size + piece.length - piece.payload
    return head, head + min(datagram.size, datagram.readable)
