"""Reassembly, of no more of a datagram than its headers need."""

from typing import NamedTuple

import numpy as np

from cloudidsd.decode.ip import MORE_FRAGMENTS, is_ipv4
from cloudidsd.decode.packets import NOT_IP, TOO_MANY_FRAGMENTS, WRONG_FRAGMENT
from cloudidsd.jit import Array, Record, checked_helper, helper, widened
from cloudidsd.tables import Cache, claim, mix, new_cache, release
from cloudidsd.units import NEVER, SECOND

MAX_DATAGRAMS = 1024
MAX_PIECES = 128
INCOMPLETE = NOT_IP
PATIENCE = 30 * SECOND
_HEAD = 256
_MAX_DATAGRAM = 65535
_V4_HEADER = 20
_UNKNOWN = -1
_START_SHIFT = 17
_STOP = (1 << _START_SHIFT) - 1
_FITS, _COPY, _OVERLAPS, _ANOTHER_DATAGRAM = range(4)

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
        ("spans", "i4", (MAX_PIECES,)),  # start / 8 << _START_SHIFT | stop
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
    is_v4 = is_ipv4(piece.src_high, piece.src_low)
    if stop + (_V4_HEADER if is_v4 else 0) > _MAX_DATAGRAM:
        piece.marks |= WRONG_FRAGMENT
        return INCOMPLETE, 0

    key = mix(mix(seed, piece.src_high, piece.src_low), piece.dst_high, piece.dst_low)
    key = mix(key, place >> 16, widened(piece.protocol) if is_v4 else 0)
    slot, is_new = claim(table.cache, key, piece.clock, 0)
    datagram = table.datagrams[slot]
    is_fresh = is_new or piece.clock - datagram.started > PATIENCE
    fit = _ANOTHER_DATAGRAM if is_fresh else _fit(datagram, start, stop, last)
    if fit == _ANOTHER_DATAGRAM:
        datagram.started, datagram.size, datagram.readable = piece.clock, _UNKNOWN, _HEAD
        datagram.covered = datagram.furthest = datagram.arrivals = datagram.pieces = 0
    datagram.arrivals += 1
    if fit == _OVERLAPS:
        piece.marks |= WRONG_FRAGMENT
    if fit in (_COPY, _OVERLAPS):
        return INCOMPLETE, 0
    if datagram.pieces == MAX_PIECES:
        return TOO_MANY_FRAGMENTS, 0
    datagram.spans[datagram.pieces] = start // 8 << _START_SHIFT | stop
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
    release(table.cache, slot)
    piece.seq = datagram.arrivals
    whole.protocol, whole.payload = datagram.protocol, datagram.size
    whole.length = datagram.size + piece.length - piece.payload
    return head, head + min(datagram.size, datagram.readable)


@helper
def _fit(datagram: Record, start: int, stop: int, last: bool) -> int:
    for position in range(datagram.pieces):
        span = datagram.spans[position]
        other_start, other_stop = (span >> _START_SHIFT) * 8, span & _STOP
        if start == other_start and stop == other_stop:
            return _COPY  # as mirrors and bridges make them
        # A sender cuts all its datagrams at the same offsets, so only a last piece is shorter than another
        # that starts there. Such a pair shows an id used again after a piece was lost, not an attack.
        if start == other_start and (last if stop < other_stop else other_stop == datagram.size):
            return _ANOTHER_DATAGRAM
        if start < other_stop and other_start < stop:
            return _OVERLAPS
    ends_elsewhere = stop > datagram.size != _UNKNOWN or (last and stop < datagram.furthest)
    return _ANOTHER_DATAGRAM if ends_elsewhere else _FITS
