"""Every feature that the extractor computes, in the order of a snapshot's columns."""

from dataclasses import dataclass

from cloudidsd.features.services import SERVICES

PROTOCOLS = ("tcp", "udp", "icmp", "other")
FLAGS = ("SF", "S0", "S1", "S2", "S3", "SH", "SHR", "REJ", "RSTO", "RSTR", "RSTOS0", "RSTRH", "OTH")


@dataclass(frozen=True, slots=True)
class Feature:
    name: str
    meaning: str
    values: tuple[str, ...] = ()
    """For a categorical feature, its values. The column holds a position in this tuple."""
    decimals: int = 0


def _rate(name: str, meaning: str) -> Feature:
    return Feature(name, meaning, decimals=2)


KDD_FEATURES = (
    Feature("duration", "whole seconds from first to last packet"),
    Feature("protocol_type", "transport protocol", PROTOCOLS),
    Feature("service", "KDD's name for the destination port or ICMP type", SERVICES),
    Feature("flag", "Zeek's state for TCP; SF for the rest, and for a healthy one still open", FLAGS),
    Feature("src_bytes", "payload bytes from the originator; ICMP includes its 8-byte header"),
    Feature("dst_bytes", "payload bytes from the responder"),
    Feature("land", "1 if both ends have the same address and port"),
    Feature("wrong_fragment", "overlapping or oversized fragments"),
    Feature("urgent", "packets with URG set"),
    Feature("count", "connections to this host in the last 2 s, at most 511"),
    Feature("srv_count", "connections to this service in the last 2 s, at most 511"),
    _rate("serror_rate", "share of `count` with SYN errors"),
    _rate("srv_serror_rate", "share of `srv_count` with SYN errors"),
    _rate("rerror_rate", "share of `count` that were reset"),
    _rate("srv_rerror_rate", "share of `srv_count` that were reset"),
    _rate("same_srv_rate", "share of `count` to this service"),
    _rate("diff_srv_rate", "distinct services in `count` over `count`; 0 if there is one"),
    _rate("srv_diff_host_rate", "distinct hosts in `srv_count` over `srv_count`; 0 if there is one"),
    Feature("dst_host_count", "the last connections to this host, at most 255"),
    Feature("dst_host_srv_count", "the last connections to this service on this host, at most 255"),
    _rate("dst_host_same_srv_rate", "share of `dst_host_count` to this service"),
    _rate("dst_host_diff_srv_rate", "distinct services in `dst_host_count` over it; 0 if there is one"),
    _rate("dst_host_same_src_port_rate", "share of `dst_host_count` from this source port"),
    _rate("dst_host_srv_diff_host_rate", "distinct sources in `dst_host_srv_count` over it; 0 if there is one"),
    _rate("dst_host_serror_rate", "share of `dst_host_count` with SYN errors"),
    _rate("dst_host_srv_serror_rate", "share of `dst_host_srv_count` with SYN errors"),
    _rate("dst_host_rerror_rate", "share of `dst_host_count` that were reset"),
    _rate("dst_host_srv_rerror_rate", "share of `dst_host_srv_count` that were reset"),
)

FEATURES = KDD_FEATURES
FEATURE_NAMES = tuple(feature.name for feature in FEATURES)
