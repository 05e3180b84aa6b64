"""Packets that two tunnels both deliver.

A gateway load balancer sends each packet in and takes it back, and the mirrors of two hosts that talk to each
other both show it. A repeat in the same tunnel is no copy: it may be a flood, or a retransmission.
"""

from typing import NamedTuple

import numpy as np

from cloudidsd.decode.fields import u8
from cloudidsd.jit import Array, Record, checked_helper, helper
from cloudidsd.tables import mix, prefetch
from cloudidsd.units import MILLISECOND

_SLOTS = 1 << 15
_PLACE = _SLOTS - 1
_WITHIN = 100 * MILLISECOND
_TELLING_BYTES = 14  # of a transport header: up to TCP's flags
_AHEAD = 16
_SEED = 0x2545F4914F6CDD1D  # fixed, so that the same capture loses the same entries
_SEEN = np.dtype([("packet", "i8"), ("tunnel", "i8"), ("clock", "i8")])
_STATE = np.dtype([(name, "i8") for name in ("seen", "indexed", "tunnel", "changed_at")])


class Copies(NamedTuple):
    state: Array
    seen: Array
    """The latest packets, in a ring."""
    lookup: Array
    """By a digest's lowest bits: its highest, above the packet's place in `seen`."""


def new_copies() -> Copies:
    return Copies(np.zeros(1, _STATE), np.zeros(_SLOTS, _SEEN), np.zeros(_SLOTS, np.int32))


@checked_helper
def is_copy(
    copies: Copies, carrier: Record, packet: Record, place: int, data: Array, at: int, end: int
) -> bool:
    """`at` is where the packet's IP header ends."""
    digest = _addresses(packet, place << 8 | packet.protocol) + packet.length
    for offset in range(at, min(at + _TELLING_BYTES, end)):
        digest = digest * 257 + u8(data, offset)
    digest, tunnel, state = mix(_SEED, digest, 0), _addresses(carrier, 0), copies.state[0]
    if tunnel != state.tunnel:
        state.tunnel, state.changed_at = tunnel, packet.clock
    # A search waits for memory, and while one tunnel is alone it could find nothing.
    if packet.clock - state.changed_at < _WITHIN and _came_by_another(copies, digest, tunnel, packet.clock):
        return True
    entry = copies.seen[state.seen & _PLACE]
    entry.packet, entry.tunnel, entry.clock = digest, tunnel, packet.clock
    state.seen += 1
    prefetch(copies.seen, (state.seen + _AHEAD) & _PLACE)
    return False


@helper
def _came_by_another(copies: Copies, digest: int, tunnel: int, clock: int) -> bool:
    state = copies.state[0]
    for number in range(max(state.indexed, state.seen - _SLOTS), state.seen):
        earlier = copies.seen[number & _PLACE].packet
        copies.lookup[earlier & _PLACE] = _tag(earlier) | number & _PLACE
    state.indexed, found = state.seen, copies.lookup[digest & _PLACE]
    if found & ~_PLACE != _tag(digest):
        return False
    entry = copies.seen[found & _PLACE]
    return bool(entry.packet == digest and entry.tunnel != tunnel and clock - entry.clock < _WITHIN)


@helper
def _tag(digest: int) -> int:
    return digest >> 32 & ~_PLACE


@checked_helper
def _addresses(packet: Record, salt: int) -> int:
    return mix(mix(_SEED + salt, packet.src_high, packet.src_low), packet.dst_high, packet.dst_low)
