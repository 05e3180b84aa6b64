"""Fitted scikit-learn estimators as the stages of a bundle."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_selection import SelectorMixin
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from cloudidsd.errors import InputError
from cloudidsd.jit import Array
from cloudidsd.model.parts import Column, Part
from cloudidsd.model.stages import SPLIT, TREE, Apply, Dense, Distances, Gaussians, Rescale, Stage, Trees
from cloudidsd.training.base import floats

MARGIN_ODDS = 3.0
"""A support vector machine has no probabilities. A row on its margin is given these log odds (95%)."""
_RATIO_ODDS = 4.0  # twice the limit is 94% sure
_CLEARANCE = 1.001  # rows that tie with a limit stay within it, in float32 too


class Tree(NamedTuple):
    """One entry for each node, parents before children."""

    is_leaf: Array
    column: Array
    limit: Array
    low: Array
    high: Array
    value: Array
    output: int = 0


def pack_trees(trees: Sequence[Tree], base: Any) -> Trees:
    next_split, next_leaf = 0, sum(int((~tree.is_leaf).sum()) for tree in trees)
    splits, roots = np.empty(next_leaf, SPLIT), np.empty(len(trees), TREE)
    for index, tree in enumerate(trees):
        inner = ~tree.is_leaf
        number = np.where(inner, next_split + np.cumsum(inner), next_leaf + np.cumsum(tree.is_leaf)) - 1
        own = splits[next_split : next_split + inner.sum()]
        own["column"], own["limit"] = tree.column[inner], round_down(tree.limit[inner])
        own["low"], own["high"] = number[tree.low[inner]], number[tree.high[inner]]
        roots[index] = number[0], tree.output
        next_split, next_leaf = next_split + len(own), next_leaf + int(tree.is_leaf.sum())
    leaves = np.concatenate([tree.value[tree.is_leaf] for tree in trees])
    return Trees(splits, roots, floats(leaves.T), floats(base))


def round_down(limits: Array) -> Array:
    """float32 limits that every float32 value compares with as it did with the float64 ones."""
    rounded = limits.astype(np.float32)
    return np.where(rounded > limits, np.nextafter(rounded, np.float32(-np.inf)), rounded)


def boosted_trees(model: Any, first_output: int = 0) -> tuple[list[Tree], Array]:
    """A HistGradientBoostingClassifier's trees, and the log odds that they start from."""
    if model.is_categorical_ is not None:
        raise InputError("HistGradientBoostingClassifier with categorical_features is not supported")
    trees = []
    # scikit-learn has no public view of these trees. The tests compare our scores with its own.
    for predictors in model._predictors:
        for output, predictor in enumerate(predictors, first_output):
            nodes = predictor.nodes
            fields = [nodes[name] for name in ("feature_idx", "num_threshold", "left", "right")]
            trees.append(Tree._make([nodes["is_leaf"] > 0, *fields, nodes["value"][:, None], output]))
    return trees, model._baseline_prediction.ravel()


def only_used_columns(columns: Sequence[Column], stages: Sequence[Stage], classes: Sequence[str]) -> Part:
    """A part that does not gather the columns which its trees never ask about."""
    if isinstance(trees := stages[0], Trees) and len(trees.splits):
        splits = trees.splits.copy()
        used, splits["column"] = np.unique(splits["column"], return_inverse=True)
        columns = [columns[index] for index in used]
        stages = [Trees(splits, trees.trees, trees.leaves, trees.base), *stages[1:]]
    return Part(tuple(columns), tuple(stages), tuple(classes))


def dense(weights: Any, bias: Any) -> Dense:
    return Dense(floats(weights), floats(bias))


def beyond(limit: float) -> list[Stage]:
    """A positive score to log odds, which are even just past `limit` and rise with the ratio to it."""
    return [Apply("log"), dense([[_RATIO_ODDS]], [-_RATIO_ODDS * np.log(limit * _CLEARANCE)])]


def _shares(scores: int) -> list[Stage]:
    """Log odds to probabilities. A binary model has one score, for its second class."""
    return [dense([[0], [1]], [0, 0]), Apply("softmax")] if scores == 1 else [Apply("softmax")]


def _forest(model: Any) -> list[Stage]:
    members = [member.tree_ for member in getattr(model, "estimators_", [model])]
    trees = []
    for tree in members:
        low, high, votes = tree.children_left, tree.children_right, tree.value[:, 0] / len(members)
        trees.append(Tree(low < 0, tree.feature, tree.threshold, low, high, votes))
    return [pack_trees(trees, np.zeros(len(model.classes_)))]


def _boosting(model: Any) -> list[Stage]:
    trees, base = boosted_trees(model)
    return [pack_trees(trees, base), *_shares(len(base))]


def _linear(model: Any) -> list[Stage]:
    bias = np.broadcast_to(model.intercept_, len(model.coef_))
    return [dense(model.coef_, bias), *_shares(len(bias))]


def _gaussians(model: Any) -> list[Stage]:
    arrays = (np.array(array, float, order="C") for array in (model.theta_, model.var_, model.class_prior_))
    return [Gaussians(*arrays), Apply("softmax")]


def radial_basis(vectors: Array, gamma: float) -> list[Stage]:
    return [Distances(floats(vectors), floats(np.full(len(vectors), gamma))), Apply("decay")]


def _kernel_machine(model: Any) -> list[Stage]:
    vectors, count = _dense_array(model.support_vectors_), len(model.classes_)
    coefficients = _dense_array(model.dual_coef_)
    if model.kernel == "rbf":
        kernel = radial_basis(vectors, model._gamma)
    elif model.kernel == "linear":
        kernel = [dense(vectors, np.zeros(len(vectors)))]
    else:
        raise InputError(f"SVC with the {model.kernel} kernel is not supported; rbf and linear are")
    if count == 2:
        return [*kernel, dense(MARGIN_ODDS * coefficients, MARGIN_ODDS * model.intercept_), *_shares(1)]
    # libsvm lets each pair of classes vote, and gives a tie to the earlier class.
    owner = np.repeat(np.arange(count), model.n_support_)
    pairs = list(itertools.combinations(range(count), 2))
    duels = [coefficients[b - 1] * (owner == a) + coefficients[a] * (owner == b) for a, b in pairs]
    votes = np.array([[(c == a) - (c == b) for a, b in pairs] for c in range(count)])
    start = np.arange(count) * (1 - 1 / count)
    odds = MARGIN_ODDS * count
    count_votes = dense(odds * votes, odds * start)
    return [*kernel, dense(duels, model.intercept_), Apply("positive"), count_votes, Apply("softmax")]


def _dense_array(matrix: Any) -> Array:
    return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix)


def _scaler(model: Any) -> list[Stage]:
    if getattr(model, "clip", False):
        raise InputError(f"{type(model).__name__} with clip=True is not supported")
    # Every scaler is a straight line for each column, so two points tell all.
    width = model.n_features_in_
    centre, one = model.inverse_transform(np.array([np.zeros(width), np.ones(width)]))
    return [Rescale(np.zeros(width, bool), floats(centre), floats(1 / (one - centre)))]


def _projection(model: Any) -> list[Stage]:
    axes = model.components_ / (np.sqrt(model.explained_variance_)[:, None] if model.whiten else 1)
    return [dense(axes, -axes @ model.mean_)]


_EXPORTERS: dict[type, Callable[[Any], list[Stage]]] = {
    DecisionTreeClassifier: _forest,
    RandomForestClassifier: _forest,
    ExtraTreesClassifier: _forest,
    HistGradientBoostingClassifier: _boosting,
    LogisticRegression: _linear,
    LinearSVC: _linear,
    GaussianNB: _gaussians,
    SVC: _kernel_machine,
    StandardScaler: _scaler,
    MinMaxScaler: _scaler,
    MaxAbsScaler: _scaler,
    RobustScaler: _scaler,
    PCA: _projection,
}


def export_stages(model: Any) -> list[Stage]:
    """A classifier's stages end in one probability for each of its classes."""
    if isinstance(model, SelectorMixin):
        kept = np.eye(model.n_features_in_)[model.get_support()]
        return [dense(kept, np.zeros(len(kept)))]
    # By exact type: a subclass may predict in some other way.
    if (exporter := _EXPORTERS.get(type(model))) is None:
        supported = ", ".join(kind.__name__ for kind in _EXPORTERS)
        raise InputError(
            f"{type(model).__name__} is not supported; these are: {supported}, feature selectors"
        )
    return exporter(model)
