"""Smaller samples and validation splits that respect row weights and groups."""

import numpy as np

from cloudidsd.jit import Array

_RARE_CLASS_SHARE = 0.25  # of a sample's rows, spread evenly over the classes


def subsample(y: Array, weights: Array, size: int, random: np.random.RandomState) -> tuple[Array, Array]:
    """At most about `size` rows and their new weights, which keep each class's total.

    Heavy rows are likelier to be drawn, and a rare class gets more than its share so that it can be learned.
    """
    live = np.flatnonzero(weights > 0)
    if len(live) <= size:
        return live, weights[live]
    classes = np.unique(y[live])
    drawn = np.zeros(len(y))
    for label in classes:
        rows = live[y[live] == label]
        total = weights[rows].sum()
        share = (1 - _RARE_CLASS_SHARE) * total / weights.sum() + _RARE_CLASS_SHARE / len(classes)
        count = max(1, round(size * share))
        if count >= len(rows):
            drawn[rows] = weights[rows]
        else:
            np.add.at(drawn, draw(rows, weights, count, random), total / count)
    rows = np.flatnonzero(drawn)
    return rows, drawn[rows]


def draw(rows: Array, weights: Array, count: int, random: np.random.RandomState) -> Array:
    """`count` of `rows` in proportion to their weight; only a row heavier than one draw can come twice."""
    rows = random.permutation(rows)
    ends = np.cumsum(weights[rows])
    marks = (np.arange(count) + random.uniform()) * ends[-1] / count
    chosen: Array = rows[np.searchsorted(ends, marks).clip(max=len(rows) - 1)]
    return chosen


def assign_folds(y: Array, groups: Array | None, folds: int, random: np.random.RandomState) -> Array:
    """A fold for each row. Each class is spread evenly, and a group stays whole unless it is the only one."""
    _, classes = np.unique(y, return_inverse=True)
    if groups is None or len(np.unique(groups)) < 2:
        order = np.lexsort((random.uniform(size=len(y)), classes))
        fold = np.empty(len(y), np.intp)
        fold[order] = np.arange(len(y)) % folds
        return fold
    names, group = np.unique(groups, return_inverse=True)
    shares = np.zeros((len(names), classes.max() + 1))
    np.add.at(shares, (group, classes), 1)
    shares /= shares.sum(axis=0)
    filled = np.zeros((folds, shares.shape[1]))
    fold_of_group = np.empty(len(names), np.intp)
    # Large groups go first, each where its classes are scarcest; the jitter lets seeds differ.
    for index in np.argsort(-shares.max(axis=1) * random.uniform(0.5, 1, len(names))):
        fold_of_group[index] = np.lexsort((filled.sum(axis=1), filled @ shares[index]))[0]
        filled[fold_of_group[index]] += shares[index]
    return fold_of_group[group]


def distinct_rows(X: Array) -> tuple[Array, Array]:
    """The position of each distinct row's first occurrence, and for every row, which of those it equals."""
    X = np.ascontiguousarray(X)
    whole_rows = X.view(np.dtype((np.void, X.dtype.itemsize * X.shape[1]))).ravel()
    _, first, inverse = np.unique(whole_rows, return_index=True, return_inverse=True)
    return first, inverse


def upper_quantile(values: Array, weights: Array, share: float) -> float:
    """The least of the values that at most this share of the weight exceeds."""
    return float(np.quantile(values, 1 - share, weights=weights, method="inverted_cdf"))
