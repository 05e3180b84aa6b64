"""The Ant Lion Optimizer (Mirjalili 2015), for any function of a box."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from cloudidsd.jit import Array

# Past each share of the iterations, traps shrink by this power of ten.
_SHRINKING = ((0.95, 6), (0.9, 5), (0.75, 4), (0.5, 3), (0.1, 2))


class Elite(NamedTuple):
    position: Array
    cost: float


def hunt(
    cost: Callable[[Array], Array],
    lower: Array,
    upper: Array,
    *,
    ants: int,
    iterations: int,
    random: np.random.RandomState,
    start: Array | None = None,
) -> Iterator[Elite]:
    """Minimise `cost`, which takes a whole population. Yields the best so far, at first and each iteration.

    `start` holds positions for the first antlions; the others begin at random.
    """
    antlions = random.uniform(lower, upper, (ants, len(lower)))
    if start is not None:
        antlions[: len(start)] = start
    antlions, costs = _fittest(antlions, cost(antlions), ants)
    yield Elite(antlions[0], float(costs[0]))
    # The wheel goes by rank, since costs may be of any size and sign.
    wheel = np.arange(ants, 0, -1) / (ants * (ants + 1) / 2)
    for step in range(1, iterations + 1):
        reach = (upper - lower) / shrinkage(step / iterations)
        chosen = antlions[random.choice(ants, ants, p=wheel)]
        walks = [
            centre + reach * _walk(antlions.shape, step, iterations, random)
            for centre in (chosen, antlions[0])
        ]
        colony = np.clip(np.mean(walks, axis=0), lower, upper)
        # Ants come first, so that one which ties moves the trap along a plateau.
        antlions, costs = _fittest(np.vstack([colony, antlions]), np.concatenate([cost(colony), costs]), ants)
        yield Elite(antlions[0], float(costs[0]))


def shrinkage(progress: float) -> float:
    """The paper's ratio I."""
    return next((1 + 10.0**power * progress for share, power in _SHRINKING if progress > share), 1.0)


def _walk(shape: tuple[int, ...], step: int, steps: int, random: np.random.RandomState) -> Array:
    """Where random walks stand at `step`, each rescaled from its own range to [-0.5, 0.5]."""
    paths = (2 * random.randint(0, 2, (steps, *shape), np.int8) - 1).cumsum(axis=0, dtype=np.int32)
    low, high = np.minimum(paths.min(axis=0), 0), np.maximum(paths.max(axis=0), 0)
    position: Array = (paths[step - 1] - low) / (high - low) - 0.5
    return position


def _fittest(positions: Array, costs: Array, count: int) -> tuple[Array, Array]:
    order = np.argsort(costs, kind="stable")[:count]
    return positions[order], costs[order]
