"""The least that can be called a scan, a flood or guessing.

The first probe of a scan looks like any failed connection. Below these floors a verdict opens no incident,
and training takes no snapshot as an example of an attack.
"""

import numpy as np

from cloudidsd.detect.floors.guessing import GUESSES_AT_ONCE, SPRAYED_LOGINS, could_be_guessing
from cloudidsd.detect.floors.handshakes import TRICKLE_SIZE, is_trickling
from cloudidsd.detect.floors.packets import FLOOD_SIZE, SLOW_FLOOD_SIZE, is_pouring
from cloudidsd.detect.floors.scans import VOLLEY_MISSES, could_be_scan
from cloudidsd.detect.floors.sessions import TURNED_AWAY, is_churning, is_filling, is_hoarding
from cloudidsd.features.catalog import COLUMN
from cloudidsd.jit import Array

_LEAST_OF_EACH = {
    "source_misses_4h": VOLLEY_MISSES, "channel_short_4h": GUESSES_AT_ONCE,
    "source_logins_4h": SPRAYED_LOGINS,
    "target_packets_2s": FLOOD_SIZE, "target_failed_2m": SLOW_FLOOD_SIZE, "target_half_open_2s": TRICKLE_SIZE,
    "channel_turned_away_2m": TURNED_AWAY, "held_silent": 1, "held_waiting": 1, "held_stalling": 1,
    "empty": 1, "abandoned": 1,
}  # fmt: skip
_EVENTFUL_COLUMNS = [COLUMN[name] for name in _LEAST_OF_EACH]
_EVENTFUL_FROM = np.array(list(_LEAST_OF_EACH.values()), np.float32)


def is_eventful(features: Array) -> Array:
    """A quick test that every row which reaches a floor passes. The rest need not be scored."""
    return np.asarray((features[:, _EVENTFUL_COLUMNS] >= _EVENTFUL_FROM).any(axis=1))


def could_be_flood(features: Array) -> Array:
    flood: Array = is_pouring(features) | is_trickling(features)
    flood |= is_hoarding(features) | is_filling(features) | is_churning(features)
    return flood


FLOORS = {"probe": could_be_scan, "r2l": could_be_guessing, "dos": could_be_flood}
