"""A detector that has a bundle of its own judge a series."""

import dataclasses
from abc import abstractmethod
from collections.abc import Container, Sequence
from functools import cached_property
from itertools import compress
from typing import ClassVar

import numpy as np

from cloudidsd.behaviour import occasions
from cloudidsd.behaviour.context import context_of
from cloudidsd.behaviour.habits import Habits, Host, Sort
from cloudidsd.behaviour.note import Note
from cloudidsd.behaviour.signs import HabitDetector, Sign
from cloudidsd.decode.addresses import address_text
from cloudidsd.features.catalog import Feature
from cloudidsd.incidents.incident import Incident
from cloudidsd.incidents.observation import Observation
from cloudidsd.model.own import OwnModel, own_model
from cloudidsd.model.scorer import ATTACK
from cloudidsd.units import MINUTE

_TO_GO_ON = 0.5
"""Less confidence keeps an incident going than opens one, so that one near the cut-off does not flap."""
_NEWCOMER = Host(0)
_ATTACKS_WITH_A_RHYTHM = ("tcp_flood", "http_flood", "slow_http", "brute_force")


class SeriesDetector(HabitDetector):
    occasions: ClassVar[tuple[int, ...]] = (occasions.RHYTHM, occasions.COMMANDS)
    features: ClassVar[tuple[Feature, ...]]
    """Those that `measure` returns, and then `context.CONTEXT`."""
    _harmless: Container[tuple[Note, bool]] = ()
    """The notes of this batch that need no closer look, each with whether its peer was taken to be new."""

    @abstractmethod
    def has_enough(self, note: Note) -> bool:
        """Whether the series is worth measuring."""

    @abstractmethod
    def measure(self, note: Note) -> list[float] | None:
        """None if the series is too little evidence."""

    @abstractmethod
    def sign_of(self, note: Note, host: Host) -> Sign:
        """For a series that the bundle has flagged."""

    def leaves_alone(self, note: Note, host: Host) -> bool:
        return False

    @cached_property
    def _model(self) -> OwnModel:
        return own_model(self.main_kind, self.features)

    def warm_up(self) -> None:
        self._model.warm_up()

    def is_told_by(self, incident: Incident, seen: Observation) -> bool:
        """The sessions with which our host attacks a service are no check-ins."""
        ends = address_text(*seen.src), address_text(*seen.dst), seen.port
        is_same = (incident.attacker, incident.target, incident.target_port) == ends
        return is_same and incident.kind in _ATTACKS_WITH_A_RHYTHM and seen.time - incident.last_seen < MINUTE

    def row_of(self, note: Note, is_new: bool) -> list[float] | None:
        measures = self.has_enough(note) and self.measure(note)
        return measures + context_of(note, is_new) if measures else None

    def expect(self, notes: Sequence[Note], habits: Habits) -> None:
        """One row costs a bundle nearly as much as a hundred."""
        rows, harmless = {}, set()
        for note in notes:
            if note.occasion not in SeriesDetector.occasions or not self.has_enough(note):
                continue
            host = habits.hosts.get(note.host) or _NEWCOMER
            if not self.leaves_alone(note, host):
                case = note, host.is_new(note.peer)
                if (row := self.row_of(*case)) is None:
                    harmless.add(case)
                else:
                    rows[case] = row
        if rows:
            verdicts, confidence = self._model.judge(np.array(list(rows.values()), np.float32))
            harmless.update(compress(rows, ((verdicts == 0) & (confidence < _TO_GO_ON)).tolist()))
        self._harmless = harmless

    def examine(self, note: Note, host: Host) -> Sign | None:
        if not self.has_enough(note):
            return None
        case, model = (note, host.is_new(note.peer)), self._model
        if case in self._harmless or self.leaves_alone(note, host) or (row := self.row_of(*case)) is None:
            return None
        (verdict,), (confidence,) = model.judge(features := np.array([row], np.float32))
        if not verdict and confidence < _TO_GO_ON:
            return None
        sign = self.sign_of(note, host)
        if not verdict and not (host.find(Sort.REPORTED, sign.habit) and host.find(Sort.SUSPECTS, note.peer)):
            return None
        return dataclasses.replace(
            sign,
            confidence=float(confidence),
            bundle=model.name,
            drivers=lambda: model.drivers(features[0], model.classes.index(ATTACK)),
        )
