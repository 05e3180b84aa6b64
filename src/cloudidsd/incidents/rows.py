"""What sort of thing a snapshot shows."""

from cloudidsd.features.catalog import COLUMN
from cloudidsd.features.traits import TCP_CLASS
from cloudidsd.jit import Array

FLOOD_SIZE = 100
"""Packets or sessions in 2 s at one target. Fewer are never a flood."""
FEW, _CARPET_HOSTS, SPREAD = 10, 4, 0.5
CARPET_SIZE = _CARPET_HOSTS * FLOOD_SIZE
"""Failing packets in 2 s at one network."""


def columns(features: Array, *names: str) -> list[Array]:
    """Of a single row they are plain numbers, which are many times quicker. `~` does not negate those."""
    if features.ndim == 1:
        return [features.item(COLUMN[name]) for name in names]
    return [features[:, COLUMN[name]] for name in names]


def is_session(features: Array) -> Array:
    protocol, failed, fragments = columns(features, "protocol_type", "failed", "fragments")
    session: Array = (protocol == TCP_CLASS) & (failed + fragments == 0)
    return session


def dominates_target(features: Array) -> Array:
    """Whether the source sends most of what its target is getting."""
    sent, received = columns(features, "source_packets_2s", "target_packets_2s")
    dominates: Array = 2 * sent > received
    return dominates


def is_carpet(features: Array) -> Array:
    """Failing packets are spread over the target's network, and are not one source's sweep of it."""
    failed, spread, in_all = columns(features, "failed", "network_spread_2s", "network_packets_2s")
    here, own_share = columns(features, "failure_packets_2s", "source_network_share")
    is_wide = (spread >= SPREAD) & (in_all >= CARPET_SIZE) & (in_all >= _CARPET_HOSTS * here)
    carpet: Array = (failed > 0) & is_wide & ((own_share * FEW < 1) | (here >= FLOOD_SIZE))
    return carpet
