"""How unlike the normal rows a row is. Each test is an encoder whose one output is a probability."""

from collections.abc import Sequence

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from cloudidsd.features.catalog import Feature
from cloudidsd.jit import Array
from cloudidsd.model.parts import Column
from cloudidsd.model.stages import Apply, Rescale
from cloudidsd.training.base import floats
from cloudidsd.training.encoding import Encoder, within_range
from cloudidsd.training.export import Tree, beyond, dense, pack_trees
from cloudidsd.training.sampling import upper_quantile
from cloudidsd.training.selectors.pca import principal_components

_SERVICE = ("protocol_type", "service")
# A service fixes what its connections look like, but not how busy it is, so the windows are left out.
_TRAITS = ("duration", "flag", "src_bytes", "dst_bytes", "land", "wrong_fragment", "urgent")
_LEAST_RESIDUAL = 1e-3  # below this it is rounding
_TRAIT_ODDS = 3.0  # 95% sure, either way


def far_from_usual(
    X: Array, features: Sequence[Feature], weights: Array, variance: float, share: float
) -> Encoder:
    """Whether more is left of a row, beyond the principal components that explain `variance` of X, than of
    all but `share` of X.
    """
    encoder = within_range(X, features)
    components = principal_components(encoder(X), weights)
    minor = components.axes[min(components.leading(variance), len(components.axes) - 1) :]
    total = dense(np.ones((1, len(minor))), [0])
    residual = encoder.then(dense(minor, -minor @ components.mean), Apply("square"), total)
    limit = max(upper_quantile(residual(X)[:, 0], weights, share), _LEAST_RESIDUAL)
    return residual.then(*beyond(limit), Apply("sigmoid"))


def odd_for_service(X: Array, features: Sequence[Feature], weights: Array, share: float) -> Encoder | None:
    """Whether a row has a trait, such as its flag or the power of two nearest to its size, that at most
    `share` of its service's rows in X have. None if `features` has no such trait.

    A share of all rows would spend every false alarm on the small services, which may be large elsewhere.
    """
    service = [index for index, feature in enumerate(features) if feature.name in _SERVICE]
    traits = [index for index, feature in enumerate(features) if feature.name in _TRAITS]
    if not traits:
        return None
    columns = [_seen_categories(features[index], X[:, index]) for index in service + traits]
    logged = np.array([column.values is None for column in columns])
    doublings = Rescale(logged, floats(np.zeros(len(logged))), floats(np.where(logged, 1 / np.log(2), 1)))
    encoder = Encoder(features, columns, [doublings])
    cells, keys = np.rint(encoder(X)).astype(np.intp), list(range(len(service)))
    least = share * _weight_of_equals(cells[:, keys], weights)
    tables = []
    for output, trait in enumerate(range(len(service), len(columns))):
        is_usual = _weight_of_equals(cells[:, [*keys, trait]], weights) > least
        tables.append(_membership(cells[is_usual], [*keys, trait])._replace(output=output))
    odds = dense([[-2 * _TRAIT_ODDS]], [_TRAIT_ODDS])
    return encoder.then(pack_trees(tables, np.zeros(len(tables))), Apply("least"), odds, Apply("sigmoid"))


def _seen_categories(feature: Feature, codes: Array) -> Column:
    if not feature.values:
        return Column(feature.name)
    seen = [feature.values[int(code)] for code in np.unique(codes) if 0 <= code < len(feature.values)]
    return Column(feature.name, {name: float(place) for place, name in enumerate(seen)}, -1.0)


def _weight_of_equals(cells: Array, weights: Array) -> Array:
    group = np.unique(cells, axis=0, return_inverse=True)[1].ravel()
    return np.bincount(group, weights)[group]


def _membership(cells: Array, columns: list[int]) -> Tree:
    """A tree that gives 1 for the combinations of these columns that occur, and 0 for all others."""
    seen = np.unique(cells[:, columns], axis=0)
    # Each seen cell is fenced in by its neighbours, so that every other cell ends in an empty leaf.
    steps = np.indices([3] * len(columns)).reshape(len(columns), -1).T - 1
    grid, place = np.unique((seen[:, None] + steps).reshape(-1, len(columns)), axis=0, return_inverse=True)
    is_seen = np.zeros(len(grid))
    is_seen[place.reshape(len(seen), -1)[:, len(steps) // 2]] = 1
    tree = DecisionTreeRegressor(random_state=0).fit(grid, is_seen).tree_
    is_leaf = tree.children_left < 0
    column = np.array(columns)[np.where(is_leaf, 0, tree.feature)]
    return Tree(is_leaf, column, tree.threshold, tree.children_left, tree.children_right, tree.value[:, 0])
