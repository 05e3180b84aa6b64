"""One source's runs of short sessions, and the session in which it gets in."""

from typing import ClassVar

import msgspec

from cloudidsd.decode.addresses import address_text
from cloudidsd.detect.guessing.thresholds import GUESSES_AT_ONCE, SPRAYED_LOGINS, could_be_guessing
from cloudidsd.features.services import LOGIN_SERVICES
from cloudidsd.incidents import wording
from cloudidsd.incidents.activity import Activity, Claim, Summary
from cloudidsd.incidents.detector import SnapshotDetector
from cloudidsd.incidents.incident import ExampleConnection, Priority
from cloudidsd.incidents.observation import Observation
from cloudidsd.jit import Array
from cloudidsd.units import HOUR, MINUTE

_MEASURES = {name: f"channel_{name}" for name in ("short", "sessions", "packets")}
_LARGER_BY_BYTES, _LARGER_BY_FACTOR = 4000, 2
_LONG_SESSION, _LONGER_BY_FACTOR = MINUTE, 3


class GuessingDetector(SnapshotDetector):
    label, main_kind, size_feature = "r2l", "brute_force", "channel_short_4h"
    least_counts: ClassVar = {"channel_short_4h": GUESSES_AT_ONCE, "source_logins_4h": SPRAYED_LOGINS}

    def new_activity(self) -> "Guessing":
        return Guessing()

    def has_enough_evidence(self, features: Array) -> Array:
        return could_be_guessing(features)


class GuessingDetails(msgspec.Struct):
    short_sessions: int
    session_bytes: int


class Guessing(Activity):
    least_timeout = 2 * HOUR  # whoever finds a password often comes back later to use it

    def restart(self) -> None:
        super().restart()
        self._largest = self._longest = self._bytes = 0
        self._entry: Observation | None = None
        self._witness: Observation | None = None

    @property
    def strength(self) -> int:
        return self.counts.totals["short"]

    @property
    def is_enough(self) -> bool:
        return self.strength >= GUESSES_AT_ONCE

    def _count(self, seen: Observation) -> int:
        if self.observations == 1 or not self._note_entry(seen):
            self._largest = max(self._largest, seen.size)
            self._longest = max(self._longest, seen.about("duration"))
            self._bytes += seen.size
        if seen.about("proven"):
            self._witness = seen
        return self.counts.add(seen, (seen.dst, seen.port, seen.about("proven")), _MEASURES, GUESSES_AT_ONCE)

    @property
    def is_urgent(self) -> bool:
        return self._entry is not None and self.incident is not None and not self.incident.got_in

    def follow_up(self, seen: Observation) -> None:
        self._note_entry(seen)

    def claim(self, seen: Observation) -> Claim:
        """A guesser fills the server, which then turns it away."""
        is_ours = seen.src == self.party and seen["turned_away"] and self.is_active(seen.clock)
        return Claim.OWN if is_ours else Claim.NONE

    def examples(self) -> list[ExampleConnection]:
        return super().examples() + ([self._entry.connection] if self._entry else [])

    def _note_entry(self, seen: Observation) -> bool:
        guessed_at = seen.dst in self.targets.weights and (seen.protocol, seen.port) in self.services.weights
        is_later = self.own_time(seen, seen.about("start")) > self.first_seen
        may_be_forged = self._witness and not seen.about("proven")
        if may_be_forged or not (seen.is_session and guessed_at and is_later):
            return False
        is_large = seen.size >= max(self._largest + _LARGER_BY_BYTES, self._largest * _LARGER_BY_FACTOR)
        # A client that waits at the prompt until the server gives up is long, but no larger than a guess.
        is_long = seen.about("duration") >= max(_LONG_SESSION, self._longest * _LONGER_BY_FACTOR)
        if not (is_large or (is_long and seen.size > self._largest)):
            return False
        if self._entry is None or seen.size >= self._entry.size:
            self._entry = seen
        self.touch(seen)
        return True

    def summary(self) -> Summary:
        counts, latest, hosts = self.counts.totals, self.latest, len(self.targets)
        _, port = self.service
        service = f"{LOGIN_SERVICES[port]} (port {port})" if port in LOGIN_SERVICES else f"port {port}"
        where = self.target if hosts == 1 else wording.counted(hosts, "host")
        explanation = (
            f"{self.attacker} made {wording.counted(counts['short'], 'short session')} to {service} on "
            f"{where} in {wording.span(self.duration)}, "
            f"of about {wording.size(self._bytes / self.observations)} each; "
            f"{wording.share(latest['channel_alike_share_4h'])} were alike in size. "
        )
        if entry := self._entry:
            explanation += (
                f"Then its session to {address_text(*entry.dst)} from port {entry.about('src_port')} "
                f"carried {wording.size(entry.size)} in {wording.span(entry.about('duration'))}: "
                "it may have got in."
            )
        else:
            explanation += "No long or large session followed."
        return Summary(
            kind="brute_force",
            explanation=explanation,
            connections=counts["sessions"],
            packets=counts["packets"],
            targets=hosts,
            ports=len(self.services),
            got_in=entry is not None,
            priority=Priority.HIGH if entry else None,
            details=GuessingDetails(counts["short"], self._bytes // self.observations),
            witness=self._witness,
        )
