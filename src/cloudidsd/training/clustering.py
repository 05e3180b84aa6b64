"""k-means, with k chosen from the data."""

import numpy as np
from sklearn.cluster import KMeans

from cloudidsd.jit import Array
from cloudidsd.training.sampling import distinct_rows, subsample

_FIRST_K = 8
_MAX_ROWS = 20_000
_ITERATIONS = 30


def cluster(
    values: Array,
    weights: Array,
    *,
    unexplained: float,
    most: int,
    rows_each: int = 10,
    random: np.random.RandomState,
) -> Array:
    """Centres. k doubles, up to `most`, until they leave only the share `unexplained` of the variance.

    Past the first few clusters, each needs `rows_each` rows on average.
    """
    rows, weights = subsample(np.zeros(len(values)), weights, _MAX_ROWS, random)
    first, inverse = distinct_rows(values[rows])
    points, weights = values[rows[first]].astype(float), np.bincount(inverse, weights)
    variance = weights @ ((points - np.average(points, axis=0, weights=weights)) ** 2).sum(axis=1)
    most = min(most, len(points), max(_FIRST_K, len(rows) // rows_each))
    k = min(_FIRST_K, most)
    while True:
        model = KMeans(k, n_init=1, max_iter=_ITERATIONS, random_state=random).fit(
            points, sample_weight=weights
        )
        if k == most or model.inertia_ <= unexplained * variance:
            centres: Array = model.cluster_centers_.astype(np.float32)
            return centres
        k = min(2 * k, most)


def nearest(values: Array, centres: Array) -> tuple[Array, Array]:
    """Each row's nearest centre, and its squared distance."""
    index = np.empty(len(values), np.intp)
    for start in range(0, len(values), _MAX_ROWS):
        closeness = values[start : start + _MAX_ROWS] @ centres.T - (centres**2).sum(axis=1) / 2
        index[start : start + _MAX_ROWS] = closeness.argmax(axis=1)
    return index, ((values - centres[index]) ** 2).sum(axis=1)
