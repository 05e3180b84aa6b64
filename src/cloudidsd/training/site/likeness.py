"""Recognises rows that are like some examples: an extreme learning machine on k-means centres."""

import numpy as np

from cloudidsd.jit import Array
from cloudidsd.model.stages import Apply, Distances
from cloudidsd.training.base import floats
from cloudidsd.training.clustering import cluster, nearest
from cloudidsd.training.encoding import Encoder
from cloudidsd.training.export import dense

# The squared distance, for each feature, at which a unit falls to a half. Unrelated rows are about 2 apart.
_REACH = 0.1
_WIDEST = 4  # a scattered cluster's unit reaches at most this many times as far
_NARROW = 0.25
_RELEVANT = 0.01
_MOST_UNITS = 256
_RIDGE = 1e-3
# A counter-example outweighs all the examples that are its twins, so repeating those gains nothing.
_COUNTER_WEIGHT, _TWIN = 2.0, 0.05
_SHARPNESS = 40.0


def likeness(
    encoder: Encoder, examples: Array, counter_examples: Array, random: np.random.RandomState
) -> Encoder:
    """Maps a row to the probability that it is like the examples.

    The hidden units are bells around the clusters, and the outputs have no constant. So the answer is no
    wherever no example is near, whatever the examples are: they cannot speak for other traffic.
    """
    reach = _REACH * len({column.feature for column in encoder.columns})
    positive, negative = encoder(examples), encoder(counter_examples)
    wide = _units(positive, reach, random)
    negative = negative[_activity(wide, negative).max(axis=1, initial=0) > _RELEVANT]
    # Wide units carry the examples' lesson to their neighbours, and narrow ones draw the border.
    narrow = [
        _units(side, _NARROW * reach, random) for side in (positive, negative) if len(side) and len(negative)
    ]
    units = Distances(
        *(np.concatenate([getattr(u, name) for u in (wide, *narrow)]) for name in ("centres", "scale"))
    )
    hidden = _activity(units, np.vstack([positive, negative]))
    twins = _activity(
        Distances(floats(positive), floats(np.full(len(positive), 1 / (_TWIN * reach)))), negative
    )
    weights = np.concatenate([np.ones(len(positive)), _COUNTER_WEIGHT * np.maximum(twins.sum(axis=1), 1)])
    targets = np.arange(len(hidden)) < len(positive)
    weighted = hidden.T * weights
    outputs = np.linalg.solve(weighted @ hidden + _RIDGE * np.eye(hidden.shape[1]), weighted @ targets)
    return encoder.then(
        units, Apply("decay"), dense([_SHARPNESS * outputs], [-_SHARPNESS / 2]), Apply("sigmoid")
    )


def _units(values: Array, reach: float, random: np.random.RandomState) -> Distances:
    """A unit for each cluster."""
    variance = float(values.var(axis=0).sum())
    tight = _NARROW * reach / max(variance, reach)
    centres = cluster(
        values, np.ones(len(values)), unexplained=tight, most=_MOST_UNITS, rows_each=1, random=random
    )
    home, distances = nearest(values, centres)
    reaches = np.full(len(centres), reach)
    np.maximum.at(reaches, home, np.minimum(2 * distances, _WIDEST * reach))
    return Distances(centres, floats(np.log(2) / reaches))


def _activity(units: Distances, values: Array) -> Array:
    activity: Array = np.exp(-units(floats(values.T)).T.astype(float))
    return activity
