"""The protocol of a detection that reads notes, and the incident that its signs make."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import msgspec

from cloudidsd.behaviour.habits import A_WEEK, Habits, Host
from cloudidsd.behaviour.note import Note
from cloudidsd.incidents.activity import Activity, Summary
from cloudidsd.incidents.compromise import CompromiseDetector
from cloudidsd.incidents.incident import Priority
from cloudidsd.incidents.observation import Observation
from cloudidsd.units import HOUR

_ENDS = [(f"src_{part}", f"dst_{part}") for part in ("high", "low", "port", "bytes", "packets")]
_OPPOSITES = dict(_ENDS) | {dst: src for src, dst in _ENDS}


class SignDetails(msgspec.Struct, omit_defaults=True):
    habit: str
    domain: str = ""
    history_hours: int = -1
    """For how long the host had been watched."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Sign:
    habit: str
    """What the host would be doing, were this ordinary work. It groups signs, and marks apply to it."""
    explanation: str
    priority: Priority
    connections: int = 1
    confidence: float = 1.0
    bundle: str = ""
    drivers: Callable[[], dict[str, float]] | None = None
    is_reversed: bool = False
    """The incident's source is the connection's destination."""


class Sighting(Observation):
    def __init__(self, note: Note, sign: Sign, host: Host) -> None:
        fields = note.fields
        if sign.is_reversed:
            fields = {_OPPOSITES.get(name, name): value for name, value in fields.items()}
        super().__init__(fields, confidence=sign.confidence)
        self.sign, self.began, self.is_old_news = sign, note.began, host.is_old_news(sign.habit)
        self.details = SignDetails(sign.habit, note.name, host.age // HOUR)


class HabitDetector(CompromiseDetector):
    occasions: ClassVar[tuple[int, ...]]
    """Those of the notes that it reads."""
    rank = 0
    """Of two detectors that would find a sign in one note, the lower does."""

    def expect(self, notes: Sequence[Note], habits: Habits) -> None:
        """These are about to be examined. Work that is cheaper for many at once may be done now."""

    @abstractmethod
    def examine(self, note: Note, host: Host) -> Sign | None:
        """`host` has not yet learned from this note."""

    def key_of(self, seen: Observation) -> Hashable:
        assert isinstance(seen, Sighting)
        return seen.sign.habit

    def new_activity(self) -> Activity:
        return _Signs(self.main_kind)


class _Signs(Activity):
    """Each sign is enough, and the latest tells the whole of it."""

    is_enough = True
    latest: Sighting

    def __init__(self, kind: str) -> None:
        self._kind = kind
        super().__init__()

    def restart(self) -> None:
        super().restart()
        self._connections = self._packets = 0

    @property
    def strength(self) -> int:
        return self._connections

    @property
    def timeout(self) -> int:
        """What goes on is noted at least hourly. A weak sign that comes back may do so nightly or weekly."""
        return A_WEEK if self.latest.is_old_news and self.latest.sign.priority is Priority.LOW else 3 * HOUR

    @property
    def is_urgent(self) -> bool:
        return bool(self.incident and self.latest.sign.priority.rank > self.incident.priority.rank)

    def _count(self, seen: Observation) -> int:
        assert isinstance(seen, Sighting)
        self._connections = max(self._connections, seen.sign.connections)
        self._packets = max(self._packets, seen.about("src_packets") * seen.sign.connections)
        return seen.began

    def summary(self) -> Summary:
        sign = self.latest.sign
        return Summary(
            kind=self._kind,
            explanation=sign.explanation,
            connections=self._connections,
            packets=self._packets,
            priority=sign.priority,
            details=self.latest.details,
            bundle=sign.bundle,
            drivers=sign.drivers,
        )
