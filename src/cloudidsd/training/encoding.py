"""Raw features as the numbers that a method needs. The bundle's own code does the work, so the two agree."""

from collections.abc import Sequence

import numpy as np

from cloudidsd.features.catalog import Feature
from cloudidsd.jit import Array
from cloudidsd.model.parts import Column, ColumnReader
from cloudidsd.model.stages import Rescale, Stage
from cloudidsd.training.base import floats

_HEAVY_TAIL = 10  # a column that goes past this is a count or a size, not a share
_LEAST_SPREAD = 0.1  # keeps a column that hardly varies from drowning the rest when it does
_ROUNDING = 1e-6


class Encoder:
    """Makes `columns` from rows of `features`, and passes them through `stages`."""

    def __init__(
        self, features: Sequence[Feature], columns: Sequence[Column], stages: Sequence[Stage] = ()
    ) -> None:
        self.features, self.columns, self.stages = tuple(features), tuple(columns), tuple(stages)
        self._read = ColumnReader(columns, features)
        self.sources = self._read.sources
        """For each column, the position of its feature."""

    def __call__(self, X: Array) -> Array:
        values = self._read(np.require(X, np.float32, ["C", "W"]))
        for stage in self.stages:
            values = stage(values)
        return values.T

    def then(self, *stages: Stage) -> "Encoder":
        return Encoder(self.features, self.columns, (*self.stages, *stages))


def one_hot(X: Array, features: Sequence[Feature]) -> Encoder:
    """Numbers as they are, and a column of 0 or 1 for each category that X holds."""
    columns = []
    for index, feature in enumerate(features):
        if feature.values:
            seen = [int(code) for code in np.unique(X[:, index]) if 0 <= code < len(feature.values)]
            columns += [Column(feature.name, {feature.values[code]: 1.0}) for code in seen or [0]]
        else:
            columns.append(Column(feature.name))
    return Encoder(features, columns)


def ordinal(features: Sequence[Feature]) -> Encoder:
    """Numbers as they are, and each category as its position; -1 for an unknown one."""
    codes = {f.name: {value: float(code) for code, value in enumerate(f.values)} for f in features}
    columns = [Column(name, values, -1.0) if values else Column(name) for name, values in codes.items()]
    return Encoder(features, columns)


def standardised(X: Array, features: Sequence[Feature], weights: Array) -> Encoder:
    """For methods that measure distance: logarithms of counts, then numbers to mean 0 and variance 1."""
    encoder = one_hot(X, features)
    logged = np.zeros(len(encoder.columns), bool)
    centre, scale = np.zeros(len(logged)), np.ones(len(logged))
    for index, source in enumerate(encoder.sources):
        if not features[source].values:
            values = X[:, source].astype(float)
            logged[index] = np.abs(values[weights > 0]).max() > _HEAVY_TAIL
            if logged[index]:
                values = np.copysign(np.log1p(np.abs(values)), values)
            centre[index] = np.average(values, weights=weights)
            spread = np.sqrt(np.average((values - centre[index]) ** 2, weights=weights))
            scale[index] = 1 / max(spread, _LEAST_SPREAD)
    return encoder.then(Rescale(logged, floats(centre), floats(scale)))


def min_max(X: Array, features: Sequence[Feature]) -> Encoder:
    """Logarithms of all numbers, then each column to the range 0 to 1. A constant one is only shifted."""
    encoder = one_hot(X, features)
    logged = np.array([column.values is None for column in encoder.columns])
    values = encoder.then(Rescale(logged, floats(np.zeros(len(logged))), floats(np.ones(len(logged)))))(X)
    spread = np.ptp(values, axis=0)
    scale = 1 / np.where(spread > _ROUNDING, spread, 1)
    return encoder.then(Rescale(logged, floats(values.min(axis=0)), floats(scale)))
