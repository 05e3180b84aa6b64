"""Attacks on a target's capacity, grouped by target."""

from functools import partial

from cloudidsd.incidents.incident import Priority
from cloudidsd.incidents.kind import Kind
from cloudidsd.incidents.minimum import Minimum

FLOOD_RATE = Minimum("flood_rate", 50)
"""Packets, or wasted connections, a second."""
FLOOD_FAILURES = Minimum("flood_failures", 100)
"""Connections that fail in the same way, in 2 minutes."""
FLOOD_HELD = Minimum("flood_held", 30)

_DOS = partial(Kind, category="dos", classification="Attempted Denial of Service", trust_cost=0.6)
_HELD = partial(_DOS, priority=Priority.HIGH, taints_target=True)
_BLIND = partial(_HELD, is_forgeable=True)
# A land packet only claims to be ours, and today's systems drop all malformed ones unharmed.
_HARMLESS = partial(_BLIND, priority=Priority.MEDIUM, outbound_priority=Priority.HIGH)
KINDS = {
    "syn_flood": _BLIND("SYN flood", "T1499.001", 1_900_001),
    "ack_flood": _BLIND("Flood of stray TCP packets", "T1499.001", 1_900_002),
    "udp_flood": _BLIND("UDP flood", "T1498.001", 1_900_003),
    "icmp_flood": _BLIND("ICMP flood", "T1498.001", 1_900_004),
    "fragment_flood": _BLIND("Fragment flood", "T1498.001", 1_900_005),
    "ip_flood": _BLIND("IP flood", "T1498.001", 1_900_006),
    "amplification": _BLIND("Reflected flood", "T1498.002", 1_900_007),
    "tcp_flood": _HELD("TCP connection flood", "T1499.002", 1_900_008),
    "http_flood": _HELD("HTTP flood", "T1499.002", 1_900_009, zeek_logs=("http",)),
    "slow_http": _HELD("Slow HTTP attack", "T1499.002", 1_900_010),
    "malformed": _HARMLESS("Malformed packets", "T1499.004", 1_900_011),
}


def detectors() -> list[object]:
    from cloudidsd.detect.flood.detector import FloodDetector

    return [FloodDetector()]
