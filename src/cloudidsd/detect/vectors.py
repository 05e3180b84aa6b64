"""The ways in which a target can be flooded. One flood may use several at once."""

from cloudidsd.connections.records import TICK_LENGTH
from cloudidsd.decode.packets import ICMP, ICMPV6, TCP, UDP
from cloudidsd.decode.transport import ICMP_ECHO_REPLIES
from cloudidsd.detect import wording
from cloudidsd.detect.case import Account, Case
from cloudidsd.detect.clue import Clue
from cloudidsd.detect.floors.handshakes import TRICKLE_SIZE, is_trickling
from cloudidsd.detect.floors.packets import FLOOD_SIZE
from cloudidsd.detect.floors.sessions import HOARDED
from cloudidsd.detect.kinds import protocol_name
from cloudidsd.detect.tally import Votes
from cloudidsd.units import SECOND

_PACKET_MEASURES = {name: f"target_{name}" for name in ("packets", "connections", "failed", "sources")}
_REFLECTORS, _FEW = 3, 10
_LARGEST_POOL = 2000
_ONE_SOURCE_SHARE = 0.9
_SOME_BLAME = 0.01
_HABITS = {"empty": "closed each without sending anything", "abandoned": "hung up on each request"}


def kind_of(clue: Clue) -> str:
    if clue["land"] or clue["wrong_fragment"]:
        return "malformed"
    if clue["fragments"]:
        return "fragment_flood"
    if clue.is_session:
        if clue["closed"]:
            return "http_flood" if clue["abandoned"] and clue["web_port"] else "tcp_flood"
        is_slow = clue["held_stalling"] or clue["held_waiting"]
        return "slow_http" if is_slow and not clue["login_port"] else "tcp_flood"
    is_reflected = clue["stray"] and clue["target_sources_2m"] >= _REFLECTORS
    if clue.protocol == TCP:
        if clue["midstream"]:
            return "ack_flood"
        return "amplification" if is_reflected else "ack_flood" if clue["stray"] else "syn_flood"
    if clue.protocol == UDP:
        return "amplification" if is_reflected else "udp_flood"
    if clue.protocol in (ICMP, ICMPV6):
        is_echo = clue.about("src_port") == ICMP_ECHO_REPLIES[clue.protocol]
        return "amplification" if is_reflected and is_echo else "icmp_flood"
    return "ip_flood"


class Vector(Case):
    def restart(self) -> None:
        super().restart()
        self._kinds: Votes[str] = Votes()

    def add(self, clue: Clue) -> None:
        self._kinds.add(kind_of(clue))
        super().add(clue)

    @property
    def kind(self) -> str:
        return self._kinds.winner()

    @property
    def is_aimed(self) -> bool:
        """Whether it is mostly at one port."""
        protocol, port = service = self.service
        return protocol in (TCP, UDP) and port > 0 and 2 * self.services.weights[service] > self.clues

    @property
    def has_one_source(self) -> bool:
        blame = self.attackers.weights.values()
        return max(blame) >= _ONE_SOURCE_SHARE * sum(blame)

    def _from(self, sources: int) -> str:
        return self.attacker if sources == 1 else wording.counted(sources, "source")

    def _where(self) -> str:
        return f"{self.target} port {self.service[1]}" if self.is_aimed else self.target


class Packets(Vector):
    """Packets of one protocol, outside any session."""

    def restart(self) -> None:
        super().restart()
        self._from_crowd = 0

    @property
    def strength(self) -> int:
        return self.tally.counts["packets"]

    @property
    def is_ripe(self) -> bool:
        # A peer that restarts ends all its idle connections at once, and the table has forgotten those.
        is_farewell = (
            self.kind == "ack_flood" and self.duration < TICK_LENGTH and self.strength < _LARGEST_POOL
        )
        return self.strength >= _floor(self.latest) and not is_farewell

    @property
    def has_one_source(self) -> bool:
        is_sole = super().has_one_source and (self.clues > 1 or self.latest.dominates_target)
        return is_sole and not self._is_anonymous

    @property
    def _is_anonymous(self) -> bool:
        return 2 * self._from_crowd >= self.clues

    def _weigh(self, clue: Clue) -> int:
        self._from_crowd += not _stands_out(clue)
        if self.clues == 1 or kind_of(clue) == self.kind:
            self._typical = clue
        return self.tally.add(clue, None, _PACKET_MEASURES, _floor(clue))

    def _share_of_blame(self, clue: Clue) -> float:
        """A real client or a scanner that is caught up in a flood must not become its face."""
        if kind_of(clue) != self.kind or (clue["source_misses_2s"] > 1 and not clue.dominates_target):
            return _SOME_BLAME
        if not clue["failed"] or clue["stray"]:
            return clue["source_packets_2s"] + _SOME_BLAME
        return clue["source_packets_2s"] * clue["source_failed_share_2m"] ** 2 * clue.confidence + _SOME_BLAME

    def account(self) -> Account:
        counts, kind, clue = self.tally.counts, self.kind, self._typical
        sources = 1 if self.has_one_source else max(counts["sources"], len(self.attackers))
        connections = counts["failed"] if clue["failed"] else counts["connections"]
        packets, size = counts["packets"], wording.size(clue["target_packet_size_2s"])
        rate = packets * SECOND / max(self.duration, SECOND // 100)
        what = "fragment" if clue["fragments"] else f"{protocol_name(clue.protocol)} packet"
        if kind == "syn_flood":
            why = f"{wording.counted(connections, 'handshake')} never completed"
        elif kind == "fragment_flood":
            why = "they never make whole datagrams" if clue["failed"] else f"they average {size}"
        elif kind == "ack_flood":
            why = "they belong to no connection"
        elif clue["stray"]:
            origin = f" from port {clue.about('src_port')}" if clue.protocol in (TCP, UDP) else ""
            why = f"they are replies{origin} that nothing asked for, of {size} on average"
        else:
            unanswered = clue["target_failed_packets_2s"] / max(clue["target_packets_2s"], 1)
            why = f"they average {size}, and {wording.share(unanswered)} were refused or unanswered"
        return Account(
            kind=kind,
            explanation=f"{wording.counted(packets, what)} from {self._from(sources)} reached "
            f"{self._where()} in {wording.span(self.duration)} ({rate:,.0f} a second); {why}.",
            connections=connections,
            packets=packets,
            attackers=sources,
            ports=len(self.services),
            is_slight=packets < FLOOD_SIZE,
            is_anonymous=self._is_anonymous,
        )


class Sessions(Vector):
    """TCP sessions that are held open, or opened and wasted."""

    def restart(self) -> None:
        super().restart()
        self._most_held = 0

    @property
    def strength(self) -> int:
        return self.tally.counts["sessions"] + self._most_held

    @property
    def is_ripe(self) -> bool:
        return self.strength >= FLOOD_SIZE or self._most_held >= HOARDED

    def _weigh(self, clue: Clue) -> int:
        if habit := _habit(clue):
            self._typical = clue
            return self.tally.add(clue, habit, {"sessions": f"target_{habit}"}, FLOOD_SIZE)
        if _held(clue) >= self._most_held:
            self._typical, self._most_held = clue, _held(clue)
        return int(clue.about("start"))

    def _share_of_blame(self, clue: Clue) -> float:
        return 1 + clue["channel_open"] + clue["channel_sessions_2s"]

    def account(self) -> Account:
        kind, clue = self.kind, self._typical
        sources = len(self.attackers)
        if habit := _habit(clue):
            count = self.tally.counts["sessions"]
            what = f"made {wording.counted(count, 'connection')} to {self._where()}"
            what += f" in {wording.span(self.duration)}, and {_HABITS[habit]}"
        else:
            count, owner = self._most_held, _holder(clue)
            what = f"held {wording.counted(count, 'connection')} open to {self._where()}"
            habits = (
                ("silent", "sent nothing"),
                ("waiting", "had no reply"),
                ("stalling", "trickled or stalled"),
                ("parked", "lay idle after one reply"),
            )
            if parts := [
                f"{held:,.0f} {words}" for name, words in habits if (held := clue[f"{owner}_{name}"])
            ]:
                what += f": {', '.join(parts)}"
            if turned_away := clue["channel_turned_away_2m"]:
                what += f"; the service turned {turned_away:,.0f} more away"
        return Account(
            kind=kind,
            explanation=f"{self._from(sources)} {what}.",
            connections=count,
            packets=int(clue["channel_packets_4h"]),
            attackers=sources,
            witness=clue if sources == 1 else None,
        )


class Malformed(Vector):
    @property
    def strength(self) -> int:
        return self.clues

    @property
    def is_ripe(self) -> bool:
        return True

    def _weigh(self, clue: Clue) -> int:
        return int(clue.about("start"))

    def account(self) -> Account:
        clue = self.latest
        if clue["land"]:
            what = f"TCP packets that claim to come from its own port {clue.port} (a land attack)"
        else:
            what = f"fragments from {self.attacker} that overlap or end past 65,535 bytes"
        return Account(
            kind="malformed",
            explanation=f"{self.target} received {what}.",
            connections=max(int(clue["source_connections_2m"]), 1),
            packets=int(clue["source_packets_2m"]),
            attackers=len(self.attackers),
        )


def _stands_out(clue: Clue) -> bool:
    """Whether the source is one of a few, or sends a large part of the flood."""
    sent = clue["source_packets_2s"]
    if clue["failed"] and not clue["stray"]:
        sent *= clue["source_failed_share_2m"]  # a client's working sessions are no part of it
    return clue["target_sources_2s"] < _FEW or sent * _FEW >= max(clue["target_packets_2s"], FLOOD_SIZE)


def _floor(clue: Clue) -> int:
    return TRICKLE_SIZE if clue["target_packets_2s"] < FLOOD_SIZE and is_trickling(clue.row) else FLOOD_SIZE


def _habit(clue: Clue) -> str | None:
    """How a closed session was wasted by its client, if it was."""
    return None if clue["turned_away"] else next((habit for habit in _HABITS if clue[habit]), None)


def _holder(clue: Clue) -> str:
    """Whose gauges show the hoarding: one source's, or those of all sources together."""
    return "channel" if clue["channel_open"] >= HOARDED else "target"


def _held(clue: Clue) -> int:
    return int(clue[f"{_holder(clue)}_open"])
