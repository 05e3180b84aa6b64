"""The least that can be called a scan or a sweep."""

import numpy as np

from cloudidsd.detect.scan import SCAN_MISSES
from cloudidsd.features.catalog import COLUMN
from cloudidsd.incidents.minimum import NONE_RAISED, Raised
from cloudidsd.incidents.rows import columns
from cloudidsd.jit import Array

_MOST_TRIES = 4
_DEAD_PEERS = 60


def could_be_scan(features: Array, raised: Raised = NONE_RAISED) -> Array:
    failed, stray, multicast, misses = columns(features, "failed", "stray", "multicast", "source_misses_4h")
    is_try = (failed > 0) & (stray + multicast == 0) & explores(features)
    scan: Array = is_try & (misses >= least_misses(features, raised)) & ~_are_dead_peers(features)
    return scan


def _are_dead_peers(features: Array) -> Array:
    """A machine that is mostly at work calls some hosts that are gone, as monitoring does."""
    at_host, misses = columns(features, "vertical_misses_4h", "source_misses_4h")
    failed = np.maximum(*columns(features, "source_failed_share_2m", "source_failed_share_4h"))
    dead: Array = (at_host == 1) & (misses < _DEAD_PEERS) & (2 * failed < 1)
    return dead


def least_misses(features: Array, raised: Raised = NONE_RAISED) -> Array:
    """Half will do if they come at once: a scanner that hears nothing waits after its first volley."""
    least = SCAN_MISSES.of(raised)
    return np.where(features[..., COLUMN["vertical_misses_2s"]] >= least // 2, least // 2, least)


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
