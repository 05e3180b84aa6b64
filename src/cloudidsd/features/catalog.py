"""Every feature that the extractor computes, in the order of a snapshot's columns."""

from dataclasses import dataclass

from cloudidsd.connections.reports import STATES
from cloudidsd.features.failures import WAYS
from cloudidsd.features.services import LOGIN_SORTS, SERVICES
from cloudidsd.features.traits import PROTOCOLS
from cloudidsd.features.windows import HORIZONS

FLAGS = STATES
_SUBJECTS = {
    "source": "the source",
    "channel": "the source, at this service,",
    "target": "the target",
    "vertical": "the source, at this host,",
    "horizontal": "the source, at this port of any host,",
    "network": "the target's /24 or /64, counting what failed in this way,",
    "subnet": "the source's /24 or /64, at this service,",
    "service": "this login service",
    "failure": "the target, counting what failed in this way,",
}
_SPANS = dict(zip(HORIZONS, ("within 2 s", "within 2 minutes", "within 4 hours"), strict=True))


@dataclass(frozen=True, slots=True)
class Feature:
    name: str
    meaning: str
    """A sentence with its value at {}, or at {%} for a share. Without either, it is 1 if that is true."""
    values: tuple[str, ...] = ()
    """For a categorical feature, its values. The column holds a position in this tuple."""
    decimals: int = 0

    @property
    def definition(self) -> str:
        words = self.meaning.replace("{%}", "a share N").replace("{}", "N")
        return f"1 if {words}" if words == self.meaning else words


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
        name, sentence = f"{self.owner}_{self.name}", f"{_SUBJECTS[self.owner]} {self.meaning}"
        return [Feature(f"{name}_{h}", f"{_SPANS[h]}, {sentence}", (), decimals) for h in self.horizons]


def _rate(name: str, meaning: str) -> Feature:
    return Feature(name, meaning, decimals=2)


KDD_FEATURES = (
    Feature("duration", "it lasted {} whole seconds"),
    Feature("protocol_type", "its protocol is {}", PROTOCOLS),
    Feature("service", "KDD calls its destination port or ICMP type {}", SERVICES),
    Feature("flag", "its TCP state is {}, where SF also stands for healthy and open, or not TCP", FLAGS),
    Feature("src_bytes", "the client sent {} bytes of payload, with ICMP's headers"),
    Feature("dst_bytes", "the server sent {} bytes of payload"),
    Feature("land", "both ends have the same address and port"),
    Feature("wrong_fragment", "{} fragments overlap or are oversized"),
    Feature("urgent", "{} packets had URG set"),
    Feature("count", "the host got {} connections in 2 s, counted up to 511"),
    Feature("srv_count", "the service got {} connections in 2 s, counted up to 511"),
    _rate("serror_rate", "{%} of the host's connections in 2 s had SYN errors"),
    _rate("srv_serror_rate", "{%} of the service's connections in 2 s had SYN errors"),
    _rate("rerror_rate", "{%} of the host's connections in 2 s were reset"),
    _rate("srv_rerror_rate", "{%} of the service's connections in 2 s were reset"),
    _rate("same_srv_rate", "{%} of the host's connections in 2 s went to this service"),
    _rate("diff_srv_rate", "the host had {} distinct services a connection in 2 s, or 0 for one"),
    _rate("srv_diff_host_rate", "the service had {} distinct hosts a connection in 2 s, or 0 for one"),
    Feature("dst_host_count", "the host's history holds its last {} connections, at most 255"),
    Feature("dst_host_srv_count", "{} connections of that history went to this service"),
    _rate("dst_host_same_srv_rate", "{%} of the host's history went to this service"),
    _rate("dst_host_diff_srv_rate", "its history has {} distinct services a connection, or 0 for one"),
    _rate("dst_host_same_src_port_rate", "{%} of the host's history came from this source port"),
    _rate("dst_host_srv_diff_host_rate", "this service had {} sources a connection there, or 0 for one"),
    _rate("dst_host_serror_rate", "{%} of the host's history had SYN errors"),
    _rate("dst_host_srv_serror_rate", "{%} of this service's part of that history had SYN errors"),
    _rate("dst_host_rerror_rate", "{%} of the host's history was reset"),
    _rate("dst_host_srv_rerror_rate", "{%} of this service's part of that history was reset"),
)

CONTENT_FEATURES = (
    Feature("hot", "{} commands or paths named a system folder, or built a program or ran a local one"),
    Feature("num_failed_logins", "{} logins failed, not counting SSH keys"),
    Feature("logged_in", "a login succeeded, or an HTTP request or an SMTP command was served"),
    Feature("num_compromised", "telnet or FTP said {} times that a file or command was not there"),
    Feature("root_shell", "telnet showed a prompt that ends in #"),
    Feature("su_attempted", "su or sudo was typed in telnet"),
    Feature("num_root", "{} commands were typed at a prompt that ends in #"),
    Feature("num_file_creations", "{} commands in telnet or FTP made, copied, edited or fetched a file"),
    Feature("num_shells", "{} commands in telnet started a shell"),
    Feature("num_access_files", "{} commands or paths named a file of accounts or trust, such as passwd"),
    Feature("num_outbound_cmds", "{} FTP commands asked the server to connect outwards"),
    Feature("is_host_login", "root, admin, adm or administrator logged in"),
    Feature("is_guest_login", "guest, anonymous, ftp or visitor logged in"),
)
"""In the order of a report's `content`."""

CONNECTION_FEATURES = (
    Feature("failed", "the other side did not answer, or the TCP handshake was not completed"),
    Feature("failed_as", "the way in which it failed is {}", WAYS),
    Feature("fresh_miss", "it failed where its source had not failed in the last minute"),
    Feature("refused", "the answer was a reset or an ICMP error"),
    Feature("half_open", "the server's SYN-ACK was not acknowledged"),
    Feature("stray", "it replies to nothing: a SYN-ACK, a reset, or a datagram from a service's port"),
    Feature("dns_reply", "it is a stray datagram from port 53 to a client's port"),
    Feature("midstream", "it is TCP in which no SYN was seen"),
    Feature("bare", "it failed and its first packet had no TCP options, unlike any real stack's SYN"),
    Feature("odd_flags", "its first packet had TCP flags that cannot start or continue a connection"),
    Feature("fragments", "these are fragments or broken packets between two hosts"),
    Feature("multicast", "it was sent to a multicast group or broadcast"),
    Feature("login_port", "it goes to the usual port of a service that begins with a login"),
    Feature("login_sort", "the sort of login that usually has its port is {}", LOGIN_SORTS),
    Feature("web_port", "it goes to a usual port of HTTP or HTTPS"),
    Feature("server_port", "it goes to a login or web port, or to the usual port of a UDP service"),
    Feature("client_port", "it goes to a port from 32768 on, as clients have"),
    Feature("from_server", "it seems to come from a server, and its client was never properly heard"),
    Feature("start_load", "the sensor started under 2.5 s ago, and has seen {} connections answered"),
    Feature("expired", "a router said that one of its packets ran out of hops"),
    Feature("one_way", "only one direction was seen"),
    Feature("link_one_way", "no connection at all has shown both directions in the last 10 minutes"),
    Feature("tries", "the source sent {} packets in it, and it is no TCP session"),
    Feature("try_bytes", "its packets, which are not TCP, have a mean payload of {} bytes"),
    Feature("age", "it is {} seconds old, or was when it closed", decimals=2),
    Feature("closed", "it was reset, or both sides sent FIN"),
    Feature("server_closed", "the server sent the first FIN or reset"),
    Feature("empty", "it closed and the client never said anything"),
    Feature("abandoned", "the client hung up right after its first request, and reset the reply"),
    Feature("turned_away", "the server dropped it with no reply, or right after a line of text"),
    Feature("held_silent", "the session is open, and the client has said nothing"),
    Feature("held_waiting", "the session is open, and the client has spoken and had no reply"),
    Feature(
        "held_stalling", "the session is open, and the client trickles a web request or shuts its window"
    ),
    Feature("turns", "the two sides took {} turns to speak, counted up to 255"),
    Feature("server_first", "the server spoke first"),
    Feature("server_last", "the server spoke last"),
    Feature("last_reply", "the server's latest turn had {} bytes, counted up to 65,535"),
    Feature("reply_wait", "the server took up to {} seconds to reply", decimals=2),
    Feature("repeats", "{} replies were as long as the one before"),
    Feature("in_crowd", "the source sends under 4 times the mean of over 16 that trouble the target"),
    _rate("source_network_share", "the source sends {%} as many packets as fail at the target's network"),
    Feature("channel_streak", "the source has had {} short sessions in a row here, each within a day"),
    Feature("channel_open", "the source holds {} sessions open to this service"),
    Feature("channel_silent", "the source has said nothing in {} open sessions with this service"),
    Feature("channel_waiting", "the source has had no reply in {} open sessions with this service"),
    Feature("channel_stalling", "the source is stalling in {} open sessions with this service"),
    Feature("channel_parked", "{} of its sessions with this service have been idle since their first reply"),
    Feature("target_open", "{} sessions are open to the target"),
    Feature("target_silent", "the client has said nothing in {} of the target's open sessions"),
    Feature("target_waiting", "the client has had no reply in {} of the target's open sessions"),
    Feature("target_stalling", "the client is stalling in {} of the target's open sessions"),
    Feature("target_parked", "{} of the target's open sessions have been idle since their first reply"),
    _rate("target_unserved_share", "{%} of the target's open sessions are silent, waiting or stalling"),
    _rate("target_surge", "{} times as many connections failed in 2 s as the target usually answers, plus 1"),
    _rate("target_growth", "the target's connections in 0.7 s were {} times its 2-minute usual, plus 1"),
    Feature("target_failed_pace", "connections to the target have failed steadily for 0.6 s, at {} a second"),
    Feature(
        "target_packet_pace", "packets outside TCP sessions have come steadily for 0.6 s, at {} a second"
    ),
    Feature(
        "target_forsaken", "the target has {} half-open handshakes, 1.1 to 1.9 s old, with no second packet"
    ),
)

_SHORT, _LONG = HORIZONS[:2], HORIZONS[1:]
_SECONDS, _MINUTES = HORIZONS[:1], HORIZONS[1:2]
WINDOWED = (
    Windowed("source", "connections", "began {} connections", HORIZONS),
    Windowed("source", "packets", "sent {} packets in connections that it began", HORIZONS),
    Windowed(
        "source", "misses", "was refused or ignored at {} endpoints that did not use to answer it", HORIZONS
    ),
    Windowed("source", "endpoints", "tried {} distinct pairs of host and port", _MINUTES),
    Windowed("source", "hosts", "tried {} distinct hosts, apart from its work", HORIZONS),
    Windowed("source", "ports", "tried {} distinct ports, apart from its work", HORIZONS),
    Windowed("source", "logins", "had {} closed sessions, with data, at login ports", _LONG),
    Windowed(
        "source", "failed_share", "failed in {%} of its connections", HORIZONS, ("failed", "connections")
    ),
    Windowed(
        "source", "refused_share", "was refused in {%} of its connections", _LONG, ("refused", "connections")
    ),
    Windowed(
        "source", "miss_share", "missed {%} of the endpoints that it tried", HORIZONS, ("misses", "endpoints")
    ),
    Windowed(
        "source", "same_port_share", "kept its port for {%} of its tries", _SECONDS, ("same_port", "probes")
    ),
    Windowed("source", "retries", "made {} tries for each miss", HORIZONS, ("missing", "misses")),
    Windowed("source", "misses_per_host", "had {} misses for each host", HORIZONS, ("misses", "hosts")),
    Windowed("source", "misses_per_port", "had {} misses for each port", HORIZONS, ("misses", "ports")),
    Windowed(
        "source", "misses_per_subnet", "had {} misses for each /24 or /64", HORIZONS, ("misses", "subnets")
    ),
    Windowed("channel", "sessions", "had {} TCP sessions", HORIZONS),
    Windowed("channel", "packets", "sent {} packets", HORIZONS),
    Windowed(
        "channel", "short", "had {} short sessions, which closed after some data but under 12 kB", HORIZONS
    ),
    Windowed("channel", "short_share", "kept {%} of its closed sessions short", _LONG, ("short", "closed")),
    Windowed(
        "channel", "alike_share", "had {%} of its short sessions alike in size", _LONG, ("alike", "short")
    ),
    Windowed(
        "channel", "cut_off_share", "saw the server close {%} of its sessions", _LONG, ("cut_off", "closed")
    ),
    Windowed("channel", "turned_away", "was turned away {} times", _MINUTES),
    Windowed("channel", "wasted_share", "wasted {%} of its closed sessions", _MINUTES, ("wasted", "closed")),
    Windowed("target", "connections", "got {} connections", HORIZONS),
    Windowed("target", "failed", "got {} connections that failed", HORIZONS),
    Windowed("target", "unanswered", "left {} connections unanswered", _SHORT),
    Windowed("target", "refused", "refused {} connections", _SHORT),
    Windowed("target", "half_open", "sent {} SYN-ACKs that were not acknowledged", _SHORT),
    Windowed("target", "stray", "got {} replies to nothing", _SHORT),
    Windowed("target", "bare", "got {} failed connections without TCP options", _SHORT),
    Windowed("target", "empty", "had {} sessions that closed without a word from the client", HORIZONS),
    Windowed("target", "abandoned", "had {} sessions whose client would not take the reply", HORIZONS),
    Windowed(
        "target", "empty_share", "saw {%} of its closed sessions stay empty", _SHORT, ("empty", "closed")
    ),
    Windowed(
        "target",
        "abandoned_share",
        "saw {%} of its closed sessions abandoned",
        _SHORT,
        ("abandoned", "closed"),
    ),
    Windowed(
        "target",
        "relapsed_share",
        "had {%} of its abandoned sessions from sources that waste three in four",
        _SECONDS,
        ("relapsed", "abandoned"),
    ),
    Windowed("target", "sources", "had {} distinct sources of failed connections or of ICMP", HORIZONS),
    Windowed("target", "packets", "got {} packets outside TCP sessions", HORIZONS),
    Windowed("target", "bytes", "got {} bytes outside TCP sessions", _SECONDS),
    Windowed("target", "failed_packets", "got {} packets in failed connections", HORIZONS),
    Windowed("target", "failed_share", "saw {%} of its connections fail", _SHORT, ("failed", "connections")),
    Windowed("target", "source_share", "had {} sources for each failure", _SHORT, ("sources", "failed")),
    Windowed("target", "tries", "got {} packets for each failure", _MINUTES, ("failed_packets", "failed")),
    Windowed("target", "packet_size", "got packets of {} bytes on average", _SECONDS, ("bytes", "packets")),
    Windowed(
        "target", "same_port_share", "had {%} of its failures at one port", _SHORT, ("same_port", "failed")
    ),
    *(
        declared
        for axis in ("vertical", "horizontal")
        for declared in (
            Windowed(axis, "misses", "missed {} distinct endpoints", HORIZONS),
            Windowed(axis, "tries", "began {} connections that were no work", HORIZONS),
            Windowed(axis, "packets", "sent {} packets in connections that were no work", HORIZONS),
            Windowed(axis, "work", "was seen at work {} times since its first try", _LONG),
            Windowed(
                axis, "work_ratio", "was seen at work {} times for each miss", _LONG, ("work", "misses")
            ),
            Windowed(axis, "retries", "made {} tries for each miss", HORIZONS, ("tries", "misses")),
            Windowed(axis, "answer_share", "found {%} of its tries open", _LONG, ("answers", "tries")),
        )
    ),
    Windowed("vertical", "expired_share", "ran out of hops in {%} of its tries", _LONG, ("expired", "tries")),
    Windowed("vertical", "same_port_share", "kept its port in {%} of its tries", _LONG, ("near", "tries")),
    Windowed(
        "vertical",
        "client_share",
        "had {%} of its misses from port 32768 on",
        _LONG,
        ("high_ports", "misses"),
    ),
    Windowed(
        "horizontal", "near_share", "kept to one /16 or /64 in {%} of its tries", _LONG, ("near", "tries")
    ),
    Windowed("failure", "connections", "got {} connections", HORIZONS),
    Windowed("failure", "packets", "got {} packets", HORIZONS),
    Windowed("failure", "sources", "had {} distinct sources", HORIZONS),
    Windowed("network", "connections", "got {} connections", HORIZONS),
    Windowed("network", "packets", "got {} packets", HORIZONS),
    Windowed("network", "newcomers", "had {} new sources", HORIZONS),
    Windowed(
        "network",
        "spread",
        "got {%} of its packets at changing addresses",
        _SECONDS,
        ("changes", "packets"),
    ),
    *(
        declared
        for owner, whose in (("subnet", "short sessions"), ("service", "first short sessions"))
        for declared in (
            Windowed(owner, "connections", f"had {{}} {whose}", HORIZONS),
            Windowed(owner, "packets", f"had {{}} packets from clients in {whose}", HORIZONS),
            Windowed(owner, "newcomers", f"had {{}} addresses behind its {whose}", HORIZONS),
            Windowed(
                owner,
                "variety",
                f"saw {{%}} of its {whose} change in size",
                _LONG,
                ("changes", "connections"),
            ),
        )
    ),
)

KDD_WINDOW_NAMES = frozenset(feature.name for feature in KDD_FEATURES[9:])
KDD_COLUMNS = tuple(each.name for each in (*KDD_FEATURES[:9], *CONTENT_FEATURES, *KDD_FEATURES[9:]))
_WINDOWS = (each for one in WINDOWED for each in one.features())
FEATURES = (*KDD_FEATURES, *CONNECTION_FEATURES, *_WINDOWS, *CONTENT_FEATURES)
FEATURE_NAMES = tuple(feature.name for feature in FEATURES)
COLUMN = {name: position for position, name in enumerate(FEATURE_NAMES)}
