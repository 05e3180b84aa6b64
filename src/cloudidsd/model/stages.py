"""The steps from which every classifier is put together.

A stage is plain data. It maps a float32 matrix with one column for each row of traffic to another, and
`outputs` proves, before any kernel runs, that its arrays fit each other and its input.
"""

import functools
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import msgspec
import numpy as np

from cloudidsd.jit import Array
from cloudidsd.model import kernels

SPLIT = np.dtype([("column", "<i4"), ("limit", "<f4"), ("low", "<i4"), ("high", "<i4")])
TREE = np.dtype([("root", "<i4"), ("output", "<i4")])
_LARGEST_EXPONENT = 80  # e to this power still fits a float32


def require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def require_array(array: Array, dtype: Any, *shape: int | None) -> None:
    """None in `shape` allows any length."""
    require(array.dtype == dtype, "an array has the wrong type")
    fits = array.ndim == len(shape) and all(s in (None, a) for s, a in zip(shape, array.shape, strict=True))
    require(fits, "an array has the wrong shape")
    require(array.dtype.kind != "f" or np.isfinite(array).all(), "an array holds a number that is not finite")


def _repeat(start: Array, values: Array) -> Array:
    return start[:, None].repeat(values.shape[1], axis=1)


class _Stage(msgspec.Struct, frozen=True, eq=False, dict=True, tag=str.lower, forbid_unknown_fields=True):
    pass


class Rescale(_Stage, frozen=True):
    """(x - centre) * scale, after a signed log(1 + x) of the `logged` columns."""

    logged: Array
    centre: Array
    scale: Array

    def outputs(self, inputs: int) -> int:
        require_array(self.logged, np.bool_, inputs)
        require_array(self.centre, np.float32, inputs)
        require_array(self.scale, np.float32, inputs)
        return inputs

    def __call__(self, values: Array) -> Array:
        values, heavy = values.copy(), values[self.logged]
        values[self.logged] = np.copysign(np.log1p(np.abs(heavy)), heavy)
        values -= self.centre[:, None]
        values *= self.scale[:, None]
        return values


class Dense(_Stage, frozen=True):
    """weights @ x + bias"""

    weights: Array
    bias: Array

    def outputs(self, inputs: int) -> int:
        require_array(self.weights, np.float32, None, inputs)
        require_array(self.bias, np.float32, len(self.weights))
        return len(self.bias)

    def __call__(self, values: Array) -> Array:
        out = _repeat(self.bias, values)
        kernels.add_products(values, self.weights, out)
        return out


class Distances(_Stage, frozen=True):
    """The squared distance to each centre, times its scale."""

    centres: Array
    scale: Array

    def outputs(self, inputs: int) -> int:
        require_array(self.centres, np.float32, None, inputs)
        require_array(self.scale, np.float32, len(self.centres))
        return len(self.centres)

    def __call__(self, values: Array) -> Array:
        out = np.zeros((len(self.centres), values.shape[1]), np.float32)
        kernels.add_squared_distances(values, self.centres, out)
        out *= self.scale[:, None]
        return out


class Excess(_Stage, frozen=True):
    """For each row of ceilings, the sum of squares of what goes above them."""

    ceilings: Array

    def outputs(self, inputs: int) -> int:
        require_array(self.ceilings, np.float32, None, inputs)
        return len(self.ceilings)

    def __call__(self, values: Array) -> Array:
        out = np.zeros((len(self.ceilings), values.shape[1]), np.float32)
        kernels.add_squared_excess(values, self.ceilings, out)
        return out


class Trees(_Stage, frozen=True):
    """`base` plus the leaf of every tree. Nodes are numbered through the splits and on through the leaves."""

    splits: Array
    trees: Array
    leaves: Array
    """One column for each leaf: what it adds to the outputs, from its tree's `output` on."""
    base: Array

    def outputs(self, inputs: int) -> int:
        splits, trees = self.splits, self.trees
        require_array(splits, SPLIT, None)
        require_array(trees, TREE, None)
        require_array(self.leaves, np.float32, None, len(splits) + len(trees))
        require_array(self.base, np.float32, None)
        require(
            ((splits["column"] >= 0) & (splits["column"] < inputs)).all(), "a tree reads a missing column"
        )
        nodes = np.sort(np.concatenate([trees["root"], splits["low"], splits["high"]]))
        descends = (np.minimum(splits["low"], splits["high"]) > np.arange(len(splits))).all()
        require(descends and (nodes == np.arange(len(nodes))).all(), "the nodes do not form trees")
        last_output = len(self.base) - len(self.leaves)
        require(((trees["output"] >= 0) & (trees["output"] <= last_output)).all(), "a tree has no output")
        return len(self.base)

    def __call__(self, values: Array) -> Array:
        out = _repeat(self.base, values)
        at = np.empty(kernels.TREE_TILE, np.int32)
        kernels.add_trees(values, self.splits, self.trees, self.leaves, at, out)
        return out


class Bayes(_Stage, frozen=True):
    """Naive Bayes on binned columns: each class's log probability, up to a constant."""

    edges: Array
    """For each column, the rising limits of its bins."""
    counts: Array
    """The weight of rows by class, column and bin. Counts, not probabilities, so that more can be added."""
    floor: float
    """Added to every bin's share of its class. A bin that no class has seen favours none."""

    def outputs(self, inputs: int) -> int:
        require_array(self.edges, np.float32, inputs, None)
        require_array(self.counts, np.float64, None, inputs, self.edges.shape[1] + 1)
        require((self.counts >= 0).all() and 0 < self.floor < 1, "a Bayes table is out of range")
        return len(self.counts)

    @functools.cached_property
    def terms(self) -> Array:
        totals = np.maximum(self.counts.sum(axis=2, keepdims=True), np.finfo(float).tiny)
        terms: Array = np.log(self.counts / totals + self.floor).astype(np.float32)
        return terms

    @functools.cached_property
    def priors(self) -> Array:
        priors: Array = np.log(np.maximum(self.counts[:, 0].sum(axis=1), np.finfo(float).tiny))
        return priors.astype(np.float32)

    def bins(self, values: Array) -> Array:
        bins = np.zeros(values.shape, np.int32)
        kernels.find_bins(values, self.edges, bins)
        return bins

    def updated(self, values: Array, classes: Array, weights: Array) -> "Bayes":
        """These tables with more rows counted in."""
        count, _, size = self.counts.shape
        added = [np.bincount(classes * size + bins, weights, count * size) for bins in self.bins(values)]
        return Bayes(
            self.edges, self.counts + np.stack([a.reshape(count, size) for a in added], 1), self.floor
        )

    def __call__(self, values: Array) -> Array:
        out = _repeat(self.priors, values)
        kernels.add_terms(self.bins(values), self.terms, out)
        return out


class Gaussians(_Stage, frozen=True):
    """Gaussian naive Bayes: each class's log probability, up to a constant."""

    means: Array
    variances: Array
    priors: Array

    def outputs(self, inputs: int) -> int:
        require_array(self.means, np.float64, None, inputs)
        require_array(self.variances, np.float64, len(self.means), inputs)
        require_array(self.priors, np.float64, len(self.means))
        require((self.variances > 0).all() and (self.priors > 0).all(), "a Gaussian is out of range")
        return len(self.means)

    def __call__(self, values: Array) -> Array:
        # Tiny variances make huge terms, whose differences float32 would lose.
        total = _repeat(np.log(self.priors) - np.log(self.variances).sum(axis=1) / 2, values)
        for column, mean, variance in zip(values, self.means.T, self.variances.T, strict=True):
            total -= (column - mean[:, None]) ** 2 / (2 * variance[:, None])
        relative: Array = np.maximum(total - total.max(axis=0), -_LARGEST_EXPONENT)
        return relative.astype(np.float32)


def add_rows(values: Array) -> Array:
    """values.sum(axis=0), whose order of additions would change when there is only one column."""
    total: Array = functools.reduce(np.add, values)
    return total


def sigmoid(values: Array) -> Array:
    result: Array = 1 / (1 + np.exp(np.minimum(-values, _LARGEST_EXPONENT)))
    return result


def _softmax(values: Array) -> Array:
    powers = np.exp(values - values.max(axis=0))
    shares: Array = powers / add_rows(powers)
    return shares


_FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "sigmoid": sigmoid,
    "softmax": _softmax,
    "decay": lambda values: np.exp(-values),
    "square": np.square,
    "log": lambda values: np.log(np.maximum(values, np.finfo(np.float32).tiny)),
    "positive": lambda values: (values > 0).astype(np.float32),
    "least": lambda values: values.min(axis=0, keepdims=True),
}


class Apply(_Stage, frozen=True):
    function: Literal["sigmoid", "softmax", "decay", "square", "log", "positive", "least"]

    def outputs(self, inputs: int) -> int:
        return 1 if self.function == "least" else inputs

    def __call__(self, values: Array) -> Array:
        return _FUNCTIONS[self.function](values)


Stage: TypeAlias = Rescale | Dense | Distances | Excess | Trees | Bayes | Gaussians | Apply
