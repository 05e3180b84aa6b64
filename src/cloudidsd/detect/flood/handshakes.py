"""Half-open handshakes, which visitors leave too when they are far away or the route back to them fails."""

import numpy as np

from cloudidsd.incidents.rows import columns
from cloudidsd.jit import Array

TRICKLE_SIZE = 50
"""Half-open handshakes in 2 minutes."""
_CROWD = 10
AS_USUAL = 4
"""The most by which retries multiply a site's usual connections."""
_STEADY = 15  # failed connections a second
_ON_TOP = 1.5


def is_trickling(features: Array) -> Array:
    """Even a few are telling if they keep coming from a crowd that is not the site's visitors."""
    this, half_open, failed, sources, bare = columns(
        features,
        "half_open",
        "target_half_open_2s",
        "target_failed_2s",
        "target_sources_2s",
        "target_bare_2s",
    )
    (in_all,) = columns(features, "target_half_open_2m")
    are_enough = (
        (in_all >= TRICKLE_SIZE) & (np.minimum(half_open, sources) >= _CROWD) & (2 * half_open > failed)
    )
    are_strangers = (bare >= _CROWD) | ~are_visitors(features)
    trickles: Array = (this > 0) & are_enough & is_steady(features) & are_strangers
    return trickles


def is_plain_handshake(features: Array) -> Array:
    half_open, bare, odd_flags = columns(features, "half_open", "bare", "odd_flags")
    plain: Array = (half_open > 0) & (bare + odd_flags == 0)
    return plain


def is_steady(features: Array) -> Array:
    """Distant visitors never fail for this long, since their answers arrive and are counted back."""
    (pace,) = columns(features, "target_failed_pace")
    steady: Array = pace >= _STEADY
    return steady


def are_visitors(features: Array) -> Array:
    """No more come than usual, and those that have had time to repeat their SYN have done so."""
    growth, surge, unretried = columns(features, "target_growth", "target_surge", "target_forsaken")
    visitors: Array = (growth < _ON_TOP) & (surge < AS_USUAL) & (unretried < _CROWD)
    return visitors
