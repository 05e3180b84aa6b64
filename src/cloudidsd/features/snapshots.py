"""What the feature stage yields."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cloudidsd.connections.records import CONNECTION_FIELDS
from cloudidsd.decode.addresses import Network
from cloudidsd.decode.trust import address_ranges
from cloudidsd.features.catalog import FEATURES
from cloudidsd.features.windows import HORIZONS
from cloudidsd.jit import Array

ANSWERED_PORTS = 24
OWNERS = ("source", "channel", "target", "vertical", "horizontal", "network", "subnet", "service", "failure")

SUBJECT = np.dtype(
    [
        *CONNECTION_FIELDS,
        # For each owner and window: when the run of events that it counts began.
        ("since", "i8", (len(OWNERS), len(HORIZONS))),
        ("answers", "u1"),  # how many ports have answered this source, up to ANSWERED_PORTS
        ("answered_ports", "u2", (ANSWERED_PORTS,)),  # the latest that answered it at this host, and then 0s
    ],
    align=True,
)


@dataclass(frozen=True, slots=True)
class Snapshots:
    subjects: Array
    """Whom each row is about: a SUBJECT, or in `extract` a connection record. No model sees it."""
    features: Array
    """float32, one column for each of `catalog.FEATURES`."""


def join(parts: Sequence[Snapshots]) -> Snapshots:
    return Snapshots(
        np.concatenate([part.subjects for part in parts] or [np.zeros(0, SUBJECT)]),
        np.concatenate([np.zeros((0, len(FEATURES)), np.float32), *(part.features for part in parts)]),
    )


_ranges = functools.lru_cache(maxsize=16)(address_ranges)


def in_networks(subjects: Array, side: str, networks: tuple[Network, ...]) -> Array:
    """Which subjects have their "src" or "dst" in these networks. None at all stand for any address."""
    inside: Array = np.full(len(subjects), not networks)
    for high, low, high_mask, low_mask, _ in _ranges(networks).tolist():
        inside |= (subjects[f"{side}_high"] & high_mask == high) & (subjects[f"{side}_low"] & low_mask == low)
    return inside
