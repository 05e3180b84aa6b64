"""Packets that two tunnels both deliver.

A gateway load balancer sends each packet in and takes it back, and the mirrors of two hosts that talk to each
other both show it. A repeat in the same tunnel is no copy: it may be a flood, or a retransmission.
"""

import numpy as np

from cloudidsd.decode.fields import u8
from cloudidsd.jit import Array, Record, checked_helper
from cloudidsd.tables import mix
from cloudidsd.units import MILLISECOND

_SLOTS = 1 << 15
_WITHIN = 100 * MILLISECOND
_TELLING_BYTES = 14  # of a transport header: up to TCP's flags
_SEED = 0x2545F4914F6CDD1D  # fixed, so that the same capture loses the same entries
_SEEN = np.dtype([("packet", "i8"), ("tunnel", "i8"), ("clock", "i8")])


def new_copies() -> Array:
    return np.zeros(_SLOTS, _SEEN)


@checked_helper
def is_copy(seen: Array, carrier: Record, packet: Record, place: int, data: Array, at: int, end: int) -> bool:
    """`at` is where the packet's IP header ends."""
    digest = _addresses(packet, place << 8 | packet.protocol) + packet.length
    for offset in range(at, min(at + _TELLING_BYTES, end)):
        digest = digest * 257 + u8(data, offset)
    digest, tunnel = mix(_SEED, digest, 0), _addresses(carrier, 0)
    entry = seen[digest & (_SLOTS - 1)]
    if entry.packet == digest and entry.tunnel != tunnel and packet.clock - entry.clock < _WITHIN:
        return True
    entry.packet, entry.tunnel, entry.clock = digest, tunnel, packet.clock
    return False


@checked_helper
def _addresses(packet: Record, salt: int) -> int:
    return mix(mix(_SEED + salt, packet.src_high, packet.src_low), packet.dst_high, packet.dst_low)
