"""The session in which a guesser gets in."""

from dataclasses import dataclass

from cloudidsd.incidents.observation import Observation
from cloudidsd.units import MINUTE

LARGER_BY_BYTES, LONG_SESSION, _FACTOR = 4000, MINUTE, 2


@dataclass(slots=True)
class Guesses:
    """What one attacker's failed sessions are like."""

    largest: int = 0
    longest: int = 0
    count: int = 0
    total_bytes: int = 0
    is_proven: bool = False

    def add(self, seen: Observation) -> None:
        self.largest, self.longest = max(self.largest, seen.size), max(self.longest, seen.about("duration"))
        self.count += 1
        self.total_bytes += seen.size
        self.is_proven |= seen.about("proven")

    def are_outdone_by(self, seen: Observation) -> bool:
        may_be_forged = self.is_proven and not seen.about("proven")
        if may_be_forged or not (self.count and seen.is_session):
            return False
        is_large = seen.size >= max(self.largest + LARGER_BY_BYTES, self.largest * _FACTOR)
        # A client that waits at the prompt until the server gives up is long, but no larger than a guess.
        is_long = seen.about("duration") >= max(LONG_SESSION, self.longest * _FACTOR)
        return bool(is_large or (is_long and seen.size > self.largest))
