"""The compiled loops of scoring.

Matrices here hold one *row of traffic in each column*, so that every inner loop runs along rows and becomes
vector code. Each row's sums are taken in one fixed order, which BLAS does not promise: a score never
depends on the other rows of its batch.
"""

import numpy as np

from cloudidsd.jit import Array, kernel

_GATHER_TILE = 64
TREE_TILE = 256


@kernel
def gather(X: Array, sources: Array, tables: Array, lookups: Array, out: Array) -> None:
    """Transpose the `sources` columns of X, translating categories through their row of `lookups`."""
    unknown = lookups.shape[1] - 1
    for start in range(0, X.shape[0], _GATHER_TILE):
        rows = X[start : start + _GATHER_TILE]
        for column in range(len(sources)):
            source, table, target = np.uint32(sources[column]), tables[column], out[column, start:]
            if table < 0:
                for row in range(len(rows)):
                    target[row] = rows[row, source]
            else:
                for row in range(len(rows)):
                    code = rows[row, source]
                    target[row] = lookups[table, int(code) if 0 <= code < unknown else unknown]


@kernel
def add_trees(values: Array, splits: Array, trees: Array, leaves: Array, at: Array, out: Array) -> None:
    """Add each tree's leaf to `out`. `at` is room for the node that each row of a tile has reached.

    A tile goes down a tree together, one split at a time. Children have higher numbers than their parent and
    leaves the highest, so the lowest node that any row is at comes next, and unreached splits cost nothing.
    """
    first_leaf = len(splits)
    for start in range(0, values.shape[1], TREE_TILE):
        size = min(TREE_TILE, values.shape[1] - start)
        for tree in range(len(trees)):
            node = trees[tree].root
            for row in range(size):
                at[row] = node
            while node < first_leaf:
                split = splits[node]
                column, threshold, low, high = (
                    values[split.column, start:],
                    split.limit,
                    split.low,
                    split.high,
                )
                lowest = np.int32(first_leaf)
                for row in range(size):
                    child = high if column[row] > threshold else low
                    reached = child if at[row] == node else at[row]
                    at[row] = reached
                    lowest = min(lowest, reached)
                node = lowest
            for output in range(leaves.shape[0]):
                leaf, total = leaves[output], out[trees[tree].output + output, start:]
                for row in range(size):
                    total[row] += leaf[np.uint32(at[row] - first_leaf)]


@kernel
def add_products(values: Array, weights: Array, out: Array) -> None:
    """out += weights @ values"""
    for output in range(weights.shape[0]):
        total = out[output]
        for source in range(weights.shape[1]):
            weight, column = weights[output, source], values[source]
            for row in range(len(total)):
                total[row] += weight * column[row]


@kernel
def add_squared_distances(values: Array, centres: Array, out: Array) -> None:
    for centre in range(centres.shape[0]):
        total = out[centre]
        for source in range(centres.shape[1]):
            position, column = centres[centre, source], values[source]
            for row in range(len(total)):
                gap = column[row] - position
                total[row] += gap * gap


@kernel
def add_squared_excess(values: Array, ceilings: Array, out: Array) -> None:
    for index in range(ceilings.shape[0]):
        total = out[index]
        for source in range(ceilings.shape[1]):
            ceiling, column = ceilings[index, source], values[source]
            for row in range(len(total)):
                excess = max(column[row] - ceiling, np.float32(0))
                total[row] += excess * excess


@kernel
def find_bins(values: Array, edges: Array, out: Array) -> None:
    """Count, into zeroed `out`, the edges of its column that each value exceeds."""
    for source in range(edges.shape[0]):
        column, bins = values[source], out[source]
        for edge in edges[source]:
            for row in range(len(bins)):
                bins[row] += np.int32(column[row] > edge)


@kernel
def add_terms(bins: Array, terms: Array, out: Array) -> None:
    """Add each column's term for its bin, for each class."""
    for output in range(terms.shape[0]):
        total = out[output]
        for source in range(terms.shape[1]):
            table, found = terms[output, source], bins[source]
            for row in range(len(total)):
                total[row] += table[np.uint32(found[row])]
