"""How good a subset of features is: the validation error of a classifier that sees only those."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import clone

from cloudidsd.features.catalog import Feature
from cloudidsd.jit import Array
from cloudidsd.training.classifiers.bayes import BinnedBayes
from cloudidsd.training.sampling import distinct_rows, subsample

FOLDS = 3
_FPR_PENALTY = 5.0
# A row is right only if its class wins by these log odds. Without a margin the search finds subsets that put
# thousands of like rows just on the right side, from where the final fit tips them over.
_MARGIN = 1.0
_BAYES_ROWS = 60_000
_REFIT_ROWS = 6_000


@dataclass(frozen=True)
class Validation:
    """Rows that are held out in turn, each judged by a classifier fitted on the other folds."""

    X: Array
    y: Array
    weights: Array
    fold: Array
    columns: Sequence[Feature]
    classes: Array
    """Sorted names, in which `y` holds positions."""

    def splits(self) -> list[tuple[Array, Array]]:
        """(training, held-out) positions, but for folds whose training rows would hold a single class."""
        splits = [
            (np.flatnonzero(self.fold != f), np.flatnonzero(self.fold == f)) for f in np.unique(self.fold)
        ]
        everything = np.arange(len(self.y))
        return [s for s in splits if len(np.unique(self.y[s[0]])) > 1] or [(everything, everything)]

    def take(self, rows: Array, weights: Array) -> "Validation":
        return replace(
            self, X=self.X[rows], y=self.y[rows], weights=weights / weights.mean(), fold=self.fold[rows]
        )


class BayesEvaluator:
    """Naive Bayes adds one term for each feature, so a population's predictions are one matrix product."""

    def __init__(self, model: BinnedBayes, data: Validation, random: np.random.RandomState) -> None:
        self._folds = []
        labels, weights = [], []
        for train, held in data.splits():
            fitted = clone(model).set_params(columns=data.columns)
            fitted.fit(data.X[train], data.y[train], data.weights[train])
            rows, weight = _condense(fitted, data, held, random)
            start = fitted.tables_.priors[:, None] - _MARGIN * (fitted.classes_[:, None] == data.y[rows])
            self._folds.append((fitted.terms(data.X[rows]), start.astype(np.float32), fitted.classes_))
            labels.append(data.y[rows])
            weights.append(weight)
        self.y, self.weights = np.concatenate(labels), np.concatenate(weights)

    def __call__(self, masks: Array) -> Array:
        """The class that each mask predicts for each held-out row."""
        predictions = []
        for terms, start, classes in self._folds:
            totals = np.tensordot(masks.astype(np.float32), terms, 1) + start
            best, winner = totals[:, 0], np.zeros((len(masks), terms.shape[2]), np.int8)
            for index in range(1, len(classes)):
                winner[totals[:, index] > best] = index
                best = np.maximum(best, totals[:, index])
            predictions.append(classes[winner])
        return np.hstack(predictions)


def _condense(model: BinnedBayes, data: Validation, rows: Array, random: Any) -> tuple[Array, Array]:
    """Rows that fall in the same bins get the same verdict, so one stands for them all."""
    bins = model.tables_.bins(model.encoder_(data.X[rows]).T)
    first, inverse = distinct_rows(np.column_stack([bins.T.astype(np.int16), data.y[rows].astype(np.int16)]))
    weights = np.bincount(inverse, data.weights[rows])
    kept, weights = subsample(data.y[rows[first]], weights, _BAYES_ROWS // FOLDS, random)
    return rows[first[kept]], weights


class RefitEvaluator:
    """Fits a light copy of any classifier for each mask, on a sample of the rows."""

    def __init__(
        self, model: Any, data: Validation, random: np.random.RandomState, n_jobs: int | None
    ) -> None:
        self._model, self._n_jobs = model.for_search(), n_jobs
        self._data = data.take(*subsample(data.y, data.weights, _REFIT_ROWS, random))
        held = np.concatenate([held for _, held in self._data.splits()])
        self.y, self.weights = self._data.y[held], self._data.weights[held]

    def __call__(self, masks: Array) -> Array:
        return np.array(
            Parallel(self._n_jobs)(delayed(_refit)(self._model, self._data, mask) for mask in masks)
        )


def _refit(model: Any, data: Validation, mask: Array) -> Array:
    X = data.X[:, mask]
    model = clone(model).set_params(columns=[data.columns[index] for index in np.flatnonzero(mask).tolist()])
    names = data.classes[data.y]  # a forest's constraints go by name
    predictions = [
        model.fit(X[train], names[train], data.weights[train]).predict(X[held])
        for train, held in data.splits()
    ]
    return np.searchsorted(data.classes, np.concatenate(predictions))


class Fitness(ABC):
    """The cost of masks. A mask is judged once, however often it is asked about."""

    def __init__(self) -> None:
        self.costs: dict[bytes, float] = {}

    def __call__(self, masks: Array) -> Array:
        if new := {mask.tobytes(): mask for mask in masks if mask.tobytes() not in self.costs}:
            self.costs.update(zip(new, self._costs_of(np.array(list(new.values()))).tolist(), strict=True))
        return np.array([self.costs[mask.tobytes()] for mask in masks])

    @abstractmethod
    def _costs_of(self, masks: Array) -> Array: ...


class RowErrors(Fitness):
    """The validation error, a penalty for false positives past a target, and a price for each feature."""

    def __init__(
        self,
        model: Any,
        data: Validation,
        *,
        normal: int,
        target_fpr: float,
        feature_price: float,
        random: np.random.RandomState,
        n_jobs: int | None,
    ) -> None:
        super().__init__()
        is_bayes = isinstance(model, BinnedBayes)
        self._judge = (
            BayesEvaluator(model, data, random) if is_bayes else RefitEvaluator(model, data, random, n_jobs)
        )
        self._target_fpr, self._feature_price = target_fpr, feature_price
        self._share = self._judge.weights / self._judge.weights.sum()
        normal_share = self._share * (self._judge.y == normal)
        self._normal_share = normal_share / (normal_share.sum() or 1)

    def _costs_of(self, masks: Array) -> Array:
        wrong = self._judge(masks) != self._judge.y
        excess = np.maximum(wrong @ self._normal_share - self._target_fpr, 0)
        costs: Array = wrong @ self._share + _FPR_PENALTY * excess + self._feature_price * masks.sum(axis=1)
        return costs
