"""What the feature stage yields."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cloudidsd.decode.addresses import Network
from cloudidsd.decode.trust import address_ranges
from cloudidsd.features.catalog import FEATURES
from cloudidsd.jit import Array

ANSWERED_PORTS = 24

SUBJECT = np.dtype(
    [
        ("clock", "i8"),  # see decode.clock
        ("time", "i8"),  # when the snapshot was taken, in nanoseconds since 1970
        ("start", "i8"),  # of the connection
        ("last", "i8"),  # its latest packet
        ("source_since", "i8", (3,)),  # for each window: when the run of events that it counts began
        ("channel_since", "i8", (3,)),
        ("target_since", "i8", (3,)),
        ("src_bytes", "i8"),
        ("dst_bytes", "i8"),
        ("src_packets", "i8"),
        ("dst_packets", "i8"),
        ("duration", "i8"),
        ("src_high", "i8"),  # see decode.addresses
        ("src_low", "i8"),
        ("dst_high", "i8"),
        ("dst_low", "i8"),
        ("src_port", "u2"),
        ("dst_port", "u2"),
        ("protocol", "u1"),  # IP protocol number
        ("failed", "?"),  # refused, unanswered or abandoned in the handshake
        ("proven", "?"),  # the source acknowledged the target's SYN-ACK, outside any tunnel
        ("reply_only", "?"),  # `src` seems to be the responder; the originator was never heard
        ("state", "i1"),  # a position in connections.records.STATES
        ("answers", "u1"),  # how many of `answered_ports` are set
        ("marks", "i4"),  # see connections.records
        ("answered_ports", "u2", (ANSWERED_PORTS,)),  # the latest that answered this source
    ],
    align=True,
)


@dataclass(frozen=True, slots=True)
class Snapshots:
    subjects: Array
    """One SUBJECT for each row: whom the row is about. No model sees it."""
    features: Array
    """float32, one column for each of `catalog.FEATURES`."""


def join(parts: Sequence[Snapshots]) -> Snapshots:
    return Snapshots(
        np.concatenate([np.zeros(0, SUBJECT), *(part.subjects for part in parts)]),
        np.concatenate([np.zeros((0, len(FEATURES)), np.float32), *(part.features for part in parts)]),
    )


_ranges = functools.lru_cache(maxsize=16)(address_ranges)


def in_networks(subjects: Array, side: str, networks: tuple[Network, ...]) -> Array:
    """Which subjects have their "src" or "dst" in these networks. None at all stand for any address."""
    inside: Array = np.full(len(subjects), not networks)
    for high, low, high_mask, low_mask, _ in _ranges(networks).tolist():
        inside |= (subjects[f"{side}_high"] & high_mask == high) & (subjects[f"{side}_low"] & low_mask == low)
    return inside
