"""The least that can be called a scan or a sweep."""

import numpy as np

from cloudidsd.detect.scan import SCAN_MISSES
from cloudidsd.features.catalog import COLUMN
from cloudidsd.features.windows import HORIZONS
from cloudidsd.incidents.rows import columns, is_unheard_query
from cloudidsd.jit import Array

BURST_MISSES, SCATTERED_MISSES, _MISSES_OF_ANY_SHAPE = 10, 60, 1000
VOLLEY_MISSES, _FROM_ONE_PORT = 6, 0.33
_SEVERAL, _NEIGHBOURS, _HOSTS_FOR_EACH_PORT = 3, 6, 8
_IN_VAIN = 0.6
_MOST_TRIES = 4


def could_be_scan(features: Array) -> Array:
    failed, stray, multicast, misses = columns(features, "failed", "stray", "multicast", "source_misses_4h")
    per_host, per_port, per_subnet = (
        np.max(columns(features, *(f"source_misses_per_{unit}_{span}" for span in HORIZONS)), axis=0)
        for unit in ("host", "port", "subnet")
    )
    # A scan is systematic: many ports of a host, or one port of many hosts. Any client has a few dead peers
    # here and there, so scattered misses have to be more, unless its SYNs are like no real client's.
    bare, midstream, *shares = columns(
        features, "bare", "midstream", "source_miss_share_2m", "source_miss_share_4h"
    )
    is_many = (misses >= SCATTERED_MISSES) & (np.maximum(*shares) >= _IN_VAIN) | (bare > midstream)
    is_sweep = (per_port >= _HOSTS_FOR_EACH_PORT) & ((per_subnet >= _NEIGHBOURS) | is_many)
    is_systematic = (per_host >= _SEVERAL) | is_sweep | (misses >= _MISSES_OF_ANY_SHAPE)
    is_try = (failed > 0) & (stray + multicast == 0) & explores(features)
    is_try &= ~is_unheard_query(features) | (per_subnet >= _SEVERAL)
    scan: Array = is_try & ((misses >= SCAN_MISSES) & is_systematic | (least_misses(features) < SCAN_MISSES))
    return scan


def least_misses(features: Array) -> Array:
    """Fewer will do if they come at once: a scanner that hears nothing waits after its first volley.

    Fewer still if they come from one port, since a program that connects gets a new one each time.
    """
    at_once, same_port = columns(features, "source_misses_per_host_2s", "source_same_port_share_2s")
    is_hand_made = (same_port >= _FROM_ONE_PORT) & (features[..., COLUMN["in_crowd"]] == 0)
    enough = np.where(is_hand_made, VOLLEY_MISSES, BURST_MISSES)
    return np.where(at_once >= enough, enough, SCAN_MISSES)


def explores(features: Array) -> Array:
    """Whether this is a try at something new, or a scanner's second try, and not part of a hammering."""
    is_fresh, packets, misses = columns(features, "fresh_miss", "source_packets_2s", "source_misses_2s")
    exploring: Array = (is_fresh > 0) | (packets < _MOST_TRIES * misses)
    return exploring


def is_no_spray(features: Array) -> Array:
    """Whether a try at a new port is not part of a flood on random ports.

    Such a flood soon hits some ports twice by chance, or comes from a crowd of equals. A scan repeats none,
    or its source hammers just one.
    """
    size, so_far, lately = columns(features, "try_bytes", "source_retries_2m", "source_retries_2s")
    no_spray: Array = could_be_scan(features) & (size == 0) & ((so_far <= 1) | (lately >= _MOST_TRIES))
    no_spray &= features[..., COLUMN["in_crowd"]] == 0
    return no_spray
