"""The walks by which a verdict is explained: typical rows become the judged one, a feature at a time."""

import numpy as np

from cloudidsd.jit import Array, Record, helper, kernel
from cloudidsd.model.parts import ColumnReader
from cloudidsd.model.stages import Trees

TYPICAL_ROWS = 8
_WALKS = 2 * TYPICAL_ROWS
_VISIT = np.dtype([("node", "u4"), ("first", "u2"), ("end", "u2")])
"""A node of a tree, and the points of a walk that reach it. Each step is taken once, so they are a run."""


class Walks:
    """Each typical row is walked in a random order and in the reverse. A walk has a point before each step
    and one after the last.
    """

    def __init__(self, typical: Array, used: Array) -> None:
        random = np.random.RandomState(0)  # the one generator whose stream NumPy never changes
        steps = np.array([random.permutation(len(used)) for _ in range(TYPICAL_ROWS)])
        steps = np.concatenate([steps, len(used) - 1 - steps])
        starts = typical[np.arange(TYPICAL_ROWS) % len(typical)]
        self.starts = np.concatenate([starts, starts], dtype=np.float32)
        self.orders = used[steps.argsort(axis=1)]
        """The column that each step of each walk changes."""
        self.changed_from = np.zeros((typical.shape[1], _WALKS), np.int32)
        """For each column, the first point of each walk at which it has changed."""
        self.changed_from[used] = steps.T + 1
        self.shape = _WALKS, len(used) + 1

    def rows_to(self, goal: Array) -> tuple[Array, Array]:
        """The different rows that the walks lead through, and which of them is at each point."""
        reached = np.empty(self.shape, np.intp)
        rows = np.empty((reached.size, len(goal)), np.float32)
        return rows[: _walk(self.starts, self.orders, goal, rows, reached)], reached

    def gains(self, values: Array, limit: float) -> Array:
        """How much each column's step adds on average, to the points' values, held within ±limit."""
        gains = np.zeros(len(self.changed_from))
        _add_gains(values, limit, self.orders, gains)
        return gains.astype(np.float32)


class TreeWalks:
    """One output of a sum of trees at every point, far cheaper than scoring each point's row."""

    def __init__(self, walks: Walks, read: ColumnReader, trees: Trees, output: int) -> None:
        self._read, self._splits, self._shape = read, trees.splits, walks.shape
        self._roots = trees.trees["root"][trees.trees["output"] == output]
        self._leaves, self._base = trees.leaves[0], float(trees.base[output])
        self._starts, self._changed_from = read(walks.starts), walks.changed_from[read.sources]

    def to(self, goal: Array) -> Array:
        rises = np.zeros((_WALKS, self._shape[1] + 1))
        rises[:, 0], visits = self._base, np.empty(len(self._splits) + len(self._leaves) + 1, _VISIT)
        ends = self._starts, self._read(goal[None])[:, 0], self._changed_from
        _walk_trees(self._splits, self._roots, self._leaves, *ends, visits, rises)
        return rises.cumsum(axis=1)


@kernel
def _walk(starts: Array, orders: Array, goal: Array, rows: Array, reached: Array) -> int:
    count = 0
    for path in range(len(starts)):
        for column in range(len(goal)):
            rows[count, column] = starts[path, column]
        reached[path, 0] = count
        for step in range(orders.shape[1]):
            changed = orders[path, step]
            if rows[count, changed] != goal[changed]:
                before, after = rows[count], rows[count + 1]
                for column in range(len(goal)):
                    after[column] = before[column]
                after[changed] = goal[changed]
                count += 1
            reached[path, step + 1] = count
        count += 1
    return count


@kernel
def _walk_trees(
    splits: Array,
    roots: Array,
    leaves: Array,
    starts: Array,
    goal: Array,
    changed_from: Array,
    visits: Array,
    rises: Array,
) -> None:
    """Adds to `rises` by how much the sum at each point exceeds that at the point before."""
    for walk in range(_WALKS):
        for place in range(len(roots)):
            _plan(visits[place], roots[place], 0, rises.shape[1] - 1)
        done, planned = np.uint64(0), np.uint64(len(roots))
        while done < planned:
            node, first, end = visits[done].node, visits[done].first, visits[done].end
            done += np.uint64(1)
            if node >= len(splits):
                leaf = leaves[np.uint32(node - len(splits))]
                rises[walk, first] += leaf
                rises[walk, end] -= leaf
                continue
            split = splits[node]
            column = np.uint32(split.column)
            ends_high = goal[column] > split.limit
            turn = changed_from[column, walk] * ((starts[column, walk] > split.limit) != ends_high)
            # An empty run is written too, and then written over: a branch here could not be foreseen.
            _plan(visits[planned], split.high if ends_high else split.low, max(first, turn), end)
            planned += np.uint64(turn < end)
            _plan(visits[planned], split.low if ends_high else split.high, first, min(end, turn))
            planned += np.uint64(first < turn)


@helper
def _plan(visit: Record, node: int, first: int, end: int) -> None:
    visit.node, visit.first, visit.end = node, first, end


@kernel
def _add_gains(values: Array, limit: float, orders: Array, gains: Array) -> None:
    for walk in range(_WALKS):
        before = min(max(values[walk, 0], -limit), limit)
        for step in range(orders.shape[1]):
            after = min(max(values[walk, step + 1], -limit), limit)
            gains[orders[walk, step]] += (after - before) / _WALKS
            before = after
