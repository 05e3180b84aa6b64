"""The least that can be called a scan, a flood or guessing.

The first probe of a scan looks like any failed connection. Below these floors a verdict opens no incident,
and training takes no snapshot as an example of an attack.
"""

import numpy as np

from cloudidsd.features.catalog import COLUMN
from cloudidsd.features.traits import TCP_CLASS
from cloudidsd.features.windows import HORIZONS
from cloudidsd.jit import Array

SCAN_MISSES, SCATTERED_MISSES = 12, 60
_MISSES_IN_A_RANGE = 3
GUESSES, SPRAYED_LOGINS = 6, 20
FLOOD_SIZE, SLOW_FLOOD_SIZE = 100, 400
TURNED_AWAY = 5
WASTED_SESSIONS = 750
HOARDED_BY_ONE, HOARDED_BY_ALL = 30, 100


def _columns(features: Array, *names: str) -> list[Array]:
    return [features[..., COLUMN[name]] for name in names]


def is_session(features: Array) -> Array:
    protocol, failed, fragments = _columns(features, "protocol_type", "failed", "fragments")
    session: Array = (protocol == TCP_CLASS) & (failed + fragments == 0)
    return session


def is_malformed(features: Array) -> Array:
    """Wrong by definition, whatever a bundle says."""
    land, wrong_fragments = _columns(features, "land", "wrong_fragment")
    malformed: Array = land + wrong_fragments > 0
    return malformed


def dominates_target(features: Array) -> Array:
    """Whether the source sends most of what its target is getting."""
    sent, received = _columns(features, "source_packets_2s", "target_packets_2s")
    dominates: Array = 2 * sent > received
    return dominates


def could_be_scan(features: Array) -> Array:
    failed, stray, multicast, misses = _columns(features, "failed", "stray", "multicast", "source_misses_4h")
    density = np.max(_columns(features, *(f"source_misses_per_subnet_{span}" for span in HORIZONS)), axis=0)
    # Any client has a few dead peers here and there, so scattered misses have to be more.
    enough = np.where(density >= _MISSES_IN_A_RANGE, SCAN_MISSES, SCATTERED_MISSES)
    scan: Array = (failed > 0) & (stray + multicast == 0) & (misses >= enough)
    return scan


def could_be_guessing(features: Array) -> Array:
    closed, sent, short, login_port, logins = _columns(
        features, "closed", "src_bytes", "channel_short_4h", "login_port", "source_logins_4h"
    )
    is_repeated = (short >= GUESSES) | ((login_port > 0) & (logins >= SPRAYED_LOGINS))
    guessing: Array = is_session(features) & (closed > 0) & (sent > 0) & is_repeated
    return guessing


def could_be_flood(features: Array) -> Array:
    flood: Array = _pours(features) | _hoards(features) | _churns(features)
    return flood


def _pours(features: Array) -> Array:
    failed, packets, failures = _columns(features, "failed", "target_packets_2s", "target_failed_2m")
    pours: Array = ~is_session(features) & (
        (packets >= FLOOD_SIZE) | ((failed > 0) & (failures >= SLOW_FLOOD_SIZE))
    )
    return pours


def _hoards(features: Array) -> Array:
    """Many sessions are open that get no service, or so many that the server turns new ones away."""
    this, by_one, by_all = (
        sum(_columns(features, *(f"{owner}_{habit}" for habit in ("silent", "waiting", "stalling"))))
        for owner in ("held", "channel", "target")
    )
    turned_away, how_often, held = _columns(features, "turned_away", "channel_turned_away_2m", "channel_open")
    is_full = (turned_away > 0) & (how_often >= TURNED_AWAY) & (held >= HOARDED_BY_ONE)
    hoards: Array = is_full | ((this > 0) & ((by_one >= HOARDED_BY_ONE) | (by_all >= HOARDED_BY_ALL)))
    return hoards


def _churns(features: Array) -> Array:
    churns = np.zeros(len(features), bool)
    for habit in ("empty", "abandoned"):
        this, lately, in_all = _columns(features, habit, f"target_{habit}_2s", f"target_{habit}_2m")
        churns |= (this > 0) & (lately >= FLOOD_SIZE) & (in_all >= WASTED_SESSIONS)
    return churns


FLOORS = {"probe": could_be_scan, "r2l": could_be_guessing, "dos": could_be_flood}
