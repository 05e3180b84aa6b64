"""The observations under one key, which become an incident once they are enough."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from enum import Enum, auto

import msgspec

from cloudidsd.decode.addresses import address_text
from cloudidsd.incidents.counts import Votes, WindowCounts
from cloudidsd.incidents.evidence import Evidence
from cloudidsd.incidents.incident import ExampleConnection, Incident, Priority
from cloudidsd.incidents.observation import Observation
from cloudidsd.incidents.party import NETWORK, Address, Party, network_of, network_text
from cloudidsd.units import FOREVER, HOUR, MINUTE, NEVER, SECOND

_LONGEST_TIMEOUT = 4 * HOUR
_GAPS_TO_WAIT = 10  # of tries at random moments, one in 22,000 follows a longer one
_ACTIVE_FOR = 10 * SECOND
_EXAMPLES = 3


class Summary(msgspec.Struct, frozen=True, kw_only=True):
    """What an activity has to say, apart from its parties and times."""

    kind: str
    explanation: str
    connections: int
    packets: int
    attackers: int = 1
    targets: int = 1
    ports: int = 1
    answered_ports: tuple[int, ...] = ()
    got_in: bool = False
    witness: Observation | None = None
    """A flagged snapshot or an exchange of the only attacker's, which may prove its address."""
    is_anonymous: bool = False
    """No source stands out from the crowd, so to name one would blame a forged address or a bystander."""
    may_be_a_mishap: bool = False
    """One of the site's own programs does just the same when it is set up wrongly."""
    priority: Priority | None = None
    """In place of the one that follows from its kind and direction."""
    details: msgspec.Struct | None = None
    bundle: str = ""
    """The name of the detection's own bundle, if the verdict is that one's."""
    drivers: Callable[[], dict[str, float]] | None = None
    """What drove that verdict. It is asked once."""


class Claim(Enum):
    """What an open incident says of an observation that another detection has a verdict on."""

    NONE = auto()
    OWN = auto()
    """It is part of this incident."""
    HAND_OVER = auto()
    """This incident was the beginning of that attack, and goes on as it."""


class Activity(ABC):
    least_timeout = 10 * MINUTE
    """How long the attack may pause before it counts as over."""

    party: Party | None = None

    def __init__(self) -> None:
        self.counts = WindowCounts()
        self.restart()

    def restart(self) -> None:
        """Begin again after an incident has closed. Only new traffic counts towards the next."""
        self.counts.restart()
        self.attackers: Votes[Address] = Votes()
        self.targets: Votes[Address] = Votes()
        self.services: Votes[tuple[int, int]] = Votes()
        self.first_seen, self.last_seen, self.active_at = FOREVER, NEVER, NEVER
        self.time_offset = 0
        """The capture's time less the clock, at the first observation. Later steps do not move it."""
        self.observations, self.confidence_sum = 0, 0.0
        self.evidence = Evidence()
        self._examples: list[Observation] = []
        self.incident: Incident | None = None
        """As last drawn up, once the activity is open."""
        self.is_explained = False
        """Whether its incident's drivers are its own, and not those of an activity that it took over."""
        self.false_alarm: Incident | None = None
        """As it stood when the operator marked it false."""
        self.announced = self.was_dismissed = self.counted_as_suppressed = self.has_grown = False
        self.drawn_up_at, self.review_at = NEVER, FOREVER

    def inherit(self, other: "Activity") -> None:
        self.incident, self.announced, self.evidence = other.incident, other.announced, other.evidence
        self.first_seen, self.counted_as_suppressed = other.first_seen, other.counted_as_suppressed
        self.time_offset, self.was_dismissed = other.time_offset, other.was_dismissed

    def add(self, seen: Observation) -> None:
        if self.first_seen == FOREVER:
            self.time_offset = seen.time - seen.clock
        self.latest = seen
        if len(self._examples) < _EXAMPLES:
            self._examples.append(seen)
        self.observations += 1
        self.confidence_sum += seen.confidence
        self.attackers.add(seen.src, self._share_of_blame(seen))
        self.targets.add(seen.dst)
        self.services.add((seen.protocol, seen.port))
        self.began = self._count(seen)
        self.first_seen = min(self.first_seen, self.own_time(seen, self.began))
        self.touch(seen)

    def own_time(self, seen: Observation, moment: int) -> int:
        """One of the observation's times, as it would read had time not stepped since the activity began."""
        return max(min(moment, seen.time) - seen.time + seen.clock + self.time_offset, 0)

    def _share_of_blame(self, seen: Observation) -> float:
        return 1

    def touch(self, seen: Observation) -> None:
        self.extend_to(seen)
        self.active_at = seen.clock

    def extend_to(self, seen: Observation) -> None:
        self.last_seen = max(self.last_seen, self.own_time(seen, seen.about("last")))
        self.has_grown = True

    def follow_up(self, seen: Observation) -> None:  # noqa: B027
        """Take note of a snapshot of its party that is not flagged as this attack."""

    def claim(self, seen: Observation) -> Claim:
        """Asked only about snapshots that involve its party."""
        return Claim.NONE

    def is_ended_by(self, seen: Observation) -> bool:
        """Whether this is another attack under the same key."""
        return False

    def is_party(self, address: Address) -> bool:
        party = self.party
        return bool(party and party.address == (network_of(address) if party.scope == NETWORK else address))

    @property
    def network(self) -> str:
        """The network that it is grouped by, or ""."""
        return network_text(self.party.address) if self.party and self.party.scope == NETWORK else ""

    def is_active(self, clock: int) -> bool:
        return clock - self.active_at < _ACTIVE_FOR

    def examples(self) -> list[ExampleConnection]:
        """The one that best fits the incident's service and parties comes first."""
        service, target, attacker = self.service, self.targets.winner(), self.attackers.winner()
        distinct = {(each.src, each.about("start")): each for each in (*self._examples, self.latest)}
        self._examples = sorted(
            distinct.values(),
            key=lambda each: (
                (each.protocol, each.port) != service,
                each.dst != target,
                each.src != attacker,
            ),
        )[:_EXAMPLES]
        return [each.connection for each in self._examples]

    @property
    def is_urgent(self) -> bool:
        """Whether there is news that cannot wait for the next review."""
        return False

    @property
    def duration(self) -> int:
        return max(self.last_seen - self.first_seen, 0)

    @property
    def timeout(self) -> int:
        """A slow attack is given several of its own gaps."""
        gap = self.duration // max(self.strength, 1)
        return min(max(self.least_timeout, _GAPS_TO_WAIT * gap), _LONGEST_TIMEOUT)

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
        """How much has happened, in the activity's own unit."""

    @property
    @abstractmethod
    def is_enough(self) -> bool: ...

    @abstractmethod
    def _count(self, seen: Observation) -> int:
        """Returns when what it shows began."""

    @abstractmethod
    def summary(self) -> Summary: ...
