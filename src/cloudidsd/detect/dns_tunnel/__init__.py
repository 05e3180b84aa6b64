"""Data that leaves in the names that a host looks up, grouped by host and registered domain."""

from typing import TYPE_CHECKING

from cloudidsd.incidents.kind import compromise_kind
from cloudidsd.incidents.minimum import Minimum

if TYPE_CHECKING:
    from cloudidsd.features.catalog import Feature

NAMES = Minimum("dns_tunnel_names", 8)
"""Distinct ones under the domain."""

KINDS = {
    "dns_tunnel": compromise_kind("DNS tunnel", "T1071.004", 1_900_511, zeek_logs=("dns",), is_relayed=True)
}


def detectors() -> list[object]:
    from cloudidsd.detect.dns_tunnel.detector import TunnelDetector

    return [TunnelDetector()]


def features() -> "tuple[Feature, ...]":
    from cloudidsd.detect.dns_tunnel.counts import FEATURES

    return FEATURES
