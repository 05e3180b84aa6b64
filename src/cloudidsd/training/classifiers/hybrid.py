"""Known attacks by a supervised forest, and unknown ones by novelty scores fitted on normal rows alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from cloudidsd.features.catalog import Feature
from cloudidsd.jit import Array
from cloudidsd.model.parts import Part
from cloudidsd.model.scorer import ANOMALY, ATTACK
from cloudidsd.model.stages import Apply, sigmoid
from cloudidsd.training import novelty
from cloudidsd.training.base import Classifier
from cloudidsd.training.classifiers.against_rest import BoostedForest
from cloudidsd.training.encoding import Encoder
from cloudidsd.training.export import beyond
from cloudidsd.training.sampling import upper_quantile

_TREES, _DEPTH = 60, 6
_LEAST_DISTANCE = 1e-3  # below this it is rounding


class Hybrid(Classifier):
    """A row is novel if it is rare for its service, or far from all `prototypes` centres of the normal rows.
    The limits are what the shares `rare` and `far` of those rows exceed.

    In a bundle, a novel row's class is "anomaly", or "attack" if the bundle is binary.
    """

    def __init__(
        self,
        rare: float = 0.01,
        far: float = 0.001,
        *,
        prototypes: int = 64,
        columns: Sequence[Feature] | None = None,
        random_state: int | None = None,
    ) -> None:
        self.rare = rare
        self.far = far
        self.prototypes = prototypes
        self.columns = columns
        self.random_state = random_state

    def for_search(self) -> Any:
        return self._forest().for_search()

    def _forest(self) -> BoostedForest:
        return BoostedForest(_TREES, _DEPTH, columns=self.columns, random_state=self.random_state)

    def _fit(self, X: Array, y: Array, weights: Array) -> None:
        self.known_ = self._forest().fit(X, self.classes_[y], weights)
        normal = (y == self._normal) & (weights > 0)
        X, weights, random = X[normal], weights[normal], check_random_state(self.random_state)
        self.distance_ = novelty.distance(X, self.columns_, weights, self.prototypes, random)
        self.rarity_ = novelty.rarity(X, self.columns_, weights)
        self.alarms_ = [alarm(self.distance_, X, weights, self.far, _LEAST_DISTANCE)]
        if self.rarity_ is not None:
            self.alarms_.append(alarm(self.rarity_, X, weights, self.rare))

    def _probabilities(self, X: Array) -> Array:
        """scikit-learn allows no class that y lacked, so here a novel row goes to its likeliest attack."""
        attacks = sigmoid(self.known_.log_odds(X))
        likeliest = np.arange(len(X)), attacks.argmax(axis=1)
        attacks[likeliest] = np.max([attacks[likeliest], *(each(X)[:, 0] for each in self.alarms_)], axis=0)
        return np.insert(attacks, self._normal, np.maximum(1 - attacks.sum(axis=1), 0), axis=1)

    def export(self) -> tuple[Part, ...]:
        (known,) = self.known_.export()
        novel = ATTACK if ATTACK in known.classes else ANOMALY
        return known, *(Part(each.columns, each.stages, (novel,)) for each in self.alarms_)


def alarm(score: Encoder, X: Array, weights: Array, share: float, least: float = 0) -> Encoder:
    """A novelty score as a probability, which passes one half for at most this share of the rows."""
    limit = max(upper_quantile(score(X)[:, 0], weights, share), least)
    return score.then(*beyond(limit), Apply("sigmoid"))
