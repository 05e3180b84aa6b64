"""A detector that has a bundle of its own judge a series."""

import dataclasses
from abc import abstractmethod
from typing import ClassVar

import numpy as np

from cloudidsd.behaviour import occasions
from cloudidsd.behaviour.context import context_of
from cloudidsd.behaviour.habits import Host, Sort
from cloudidsd.behaviour.note import Note
from cloudidsd.behaviour.signs import HabitDetector, Sign
from cloudidsd.features.catalog import Feature
from cloudidsd.jit import Array
from cloudidsd.model.own import own_model
from cloudidsd.model.scorer import ATTACK

_TO_GO_ON = 0.5
"""Less confidence keeps an incident going than opens one, so that one near the cut-off does not flap."""


class SeriesDetector(HabitDetector):
    occasions: ClassVar[tuple[int, ...]] = (occasions.RHYTHM, occasions.COMMANDS)
    features: ClassVar[tuple[Feature, ...]]
    """Those that `measure` returns, and then `context.CONTEXT`."""

    @abstractmethod
    def measure(self, note: Note) -> list[float] | None:
        """None if the series is too little evidence."""

    @abstractmethod
    def sign_of(self, note: Note, host: Host) -> Sign:
        """For a series that the bundle has flagged."""

    def warm_up(self) -> None:
        own_model(self.main_kind, self.features).warm_up()

    def row_of(self, note: Note, is_new: bool) -> Array | None:
        measures = self.measure(note)
        return None if measures is None else np.array([*measures, *context_of(note, is_new)], np.float32)

    def examine(self, note: Note, host: Host) -> Sign | None:
        if (row := self.row_of(note, host.is_new(note.peer))) is None:
            return None
        model = own_model(self.main_kind, self.features)
        (verdict,), (confidence,) = model.judge(row[None])
        if not verdict and confidence < _TO_GO_ON:
            return None
        sign = self.sign_of(note, host)
        if not verdict and not (host.find(Sort.REPORTED, sign.habit) and host.find(Sort.SUSPECTS, note.peer)):
            return None
        return dataclasses.replace(
            sign,
            confidence=float(confidence),
            bundle=model.name,
            drivers=lambda: model.drivers(row, model.classes.index(ATTACK)),
        )
