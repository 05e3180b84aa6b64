"""Rows of a flood that harmless traffic makes too, as at its very start or when it is scaled down.

Training labels them normal, so that the trees wait for evidence that ordinary work does not produce.
"""

import numpy as np

from cloudidsd.connections.reports import IDLE_TIME
from cloudidsd.detect.flood import FLOOD_HELD
from cloudidsd.features.traits import TCP_CLASS, UDP_CLASS
from cloudidsd.incidents.rows import columns, is_carpet
from cloudidsd.jit import Array
from cloudidsd.units import SECOND

_AS_USUAL = 4
"""The most by which retries multiply a site's usual connections."""
_OUTAGE, _OUTAGE_PACE = 400, 250  # failed connections in 2 s, and in each second
_CLUSTER_OUTAGE = 1500  # failed connections in 2 s at a /24
_MOST_SYNS = 7  # as Linux repeats them
_LOUDEST_NOISE = 4000  # packets in 2 s at a /24
_CROWD, _STEADY, _ON_TOP = 10, 15, 1.5
_MOST_STREAMS, _FASTEST_STREAMS, _FASTEST_TO_A_DEAD_COLLECTOR = 200, 6000, 300
_FASTEST_PING, _IDLE_BROWSERS, _EMPTY_BURST = 250, 200, 750


def looks_harmless(features: Array) -> Array:
    failed, packets, sources = columns(features, "failed", "target_packets_2s", "target_sources_2s")
    (protocol,) = columns(features, "protocol_type")
    is_link_test = (protocol != TCP_CLASS) & (failed == 0) & (sources < _CROWD) & (packets < _FASTEST_PING)
    lately, pace = columns(features, "failure_connections_2s", "target_failed_pace")
    is_outage = is_plain_syn(features) & (lately < _OUTAGE) & (pace < _OUTAGE_PACE)
    twins: Array = is_outage | is_link_test | _are_visitors(features) | is_stream(features)
    twins &= ~(is_carpet(features) & (columns(features, "network_connections_2s")[0] >= _CLUSTER_OUTAGE))
    return twins | _are_few_sessions(features) | _is_noise_at_a_range(features)


def is_plain_syn(features: Array) -> Array:
    """A refused or ignored SYN like any client's, of which a service that is down gets many."""
    protocol, failed, tries = columns(features, "protocol_type", "failed", "tries")
    signs = sum(columns(features, "bare", "half_open", "stray", "midstream", "fragments", "odd_flags"))
    plain: Array = (protocol == TCP_CLASS) & (failed > 0) & (tries <= _MOST_SYNS) & (signs == 0)
    return plain


def is_plain_handshake(features: Array) -> Array:
    half_open, bare, odd_flags = columns(features, "half_open", "bare", "odd_flags")
    plain: Array = (half_open > 0) & (bare + odd_flags == 0)
    return plain


def _are_visitors(features: Array) -> Array:
    """They are far away, or no more come than usual and they repeat their SYNs."""
    growth, surge, unretried = columns(features, "target_growth", "target_surge", "target_forsaken")
    pace, lately, is_reset = columns(features, "target_failed_pace", "target_failed_2s", "closed")
    are_usual = (growth < _ON_TOP) & (surge < _AS_USUAL) & (unretried < _CROWD) & (is_reset == 0)
    visitors: Array = is_plain_handshake(features) & (are_usual | (lately < _OUTAGE) & (pace < _STEADY))
    return visitors


def is_stream(features: Array) -> Array:
    """Logs, metrics and media are never answered either, but come from few sockets."""
    protocol, failed, stray, fragments = columns(features, "protocol_type", "failed", "stray", "fragments")
    flows, packets, pace = columns(
        features, "failure_connections_2m", "failure_packets_2s", "target_packet_pace"
    )
    is_refused = np.any(columns(features, "refused", "target_refused_2m"), axis=0)
    is_fast = np.maximum(packets / 2, np.minimum(pace, packets)) >= _FASTEST_STREAMS
    is_fast |= is_refused & (packets / 2 >= _FASTEST_TO_A_DEAD_COLLECTOR)
    is_modest = (flows < _MOST_STREAMS) & ~is_fast
    stream: Array = (protocol == UDP_CLASS) & (failed > 0) & (stray + fragments == 0) & is_modest
    return stream


def _is_noise_at_a_range(features: Array) -> Array:
    """Every address gets stray probes, and it takes a few to see whether they keep to one port."""
    protocol, own, here, in_all = columns(
        features, "protocol_type", "source_connections_2m", "target_failed_2m", "network_packets_2s"
    )
    noise: Array = is_carpet(features) & (protocol == TCP_CLASS) & (own == 1) & (here < 2 * _CROWD)
    return noise & (in_all < _LOUDEST_NOISE)


def _are_few_sessions(features: Array) -> Array:
    """Browsers and pools open connections ahead of need, and programs check a port in bursts."""
    silent, waiting, age, parked = columns(features, "held_silent", "held_waiting", "age", "target_parked")
    idle = sum(columns(features, "target_silent", "target_waiting"))
    empty, all_empty = columns(features, "empty", "target_empty_2m")
    are_spare = (silent + waiting > 0) & (
        (idle < _IDLE_BROWSERS) & (parked < FLOOD_HELD.default) | (age < IDLE_TIME / SECOND)
    )
    few: Array = are_spare | (empty > 0) & (all_empty < _EMPTY_BURST)
    return few
