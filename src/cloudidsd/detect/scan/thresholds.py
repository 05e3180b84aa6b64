"""The least that can be called a scan or a sweep."""

import numpy as np

from cloudidsd.detect.scan import SCAN_MISSES
from cloudidsd.features.catalog import COLUMN
from cloudidsd.incidents.minimum import NONE_RAISED, Raised
from cloudidsd.incidents.rows import columns
from cloudidsd.jit import Array

_MOST_TRIES = 4


def could_be_scan(features: Array, raised: Raised = NONE_RAISED) -> Array:
    failed, stray, multicast = columns(features, "failed", "stray", "multicast")
    is_try = (failed > 0) & (stray + multicast == 0) & explores(features)
    scan: Array = is_try & (_related_misses(features) >= least_misses(features, raised))
    return scan


def _related_misses(features: Array) -> Array:
    """The source's misses at this host's ports, on this port's hosts. Its other misses are other matters."""
    ports, hosts, in_all = columns(features, "vertical_misses_4h", "horizontal_misses_4h", "source_misses_4h")
    related: Array = np.minimum(np.maximum(ports, 1) * np.maximum(hosts, 1), in_all)
    return related


def least_misses(features: Array, raised: Raised = NONE_RAISED) -> Array:
    """Half will do if they come at once: a scanner that hears nothing waits after its first volley."""
    least, (at_once,) = SCAN_MISSES.of(raised), columns(features, "vertical_misses_2s")
    misses: Array = least - (least - least // 2) * (at_once >= least // 2)
    return misses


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
