"""The least that can be called a scan or a sweep."""

import numpy as np

from cloudidsd.detect.scan import SCAN_MISSES
from cloudidsd.features.catalog import COLUMN
from cloudidsd.incidents.rows import columns, is_unheard_query
from cloudidsd.jit import Array

BURST_MISSES, _MISSES_OF_ANY_SHAPE = 10, 1000
VOLLEY_MISSES, _FROM_ONE_PORT = 6, 0.33
SEVERAL = 3
_MISSES_AMID_WORK, _MOSTLY = 60, 0.5
_MOST_TRIES = 4


def could_be_scan(features: Array) -> Array:
    """A scan is systematic: several of its misses share a host or a port."""
    failed, stray, multicast, misses = columns(features, "failed", "stray", "multicast", "source_misses_4h")
    at_host, at_port, per_subnet = columns(
        features, "vertical_misses_4h", "horizontal_misses_4h", "source_misses_per_subnet_2m"
    )
    # A machine that is mostly at work has some dead peers too.
    is_idle = np.maximum(*columns(features, "source_failed_share_2m", "source_failed_share_4h")) >= _MOSTLY
    is_sweep = at_port >= np.where(is_idle, SCAN_MISSES, _MISSES_AMID_WORK)
    is_systematic = (at_host >= SEVERAL) | is_sweep | (misses >= _MISSES_OF_ANY_SHAPE)
    is_try = (failed > 0) & (stray + multicast == 0) & explores(features)
    is_try &= ~is_unheard_query(features) | (per_subnet >= SEVERAL)
    scan: Array = is_try & ((misses >= SCAN_MISSES) & is_systematic | (least_misses(features) < SCAN_MISSES))
    return scan


def least_misses(features: Array) -> Array:
    """Fewer will do if they come at once: a scanner that hears nothing waits after its first volley.

    Fewer still if they come from one port, since a program that connects gets a new one each time.
    """
    at_once, same_port = columns(features, "vertical_misses_2s", "source_same_port_share_2s")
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
