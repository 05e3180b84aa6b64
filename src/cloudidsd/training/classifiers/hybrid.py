"""Known attacks by a supervised forest, and unknown ones by a novelty score fitted on normal rows alone."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from cloudidsd.jit import Array
from cloudidsd.model.parts import Part
from cloudidsd.model.scorer import ANOMALY, ATTACK
from cloudidsd.model.stages import Apply, Stage, sigmoid
from cloudidsd.training.base import Classifier
from cloudidsd.training.classifiers.against_rest import BoostedForest
from cloudidsd.training.encoding import min_max
from cloudidsd.training.export import beyond, dense
from cloudidsd.training.sampling import upper_quantile
from cloudidsd.training.selectors.pca import principal_components

_TREES, _DEPTH = 60, 6
_LEAST_RESIDUAL = 1e-3  # below this it is rounding


@dataclass(eq=False, repr=False)
class Hybrid(Classifier):
    """The novelty score is what is left of a row beyond the normal rows' first `components` principal
    components. Its limit is what the share `false_alarms` of those rows exceed.

    In a bundle, a novel row's class is "anomaly", or "attack" if the bundle is binary.
    """

    false_alarms: float = 0.02
    _: KW_ONLY
    components: int = 20
    random_state: int | None = None

    def for_search(self) -> Any:
        return self._forest().for_search()

    def _forest(self) -> BoostedForest:
        return BoostedForest(_TREES, _DEPTH, columns=self.columns, random_state=self.random_state)

    def _fit(self, X: Array, y: Array, weights: Array) -> None:
        self.known_ = self._forest().fit(X, self.classes_[y], weights)
        encoder = min_max(X[weights > 0], self.columns_)
        normal = (y == self._normal) & (weights > 0)
        X, weights = X[normal], weights[normal]
        components = principal_components(encoder(X), weights)
        minor = components.axes[min(self.components, components.rank, len(components.axes) - 1) :]
        total = dense(np.ones((1, len(minor))), [0])
        self.residual_ = encoder.then(dense(minor, -minor @ components.mean), Apply("square"), total)
        self.limit_ = max(
            upper_quantile(self.residual_(X)[:, 0], weights, self.false_alarms), _LEAST_RESIDUAL
        )

    def _novelty(self) -> tuple[Stage, ...]:
        return *beyond(self.limit_), Apply("sigmoid")

    def _probabilities(self, X: Array) -> Array:
        """scikit-learn allows no class that y lacked, so here a novel row goes to its likeliest attack."""
        attacks = sigmoid(self.known_.log_odds(X))
        likeliest = np.arange(len(X)), attacks.argmax(axis=1)
        attacks[likeliest] = np.maximum(attacks[likeliest], self.residual_.then(*self._novelty())(X)[:, 0])
        return np.insert(attacks, self._normal, np.maximum(1 - attacks.sum(axis=1), 0), axis=1)

    def export(self) -> tuple[Part, ...]:
        (known,) = self.known_.export()
        novel = ATTACK if ATTACK in known.classes else ANOMALY
        return known, Part(self.residual_.columns, (*self.residual_.stages, *self._novelty()), (novel,))
