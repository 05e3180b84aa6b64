"""A detection's own small bundle, which judges a table of behaviour that the detection computes."""

import functools
from collections.abc import Sequence

import numpy as np

from cloudidsd.features.catalog import Feature
from cloudidsd.jit import Array
from cloudidsd.model.archive import read_archive
from cloudidsd.model.bundle import SHIPPED, SUFFIX, Bundle

FOLDER = SHIPPED / "detections"


class OwnModel:
    """Rows have a column for each of `features`. It keeps no state."""

    def __init__(self, bundle: Bundle, features: Sequence[Feature]) -> None:
        self.name, self.classes = bundle.name, bundle.classes
        self._names = [feature.name for feature in features]
        self._scorer = bundle.bind(features, "its detection does not compute")

    def warm_up(self) -> None:
        self._scorer.warm_up()

    def judge(self, rows: Array) -> tuple[Array, Array]:
        """Each row's position in `classes`, which is 0 for normal, and the confidence that it is not."""
        return self._scorer.judge(rows)

    def drivers(self, row: Array, verdict: int) -> dict[str, float]:
        """The features that did most for a verdict, with their values."""
        row = np.asarray(row, np.float32)
        return {self._names[n]: round(float(row[n]), 2) for n in self._scorer.strongest(row, verdict)}


@functools.cache
def own_model(name: str, features: tuple[Feature, ...]) -> OwnModel:
    """The one that `python -m lab.behaviours NAME` trained."""
    return OwnModel(read_archive(FOLDER / f"{name}{SUFFIX}", Bundle), features)
