"""Password guessing, gathered by source."""

from cloudidsd.decode.addresses import address_text
from cloudidsd.detect import wording
from cloudidsd.detect.case import Account, Case
from cloudidsd.detect.clue import Clue
from cloudidsd.detect.floors.guessing import GUESSES_AT_ONCE
from cloudidsd.features.services import LOGIN_SERVICES
from cloudidsd.units import HOUR, MINUTE

_MEASURES = {name: f"channel_{name}" for name in ("short", "sessions", "packets")}
_LARGER_BY_BYTES, _LARGER_BY_FACTOR = 4000, 2
_LONG_SESSION, _LONGER_BY_FACTOR = MINUTE, 3


class Guessing(Case):
    least_patience = 2 * HOUR  # whoever finds a password often comes back later to use it

    def restart(self) -> None:
        super().restart()
        self._largest = self._longest = self._bytes = 0
        self._entry: Clue | None = None
        self._witness: Clue | None = None

    @property
    def strength(self) -> int:
        return self.tally.counts["short"]

    @property
    def is_ripe(self) -> bool:
        return self.strength >= GUESSES_AT_ONCE

    def _weigh(self, clue: Clue) -> int:
        if self.clues == 1 or not self._note_entry(clue):
            self._largest = max(self._largest, clue.size)
            self._longest = max(self._longest, clue.about("duration"))
            self._bytes += clue.size
        if clue.about("proven"):
            self._witness = clue
        return self.tally.add(clue, (clue.dst, clue.port, clue.about("proven")), _MEASURES, GUESSES_AT_ONCE)

    @property
    def is_urgent(self) -> bool:
        return self._entry is not None and self.incident is not None and not self.incident.got_in

    def follow_up(self, clue: Clue) -> None:
        self._note_entry(clue)

    def _note_entry(self, clue: Clue) -> bool:
        guessed_at = clue.dst in self.targets.weights and (clue.protocol, clue.port) in self.services.weights
        is_later = self.own_time(clue, clue.about("start")) > self.first_seen
        may_be_forged = self._witness and not clue.about("proven")
        if may_be_forged or not (clue.is_session and guessed_at and is_later):
            return False
        is_large = clue.size >= max(self._largest + _LARGER_BY_BYTES, self._largest * _LARGER_BY_FACTOR)
        # A client that waits at the prompt until the server gives up is long, but no larger than a guess.
        is_long = clue.about("duration") >= max(_LONG_SESSION, self._longest * _LONGER_BY_FACTOR)
        if not (is_large or (is_long and clue.size > self._largest)):
            return False
        if self._entry is None or clue.size >= self._entry.size:
            self._entry = clue
        self.touch(clue)
        return True

    def account(self) -> Account:
        counts, latest, hosts = self.tally.counts, self.latest, len(self.targets)
        _, port = self.service
        service = f"{LOGIN_SERVICES[port]} (port {port})" if port in LOGIN_SERVICES else f"port {port}"
        where = self.target if hosts == 1 else wording.counted(hosts, "host")
        explanation = (
            f"{self.attacker} made {wording.counted(counts['short'], 'short session')} to {service} on "
            f"{where} in {wording.span(self.duration)}, "
            f"of about {wording.size(self._bytes / self.clues)} each; "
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
        return Account(
            kind="brute_force",
            explanation=explanation,
            connections=counts["sessions"],
            packets=counts["packets"],
            targets=hosts,
            ports=len(self.services),
            got_in=entry is not None,
            witness=self._witness,
        )
