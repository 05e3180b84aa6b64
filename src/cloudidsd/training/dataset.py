"""Labelled rows, as every reader yields them and every method takes them."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cloudidsd.features.catalog import FEATURE_NAMES, FEATURES, Feature
from cloudidsd.jit import Array
from cloudidsd.model.bundle import describe_columns, rearrange
from cloudidsd.model.scorer import ATTACK, CLASSES, NORMAL

UNLABELLED = ""


@dataclass(frozen=True)
class Dataset:
    X: Array
    """float32. A categorical column holds positions in its vocabulary."""
    features: tuple[str, ...]
    vocabularies: Mapping[str, tuple[str, ...]]
    labels: Array
    """Strings: "normal", a category, "attack" where the category is not known, or UNLABELLED."""
    fine_labels: Array | None = None
    """Strings such as "syn_flood" or "neptune"."""
    weights: Array | None = None
    """How much each row counts. Only their ratios matter."""
    groups: Array | None = None
    """Rows of one group are never on both sides of a validation split."""
    sources: tuple[str, ...] = ()
    """What the rows were read from."""
    credits: tuple[str, ...] = ()
    """Whose data it is. A bundle carries these lines."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "X", np.ascontiguousarray(self.X, np.float32))
        object.__setattr__(self, "labels", np.asarray(self.labels, str))
        if self.X.shape != (len(self.labels), len(self.features)):
            raise ValueError("X needs a row for each label and a column for each feature")
        if any(a is not None and len(a) != len(self) for a in (self.fine_labels, self.weights, self.groups)):
            raise ValueError("fine labels, weights and groups need one entry for each row")
        if not (known := np.isin(self.labels, [*CLASSES, UNLABELLED])).all():
            raise ValueError(f"{self.labels[~known][0]} is not a class")

    @classmethod
    def from_snapshots(cls, X: Array, labels: Array, *rest: Any, **named: Any) -> "Dataset":
        """Rows of the extractor's matrix, with any of the fields that follow `labels`."""
        vocabularies = {feature.name: feature.values for feature in FEATURES if feature.values}
        return cls(X, FEATURE_NAMES, vocabularies, labels, *rest, **named)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def columns(self) -> tuple[Feature, ...]:
        return describe_columns(self.features, self.vocabularies)

    @property
    def kinds(self) -> Array:
        """Each row's finest label."""
        return self.labels if self.fine_labels is None else self.fine_labels

    def take(self, rows: Array) -> "Dataset":
        """The rows at these positions, or under this mask."""
        arrays = {name: getattr(self, name) for name in ("X", "labels", "fine_labels", "weights", "groups")}
        return dataclasses.replace(self, **{name: a[rows] for name, a in arrays.items() if a is not None})

    def select(self, features: Sequence[str]) -> "Dataset":
        if tuple(features) == self.features:
            return self
        X = self.X[:, [self.features.index(name) for name in features]]
        vocabularies = {name: values for name, values in self.vocabularies.items() if name in features}
        return dataclasses.replace(self, X=X, features=tuple(features), vocabularies=vocabularies)

    def unlabelled(self) -> "Dataset":
        return dataclasses.replace(self, labels=np.full(len(self), UNLABELLED), fine_labels=None)

    def binary(self) -> "Dataset":
        """Every category as "attack"."""
        labels = np.where(np.isin(self.labels, [NORMAL, UNLABELLED]), self.labels, ATTACK)
        return dataclasses.replace(self, labels=labels, fine_labels=self.kinds)


def concatenate(datasets: Sequence[Dataset]) -> Dataset:
    """All their rows, with the features that all of them have. A row weighs 1 on average in each."""
    if len(datasets) == 1:
        return datasets[0]
    names = tuple(name for name in datasets[0].features if all(name in d.features for d in datasets))
    vocabularies = {
        name: tuple(dict.fromkeys(value for d in datasets for value in d.vocabularies[name]))
        for name in names
        if name in datasets[0].vocabularies
    }
    columns = describe_columns(names, vocabularies)
    weights = groups = None
    if any(d.weights is not None for d in datasets):
        weights = np.concatenate([unit_weights(d.weights, len(d)) for d in datasets])
    if any(d.groups is not None for d in datasets):
        own = [np.full(len(d), f"file {n}") if d.groups is None else d.groups for n, d in enumerate(datasets)]
        groups = np.concatenate([each.astype(str) for each in own])
    return Dataset(
        np.concatenate([rearrange(d.X, d.columns, columns) for d in datasets]),
        names,
        vocabularies,
        np.concatenate([d.labels for d in datasets]),
        np.concatenate([d.kinds for d in datasets]),
        weights,
        groups,
        tuple(source for d in datasets for source in d.sources),
        tuple(dict.fromkeys(credit for d in datasets for credit in d.credits)),
    )


def unit_weights(weights: Array | None, rows: int) -> Array:
    """Weights whose mean is 1."""
    return np.ones(rows) if weights is None else np.asarray(weights, float) / np.mean(weights)
