"""Naive Bayes on binned features, which can go on learning."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from scipy.special import softmax, xlogy
from sklearn.utils.validation import validate_data

from cloudidsd.jit import Array
from cloudidsd.model.parts import Part
from cloudidsd.model.stages import Apply, Bayes
from cloudidsd.training.base import Classifier, check_weights
from cloudidsd.training.encoding import ordinal
from cloudidsd.training.export import round_down

_NO_EDGE = np.finfo(np.float32).max
_LEAST_GAIN = 4.0  # in nats over rows of weight 1: a smaller gain is what chance alone gives


@dataclass(eq=False, repr=False)
class BinnedBayes(Classifier):
    """Each number is cut into at most `bins` ranges, where that best separates the classes.

    `floor` is added to every bin's share of a class. It bounds what one feature can say against a class.
    """

    bins: int = 32
    _: KW_ONLY
    floor: float = 1e-5

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Count more rows into the tables. The first rows fix the bins."""
        if not hasattr(self, "tables_"):
            X, y, weights = self._start_fit(X, y, sample_weight)
            labels = self.classes_[y]
            self.classes_ = np.unique(labels if classes is None else classes)
            self._fit(X, self._positions(labels), weights)
        else:
            X, y = validate_data(self, X, y, dtype=np.float32, reset=False)
            weights = check_weights(sample_weight, len(X))
            self.tables_: Bayes = self.tables_.updated(self.encoder_(X).T, self._positions(y), weights)
        return self

    def _positions(self, labels: Array) -> Array:
        if not np.isin(labels, self.classes_).all():
            raise ValueError("y holds a class that the first call did not name")
        return np.searchsorted(self.classes_, labels)

    def _fit(self, X: Array, y: Array, weights: Array) -> None:
        self.encoder_ = ordinal(self.columns_)
        values = self.encoder_(X).T
        live = weights > 0
        cuts = [
            np.arange(len(feature.values)) - 0.5
            if feature.values
            else _cuts(column[live], y[live], weights[live], self.bins)
            for feature, column in zip(self.columns_, values, strict=True)
        ]
        edges = np.full((len(cuts), max(map(len, cuts))), _NO_EDGE, np.float32)
        for row, found in zip(edges, cuts, strict=True):
            row[: len(found)] = round_down(found)
        counts = np.zeros((len(self.classes_), len(cuts), edges.shape[1] + 1))
        self.tables_ = Bayes(edges, counts, self.floor).updated(values, y, weights)

    def terms(self, X: Array) -> Array:
        """What each feature adds to each class's log probability: [feature, class, row]."""
        bins = self.tables_.bins(self.encoder_(X).T)
        return np.stack([self.tables_.terms[:, index, found] for index, found in enumerate(bins)])

    def _probabilities(self, X: Array) -> Array:
        total = np.tile(self.tables_.priors.astype(float), (len(X), 1))
        for index, column in enumerate(self.encoder_(X).T):
            total += self.tables_.terms[:, index, np.searchsorted(self.tables_.edges[index], column)].T
        probabilities: Array = softmax(total, axis=1)
        return probabilities

    def export(self) -> tuple[Part, ...]:
        return (Part(self.encoder_.columns, (self.tables_, Apply("softmax")), self._class_names),)


def _cuts(column: Array, y: Array, weights: Array, bins: int) -> Array:
    """Split ranges one at a time, always where the classes' entropy falls most."""
    values, position = np.unique(column.astype(float), return_inverse=True)
    classes = y.max() + 1
    counts = np.bincount(position * classes + y, weights, len(values) * classes).reshape(-1, classes)
    below = np.vstack([np.zeros(classes), counts.cumsum(axis=0)])

    def best_cut(start: int, end: int) -> tuple[float, int, int, int]:
        inner = below[start + 1 : end]
        if not len(inner):
            return 0.0, start, start, end
        left, right = inner - below[start], below[end] - inner
        gains = _entropy(below[end] - below[start]) - _entropy(left) - _entropy(right)
        return float(gains.max()), start, start + 1 + int(gains.argmax()), end

    ranges, cuts = [best_cut(0, len(values))], list[float]()
    while len(ranges) < bins and max(ranges)[0] > _LEAST_GAIN:
        ranges.sort()
        _, start, cut, end = ranges.pop()
        cuts.append((values[cut - 1] + values[cut]) / 2)
        ranges += [best_cut(start, cut), best_cut(cut, end)]
    return np.sort(cuts)


def _entropy(counts: Array) -> Array:
    """The classes' entropy times their weight."""
    counts = np.maximum(counts, 0)  # differences of sums can round to just below 0
    total = counts.sum(axis=-1)
    entropy: Array = xlogy(total, total) - xlogy(counts, counts).sum(axis=-1)
    return entropy
