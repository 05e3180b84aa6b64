"""Runs of failed logins, or of short sessions, from one source, one network or a crowd."""

from dataclasses import replace

import msgspec

from cloudidsd.decode.addresses import address_text
from cloudidsd.detect.guessing.attempt import Attempt
from cloudidsd.detect.guessing.entry import Guesses
from cloudidsd.detect.guessing.refusals import Refusals
from cloudidsd.detect.guessing.thresholds import CROWD_ADDRESSES, GUESSES_AT_ONCE, SUBNET_ADDRESSES
from cloudidsd.features.services import LOGIN_SERVICES, LOGIN_SORTS
from cloudidsd.incidents import wording
from cloudidsd.incidents.activity import Activity, Claim, Summary
from cloudidsd.incidents.counts import Measures, Votes, onset_of_source
from cloudidsd.incidents.incident import ExampleConnection, Priority
from cloudidsd.incidents.observation import Observation
from cloudidsd.incidents.rows import FEW
from cloudidsd.units import HOUR

_MEASURES = {
    "channel": Measures("channel", onset_of_source, short="short", sessions="sessions", packets="packets"),
    **{
        owner: Measures(owner, onset_of_source, short="connections", packets="packets", sources="newcomers")
        for owner in ("subnet", "service")
    },
}
_LEAST = {"channel": GUESSES_AT_ONCE, "subnet": SUBNET_ADDRESSES, "service": CROWD_ADDRESSES}
_DATABASE = LOGIN_SORTS.index("database")
_LEAST_SHARE = 0.25


def is_at_database(seen: Observation) -> bool:
    return seen["login_sort"] == _DATABASE


class GuessingDetails(msgspec.Struct, omit_defaults=True):
    short_sessions: int = 0
    session_bytes: int = 0
    attacker_network: str = ""
    failed_logins: int = 0
    user: str = ""


class Guessing(Activity):
    least_timeout = 2 * HOUR  # whoever finds a password often comes back later to use it

    def restart(self) -> None:
        super().restart()
        self._guesses = Guesses()
        self._sizes: Votes[float] = Votes()
        self._entry: Observation | None = None
        self._witness: Observation | None = None
        self._earlier = 0
        self._refusals = Refusals()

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
        return self._refusals.count or self.counts.totals["short"]

    @property
    def is_enough(self) -> bool:
        if self._refusals.latest:
            return True
        if self._owner == "channel":
            return self.strength >= GUESSES_AT_ONCE
        # Where many have short sessions, a few of those are mistyped passwords.
        least = max(_LEAST[self._owner] / 2, _LEAST_SHARE * (self.strength - self._earlier))
        return self.observations >= least

    def _count(self, seen: Observation) -> int:
        if isinstance(seen, Attempt):
            self._refusals.add(seen)
            if seen.is_proven and self._owner == "channel":
                self._witness = seen
            return seen.first_time if self.observations == 1 else seen.time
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
            self.counts.totals["short"] = max(self.counts.totals["short"], int(seen["channel_streak"]))
        return began

    @property
    def is_urgent(self) -> bool:
        return self._got_in and self.incident is not None and not self.incident.got_in

    @property
    def _got_in(self) -> bool:
        return bool(self._entry or self._refusals.break_in)

    def follow_up(self, seen: Observation) -> None:
        self._note_entry(seen)

    def claim(self, seen: Observation) -> Claim:
        """A guesser fills the server, which then turns it away."""
        is_ours = self.is_party(seen.src) and seen["turned_away"] and self.is_active(seen.clock)
        return Claim.OWN if is_ours else Claim.NONE

    def examples(self) -> list[ExampleConnection]:
        entry = [each.connection for each in (self._refusals.break_in, self._entry) if each]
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
        entry = self._refusals.break_in or self._entry
        return address_text(*entry.src) if entry else super().attacker

    @property
    def target(self) -> str:
        entry = self._refusals.break_in
        return address_text(*entry.dst) if entry else super().target

    @property
    def _keeps_its_size(self) -> bool:
        counts = self._sizes.weights.values()
        return 2 * max(counts, default=0) >= sum(counts)

    def summary(self) -> Summary:
        counts, refusals, hosts = self.counts.totals, self._refusals, len(self.targets)
        sources = max(counts["sources"], refusals.sources, 1)
        who = self.attacker
        if self._owner != "channel":
            who = f"{sources:,} addresses in {self.network or 'many networks'}"
        where = self.target if hosts == 1 else wording.counted(hosts, "host")
        size = self._guesses.total_bytes // max(self._guesses.count, 1)
        if refusals.latest:
            guessing, may_be_stale = (
                refusals.sentence(who, where, self.duration),
                refusals.latest.may_be_stale,
            )
        else:
            guessing = self._sessions_sentence(who, where, size)
            # A program whose password was changed sends the very same login again and again.
            may_be_stale = hosts < FEW and is_at_database(self.latest) and self._keeps_its_size
        user = refusals.break_in.user if refusals.break_in else ""
        return Summary(
            kind="brute_force",
            explanation=f"{guessing} {self._outcome_sentence()}".strip(),
            connections=max(counts["sessions"], counts["short"], refusals.connections),
            packets=counts["packets"],
            attackers=sources,
            targets=hosts,
            ports=len(self.services),
            got_in=self._got_in,
            priority=Priority.HIGH if self._got_in else None,
            may_be_a_mishap=may_be_stale and not refusals.break_in,
            details=GuessingDetails(counts["short"], size, self.network, refusals.count, user),
            witness=self._witness,
        )

    def _sessions_sentence(self, who: str, where: str, size: int) -> str:
        _, port = self.service
        service = f"{LOGIN_SERVICES[port]} (port {port})" if port in LOGIN_SERVICES else f"port {port}"
        alike = self.latest["channel_alike_share_4h"]
        if self._owner != "channel":
            alike = 1 - self.latest[f"{self._owner}_variety_4h"]
        return (
            f"{who} made {wording.counted(self.strength, 'short session')} to {service} on "
            f"{where} in {wording.span(self.duration)}, of about {wording.size(size)} each; "
            f"{wording.share(alike)} were alike in size."
        )

    def _outcome_sentence(self) -> str:
        is_alone = self._owner == "channel"
        if login := self._refusals.break_in:
            account = f" as {login.user}" if login.user else ""
            return (
                f"Then {'it' if is_alone else self.attacker} logged in to {self.target}{account}, "
                f"from port {login.about('src_port')}."
            )
        if entry := self._entry:
            return (
                f"Then {'its session' if is_alone else f'a session from {self.attacker}'} to "
                f"{address_text(*entry.dst)} from port {entry.about('src_port')} carried "
                f"{wording.size(entry.size)} in {wording.span(entry.about('duration'))}: it may have got in."
            )
        if self._owner == "service":
            return ""
        if not self._refusals.latest:
            return "No long or large session followed."
        return (
            "It may be a program whose password was changed."
            if self._refusals.latest.may_be_stale
            else "None succeeded."
        )
