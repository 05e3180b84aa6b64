"""Scores of how unlike the normal rows a row is. Each is an encoder with one positive output."""

from collections.abc import Sequence

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from cloudidsd.features.catalog import Feature
from cloudidsd.jit import Array
from cloudidsd.model.parts import Column
from cloudidsd.model.stages import Apply, Distances, Rescale
from cloudidsd.training.base import floats
from cloudidsd.training.clustering import cluster
from cloudidsd.training.encoding import Encoder, within_range
from cloudidsd.training.export import Tree, pack_trees

_SERVICE = ("protocol_type", "service")
# A service fixes what its connections look like, but not how busy it is, so the windows are left out.
_CONNECTION = ("duration", "flag", "src_bytes", "dst_bytes", "land", "wrong_fragment", "urgent")
_UNSEEN_ROWS = 0.5  # added to every count, so that an empty cell has a finite rarity


def distance(
    X: Array, features: Sequence[Feature], weights: Array, prototypes: int, random: np.random.RandomState
) -> Encoder:
    """The squared distance to the nearest of at most `prototypes` centres of the rows."""
    encoder = within_range(X, features)
    centres = cluster(encoder(X), weights, unexplained=0, most=prototypes, random=random)
    return encoder.then(Distances(floats(centres), floats(np.ones(len(centres)))), Apply("least"))


def rarity(X: Array, features: Sequence[Feature], weights: Array) -> Encoder | None:
    """One over how many rows of the same service share a row's rarest trait, such as its flag or the power
    of two nearest to its size. None if `features` has no such trait.
    """
    service = [index for index, feature in enumerate(features) if feature.name in _SERVICE]
    traits = [index for index, feature in enumerate(features) if feature.name in _CONNECTION]
    if not traits:
        return None
    columns = [_seen_categories(features[index], X[:, index]) for index in service + traits]
    logged = np.array([column.values is None for column in columns])
    doublings = Rescale(logged, floats(np.zeros(len(logged))), floats(np.where(logged, 1 / np.log(2), 1)))
    encoder = Encoder(features, columns, [doublings])
    cells = np.rint(encoder(X)).astype(np.intp)
    tables = [
        _log_counts(cells, [*range(len(service)), trait], weights / weights.mean())._replace(output=output)
        for output, trait in enumerate(range(len(service), len(columns)))
    ]
    return encoder.then(pack_trees(tables, np.zeros(len(tables))), Apply("least"), Apply("decay"))


def _seen_categories(feature: Feature, codes: Array) -> Column:
    if not feature.values:
        return Column(feature.name)
    seen = [feature.values[int(code)] for code in np.unique(codes) if 0 <= code < len(feature.values)]
    return Column(feature.name, {name: float(place) for place, name in enumerate(seen)}, -1.0)


def _log_counts(cells: Array, columns: list[int], weights: Array) -> Tree:
    """The log of the weight in each cell of these columns, as a tree that is grown until it is exact."""
    cells = cells[:, columns]
    seen, position = np.unique(cells, axis=0, return_inverse=True)
    # Each seen cell is fenced in by its neighbours, so that every unseen cell ends in an empty leaf.
    steps = np.indices([3] * len(columns)).reshape(len(columns), -1).T - 1
    grid, place = np.unique((seen[:, None] + steps).reshape(-1, len(columns)), axis=0, return_inverse=True)
    centres = place.reshape(len(seen), -1)[:, len(steps) // 2]
    counts = np.bincount(centres[position.ravel()], weights, len(grid))
    tree = DecisionTreeRegressor(random_state=0).fit(grid, np.log(counts + _UNSEEN_ROWS)).tree_
    is_leaf = tree.children_left < 0
    column = np.array(columns)[np.where(is_leaf, 0, tree.feature)]
    return Tree(is_leaf, column, tree.threshold, tree.children_left, tree.children_right, tree.value[:, 0])
