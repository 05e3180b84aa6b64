"""A part of a bundle: the columns that it reads and the stages that turn them into probabilities."""

from collections.abc import Sequence
from typing import Literal

import msgspec
import numpy as np

from cloudidsd.features.catalog import Feature
from cloudidsd.jit import Array
from cloudidsd.model import kernels
from cloudidsd.model.stages import Stage, require

MAX_WIDTH = 65_536
MAX_COLUMNS = 4_096
MAX_STAGES = 32
_CHUNK_ROWS = 2_048
_CHUNK_VALUES = 1 << 18  # what passes between two stages stays in the processor's cache
_LEAST_CHUNK_ROWS = 128


class Column(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One number made from a feature. Categories go by name, so their order in a data set is free."""

    feature: str
    values: dict[str, float] | None = None
    """For a categorical feature, the number for each category."""
    other: float = 0.0
    """The number for any other category."""


class Part(msgspec.Struct, frozen=True, eq=False, forbid_unknown_fields=True):
    columns: tuple[Column, ...]
    stages: tuple[Stage, ...]
    classes: tuple[str, ...]
    """The class whose probability each output is."""
    role: Literal["detect", "veto"] = "detect"
    """`detect` raises its classes to its outputs. `veto` lowers them to one minus its outputs."""
    site: bool = False
    """Whether `learn` made or changed it."""

    def widths(self) -> list[int]:
        """How many numbers a row has before and after each stage. Raises ValueError if they do not fit."""
        require(0 < len(self.columns) <= MAX_COLUMNS, f"a part must have 1 to {MAX_COLUMNS} columns")
        require(len(self.stages) <= MAX_STAGES, f"a part has more than {MAX_STAGES} stages")
        widths = [len(self.columns)]
        for stage in self.stages:
            widths.append(stage.outputs(widths[-1]))
            require(0 < widths[-1] <= MAX_WIDTH, f"a stage must have 1 to {MAX_WIDTH} outputs")
        require(widths[-1] == len(self.classes), "a part's outputs do not match its classes")
        return widths


class ColumnReader:
    """Makes `columns` from matrices that hold `features`."""

    def __init__(self, columns: Sequence[Column], features: Sequence[Feature]) -> None:
        position = {feature.name: index for index, feature in enumerate(features)}
        self.sources = np.array([position[column.feature] for column in columns], np.int32)
        self._tables = np.full(len(columns), -1, np.int32)
        categorical = [index for index, column in enumerate(columns) if column.values is not None]
        longest = max((len(features[self.sources[index]].values) for index in categorical), default=0)
        self._lookups = np.empty((len(categorical), longest + 1), np.float32)
        for table, index in enumerate(categorical):
            column, names = columns[index], features[self.sources[index]].values
            self._tables[index] = table
            self._lookups[table] = column.other
            self._lookups[table, : len(names)] = [(column.values or {}).get(n, column.other) for n in names]

    def __call__(self, X: Array) -> Array:
        """Transposed, as stages take it. X is contiguous float32, with a column for each feature."""
        values = np.empty((len(self.sources), len(X)), np.float32)
        kernels.gather(X, self.sources, self._tables, self._lookups, values)
        return values


class BoundPart:
    """A part, ready for matrices that hold `features`."""

    def __init__(self, part: Part, features: Sequence[Feature]) -> None:
        self.part = part
        self.read = ColumnReader(part.columns, features)
        self._chunk = min(max(_CHUNK_VALUES // max(part.widths()), _LEAST_CHUNK_ROWS), _CHUNK_ROWS)

    def __call__(self, X: Array) -> Array:
        """One row for each of the part's classes, and one column for each row of X."""
        out = np.empty((len(self.part.classes), len(X)), np.float32)
        for start in range(0, len(X), self._chunk):
            values = self.read(X[start : start + self._chunk])
            for stage in self.part.stages:
                values = stage(values)
            out[:, start : start + self._chunk] = values
        return out
