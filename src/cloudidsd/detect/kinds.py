"""The kinds of attack that an incident can name."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Kind:
    title: str
    category: str
    technique: str
    """Its MITRE ATT&CK id, if it has one."""
    signature_id: int


KINDS = {
    "syn_flood": Kind("SYN flood", "dos", "T1499.001", 1_900_001),
    "ack_flood": Kind("Flood of stray TCP packets", "dos", "T1499.001", 1_900_002),
    "udp_flood": Kind("UDP flood", "dos", "T1498.001", 1_900_003),
    "icmp_flood": Kind("ICMP flood", "dos", "T1498.001", 1_900_004),
    "fragment_flood": Kind("Fragment flood", "dos", "T1498.001", 1_900_005),
    "ip_flood": Kind("IP flood", "dos", "T1498.001", 1_900_006),
    "amplification": Kind("Reflected flood", "dos", "T1498.002", 1_900_007),
    "tcp_flood": Kind("TCP connection flood", "dos", "T1499.002", 1_900_008),
    "http_flood": Kind("HTTP flood", "dos", "T1499.002", 1_900_009),
    "slow_http": Kind("Slow HTTP attack", "dos", "T1499.002", 1_900_010),
    "malformed": Kind("Malformed packets", "dos", "T1499.004", 1_900_011),
    "port_scan": Kind("Port scan", "probe", "T1046", 1_900_101),
    "host_sweep": Kind("Host sweep", "probe", "T1595.001", 1_900_102),
    "brute_force": Kind("Password guessing", "r2l", "T1110.001", 1_900_201),
    "privilege_escalation": Kind("Privilege escalation", "u2r", "T1068", 1_900_301),
    "anomaly": Kind("Unusual behaviour", "anomaly", "", 1_900_401),
}
FORGEABLE_KINDS = (
    "syn_flood",
    "ack_flood",
    "udp_flood",
    "icmp_flood",
    "fragment_flood",
    "ip_flood",
    "amplification",
    "malformed",
)
"""Attacks that need no answer, so that their source addresses are often forged or are other victims'."""
CATEGORIES = ("dos", "probe", "r2l", "u2r", "anomaly")

_PROTOCOL_NAMES = {1: "ICMP", 6: "TCP", 17: "UDP", 47: "GRE", 50: "ESP", 58: "ICMPv6", 132: "SCTP"}


def protocol_name(number: int) -> str:
    return _PROTOCOL_NAMES.get(number, f"IP protocol {number}")
