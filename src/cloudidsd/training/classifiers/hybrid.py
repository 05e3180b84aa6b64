"""Known attacks by a supervised forest, and unknown ones by tests of novelty fitted on normal rows alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cloudidsd.features.catalog import Feature
from cloudidsd.jit import Array
from cloudidsd.model.parts import Part
from cloudidsd.model.scorer import ANOMALY, ATTACK
from cloudidsd.model.stages import sigmoid
from cloudidsd.training.base import Classifier
from cloudidsd.training.classifiers.against_rest import BoostedForest
from cloudidsd.training.novelty import far_from_usual, odd_for_service

_TREES, _DEPTH = 60, 6


class Hybrid(Classifier):
    """A row is novel if it has a trait that at most the share `rare` of its service's normal rows have, or if
    it lies further than all but the share `far` of the normal rows from the principal components that explain
    `variance` of them.

    In a bundle, a novel row's class is "anomaly", or "attack" if the bundle is binary.
    """

    def __init__(
        self,
        rare: float = 0.0001,
        far: float = 0.005,
        *,
        variance: float = 0.9,
        columns: Sequence[Feature] | None = None,
        random_state: int | None = None,
    ) -> None:
        self.rare = rare
        self.far = far
        self.variance = variance
        self.columns = columns
        self.random_state = random_state

    def for_search(self) -> Any:
        return self._forest().for_search()

    def _forest(self) -> BoostedForest:
        return BoostedForest(_TREES, _DEPTH, columns=self.columns, random_state=self.random_state)

    def _fit(self, X: Array, y: Array, weights: Array) -> None:
        self.known_ = self._forest().fit(X, self.classes_[y], weights)
        normal = (y == self._normal) & (weights > 0)
        usual = X[normal], self.columns_, weights[normal]
        tests = far_from_usual(*usual, self.variance, self.far), odd_for_service(*usual, self.rare)
        self.novelty_ = [test for test in tests if test]

    def _probabilities(self, X: Array) -> Array:
        """scikit-learn allows no class that y lacked, so here a novel row goes to its likeliest attack."""
        attacks = sigmoid(self.known_.log_odds(X))
        likeliest = np.arange(len(X)), attacks.argmax(axis=1)
        attacks[likeliest] = np.max([attacks[likeliest], *(test(X)[:, 0] for test in self.novelty_)], axis=0)
        return np.insert(attacks, self._normal, np.maximum(1 - attacks.sum(axis=1), 0), axis=1)

    def export(self) -> tuple[Part, ...]:
        (known,) = self.known_.export()
        novel = ATTACK if ATTACK in known.classes else ANOMALY
        return known, *(Part(test.columns, test.stages, (novel,)) for test in self.novelty_)
