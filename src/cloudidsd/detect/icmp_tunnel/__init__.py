"""Data that leaves in ICMP echoes, grouped by host and peer."""

from typing import TYPE_CHECKING

from cloudidsd.incidents.kind import compromise_kind
from cloudidsd.incidents.minimum import Minimum

if TYPE_CHECKING:
    from cloudidsd.features.catalog import Feature

MESSAGES = Minimum("icmp_tunnel_messages", 10)
"""Distinct payloads that our host has sent, and not merely echoed."""

KINDS = {"icmp_tunnel": compromise_kind("ICMP tunnel", "T1095", 1_900_513)}


def detectors() -> list[object]:
    from cloudidsd.detect.icmp_tunnel.detector import EchoDetector

    return [EchoDetector()]


def features() -> "tuple[Feature, ...]":
    from cloudidsd.detect.icmp_tunnel.counts import FEATURES

    return FEATURES
