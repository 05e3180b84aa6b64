"""Classifiers with one model for each class of attack, fitted against all other rows."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.svm import SVC
from sklearn.utils import check_random_state

from cloudidsd.jit import Array
from cloudidsd.model.parts import Part
from cloudidsd.model.stages import Apply, Stage, sigmoid
from cloudidsd.training import export
from cloudidsd.training.base import Classifier
from cloudidsd.training.encoding import Encoder, one_hot, standardised
from cloudidsd.training.sampling import subsample

_SEARCH_TREES = 10
_SEARCH_LEARNING_RATE = 0.5
_SEARCH_BINS = 32
_SEARCH_ROWS = 2_000


class _AgainstRest(Classifier):
    encoder_: Encoder
    models_: list[Any]

    @property
    def _attacks(self) -> list[int]:
        return [index for index in range(len(self.classes_)) if index != self._normal]

    @property
    def _attack_names(self) -> tuple[str, ...]:
        return tuple(self._class_names[index] for index in self._attacks)

    def log_odds(self, X: Array) -> Array:
        """One column for each class of attack."""
        values = self._values(X)
        return np.column_stack([model.decision_function(values) for model in self.models_])

    def _values(self, X: Array) -> Array:
        return self.encoder_(X)

    def _probabilities(self, X: Array) -> Array:
        attacks = sigmoid(self.log_odds(X))
        return np.insert(attacks, self._normal, np.maximum(1 - attacks.sum(axis=1), 0), axis=1)


@dataclass(eq=False, repr=False)
class BoostedForest(_AgainstRest):
    """Gradient-boosted trees: `trees` of them for each class of attack, each at most `depth` splits deep.

    `monotonic` maps a class to {feature: 1 or -1}: that class's probability never falls (1) or never rises
    (-1) as the feature grows. `only` maps a class to the features that its trees may ask about. Both pass
    over features that a selector dropped. `feature_share` of the columns are tried at each split.
    """

    trees: int = 40
    depth: int = 4
    _: KW_ONLY
    learning_rate: float = 0.25
    monotonic: Mapping[str, Mapping[str, int]] | None = None
    only: Mapping[str, Sequence[str]] | None = None
    leaf_rows: int = 20
    l2: float = 1.0
    feature_share: float = 1.0
    bins: int = 255
    random_state: int | None = None

    def for_search(self) -> Any:
        trees = min(self.trees, _SEARCH_TREES)
        return clone(self).set_params(trees=trees, learning_rate=_SEARCH_LEARNING_RATE, bins=_SEARCH_BINS)

    def _fit(self, X: Array, y: Array, weights: Array) -> None:
        self.encoder_ = one_hot(X, self.columns_)
        # scikit-learn takes seconds to bin weighted rows, so it is given bins ready made.
        self.edges_ = [_bin_edges(column, weights, self.bins) for column in self.encoder_(X).T]
        values = self._values(X)
        self.models_, self.visible_ = [], []
        columns = self.encoder_.columns
        for index, name in zip(self._attacks, self._attack_names, strict=True):
            directions = (self.monotonic or {}).get(name, {})
            allowed = (self.only or {}).get(name)
            visible = [n for n, each in enumerate(columns) if allowed is None or each.feature in allowed]
            self.visible_.append(visible)
            model = HistGradientBoostingClassifier(
                learning_rate=self.learning_rate,
                max_iter=self.trees,
                max_depth=self.depth,
                max_leaf_nodes=None,
                min_samples_leaf=self.leaf_rows,
                l2_regularization=self.l2,
                max_features=float(self.feature_share),
                max_bins=self.bins,
                monotonic_cst=[directions.get(columns[n].feature, 0) for n in visible] or None,
                early_stopping=False,
                random_state=self.random_state,
            )
            model.fit(_only(values, visible), y == index, None if (weights == 1).all() else weights)
            self.models_.append(model)

    def log_odds(self, X: Array) -> Array:
        values, pairs = self._values(X), zip(self.models_, self.visible_, strict=True)
        return np.column_stack([model.decision_function(_only(values, visible)) for model, visible in pairs])

    def _values(self, X: Array) -> Array:
        bins = map(np.searchsorted, self.edges_, self.encoder_(X).T)
        return np.array([found.astype(np.uint8) for found in bins]).T

    def _unbinned(self, tree: export.Tree, visible: list[int]) -> export.Tree:
        tree, limit = tree._replace(column=np.array(visible or [0])[tree.column]), np.zeros(len(tree.limit))
        for node in np.flatnonzero(~tree.is_leaf):
            limit[node] = self.edges_[tree.column[node]][int(tree.limit[node])]
        return tree._replace(limit=limit)

    def export(self) -> tuple[Part, ...]:
        exported = [export.boosted_trees(model, output) for output, model in enumerate(self.models_)]
        pairs = zip(exported, self.visible_, strict=True)
        trees = [self._unbinned(tree, visible) for (own, _), visible in pairs for tree in own]
        stages: list[Stage] = [export.pack_trees(trees, [base[0] for _, base in exported]), Apply("sigmoid")]
        return (export.only_used_columns(self.encoder_.columns, stages, self._attack_names),)


def _only(values: Array, columns: list[int]) -> Array:
    """A class that may ask about nothing still gets its prior."""
    return values[:, columns] if columns else np.zeros((len(values), 1))


def _bin_edges(column: Array, weights: Array, bins: int) -> Array:
    """Spaced half by weight and half by distinct values, which resolves a long tail."""
    values, position = np.unique(column, return_inverse=True)
    cuts = np.arange(len(values) - 1)
    if len(values) > bins:
        share = np.bincount(position, weights) / weights.sum() + 1 / len(values)
        cuts = np.unique(np.searchsorted(share.cumsum() / 2, np.arange(1, bins) / bins).clip(max=cuts[-1]))
    return export.round_down((values[cuts].astype(float) + values[cuts + 1]) / 2)


@dataclass(eq=False, repr=False)
class KernelMachine(_AgainstRest):
    """A support vector machine with a radial kernel. Its cost grows with the square of the rows, so it is
    fitted on a weighted sample of at most `max_rows`.
    """

    C: float = 10.0
    _: KW_ONLY
    max_rows: int = 30_000
    random_state: int | None = None

    def for_search(self) -> Any:
        return clone(self).set_params(max_rows=min(self.max_rows, _SEARCH_ROWS))

    def _fit(self, X: Array, y: Array, weights: Array) -> None:
        rows, weights = subsample(y, weights, self.max_rows, check_random_state(self.random_state))
        self.encoder_ = standardised(X[rows], self.columns_, weights)
        values = self.encoder_(X[rows])
        self.gamma_ = 1 / len(self.columns_)
        self.models_ = [
            SVC(C=self.C, gamma=self.gamma_).fit(values, y[rows] == index, weights / weights.mean())
            for index in self._attacks
        ]

    def log_odds(self, X: Array) -> Array:
        return export.MARGIN_ODDS * super().log_odds(X)

    def export(self) -> tuple[Part, ...]:
        # The machines share many support vectors, and each is measured once.
        support = np.concatenate([model.support_ for model in self.models_])
        rows, first = np.unique(support, return_index=True)
        vectors = np.concatenate([model.support_vectors_ for model in self.models_])[first]
        weights = np.zeros((len(self.models_), len(rows)))
        for output, model in enumerate(self.models_):
            weights[output, np.searchsorted(rows, model.support_)] = model.dual_coef_[0]
        bias = np.array([model.intercept_[0] for model in self.models_])
        decision = export.dense(export.MARGIN_ODDS * weights, export.MARGIN_ODDS * bias)
        kernel = export.radial_basis(vectors, self.gamma_)
        stages = (*self.encoder_.stages, *kernel, decision, Apply("sigmoid"))
        return (Part(self.encoder_.columns, stages, self._attack_names),)
