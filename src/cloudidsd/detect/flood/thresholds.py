"""The least that can be called a flood."""

import numpy as np

from cloudidsd.detect.flood import FLOOD_FAILURES, FLOOD_HELD, FLOOD_RATE
from cloudidsd.features.traits import ICMP_CLASS
from cloudidsd.incidents.minimum import Raised
from cloudidsd.incidents.rows import FEW, columns, is_carpet, is_session
from cloudidsd.jit import Array

HARMLESS_RATE = 1000
"""Packets a second that a host takes in without noticing."""


def could_be_flood(features: Array, raised: Raised) -> Array:
    in_two_seconds = 2 * FLOOD_RATE.of(raised)
    at_host, at_network, multicast = columns(features, "target_packets_2s", "network_packets_2s", "multicast")
    # A whole link talks to the same groups, and no group ever answers. So only sheer speed is evidence there.
    least = np.where(multicast, max(in_two_seconds, 2 * HARMLESS_RATE), in_two_seconds)
    packets = ((at_host >= least) | _is_slow(features, raised) & (multicast == 0)) & _takes_part(features)
    packets |= is_carpet(features) & (at_network >= least)
    sessions = _is_holding(features, FLOOD_HELD.of(raised)) | _is_wasting(features, in_two_seconds)
    return np.where(is_session(features), sessions, packets)


def _is_slow(features: Array, raised: Raised) -> Array:
    failures, lately = columns(features, "failure_connections_2m", "failure_connections_2s")
    slow: Array = (failures >= FLOOD_FAILURES.of(raised)) & (lately >= FEW)
    return slow


def _is_holding(features: Array, least: int) -> Array:
    """Many sessions get no service, or many are held while the server has no room for more."""
    habits = ("silent", "waiting", "stalling")
    this, all_ = (sum(columns(features, *(f"{who}_{each}" for each in habits))) for who in ("held", "target"))
    is_shut_out = sum(columns(features, "turned_away", "held_waiting")) > 0
    held = np.maximum(*columns(features, "channel_open", "target_parked"))
    holding: Array = (this > 0) & (all_ >= least) | is_shut_out & (held >= least)
    return holding


def _is_wasting(features: Array, least: int) -> Array:
    empty, all_empty = columns(features, "empty", "target_empty_2s")
    abandoned, all_abandoned = columns(features, "abandoned", "target_abandoned_2s")
    wasting: Array = np.maximum(empty * all_empty, abandoned * all_abandoned) >= least
    return wasting


def _takes_part(features: Array) -> Array:
    """A bystander's one packet says nothing about what a few others are sending."""
    sent, packets, sources = columns(features, "source_packets_2s", "target_packets_2s", "target_sources_2s")
    protocol, failed, tries = columns(features, "protocol_type", "failed", "tries")
    keeps_sending = ((failed > 0) | (protocol == ICMP_CLASS)) & (tries >= FEW) & (sent > 1)
    takes_part: Array = (sources >= FEW) | (sent * FEW >= packets) | keeps_sending
    return takes_part
