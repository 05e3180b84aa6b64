"""Each note is either a sign of compromise or a lesson, and never both."""

from collections.abc import Iterable, Sequence

import msgspec
import numpy as np

from cloudidsd.behaviour import occasions
from cloudidsd.behaviour.habits import Habits, Host, Sort
from cloudidsd.behaviour.lessons import lesson_of
from cloudidsd.behaviour.note import Note, notes_of
from cloudidsd.behaviour.notetaker import NoteTaker
from cloudidsd.behaviour.signs import HabitDetector, Sighting
from cloudidsd.connections.records import RECORD
from cloudidsd.incidents.detector import Detector, Timed
from cloudidsd.incidents.incident import Incident, Priority
from cloudidsd.incidents.kind import Kind, Stage
from cloudidsd.incidents.observation import Observation
from cloudidsd.incidents.publisher import Publisher
from cloudidsd.incidents.site import Excuses
from cloudidsd.incidents.stories.signs import sign_of
from cloudidsd.jit import Array
from cloudidsd.protocols.exchanges import EXCHANGE
from cloudidsd.units import DAY, NEVER


class Examiner:
    def __init__(self, detectors: Sequence[Detector], publisher: Publisher, habits: Habits | None) -> None:
        """Only habits that are given are ever handed out to be stored."""
        self.habits, self._is_kept = habits or Habits(), habits is not None
        self._publisher, self._taker = publisher, NoteTaker()
        own = [detector for detector in detectors if isinstance(detector, HabitDetector)]
        self._detectors = sorted(own, key=lambda detector: detector.rank)
        self._readers = [
            [detector for detector in self._detectors if occasion in detector.occasions]
            for occasion in range(occasions.COUNT)
        ]
        self._stored_at, self._has_news = NEVER, False
        self._excused: Excuses = {}
        publisher.listener = self._hear
        self.follow_marks()

    def warm_up(self) -> None:
        self.notes(np.zeros(0, RECORD), np.zeros(0, EXCHANGE))
        for detector in self._detectors:
            detector.warm_up()

    def notes(self, records: Array, exchanges: Array) -> Iterable[Note]:
        notes = notes_of(self._taker, records, exchanges, self._publisher.site)
        for detector in self._detectors if notes else ():
            detector.expect(notes, self.habits)
        return notes

    def examine(self, note: Timed) -> tuple[Observation, Detector] | None:
        assert isinstance(note, Note)
        host, lesson, self._has_news = self.habits.of(note.host, note.time), lesson_of(note), True
        if note.occasion in (occasions.SERVICE, occasions.UPLOAD) and not note.is_inside:
            note.is_attacker = bool(self._publisher.stories.attackers.attacks_by(note.address, note.time))
        for detector in self._readers[note.occasion]:
            if not (sign := detector.examine(note, host)):
                continue
            if (detector.main_kind, sign.habit) in self._excused:
                host.pardon(note.peer)
                break
            host.suspect(note.peer)
            host.learn(Sort.REPORTED, sign.habit, note.peer)
            if lesson:
                host.unlearn_amount(lesson.sort, lesson.key)
            return Sighting(note, sign, host), detector
        if lesson and _is_trusted(note, host):
            host.learn(lesson.sort, lesson.key, lesson.peer, lesson.amount)
        return None

    def follow_marks(self) -> None:
        """Clear the peers of what the operator has newly marked false, open or long closed."""
        before, self._excused = self._excused, self._publisher.site.excused
        for incident in (self._excused[key] for key in self._excused if key not in before):
            self._publisher.stories.forget(incident)
            self._hear(
                msgspec.structs.replace(incident, dismissed=True), self._publisher.kinds[incident.kind]
            )

    def store_soon(self) -> None:
        self._stored_at = NEVER

    def habits_to_store(self, clock: int, interval: int) -> bytes:
        if not (self._is_kept and self._has_news) or clock - self._stored_at < interval:
            return b""
        self._stored_at, self._has_news = clock, False
        return msgspec.json.encode(self.habits)

    def _hear(self, incident: Incident, kind: Kind) -> None:
        """Any detection's incident, as it opens or changes."""
        if not (sign := sign_of(incident, kind)) or not (
            sign.stage is Stage.ENTRY or sign.host in self.habits.hosts
        ):
            return
        host = self.habits.hosts.get(sign.host) or self.habits.of(sign.host, incident.updated_at)
        peer, self._has_news = str(incident.details.get("domain") or sign.peer), True
        if incident.dismissed:
            if incident.id not in self._publisher.site.closed:
                host.pardon(peer)
            return
        if peer:
            host.suspect(peer)
        if peer and sign.stage is Stage.ENTRY:
            host.learn(Sort.INTRUDERS, peer)
        # A young host must go on learning, or all its ordinary work would later seem new.
        if incident.priority is Priority.HIGH and not host.is_young:
            host.wary_until = host.age + DAY


def _is_trusted(note: Note, host: Host) -> bool:
    """Only strangers may ever use a port such as SSH's, so a young host learns it from them too."""
    return not (host.distrusts(note.peer, note.address) or (note.is_attacker and not host.is_young))
