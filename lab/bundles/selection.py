"""The Ant Lion Optimizer chooses each category's features from the whole catalogue.

A subset is judged as an operator would judge it: by the attacks that it misses, and the harmless captures
in which it would raise an incident. One flagged row is enough for either. The shipped features are among the
first subsets, and each change from them has a price, so that chance does not reshuffle a rebuild.
"""

from collections.abc import Sequence

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingClassifier

from cloudidsd.detect.registry import with_thresholds
from cloudidsd.features.catalog import KDD_WINDOW_NAMES
from cloudidsd.jit import Array
from cloudidsd.model.scorer import NORMAL
from cloudidsd.model.stages import sigmoid
from cloudidsd.training.classifiers.against_rest import BoostedForest
from cloudidsd.training.dataset import Dataset
from cloudidsd.training.sampling import assign_folds, subsample
from cloudidsd.training.selectors.alo import AntLionSelector
from cloudidsd.training.selectors.fitness import Fitness

FALSE_ALARM_COST = 4
"""In misses."""
_SUBSETS, _ANTS, _ROWS, _FOLDS = 96, 8, 16_000, 2
_FIRST_SHARE, _DOUBTFUL_SHARE, _MOST_SHARE, _SCATTER = 0.3, 0.35, 0.4, 0.12
_PRICE_OF_A_CHANGE = 0.04  # as a share of the cost
_PRICE, _PRICE_OF_KDD_WINDOWS = 0.05, 100  # in misses. Those windows cost CPU for every connection.


class MissesAndFalseAlarms(Fitness):
    """On scenarios that the trees have not seen."""

    def __init__(
        self, rows: Dataset, forest: BoostedForest, shipped: Array, random: np.random.RandomState
    ) -> None:
        super().__init__()
        self._rows, self._forest, self._shipped = rows, forest, shipped
        scenarios = np.array([group.partition(" ")[0] for group in rows.groups])
        self._fold = assign_folds(rows.labels, scenarios, _FOLDS, random)
        _, first, self._capture = np.unique(
            np.char.add(rows.groups, rows.labels), return_index=True, return_inverse=True
        )
        self._is_harmless = rows.labels[first] == NORMAL
        self._needs_kdd = np.isin(rows.features, list(KDD_WINDOW_NAMES))

    def _costs_of(self, masks: Array) -> Array:
        price = _PRICE * masks.sum(axis=1) + _PRICE_OF_KDD_WINDOWS * masks[:, self._needs_kdd].any(axis=1)
        changes = (masks != self._shipped).sum(axis=1) * self._shipped.any()
        return (np.array([self._mistakes(mask) for mask in masks]) + price) * (
            1 + _PRICE_OF_A_CHANGE * changes
        )

    def _mistakes(self, mask: Array) -> float:
        rows = self._rows.select(np.array(self._rows.features)[mask].tolist())
        peaks = np.full(len(self._is_harmless), -np.inf)
        for fold in range(_FOLDS):
            seen, unseen = rows.take(self._fold != fold), self._fold == fold
            forest = clone(self._forest).set_params(columns=rows.columns)
            forest.fit(seen.X, seen.labels, seen.weights / seen.weights.mean())
            np.maximum.at(peaks, self._capture[unseen], forest.log_odds(rows.X[unseen])[:, 0])
        # Soft, so that a capture that only just passes counts as partly wrong.
        flagged = sigmoid(2 * (peaks - np.log(FALSE_ALARM_COST)))
        return float(np.where(self._is_harmless, FALSE_ALARM_COST * flagged, 1 - flagged).sum())


def select(
    rows: Dataset, category: str, forest: BoostedForest, shipped: Sequence[str], seed: int = 0
) -> AntLionSelector:
    random = np.random.RandomState(seed)
    rows = rows.take(with_thresholds()[category].has_enough_evidence(rows.X))
    rows = rows.take(np.isin(rows.labels, (NORMAL, category)))
    drawn, weights = subsample(rows.labels, rows.weights, _ROWS, random)
    rows = rows.take(drawn)
    rows.weights[:] = weights
    light = clone(forest).set_params(trees=20, depth=5, learning_rate=0.5, bins=32, random_state=seed)
    selector = AntLionSelector(max_share=_MOST_SHARE)
    start, kept = _first_positions(rows, random), np.isin(rows.features, shipped)
    if kept.any():
        # Half of the ants begin at those, or a little way from them towards what the trees want.
        pull = random.uniform(0, 0.55, (_ANTS // 2, len(kept))) * (np.arange(_ANTS // 2) > 0)[:, None]
        start[: _ANTS // 2] = kept * (1 - pull) + start[: _ANTS // 2] * pull
    fitness = MissesAndFalseAlarms(rows, light, kept, random)
    selector.minimise(fitness, len(kept), _SUBSETS, _ANTS, random, start)
    return selector


def _first_positions(rows: Dataset, random: np.random.RandomState) -> Array:
    """So few subsets can be tried that the ants begin near the features that boosted trees gain most from."""
    trees = GradientBoostingClassifier(max_depth=5, max_features=0.1, learning_rate=0.2, random_state=random)
    gains = trees.fit(rows.X, rows.labels, rows.weights).feature_importances_
    rank = np.argsort(np.argsort(-gains)) / len(gains)
    positions = 0.5 + (_FIRST_SHARE - rank) / _DOUBTFUL_SHARE + random.normal(0, _SCATTER, (_ANTS, len(rank)))
    positions[::2, np.isin(rows.features, list(KDD_WINDOW_NAMES))] = 0
    return positions.clip(0, 1)
