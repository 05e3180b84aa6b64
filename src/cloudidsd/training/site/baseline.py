"""How much one source has ever done here, by service: what goes far beyond that is an anomaly.

Only excess counts, so a quiet night is never news. Features of the target are left out, so that a crowd does
not make each of its members suspect, and so are those over hours, which grow with the daemon's uptime.
"""

import numpy as np

from cloudidsd.features.catalog import COLUMN, FEATURES
from cloudidsd.jit import Array
from cloudidsd.model.parts import Column, Part
from cloudidsd.model.scorer import ANOMALY
from cloudidsd.model.stages import Apply, Excess, Rescale
from cloudidsd.training.base import floats
from cloudidsd.training.clustering import cluster, nearest
from cloudidsd.training.encoding import Encoder
from cloudidsd.training.export import beyond

# What is unremarkable at any site: in one connection or towards one service, and from a source in all.
_OF_A_SERVICE = {
    "src_bytes": 10e6, "dst_bytes": 10e6, "tries": 1_000, "channel_open": 20, "channel_sessions_2s": 20,
    "channel_sessions_2m": 200, "channel_short_2m": 200, "channel_packets_2s": 2_000,
}  # fmt: skip
_OF_A_SOURCE = {
    "source_connections_2s": 30, "source_connections_2m": 300, "source_endpoints_2m": 50,
    "source_ports_2m": 50, "source_misses_2m": 30, "source_logins_2m": 30,
}  # fmt: skip
_UNREMARKABLE = _OF_A_SERVICE | _OF_A_SOURCE
BASELINE_FEATURES = (*_UNREMARKABLE, "service")
_LIMIT = np.log(10) ** 2  # one feature ten times its ceiling, or two five times, or four three times
_CLUSTERS_OF_A_SERVICE = 8
_APART = 10.0  # between two services' numbers; far more than the limit allows
_SERVICES = FEATURES[COLUMN["service"]].values

_VOLUMES = Encoder(
    FEATURES,
    [Column(name) for name in _UNREMARKABLE],
    [Rescale(np.ones(len(_UNREMARKABLE), bool), *(floats(np.full(len(_UNREMARKABLE), v)) for v in (0, 1)))],
)
_LEAST = floats(np.log1p(list(_UNREMARKABLE.values())))


def baseline(X: Array, random: np.random.RandomState) -> Part:
    """k-means sorts each service's rows into habits. A habit's ceiling is the most that its rows reached."""
    volumes, services = np.maximum(_VOLUMES(X), _LEAST), X[:, COLUMN["service"]]
    # A busy source may use a service for the first time.
    of_a_source = np.isin(list(_UNREMARKABLE), list(_OF_A_SOURCE))
    ceilings = [[*np.where(of_a_source, volumes.max(axis=0), _LEAST), _APART * len(_SERVICES), _APART]]
    for service in np.unique(services):
        rows = volumes[services == service]
        centres = cluster(rows, np.ones(len(rows)), unexplained=0, most=_CLUSTERS_OF_A_SERVICE, random=random)
        home = nearest(rows, centres)[0]
        ceilings += [
            [*rows[home == habit].max(axis=0), _APART * service, -_APART * service]
            for habit in np.unique(home)
        ]

    # Ceilings on a service's number and on its negative admit that service alone.
    numbers = [
        Column("service", {name: sign * _APART * code for code, name in enumerate(_SERVICES)}, -sign * _APART)
        for sign in (1, -1)
    ]
    columns = (*_VOLUMES.columns, *numbers)
    logarithms = Rescale(
        np.arange(len(columns)) < len(_LEAST), floats(np.zeros(len(columns))), floats(np.ones(len(columns)))
    )
    stages = (
        logarithms,
        Excess(_highest(floats(ceilings))),
        Apply("least"),
        *beyond(_LIMIT),
        Apply("sigmoid"),
    )
    return Part(columns, stages, (ANOMALY,), site=True)


def would_excuse(X: Array, anomalies: Array) -> Array:
    """Which rows, if learned, would bring an anomaly on their service within the baseline."""
    volumes, excusing = np.maximum(_VOLUMES(X), _LEAST), np.zeros(len(X), bool)
    for anomaly, service in zip(_VOLUMES(anomalies), anomalies[:, COLUMN["service"]], strict=True):
        rows = np.flatnonzero((X[:, COLUMN["service"]] == service) & ~excusing)
        excusing[rows] = (np.maximum(anomaly - volumes[rows], 0) ** 2).sum(axis=1) <= _LIMIT
    return excusing


def _highest(ceilings: Array) -> Array:
    """Without those that lie wholly under another, which cost time and change nothing."""
    ceilings = np.unique(ceilings, axis=0)
    highest: Array = ceilings[(ceilings[:, None] <= ceilings).all(axis=2).sum(axis=1) == 1]
    return highest
