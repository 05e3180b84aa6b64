"""Probabilities, verdicts and explanations from a bundle's parts."""

import functools
import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from cloudidsd.features.catalog import Feature
from cloudidsd.jit import Array
from cloudidsd.model.parts import BoundPart, Part
from cloudidsd.model.stages import Apply, Trees, add_rows
from cloudidsd.model.walks import TreeWalks, Walks

NORMAL = "normal"
ATTACK = "attack"
ANOMALY = "anomaly"
CLASSES = (NORMAL, "dos", "probe", "r2l", "u2r", ANOMALY, ATTACK)

_DRIVERS = 4
_NEGLIGIBLE = 0.01  # a veto is not asked about rows that score less
_MOST_LOG_ODDS = math.log(1e7 - 1)  # float32 cannot come closer to 1


class Scorer:
    """A bundle bound to one layout of columns. It keeps no state between calls, so threads may share it."""

    def __init__(
        self,
        parts: Sequence[Part],
        classes: tuple[str, ...],
        thresholds: Sequence[float],
        features: Sequence[Feature],
        typical: Array,
    ) -> None:
        self.classes = classes
        self._width = len(features)
        self._parts = [
            (BoundPart(part, features), [classes.index(c) for c in part.classes]) for part in parts
        ]
        self._thresholds = np.array(thresholds, np.float32)[:, None]
        self._typical = typical
        lowest = min(_NEGLIGIBLE, *thresholds[1:])
        self._veto_from = np.float32(lowest)
        # Any named attack that counts comes before an anomaly, whose probability is at most 1.
        self._precedence = np.array([1 if name == ANOMALY else 3 for name in classes], np.float32)[:, None]

    def score(self, X: Array) -> Array:
        """float32[rows, classes].

        Classes that were fitted one against the rest can be likely together, so a row may sum to more than
        1. The probability of normal is what the others leave.
        """
        return np.ascontiguousarray(self._probabilities(X).T)

    def judge(self, X: Array) -> tuple[Array, Array]:
        """Each row's class (int8; the likeliest that reaches its threshold, else 0) and 1 - P(normal)."""
        probabilities = self._probabilities(X)
        merit = (probabilities + self._precedence) * (probabilities >= self._thresholds)
        merit[0] = 0
        return merit.argmax(axis=0).astype(np.int8), 1 - probabilities[0]

    def explain(self, row: Array, class_index: int) -> Array:
        """What each column adds to the log odds of a class, against typical normal rows.

        These are sampled Shapley values: a typical row is turned into this one a feature at a time, in
        several orders. They sum to the difference in log odds, and are 0 for columns that no part reads.
        """
        goal = np.array(row, np.float32).reshape(self._width)
        if trees := self._tree_walks.get(class_index):
            return self._walks.gains(trees.to(goal), _MOST_LOG_ODDS)
        rows, reached = self._walks.rows_to(goal)
        probability = self._probabilities(rows)[class_index].astype(np.float64)
        with np.errstate(divide="ignore"):
            return self._walks.gains(np.log(probability / (1 - probability))[reached], _MOST_LOG_ODDS)

    def strongest(self, row: Array, class_index: int) -> list[int]:
        """The few columns that add most to a class. That a count is 0 tells an operator little."""
        weights = self.explain(row, class_index) * (row != 0)
        return [int(each) for each in np.argsort(-weights, kind="stable")[:_DRIVERS] if weights[each] > 0]

    @functools.cached_property
    def _walks(self) -> Walks:
        return Walks(self._typical, np.unique(np.concatenate([part.read.sources for part, _ in self._parts])))

    @functools.cached_property
    def _tree_walks(self) -> dict[int, TreeWalks]:
        """For the classes whose log odds are just a sum of trees, as boosting makes them."""
        voices = Counter(target for _, targets in self._parts for target in targets)
        found = {}
        for bound, targets in self._parts:
            match bound.part:
                case Part(role="detect", stages=(Trees() as trees, Apply("sigmoid"))) if (
                    len(trees.leaves) == 1
                ):
                    for output, target in enumerate(targets):
                        if target and voices[target] == 1:
                            found[target] = TreeWalks(self._walks, bound.read, trees, output)
        return found

    def _probabilities(self, X: Array) -> Array:
        X = np.ascontiguousarray(X, np.float32)
        if X.ndim != 2 or X.shape[1] != self._width:
            raise ValueError(f"expected rows of {self._width} columns, not an array of shape {X.shape}")
        probabilities = np.zeros((len(self.classes), len(X)), np.float32)
        # fmax and fmin pass over NaN, so no input makes a probability that is not one.
        with np.errstate(all="ignore"):
            for bound, targets in self._parts:
                if bound.part.role == "detect":
                    for target, output in zip(targets, bound(X), strict=True):
                        np.fmax(probabilities[target], output, out=probabilities[target])
                else:
                    rows = np.flatnonzero((probabilities[targets] >= self._veto_from).any(axis=0))
                    for target, output in zip(targets, bound(X[rows]), strict=True):
                        probabilities[target, rows] = np.fmin(
                            probabilities[target, rows], 1 - output.clip(0, 1)
                        )
        np.minimum(probabilities, 1, out=probabilities)
        np.maximum(1 - add_rows(probabilities[1:]), 0, out=probabilities[0])
        return probabilities

    def warm_up(self) -> None:
        """Load or compile the kernels of every part."""
        for part, _ in self._parts:
            part(self._typical)
        for class_index in (0, *self._tree_walks):
            self.explain(self._typical[0], class_index)
