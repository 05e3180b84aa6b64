"""The protocol of a detection: which input is evidence, and how it is grouped."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from typing import ClassVar, Protocol

import numpy as np

from cloudidsd.incidents.activity import Activity
from cloudidsd.incidents.incident import Incident
from cloudidsd.incidents.minimum import NONE_RAISED, Raised
from cloudidsd.incidents.observation import Observation, as_dicts
from cloudidsd.incidents.party import Party
from cloudidsd.incidents.site import Site
from cloudidsd.jit import Array
from cloudidsd.units import FOREVER


class Watchlist(Protocol):
    """A few facts about each of far more attackers than can have an open incident."""

    name: str
    """Of its table, in the metrics."""
    evicted: int

    def share_used(self) -> float: ...

    def note(self, seen: Observation) -> None:
        """Take a flagged snapshot."""

    def select(self, features: Array) -> Array:
        """A mask of the snapshots that may be grave news of an attacker."""

    def revive(self, seen: Observation) -> Activity | None:
        """The attack that this is grave news of, if it is, with the snapshot added."""

    def select_exchanges(self, exchanges: Array, kinds: Container[int]) -> list[Observation]:
        """Those that it wants to hear. `kinds` are all that occur among them."""

    def hear(
        self, seen: Observation, site: Site, has_incident: Callable[[Party], bool]
    ) -> Observation | None:
        """The evidence that an exchange gives, with its party. With a later clock, it waits until then."""

    def overrules(self, seen: Observation) -> bool:
        """Whether what was heard of a snapshot's connection settles it, so that its sizes say nothing."""


class Timed(Protocol):
    clock: int


class Sieve(Protocol):
    """Reads every record and exchange once, on behalf of several detectors."""

    def notes(self, records: Array, exchanges: Array) -> Iterable[Timed]: ...

    def examine(self, note: Timed) -> "tuple[Observation, Detector] | None":
        """Asked in the order of the clock, so it may depend on the incidents until then."""


class Detector(ABC):
    main_kind: str
    """Names the one incident for all attacks that begin too fast to get their own."""
    groups_by_target = False
    size_feature = ""
    """Tells an attack that stands out, and so still gets its own incident."""
    site = Site()
    """Kept up to date for those that read records or exchanges."""

    @property
    def is_idle(self) -> bool:
        """Whether the site gives it nothing to do, so that it need not be shown any record or exchange."""
        return False

    @abstractmethod
    def new_activity(self) -> Activity: ...

    def party_of(self, seen: Observation, has_incident: Callable[[Party], bool]) -> Party:
        """The key that the attack shares."""
        return Party(seen.dst, is_source=False) if self.groups_by_target else Party(seen.src)

    def observations(self, rows: Array, chosen: Array) -> Iterator[Observation]:
        """Of the records or exchanges that it has selected."""
        return map(Observation, as_dicts(rows, np.flatnonzero(chosen)))

    def is_told_by(self, incident: Incident, seen: Observation) -> bool:
        """Whether another detection's open incident about its party or source is this very attack."""
        return False

    def warm_up(self) -> None:  # noqa: B027
        """Load whatever the first row would otherwise wait for."""

    def new_watchlist(self) -> Watchlist | None:
        return None


class RecordDetector(Detector):
    """Reads every connection record."""

    @abstractmethod
    def select(self, records: Array) -> Array:
        """A mask of the records that are evidence."""


class ExchangeDetector(Detector):
    """Reads every exchange. A detector may be a RecordDetector too; an exchange has the field `kind`."""

    @abstractmethod
    def select_exchanges(self, exchanges: Array) -> Array:
        """A mask of the exchanges that are evidence."""


class CountingDetector(Detector):
    """Counts every exchange in a table of its own, and makes an observation only of what it has flagged."""

    exchange_kind: int
    """Batches that have none of this kind are kept from it."""
    due = FOREVER
    """The clock at which it next has something to judge, even if no more exchanges come."""

    @abstractmethod
    def count(self, exchanges: Array, until: int) -> list[Observation]:
        """Take these and judge what falls due among them. Given none, judge what is due before `until`."""

    @abstractmethod
    def warm_up(self) -> None:
        """Load its bundle and its kernels."""


class SnapshotDetector(Detector):
    """Takes the snapshots that the bundle puts in its class. Every mask has an entry for each row."""

    label: str
    """The bundle's class."""
    least_counts: ClassVar[Mapping[str, float]] = {}
    """A row with enough evidence reaches at least one of these. The other rows are never scored."""
    facts: tuple[str, ...] = ()
    """Features that show an attack whenever they are not 0, with no need of a model."""
    is_fallback = False
    """It speaks only of what no other detection has a verdict or an open incident for."""

    def has_enough_evidence(self, features: Array, raised: Raised = NONE_RAISED) -> Array:
        """Below these thresholds no verdict counts, and training takes no row as an example of an attack."""
        return np.ones(len(features), bool)

    def prevails(self, features: Array, own: Array, best: Array) -> Array:
        """The rows that it takes although its probability is not the highest."""
        return np.zeros(len(features), bool)

    def defers(self, seen: Observation, is_open: bool) -> bool:
        """Whether another detection's incident may claim this. `is_open` is about its own."""
        return True
