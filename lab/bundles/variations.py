"""More training rows from the same recordings: harmless work at a busier site, and gentler attacks.

The lab can record each scenario only a few times, and without these the trees would part a scenario from
its twin by the rates that happened to be drawn.
"""

import dataclasses

import numpy as np

from cloudidsd.detect.floors import FLOORS
from cloudidsd.features.catalog import COLUMN, WINDOWED
from cloudidsd.features.services import SERVICES
from cloudidsd.jit import Array
from cloudidsd.training.captures import stack
from cloudidsd.training.dataset import Dataset

_BUSIER, _GENTLER = 3, (0.5, 0.2)
_WEIGHT = 0.5
_GAUGES = [
    f"{owner}_{habit}"
    for owner in ("channel", "target")
    for habit in ("open", "silent", "waiting", "stalling")
]
_COUNTS = [feature.name for one in WINDOWED if not one.ratio_of for feature in one.features()]
_VOLUMES = [COLUMN[name] for name in (*_COUNTS, *_GAUGES) if not name.startswith("source_")]
_FAILURES = [
    column
    for name, column in COLUMN.items()
    if any(word in name for word in ("failed", "refused", "unanswered", "miss", "retries"))
]


def with_variations(rows: Dataset) -> Dataset:
    """The rows of one capture, and their variations."""
    if (rows.labels != "normal").any():
        gentler = stack([_scaled(rows.take(rows.labels == "dos"), factor) for factor in _GENTLER])
        floods = stack([gentler, _answered(rows), _answered(gentler)])
        return stack([rows, floods.take(FLOORS["dos"](floods.X))])
    return stack([rows, _scaled(rows.take(FLOORS["dos"](rows.X) | FLOORS["r2l"](rows.X)), _BUSIER)])


def _answered(rows: Dataset) -> Dataset:
    """A flood of pings is a flood whether or not its target replies."""
    is_ping = rows.X[:, COLUMN["service"]] == SERVICES.index("eco_i")
    rows = rows.take((rows.labels == "dos") & is_ping & (rows.X[:, COLUMN["fragments"]] == 0))
    rows.X[:, _FAILURES] = 0
    rows.X[:, COLUMN["link_one_way"]] = 0
    return rows


def _scaled(rows: Dataset, factor: float) -> Dataset:
    """Every second row, with its counts scaled. A count of 1 is the row itself, and stays."""
    rows = rows.take(np.arange(0, len(rows), 2))
    X: Array = rows.X.copy()
    X[:, _VOLUMES] = np.where(X[:, _VOLUMES] > 1, np.ceil(X[:, _VOLUMES] * factor), X[:, _VOLUMES])
    return dataclasses.replace(rows, X=X, weights=rows.weights * 2 * _WEIGHT)
