"""Runs of short sessions from one source, one network or a crowd."""

from dataclasses import replace

import msgspec

from cloudidsd.decode.addresses import address_text
from cloudidsd.detect.guessing.entry import Guesses
from cloudidsd.detect.guessing.thresholds import CROWD_ADDRESSES, GUESSES_AT_ONCE, SUBNET_ADDRESSES
from cloudidsd.features.services import LOGIN_SERVICES, LOGIN_SORTS
from cloudidsd.incidents import wording
from cloudidsd.incidents.activity import Activity, Claim, Summary
from cloudidsd.incidents.counts import Votes
from cloudidsd.incidents.incident import ExampleConnection, Priority
from cloudidsd.incidents.observation import Observation
from cloudidsd.units import HOUR

_MEASURES = {
    "channel": {name: f"channel_{name}" for name in ("short", "sessions", "packets")},
    **{
        owner: {
            "short": f"{owner}_connections",
            "packets": f"{owner}_packets",
            "sources": f"{owner}_newcomers",
        }
        for owner in ("subnet", "service")
    },
}
_LEAST = {"channel": GUESSES_AT_ONCE, "subnet": SUBNET_ADDRESSES, "service": CROWD_ADDRESSES}
_DATABASE = LOGIN_SORTS.index("database")
_LEAST_SHARE = 0.25


def is_at_database(seen: Observation) -> bool:
    return seen["login_sort"] == _DATABASE


class GuessingDetails(msgspec.Struct, omit_defaults=True):
    short_sessions: int
    session_bytes: int
    attacker_network: str = ""


class Guessing(Activity):
    least_timeout = 2 * HOUR  # whoever finds a password often comes back later to use it

    def restart(self) -> None:
        super().restart()
        self._guesses = Guesses()
        self._sizes: Votes[float] = Votes()
        self._entry: Observation | None = None
        self._witness: Observation | None = None
        self._earlier = 0

    def resume(self, guesses: Guesses, confidence: float, entry: Observation) -> None:
        """Begin at the break-in of a guesser that has no open incident."""
        self._guesses, self._entry = replace(guesses), entry
        self.add(entry)
        self.confidence_sum = confidence
        self.counts.totals["short"] = max(self.strength, guesses.count)

    @property
    def _owner(self) -> str:
        """Whose windows count it."""
        return (
            "subnet" if self.network else "service" if self.party and not self.party.is_source else "channel"
        )

    @property
    def strength(self) -> int:
        return self.counts.totals["short"]

    @property
    def is_enough(self) -> bool:
        if self._owner == "channel":
            return self.strength >= GUESSES_AT_ONCE
        # Where many have short sessions, a few of those are mistyped passwords.
        least = max(_LEAST[self._owner] / 2, _LEAST_SHARE * (self.strength - self._earlier))
        return self.observations >= least

    def _count(self, seen: Observation) -> int:
        if seen is not self._entry and not self._note_entry(seen):
            self._guesses.add(seen)
            self._sizes.add(seen["src_bytes"])
        if seen.about("proven") and self._owner == "channel":
            self._witness = seen
        track = seen.dst, seen.port, seen is self._witness
        began = self.counts.add(seen, track, _MEASURES[self._owner], _LEAST[self._owner])
        if self.observations == 1:
            self._earlier = self.strength
        # The windows hold only a few of a slow guesser's tries.
        if seen["channel_streak"] > seen["channel_short_4h"] and not self.counts.is_return:
            self.counts.totals["short"] = max(self.strength, int(seen["channel_streak"]))
        return began

    @property
    def is_urgent(self) -> bool:
        return self._entry is not None and self.incident is not None and not self.incident.got_in

    def follow_up(self, seen: Observation) -> None:
        self._note_entry(seen)

    def claim(self, seen: Observation) -> Claim:
        """A guesser fills the server, which then turns it away."""
        is_ours = self.is_party(seen.src) and seen["turned_away"] and self.is_active(seen.clock)
        return Claim.OWN if is_ours else Claim.NONE

    def examples(self) -> list[ExampleConnection]:
        entry = [self._entry.connection] if self._entry else []
        return list(dict.fromkeys(super().examples() + entry))

    def _note_entry(self, seen: Observation) -> bool:
        guessed_at = seen.dst in self.targets.weights and (seen.protocol, seen.port) in self.services.weights
        is_later = self.own_time(seen, seen.about("start")) > self.first_seen
        if not (guessed_at and is_later and self._owner != "service" and self._guesses.are_outdone_by(seen)):
            return False
        if self._entry is None or seen.size >= self._entry.size:
            self._entry = seen
        self.touch(seen)
        return True

    @property
    def attacker(self) -> str:
        return address_text(*self._entry.src) if self._entry else super().attacker

    @property
    def _keeps_its_size(self) -> bool:
        counts = self._sizes.weights.values()
        return 2 * max(counts, default=0) >= sum(counts)

    def summary(self) -> Summary:
        counts, latest, hosts, owner = self.counts.totals, self.latest, len(self.targets), self._owner
        _, port = self.service
        service = f"{LOGIN_SERVICES[port]} (port {port})" if port in LOGIN_SERVICES else f"port {port}"
        where = self.target if hosts == 1 else wording.counted(hosts, "host")
        sources, size = max(counts["sources"], 1), self._guesses.total_bytes // self._guesses.count
        who, alike = self.attacker, latest["channel_alike_share_4h"]
        if owner != "channel":
            who = f"{sources:,} addresses in {self.network or 'many networks'}"
            alike = 1 - latest[f"{owner}_variety_4h"]
        explanation = (
            f"{who} made {wording.counted(counts['short'], 'short session')} to {service} on "
            f"{where} in {wording.span(self.duration)}, of about {wording.size(size)} each; "
            f"{wording.share(alike)} were alike in size. "
        )
        if entry := self._entry:
            whose = "its session" if owner == "channel" else f"a session from {self.attacker}"
            explanation += (
                f"Then {whose} to {address_text(*entry.dst)} from port {entry.about('src_port')} "
                f"carried {wording.size(entry.size)} in {wording.span(entry.about('duration'))}: "
                "it may have got in."
            )
        elif owner != "service":
            explanation += "No long or large session followed."
        return Summary(
            kind="brute_force",
            explanation=explanation.strip(),
            connections=max(counts["sessions"], counts["short"]),
            packets=counts["packets"],
            attackers=sources,
            targets=hosts,
            ports=len(self.services),
            got_in=entry is not None,
            priority=Priority.HIGH if entry else None,
            # A program whose password was changed sends the very same login again and again.
            may_be_a_mishap=hosts == 1 and is_at_database(latest) and self._keeps_its_size,
            details=GuessingDetails(counts["short"], size, self.network),
            witness=self._witness,
        )
