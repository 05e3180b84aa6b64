"""The ways in which a target can be flooded. One flood may use several at once."""

import msgspec

from cloudidsd.connections.reports import TICK_LENGTH
from cloudidsd.decode.packets import ICMP, ICMPV6, TCP, UDP
from cloudidsd.decode.transport import ICMP_ECHO_REPLIES
from cloudidsd.detect.flood import FLOOD_HELD
from cloudidsd.detect.flood.thresholds import HARMLESS_RATE
from cloudidsd.features.windows import SECONDS
from cloudidsd.incidents import wording
from cloudidsd.incidents.activity import Activity, Summary
from cloudidsd.incidents.counts import Measures, Votes, onset_of_flood, onset_of_window
from cloudidsd.incidents.incident import Priority
from cloudidsd.incidents.observation import Observation
from cloudidsd.incidents.rows import FEW, FLOOD_SIZE
from cloudidsd.incidents.wording import protocol_name
from cloudidsd.units import SECOND

_PACKET_MEASURES = Measures(
    "target", onset_of_flood, packets="packets", connections="connections", failed="failed", sources="sources"
)
# Where the flood fails, what the target answers meanwhile, or fails at in other ways, is no part of it.
_FAILURES = {"packets": "packets", "connections": "connections", "failed": "connections"}
_FAILED_MEASURES = Measures("failure", onset_of_flood, **_FAILURES, sources="sources")
_CARPET_MEASURES = Measures("network", onset_of_flood, **_FAILURES, sources="newcomers")
_REFLECTORS = 3
_LARGEST_POOL = 2000
_ONE_SOURCE_SHARE = 0.9
_SOME_BLAME = 0.01
_HABITS = {"empty": "closed each without sending anything", "abandoned": "hung up on each request"}
_SESSION_MEASURES = {habit: Measures("target", onset_of_window, sessions=habit) for habit in _HABITS}


class PacketDetails(msgspec.Struct, omit_defaults=True):
    packets_per_second: int
    packet_bytes: int
    target_network: str = ""


class SessionDetails(msgspec.Struct):
    most_held_open: int
    wasted_sessions: int


def kind_of(seen: Observation) -> str:
    if seen["land"] or seen["wrong_fragment"]:
        return "malformed"
    if seen["fragments"]:
        return "fragment_flood"
    if seen.is_session:
        if seen["closed"]:
            return "http_flood" if seen["abandoned"] and seen["web_port"] else "tcp_flood"
        is_slow = seen["held_stalling"] or seen["held_waiting"]
        return "slow_http" if is_slow and not seen["login_port"] else "tcp_flood"
    is_minor = seen["source_packets_2s"] * _REFLECTORS <= seen["network_packets_2s"]
    is_reply = seen["stray"] and not seen["multicast"]
    is_reflected = is_reply and (seen["target_sources_2m"] >= _REFLECTORS or is_minor)
    if seen.protocol == TCP:
        if seen["midstream"]:
            return "ack_flood"
        return "amplification" if is_reflected else "ack_flood" if seen["stray"] else "syn_flood"
    if seen.protocol == UDP:
        return "amplification" if is_reflected else "udp_flood"
    if seen.protocol in (ICMP, ICMPV6):
        is_echo = seen.about("src_port") == ICMP_ECHO_REPLIES[seen.protocol]
        return "amplification" if is_reflected and is_echo else "icmp_flood"
    return "ip_flood"


class Vector(Activity):
    def restart(self) -> None:
        super().restart()
        self._kinds: Votes[str] = Votes()

    def add(self, seen: Observation) -> None:
        self._kinds.add(kind_of(seen))
        super().add(seen)

    @property
    def kind(self) -> str:
        return self._kinds.winner()

    @property
    def is_aimed(self) -> bool:
        """Whether it is mostly at one port."""
        protocol, port = service = self.service
        return protocol in (TCP, UDP) and port > 0 and 2 * self.services.weights[service] > self.observations

    @property
    def has_one_source(self) -> bool:
        blame = self.attackers.weights.values()
        return max(blame) >= _ONE_SOURCE_SHARE * sum(blame)

    def goes_on_in(self, seen: Observation) -> bool:
        """Whether a snapshot that is not flagged shows the same traffic, at half its pace or more."""
        return 2 * self._pace_in(seen) * max(self.duration, SECOND) >= self.strength * SECOND > 0

    def _pace_in(self, seen: Observation) -> float:
        return 0

    def count_more(self, seen: Observation) -> None:
        self._count_windows(seen)
        self.extend_to(seen)

    def _count_windows(self, seen: Observation) -> int:
        """Returns when what they show began."""
        return int(seen.about("start"))

    def _from(self, sources: int) -> str:
        return self.attacker if sources == 1 else wording.counted(sources, "source")

    def _where(self) -> str:
        where = self.network or self.target
        return f"{where} port {self.service[1]}" if self.is_aimed else where


class Packets(Vector):
    """Packets of one protocol, outside any session."""

    def restart(self) -> None:
        super().restart()
        self._from_crowd = 0
        self._ways: set[float] = set()

    @property
    def strength(self) -> int:
        return self.counts.totals["packets"]

    @property
    def is_enough(self) -> bool:
        # A peer that restarts ends all its idle connections at once, and the table has forgotten those.
        is_farewell = (
            self.kind == "ack_flood" and self.duration < TICK_LENGTH and self.strength < _LARGEST_POOL
        )
        # Each address of a network gives snapshots, so a few of those are flagged by chance.
        is_chance = bool(self.network) and self.observations < FEW
        return self.strength >= FLOOD_SIZE and not (is_farewell or is_chance)

    @property
    def has_one_source(self) -> bool:
        is_sole = super().has_one_source and (self.observations > 1 or self.latest.dominates_target)
        return is_sole and not self._is_anonymous

    @property
    def _is_anonymous(self) -> bool:
        return 2 * self._from_crowd >= self.observations

    def _count(self, seen: Observation) -> int:
        self._from_crowd += seen["source_network_share"] * FEW < 1 if self.network else not _stands_out(seen)
        if self.observations == 1 or kind_of(seen) == self.kind:
            self._typical = seen
        if self.observations == 1:
            fails = seen["failed"] and not seen["fragments"] and seen.protocol in (TCP, UDP)
            self._measures = (
                _CARPET_MEASURES if self.network else _FAILED_MEASURES if fails else _PACKET_MEASURES
            )
        self._ways.add(self._way_of(seen))
        return self._count_windows(seen)

    def _way_of(self, seen: Observation) -> float:
        return 0 if self._measures is _PACKET_MEASURES else seen["failed_as"]

    def _count_windows(self, seen: Observation) -> int:
        track = self._measures, self._way_of(seen)
        return self.counts.add(seen, track, self._measures, FLOOD_SIZE)

    def _pace_in(self, seen: Observation) -> float:
        return self._measures.main(seen, SECONDS) * (self._way_of(seen) in self._ways)

    def _share_of_blame(self, seen: Observation) -> float:
        """A real client or a scanner that is caught up in a flood must not become its face."""
        if kind_of(seen) != self.kind or (seen["source_misses_2s"] > 1 and not seen.dominates_target):
            return _SOME_BLAME
        if not seen["failed"] or seen["stray"]:
            return seen["source_packets_2s"] + _SOME_BLAME
        return seen["source_packets_2s"] * seen["source_failed_share_2m"] ** 2 * seen.confidence + _SOME_BLAME

    def summary(self) -> Summary:
        counts, kind, seen = self.counts.totals, self.kind, self._typical
        sources = 1 if self.has_one_source else max(counts["sources"], len(self.attackers))
        connections = counts["failed"] if seen["failed"] else counts["connections"]
        packets, size = counts["packets"], wording.size(seen["target_packet_size_2s"])
        rate = packets * SECOND / max(self.duration, SECOND // 100)
        what = "fragment" if seen["fragments"] else f"{protocol_name(seen.protocol)} packet"
        if kind == "syn_flood":
            why = f"{wording.counted(connections, 'handshake')} never completed"
        elif kind == "fragment_flood":
            why = "they never make whole datagrams" if seen["failed"] else f"they average {size}"
        elif kind == "ack_flood":
            why = "they belong to no connection"
        elif seen["multicast"]:
            why = f"they average {size}, and go to every host that listens at that address"
        elif seen["stray"]:
            origin = f" from port {seen.about('src_port')}" if seen.protocol in (TCP, UDP) else ""
            why = f"they are replies{origin} that nothing asked for, of {size} on average"
        else:
            unanswered = seen["target_failed_packets_2s"] / max(seen["target_packets_2s"], 1)
            why = f"they average {size}, and {wording.share(unanswered)} were refused or unanswered"
        # A wave of scanners looks just like this, and neither harms a host.
        is_scattered = seen.protocol == TCP and 2 * seen["target_same_port_share_2m"] < 1 and not self.network
        is_mild = is_scattered and self._is_anonymous and rate < HARMLESS_RATE
        return Summary(
            kind=kind,
            priority=Priority.LOW if is_mild else None,
            explanation=f"{wording.counted(packets, what)} from {self._from(sources)} reached "
            f"{self._where()} in {wording.span(self.duration)} ({rate:,.0f} a second); {why}.",
            connections=connections,
            packets=packets,
            attackers=sources,
            targets=len(self.targets),
            ports=len(self.services),
            details=PacketDetails(round(rate), round(seen["target_packet_size_2s"]), self.network),
            is_anonymous=self._is_anonymous,
        )


class Sessions(Vector):
    """TCP sessions that are held open, or opened and wasted."""

    def restart(self) -> None:
        super().restart()
        self._most_held = self._most_in_all = 0

    @property
    def strength(self) -> int:
        return self.counts.totals["sessions"] + self._most_held

    @property
    def is_enough(self) -> bool:
        return self.strength >= FLOOD_SIZE or self._most_held >= FLOOD_HELD.default

    def _count(self, seen: Observation) -> int:
        if _habit(seen):
            self._typical = seen
            return self._count_windows(seen)
        if (held := self._held(seen)) >= self._most_held:
            self._typical, self._most_held = seen, held
        if seen["held_silent"] and seen["channel_wasted_share_2m"] and seen["channel_open"] >= FEW:
            self._count_windows(seen)  # it has begun to let go of them, and those were empty
            self._most_in_all = max(self._most_in_all, held + self.counts.totals["sessions"])
        return int(seen.about("start"))

    def _count_windows(self, seen: Observation) -> int:
        # It takes hundreds to tell such a flood, so count from its start if it stands out that far back.
        habit = _habit(seen) or "empty"
        in_all, own = seen[f"target_{habit}_2m"], seen["channel_sessions_2m"]
        stands_out = 2 * seen[f"target_{habit}_share_2m"] > 1 or 2 * own > in_all
        least = int(in_all) if stands_out else FLOOD_SIZE
        return self.counts.add(seen, habit, _SESSION_MEASURES[habit], least)

    def _pace_in(self, seen: Observation) -> float:
        habit = _habit(seen)
        return seen[f"target_{habit}_2s"] if habit and habit == _habit(self._typical) else 0

    def _holder(self, seen: Observation) -> str:
        """Whose gauges show the held sessions: one source's, or those of all sources together."""
        return (
            "channel" if seen["channel_open"] >= FLOOD_HELD.default and len(self.attackers) == 1 else "target"
        )

    def _held(self, seen: Observation) -> int:
        if self._holder(seen) == "channel":
            return int(seen["channel_open"])
        # The target's other open sessions are its visitors'.
        habit = next((each for each in ("silent", "waiting", "stalling") if seen[f"held_{each}"]), "open")
        return int(max(seen[f"target_{habit}"], seen["channel_open"]))

    def _share_of_blame(self, seen: Observation) -> float:
        return 1 + seen["channel_open"] + seen["channel_sessions_2s"]

    def summary(self) -> Summary:
        kind, seen = self.kind, self._typical
        sources = len(self.attackers)
        if habit := _habit(seen):
            count = max(self.counts.totals["sessions"], self._most_in_all)
            what = f"made {wording.counted(count, 'connection')} to {self._where()}"
            what += f" in {wording.span(self.duration)}, and {_HABITS[habit]}"
        else:
            count, owner = self._most_held, self._holder(seen)
            what = f"held {wording.counted(count, 'connection')} open to {self._where()}"
            habits = (
                ("silent", "sent nothing"),
                ("waiting", "had no reply"),
                ("stalling", "trickled or stalled"),
                ("parked", "lay idle after one reply"),
            )
            if parts := [
                f"{held:,.0f} {words}" for name, words in habits if (held := seen[f"{owner}_{name}"])
            ]:
                what += f": {', '.join(parts)}"
            if turned_away := seen["channel_turned_away_2m"]:
                what += f"; the service turned {turned_away:,.0f} more away"
        return Summary(
            kind=kind,
            explanation=f"{self._from(sources)} {what}.",
            connections=max(count, self._most_in_all),
            packets=int(seen["channel_packets_4h"]),
            attackers=sources,
            details=SessionDetails(self._most_held, self.counts.totals["sessions"]),
            witness=seen if sources == 1 else None,
        )


class Malformed(Vector):
    @property
    def strength(self) -> int:
        return self.observations

    @property
    def is_enough(self) -> bool:
        return True

    def _count(self, seen: Observation) -> int:
        return self._count_windows(seen)

    def summary(self) -> Summary:
        seen = self.latest
        if seen["land"]:
            what = f"TCP packets that claim to come from its own port {seen.port} (a land attack)"
        else:
            what = f"fragments from {self.attacker} that overlap or end past 65,535 bytes"
        return Summary(
            kind="malformed",
            explanation=f"{self.target} received {what}.",
            connections=max(int(seen["source_connections_2m"]), 1),
            packets=int(seen["source_packets_2m"]),
            attackers=len(self.attackers),
        )


def _stands_out(seen: Observation) -> bool:
    """Whether the source is one of a few, or sends a large part of the flood."""
    sent = seen["source_packets_2s"]
    if seen["failed"] and not seen["stray"]:
        sent *= seen["source_failed_share_2m"]  # a client's working sessions are no part of it
    # Sources are counted as their flows begin, so in a flood of lasting flows there seem to be none.
    is_one_of_few = seen["target_sources_2s"] < FEW and sent * FEW**2 >= 2 * seen["target_failed_packets_2s"]
    return is_one_of_few or sent * FEW >= max(seen["target_packets_2s"], FLOOD_SIZE)


def _habit(seen: Observation) -> str | None:
    """How a closed session was wasted by its client, if it was."""
    return None if seen["turned_away"] else next((habit for habit in _HABITS if seen[habit]), None)
