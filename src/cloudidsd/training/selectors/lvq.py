"""Feature ranking by learning vector quantisation."""

from collections.abc import Sequence

import numpy as np
from sklearn.utils import check_random_state

from cloudidsd.features.catalog import Feature
from cloudidsd.jit import Array, kernel
from cloudidsd.training.clustering import nearest
from cloudidsd.training.encoding import standardised
from cloudidsd.training.sampling import draw
from cloudidsd.training.selectors.base import Selector

_ROWS = 20_000
_DECAY = 0.9  # of the learning rate, after each epoch


@kernel
def present_rows(
    values: Array, y: Array, order: Array, prototypes: Array, owners: Array, rate: float
) -> None:
    """One epoch of LVQ1: a row pulls its nearest prototype if their classes agree, else pushes it."""
    for row in order:
        winner, least = 0, np.inf
        for candidate in range(len(prototypes)):
            distance = 0.0
            for column in range(values.shape[1]):
                distance += (values[row, column] - prototypes[candidate, column]) ** 2
            if distance < least:
                winner, least = candidate, distance
        step = rate if owners[winner] == y[row] else -rate
        for column in range(values.shape[1]):
            prototypes[winner, column] += step * (values[row, column] - prototypes[winner, column])


class LvqSelector(Selector):
    """Trains `prototypes` for each class, and keeps the `count` features (half, by default) that do most to
    put a row nearer to a prototype of its own class than to any other's.
    """

    def __init__(
        self,
        count: int | None = None,
        *,
        prototypes: int = 16,
        epochs: int = 10,
        learning_rate: float = 0.1,
        columns: Sequence[Feature] | None = None,
        random_state: int | None = None,
    ) -> None:
        self.count = count
        self.prototypes = prototypes
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.columns = columns
        self.random_state = random_state

    def _fit(self, X: Array, y: Array, weights: Array, groups: Array | None) -> None:
        random = check_random_state(self.random_state)
        rows = draw(np.flatnonzero(weights), weights, min(_ROWS, len(X)), random)
        X, y = X[rows], y[rows]
        encoder = standardised(X, self.columns_, np.ones(len(X)))
        values = np.ascontiguousarray(encoder(X))
        first = np.concatenate(
            [random.permutation(np.flatnonzero(y == c))[: self.prototypes] for c in np.unique(y)]
        )
        self.prototypes_, owners = values[first], y[first]
        for epoch in range(self.epochs):
            rate = self.learning_rate * _DECAY**epoch
            present_rows(values, y, random.permutation(len(y)), self.prototypes_, owners, rate)

        margins = np.zeros(values.shape[1])
        for label in np.unique(y) if len(np.unique(y)) > 1 else ():
            own = values[y == label]
            right, wrong = (self.prototypes_[side] for side in (owners == label, owners != label))
            to_right, to_wrong = ((own - side[nearest(own, side)[0]]) ** 2 for side in (right, wrong))
            # Relative to the row's distances, so that rows at the border count more than those far from it.
            reach = (to_right + to_wrong).sum(axis=1, keepdims=True)
            margins += ((to_wrong - to_right) / np.maximum(reach, np.finfo(np.float32).tiny)).sum(axis=0)
        self.scores_ = np.bincount(encoder.sources, margins / len(y), X.shape[1])
        self._keep_best(self.count or max(1, X.shape[1] // 2))
