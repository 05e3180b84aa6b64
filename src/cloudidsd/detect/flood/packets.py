"""The least that can be called a flood of packets."""

import numpy as np

from cloudidsd.detect.flood.handshakes import are_visitors, is_plain_handshake, is_steady
from cloudidsd.features.traits import TCP_CLASS, UDP_CLASS
from cloudidsd.incidents.rows import FLOOD_SIZE, columns, is_session, is_unheard_query
from cloudidsd.jit import Array

SLOW_FLOOD_SIZE = 400
CARPET_SIZE, _CARPET_HOSTS = 400, 4  # packets in 2 s, and the fewest addresses that share them
_STILL_FAILING = _CROWD = 10
_OUTAGE, _OUTAGE_PACE = 400, 250  # failed connections in 2 s, and in each second
_MOST_SYNS = 7  # as Linux repeats them
_MOST_STREAMS = 200
_FASTEST_STREAMS, _FASTEST_TO_A_DEAD_COLLECTOR = 6000, 300  # packets a second
_FASTEST_PING = 250  # packets in 2 s
_AMPLIFIED = 512  # bytes


def is_packet_flood(features: Array) -> Array:
    failed, packets, lately, in_all = columns(
        features, "failed", "target_packets_2s", "target_failed_2s", "target_failed_2m"
    )
    sent, sources = columns(features, "source_packets_2s", "target_sources_2s")
    # A bystander's one packet says nothing about what a few others are sending.
    takes_part = (sources >= _CROWD) | (sent * _CROWD >= packets)
    drips = (failed > 0) & (lately >= _STILL_FAILING) & (in_all >= SLOW_FLOOD_SIZE)
    floods: Array = ~is_session(features) & ~is_unheard_query(features) & ((packets >= FLOOD_SIZE) | drips)
    is_outage = _is_outage(features, drips)
    is_link_test = (failed == 0) & (sources < _CROWD) & (packets < _FASTEST_PING)
    floods &= takes_part & ~(is_outage | is_link_test | _is_stream(features) | _is_unasked_answer(features))
    return floods


def is_carpet(features: Array) -> Array:
    """The flood is spread over a network, and is not one source's sweep of it."""
    failed, spread, in_all, here, own_share = columns(
        features,
        *(
            "failed",
            "network_spread_2s",
            "network_packets_2s",
            "target_failed_packets_2s",
            "source_network_share",
        ),
    )
    is_wide = (spread >= 0.5) & (in_all >= np.maximum(CARPET_SIZE, _CARPET_HOSTS * here))
    carpet: Array = (failed > 0) & is_wide & ((own_share * _CROWD < 1) | (here >= FLOOD_SIZE))
    return carpet & ~is_unheard_query(features) & ~_is_unasked_answer(features)


def _is_outage(features: Array, has_lasted: Array) -> Array:
    """Ordinary clients that are refused, ignored, not reached by the reply, or only far away."""
    lately, pace, is_reset = columns(features, "target_failed_2s", "target_failed_pace", "closed")
    is_down = is_plain_syn(features) & (lately < _OUTAGE) & (pace < _OUTAGE_PACE)
    is_cut_off = are_visitors(features) & (is_reset == 0)
    is_far = (lately < _OUTAGE) & ~(is_steady(features) | has_lasted)
    outage: Array = is_down | is_plain_handshake(features) & (is_cut_off | is_far)
    return outage


def is_plain_syn(features: Array) -> Array:
    """A refused or ignored SYN like any client's, of which a service that is down gets many."""
    protocol, failed, tries = columns(features, "protocol_type", "failed", "tries")
    signs = np.sum(
        columns(features, "bare", "half_open", "stray", "midstream", "fragments", "odd_flags"), axis=0
    )
    plain: Array = (protocol == TCP_CLASS) & (failed > 0) & (tries <= _MOST_SYNS) & (signs == 0)
    return plain


def _is_stream(features: Array) -> Array:
    """Logs, metrics and media are never answered either, but come from few sockets."""
    protocol, failed = columns(features, "protocol_type", "failed")
    flows, packets, pace = columns(features, "target_failed_2m", "target_packets_2s", "target_packet_pace")
    signs = np.sum(columns(features, "stray", "fragments"), axis=0)
    is_refused = np.any(columns(features, "refused", "target_refused_2m"), axis=0)
    is_fast = np.maximum(packets / 2, pace) >= _FASTEST_STREAMS
    is_fast |= is_refused & (packets / 2 >= _FASTEST_TO_A_DEAD_COLLECTOR)
    is_modest = (flows < _MOST_STREAMS) & ~is_fast
    stream: Array = (protocol == UDP_CLASS) & (failed > 0) & (signs == 0) & is_modest
    return stream


def _is_unasked_answer(features: Array) -> Array:
    """On a mirror of one direction, no DNS answer shows its query. Reflected ones are larger."""
    one_way, is_dns, size = columns(features, "link_one_way", "dns_reply", "target_packet_size_2s")
    unasked: Array = (one_way * is_dns > 0) & (size < _AMPLIFIED)
    return unasked
