"""The evidence on one attack, which becomes an incident once there is enough of it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from cloudidsd.decode.addresses import address_text
from cloudidsd.detect.clue import Address, Clue
from cloudidsd.detect.evidence import Evidence
from cloudidsd.detect.incident import Incident
from cloudidsd.detect.tally import Tally, Votes
from cloudidsd.units import FOREVER, HOUR, MINUTE, NEVER

_LONGEST_PATIENCE = 4 * HOUR
_GAPS_OF_PATIENCE = 4


@dataclass(frozen=True, slots=True, kw_only=True)
class Account:
    """What a case has to say, apart from its parties and times."""

    kind: str
    explanation: str
    connections: int
    packets: int
    attackers: int = 1
    targets: int = 1
    ports: int = 1
    answered_ports: tuple[int, ...] = ()
    got_in: bool = False
    witness: Clue | None = None
    """A flagged snapshot of the only attacker's sessions, which may prove its address."""
    is_anonymous: bool = False
    """No source stands out from the crowd, so to name one would blame a forged address or a bystander."""
    is_slight: bool = False
    """An early warning, which wakes nobody unless it goes on."""


class Case(ABC):
    least_patience = 10 * MINUTE
    """How long the attack may pause before it counts as over."""

    def __init__(self) -> None:
        self.tally = Tally()
        self.restart()

    def restart(self) -> None:
        """Begin again after an incident has closed. Only new traffic counts towards the next."""
        self.tally.restart()
        self.attackers: Votes[Address] = Votes()
        self.targets: Votes[Address] = Votes()
        self.services: Votes[tuple[int, int]] = Votes()
        self.first_seen, self.last_seen, self.active_at = FOREVER, NEVER, NEVER
        self.time_offset = 0
        """The capture's time less the clock, at the first clue. Later steps of time do not move the case."""
        self.clues, self.confidence_sum = 0, 0.0
        self.evidence = Evidence()
        self.incident: Incident | None = None
        """As last drawn up, once the case is open."""
        self.false_alarm: Incident | None = None
        """As it stood when the operator marked it false."""
        self.announced = self.was_dismissed = self.counted_as_suppressed = self.has_grown = False
        self.drawn_up_at, self.review_at = NEVER, FOREVER

    def inherit(self, other: "Case") -> None:
        self.incident, self.announced, self.evidence = other.incident, other.announced, other.evidence
        self.first_seen, self.counted_as_suppressed = other.first_seen, other.counted_as_suppressed
        self.time_offset, self.was_dismissed = other.time_offset, other.was_dismissed

    def add(self, clue: Clue) -> None:
        if self.first_seen == FOREVER:
            self.time_offset = clue.time - clue.clock
        self.latest = clue
        self.clues += 1
        self.confidence_sum += clue.confidence
        self.attackers.add(clue.src, self._share_of_blame(clue))
        self.targets.add(clue.dst)
        self.services.add((clue.protocol, clue.port))
        self.began = self._weigh(clue)
        self.first_seen = min(self.first_seen, self.own_time(clue, self.began))
        self.touch(clue)

    def own_time(self, clue: Clue, moment: int) -> int:
        """One of the clue's times, as it would read had time not stepped since the case began."""
        return max(min(moment, clue.time) - clue.time + clue.clock + self.time_offset, 0)

    def _share_of_blame(self, clue: Clue) -> float:
        return 1

    def touch(self, clue: Clue) -> None:
        self.last_seen = max(self.last_seen, self.own_time(clue, clue.about("last")))
        self.active_at, self.has_grown = clue.clock, True

    def follow_up(self, clue: Clue) -> None:  # noqa: B027
        """Take note of what else the attacker does."""

    @property
    def is_urgent(self) -> bool:
        """Whether there is news that cannot wait for the next review."""
        return False

    @property
    def duration(self) -> int:
        return max(self.last_seen - self.first_seen, 0)

    @property
    def patience(self) -> int:
        """A slow attack is given several of its own gaps."""
        gap = self.duration // max(self.strength, 1)
        return min(max(self.least_patience, _GAPS_OF_PATIENCE * gap), _LONGEST_PATIENCE)

    @property
    def attacker(self) -> str:
        return address_text(*self.attackers.winner())

    @property
    def service(self) -> tuple[int, int]:
        """The commonest protocol and port."""
        return self.services.winner()

    @property
    def target(self) -> str:
        return address_text(*self.targets.winner())

    @property
    @abstractmethod
    def strength(self) -> int:
        """How much has happened, in the case's own unit."""

    @property
    @abstractmethod
    def is_ripe(self) -> bool: ...

    @abstractmethod
    def _weigh(self, clue: Clue) -> int:
        """Count a flagged snapshot. Returns when what it shows began."""

    @abstractmethod
    def account(self) -> Account: ...
