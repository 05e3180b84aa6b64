"""Feature selection by the Ant Lion Optimizer."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from sklearn.utils import check_random_state

from cloudidsd.features.catalog import Feature
from cloudidsd.jit import Array
from cloudidsd.training.classifiers.bayes import BinnedBayes
from cloudidsd.training.progress import advance
from cloudidsd.training.sampling import assign_folds
from cloudidsd.training.selectors.antlion import hunt
from cloudidsd.training.selectors.base import Selector
from cloudidsd.training.selectors.fitness import FOLDS, Fitness, RowErrors, Validation

_CUT = 0.5  # a feature is kept when its coordinate is above this
_ITERATIONS = 40
_PATIENCE = 3  # iterations without a new mask before a hunt starts again
_BAYES_BUDGET, _BAYES_ANTS = 4_000, 30
_REFIT_BUDGET, _REFIT_ANTS = 160, 8
_BEST_SHARE = 0.05  # of the masks tried, those that rank the features


class AntLionSelector(Selector):
    """Searches for the subset on which `estimator` (binned naive Bayes unless given) validates best.

    It keeps at most `max_share` of the features and tries `evaluations` different subsets: by default
    thousands for naive Bayes, whose subsets cost almost nothing, and 160 for a classifier that must be
    fitted again for each. `search="random"` spends the same budget on random subsets, for comparison.
    With a negative `feature_price` it begins with all features, and drops only those that do harm.
    `history_` has (subsets tried, least cost) after each iteration.
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        evaluations: int | None = None,
        max_share: float = 0.5,
        target_fpr: float = 0.002,
        feature_price: float = 1e-5,
        search: Literal["alo", "random"] = "alo",
        columns: Sequence[Feature] | None = None,
        n_jobs: int | None = None,
        random_state: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.evaluations = evaluations
        self.max_share = max_share
        self.target_fpr = target_fpr
        self.feature_price = feature_price
        self.search = search
        self.columns = columns
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit(self, X: Array, y: Array, weights: Array, groups: Array | None) -> None:
        random = check_random_state(self.random_state)
        model = BinnedBayes() if self.estimator is None else self.estimator
        cheap = isinstance(model, BinnedBayes)
        budget = self.evaluations or (_BAYES_BUDGET if cheap else _REFIT_BUDGET)
        fitness = RowErrors(
            model,
            Validation(X, y, weights, assign_folds(y, groups, FOLDS, random), self.columns_, self.classes_),
            normal=self._normal,
            target_fpr=self.target_fpr,
            feature_price=self.feature_price,
            random=random,
            n_jobs=self.n_jobs,
        )
        ants, width = _BAYES_ANTS if cheap else _REFIT_ANTS, self.n_features_in_
        start = None
        if self.feature_price < 0:  # the first ant has every feature, and each of the others lacks a few more
            start = random.uniform(np.linspace(_CUT, 0.8 * _CUT, ants)[:, None], 1, (ants, width))
        self.minimise(fitness, width, budget, ants, random, start)

    def minimise(
        self, fitness: Fitness, width: int, budget: int, ants: int, random: Any, start: Array | None = None
    ) -> None:
        """Select by any fitness. `start` holds the first ants' positions, which are otherwise random."""
        self.n_features_in_ = width
        self.history_: list[tuple[int, float]] = []
        self._search(fitness, budget, ants, random, start)
        ranked = sorted(fitness.costs, key=fitness.costs.__getitem__)
        best = np.array([np.frombuffer(key, bool) for key in ranked[: 1 + int(len(ranked) * _BEST_SHARE)]])
        self.support_, self.scores_ = best[0], best.mean(axis=0)
        self.cost_, self.evaluations_ = fitness.costs[ranked[0]], len(ranked)

    def _search(self, fitness: Fitness, budget: int, ants: int, random: Any, start: Array | None) -> None:
        width = self.n_features_in_

        def cost(positions: Array) -> Array:
            masks, room = self._masks(positions), budget - len(fitness.costs)
            new = np.cumsum([mask.tobytes() not in fitness.costs for mask in masks])
            costs = np.full(len(masks), np.inf)
            costs[new <= room] = fitness(masks[new <= room])
            self.history_.append((len(fitness.costs), min(fitness.costs.values())))
            advance("Selecting features", len(fitness.costs), budget)
            return costs

        fruitless = 0
        while len(fitness.costs) < budget and fruitless < _PATIENCE:
            tried = len(fitness.costs)
            if self.search == "random":
                cost(random.uniform(size=(ants, width)) - random.uniform(0, _CUT, (ants, 1)))
            else:
                start = self._hunt(cost, fitness, budget, ants, start, random)
            fruitless = fruitless + 1 if len(fitness.costs) == tried else 0

    def _hunt(
        self,
        cost: Callable[[Array], Array],
        fitness: Fitness,
        budget: int,
        ants: int,
        start: Array | None,
        random: Any,
    ) -> Array:
        """One run, until its traps are too small to hold a new mask. Returns where the next one starts."""
        width = self.n_features_in_
        tried: list[int] = []
        box = np.zeros(width), np.ones(width)
        for elite in hunt(cost, *box, ants=ants, iterations=_ITERATIONS, random=random, start=start):
            best = self._masks(elite.position[None])[0]
            tried.append(len(fitness.costs))
            if tried[-1] >= budget or tried[-_PATIENCE - 1 :].count(tried[-1]) > _PATIENCE:
                break
        # The same mask, at new distances from the cut: other features are now the easy ones to change.
        margins: Array = _CUT * random.uniform(size=(ants, width)) ** 0.5
        return _CUT + np.where(best, margins, -margins)

    def _masks(self, positions: Array) -> Array:
        """Coordinates above the cut: at least the highest one, and no more than are allowed."""
        rank = np.argsort(np.argsort(-positions, axis=1, kind="stable"), axis=1)
        masks: Array = (rank == 0) | ((positions > _CUT) & (rank < int(self.max_share * positions.shape[1])))
        return masks
