"""Every feature that the extractor computes, in the order of a snapshot's columns."""

from dataclasses import dataclass

from cloudidsd.connections.records import STATES
from cloudidsd.features.services import LOGIN_SORTS, SERVICES
from cloudidsd.features.traits import PROTOCOLS
from cloudidsd.features.windows import HORIZONS

FLAGS = STATES


@dataclass(frozen=True, slots=True)
class Feature:
    name: str
    meaning: str
    values: tuple[str, ...] = ()
    """For a categorical feature, its values. The column holds a position in this tuple."""
    decimals: int = 0


@dataclass(frozen=True, slots=True)
class Windowed:
    """A counter of a source, target or channel, or the ratio of two. It is a feature for each horizon."""

    owner: str
    name: str
    meaning: str
    horizons: tuple[str, ...]
    ratio_of: tuple[str, str] | None = None

    def features(self) -> list[Feature]:
        decimals = 2 if self.ratio_of else 0
        return [
            Feature(f"{self.owner}_{self.name}_{span}", self.meaning, (), decimals) for span in self.horizons
        ]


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
    _rate(
        "dst_host_srv_diff_host_rate", "distinct sources in `dst_host_srv_count` over it; 0 if there is one"
    ),
    _rate("dst_host_serror_rate", "share of `dst_host_count` with SYN errors"),
    _rate("dst_host_srv_serror_rate", "share of `dst_host_srv_count` with SYN errors"),
    _rate("dst_host_rerror_rate", "share of `dst_host_count` that were reset"),
    _rate("dst_host_srv_rerror_rate", "share of `dst_host_srv_count` that were reset"),
)

CONNECTION_FEATURES = (
    Feature("failed", "1 unless the other side answered and, in TCP, the handshake was completed"),
    Feature("fresh_miss", "1 if it failed where its source had not failed in the last minute"),
    Feature("refused", "1 if the answer was a reset or an ICMP error"),
    Feature("half_open", "1 if the server's SYN-ACK was not acknowledged"),
    Feature("stray", "1 for a reply to nothing: a SYN-ACK, a reset, or a datagram from a service's port"),
    Feature("dns_reply", "1 for a stray datagram from port 53 to a client's port"),
    Feature("midstream", "1 for TCP in which no SYN was seen"),
    Feature("bare", "1 for failed TCP whose first packet had no options, unlike any real stack's SYN"),
    Feature("odd_flags", "1 if the first packet had TCP flags that cannot start or continue a connection"),
    Feature("fragments", "1 for the fragments and broken packets between two hosts"),
    Feature("multicast", "1 if sent to a group or to 255.255.255.255"),
    Feature("login_port", "1 for the usual port of a service that begins with a login"),
    Feature("login_sort", "the sort of service that usually has that port", LOGIN_SORTS),
    Feature("web_port", "1 for a usual port of HTTP or HTTPS"),
    Feature("server_port", "1 for a login or web port, or the usual port of a UDP service"),
    Feature("one_way", "1 if only one direction was seen"),
    Feature("link_one_way", "1 if no connection at all has shown both directions in the last 10 minutes"),
    Feature("tries", "packets from the source, unless this is a TCP session"),
    Feature("try_bytes", "their mean payload"),
    Feature("age", "seconds from the first packet to the close, or to now", decimals=2),
    Feature("closed", "1 once it was reset or both sides sent FIN"),
    Feature("server_closed", "1 if the server sent the first FIN or reset"),
    Feature("empty", "1 if it closed and the client never said anything"),
    Feature("abandoned", "1 if the client hung up right after its first request, and reset the reply"),
    Feature("turned_away", "1 if the server dropped it with no reply, or right after a line of text"),
    Feature("held_silent", "1 for an open session in which the client has said nothing"),
    Feature("held_waiting", "1 for an open session in which the client has spoken and had no reply"),
    Feature("held_stalling", "1 for an open session whose client trickles its request or shuts its window"),
    Feature("turns", "how often the speaker changed, at most 255"),
    Feature("server_first", "1 if the server spoke first"),
    Feature("server_last", "1 if the server spoke last"),
    Feature("last_reply", "bytes in the server's latest turn, at most 65,535"),
    Feature("reply_wait", "the longest time in seconds that the server took to reply", decimals=2),
    Feature("repeats", "replies as long as the one before"),
    Feature(
        "in_crowd", "1 if over 16 sources trouble the target, and this one sends under 4 times their mean"
    ),
    Feature("channel_open", "sessions that this source holds open to this service"),
    Feature("channel_silent", "those in which it has said nothing"),
    Feature("channel_waiting", "those in which it has had no reply"),
    Feature("channel_stalling", "those in which it is stalling"),
    Feature("channel_parked", "those that have been idle since their first reply"),
    Feature("target_open", "sessions open to this target"),
    Feature("target_silent", "those in which the client has said nothing"),
    Feature("target_waiting", "those in which the client has had no reply"),
    Feature("target_stalling", "those in which the client is stalling"),
    Feature("target_parked", "those that have been idle since their first reply"),
    _rate("target_unserved_share", "share of `target_open` that is silent, waiting or stalling"),
    _rate(
        "target_surge", "`target_failed_2s` over 1 more than the connections that it usually answers in 2 s"
    ),
    _rate("target_growth", "its connections of the last 0.7 s, over 1 more than is usual in 2 minutes"),
    Feature("target_failed_pace", "failed connections a second that it has had steadily for 0.6 s"),
    Feature("target_packet_pace", "the same for packets outside TCP sessions"),
    Feature("target_forsaken", "its half-open handshakes, 1.1 to 1.9 s old, whose client sent nothing more"),
)

_SHORT, _LONG = HORIZONS[:2], HORIZONS[1:]
_SECONDS, _MINUTES = HORIZONS[:1], HORIZONS[1:2]
WINDOWED = (
    Windowed("source", "connections", "connections that this source began", HORIZONS),
    Windowed("source", "packets", "packets that it sent in them", HORIZONS),
    Windowed(
        "source",
        "misses",
        "distinct pairs of host and port that refused or ignored it, unless they used to answer it",
        HORIZONS,
    ),
    Windowed("source", "endpoints", "distinct pairs of host and port that it tried", _MINUTES),
    Windowed("source", "hosts", "distinct hosts that it tried, apart from its work", HORIZONS),
    Windowed("source", "ports", "distinct ports that it tried, apart from its work", HORIZONS),
    Windowed("source", "logins", "its closed sessions, with data, to login ports", _LONG),
    Windowed(
        "source", "failed_share", "share of its connections that failed", HORIZONS, ("failed", "connections")
    ),
    Windowed("source", "refused_share", "share that were refused", _LONG, ("refused", "connections")),
    Windowed(
        "source", "miss_share", "share of the pairs tried that failed", HORIZONS, ("misses", "endpoints")
    ),
    Windowed(
        "source",
        "same_port_share",
        "share from the same port as the one before, apart from its work",
        _SECONDS,
        ("same_port", "probes"),
    ),
    Windowed("source", "retries", "tries for each miss", HORIZONS, ("missing", "misses")),
    Windowed("source", "misses_per_host", "misses for each host", HORIZONS, ("misses", "hosts")),
    Windowed("source", "misses_per_port", "misses for each port", HORIZONS, ("misses", "ports")),
    Windowed("source", "misses_per_subnet", "misses for each /24 or /64", HORIZONS, ("misses", "subnets")),
    Windowed("channel", "sessions", "TCP sessions from this source to this service", HORIZONS),
    Windowed("channel", "packets", "packets that it sent in them", HORIZONS),
    Windowed("channel", "short", "those that closed after some data, but under 12 kB", HORIZONS),
    Windowed(
        "channel", "short_share", "share of the closed ones that were short", _LONG, ("short", "closed")
    ),
    Windowed(
        "channel",
        "alike_share",
        "share of the short ones sized like the one before",
        _LONG,
        ("alike", "short"),
    ),
    Windowed("channel", "cut_off_share", "share that the server closed first", _LONG, ("cut_off", "closed")),
    Windowed("channel", "turned_away", "those that the server turned away", _MINUTES),
    Windowed("channel", "wasted_share", "share that were empty or abandoned", _MINUTES, ("wasted", "closed")),
    Windowed("target", "connections", "connections to this target", HORIZONS),
    Windowed("target", "failed", "those that failed", HORIZONS),
    Windowed("target", "unanswered", "those that had no answer", _SHORT),
    Windowed("target", "refused", "those that it refused", _SHORT),
    Windowed("target", "half_open", "those that left its SYN-ACK unacknowledged", _SHORT),
    Windowed("target", "stray", "those that were replies to nothing", _SHORT),
    Windowed("target", "bare", "those that failed and had no TCP options", _SHORT),
    Windowed("target", "empty", "sessions that closed without a word from the client", HORIZONS),
    Windowed("target", "abandoned", "sessions whose client would not take the reply", HORIZONS),
    Windowed(
        "target", "empty_share", "share of its closed sessions that were empty", _SHORT, ("empty", "closed")
    ),
    Windowed("target", "abandoned_share", "share that were abandoned", _SHORT, ("abandoned", "closed")),
    Windowed(
        "target",
        "relapsed_share",
        "share of those whose source had wasted a session before, and wastes three in four",
        _SECONDS,
        ("relapsed", "abandoned"),
    ),
    Windowed("target", "sources", "distinct sources of failed connections, or of any ICMP", HORIZONS),
    Windowed("target", "packets", "packets to it outside TCP sessions", HORIZONS),
    Windowed("target", "bytes", "their bytes", _SECONDS),
    Windowed("target", "failed_packets", "packets to it in failed connections", _SHORT),
    Windowed(
        "target", "failed_share", "share of its connections that failed", _SHORT, ("failed", "connections")
    ),
    Windowed(
        "target", "source_share", "those sources for each failed connection", _SHORT, ("sources", "failed")
    ),
    Windowed("target", "tries", "packets for each failed connection", _MINUTES, ("failed_packets", "failed")),
    Windowed("target", "packet_size", "mean bytes of a packet", _SECONDS, ("bytes", "packets")),
)

FEATURES = (*KDD_FEATURES, *CONNECTION_FEATURES, *(each for one in WINDOWED for each in one.features()))
FEATURE_NAMES = tuple(feature.name for feature in FEATURES)
COLUMN = {name: position for position, name in enumerate(FEATURE_NAMES)}
