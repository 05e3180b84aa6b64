"""The least that can be called a flood of packets."""

import numpy as np

from cloudidsd.detect.flood.handshakes import are_visitors, is_plain_handshake, is_steady
from cloudidsd.features.traits import ICMP_CLASS, TCP_CLASS, UDP_CLASS
from cloudidsd.incidents.rows import FLOOD_SIZE, columns, is_carpet, is_session, is_unheard_query
from cloudidsd.jit import Array

SLOW_FLOOD_SIZE = 400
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
    sent, sources, tries = columns(features, "source_packets_2s", "target_sources_2s", "tries")
    # A bystander's one packet says nothing about what a few others are sending.
    is_ping = columns(features, "protocol_type")[0] == ICMP_CLASS
    keeps_sending = ((failed > 0) | is_ping) & (tries > _MOST_SYNS) & (sent > 1)
    takes_part = (sources >= _CROWD) | (sent * _CROWD >= packets) | keeps_sending
    drips = (failed > 0) & (lately >= _STILL_FAILING) & (in_all >= SLOW_FLOOD_SIZE)
    floods: Array = ~is_session(features) & ~is_unheard_query(features) & ((packets >= FLOOD_SIZE) | drips)
    is_outage = _is_outage(features, drips)
    is_link_test = (failed == 0) & (sources < _CROWD) & (packets < _FASTEST_PING)
    floods &= takes_part & ~_was_in_flight(features)
    floods &= ~(is_outage | is_link_test | _is_stream(features) | _is_unasked_answer(features))
    return floods


def is_network_flood(features: Array) -> Array:
    floods: Array = is_carpet(features) & ~(is_unheard_query(features) | _is_unasked_answer(features))
    return floods & ~_was_in_flight(features)


def _was_in_flight(features: Array) -> Array:
    """A sensor that starts on a busy link meets the replies to requests that it never saw."""
    load, stray, midstream = columns(features, "start_load", "stray", "midstream")
    in_flight: Array = (load >= FLOOD_SIZE) & (stray + midstream > 0)
    return in_flight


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
