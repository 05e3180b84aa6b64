"""The least that can be called a scan, a flood or guessing.

The first probe of a scan looks like any failed connection. Below these floors a verdict opens no incident,
and training takes no snapshot as an example of an attack.
"""

from cloudidsd.features.catalog import COLUMN
from cloudidsd.features.traits import TCP_CLASS
from cloudidsd.jit import Array

SCAN_MISSES = 12
GUESSES = 6
FLOOD_SIZE = 100
HOARDED_BY_ONE, HOARDED_BY_ALL = 30, 100


def _columns(features: Array, *names: str) -> list[Array]:
    return [features[:, COLUMN[name]] for name in names]


def is_session(features: Array) -> Array:
    protocol, failed, fragments = _columns(features, "protocol_type", "failed", "fragments")
    session: Array = (protocol == TCP_CLASS) & (failed + fragments == 0)
    return session


def is_malformed(features: Array) -> Array:
    """Wrong by definition, whatever a bundle says."""
    land, wrong_fragments = _columns(features, "land", "wrong_fragment")
    malformed: Array = land + wrong_fragments > 0
    return malformed


def could_be_scan(features: Array) -> Array:
    failed, stray, multicast, misses = _columns(features, "failed", "stray", "multicast", "source_misses_4h")
    return (failed > 0) & (stray + multicast == 0) & (misses >= SCAN_MISSES)


def could_be_guessing(features: Array) -> Array:
    closed, sent, short = _columns(features, "closed", "src_bytes", "channel_short_4h")
    guessing: Array = is_session(features) & (closed > 0) & (sent > 0) & (short >= GUESSES)
    return guessing


def could_be_flood(features: Array) -> Array:
    failed, closed, packets, failures, connections, by_one, by_all = _columns(
        features,
        *("failed", "closed", "target_packets_2s", "target_failed_2m", "target_connections_2s"),
        *("channel_open", "target_open"),
    )
    session = is_session(features)
    hoards = (closed == 0) & ((by_one >= HOARDED_BY_ONE) | (by_all >= HOARDED_BY_ALL))
    pours = (packets >= FLOOD_SIZE) | ((failed > 0) & (failures >= FLOOD_SIZE))
    flood: Array = (session & (hoards | (connections >= FLOOD_SIZE))) | (~session & pours)
    return flood


FLOORS = {"probe": could_be_scan, "r2l": could_be_guessing, "dos": could_be_flood}
"""By category, from the most particular to the least."""
