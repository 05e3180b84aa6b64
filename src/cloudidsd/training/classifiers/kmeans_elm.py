"""Learning with few labels or none: cluster the rows, name the clusters, resample, and fit voting ELMs."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from cloudidsd.errors import InputError
from cloudidsd.jit import Array
from cloudidsd.model.parts import Part
from cloudidsd.model.scorer import NORMAL
from cloudidsd.training.base import Classifier
from cloudidsd.training.classifiers.elm import ExtremeLearningMachine
from cloudidsd.training.clustering import cluster, nearest
from cloudidsd.training.dataset import Dataset
from cloudidsd.training.encoding import standardised
from cloudidsd.training.sampling import draw

_BURST = 100  # connections to one host in 2 s
_MOST = 0.5
_RULE_FEATURES = (
    "count", "dst_bytes", "serror_rate", "rerror_rate", "dst_host_serror_rate", "dst_host_rerror_rate",
    "dst_host_same_srv_rate", "dst_host_diff_srv_rate",
)  # fmt: skip
_RESAMPLED_ROWS = 40_000
_RIDGE = 1e-3
_SEARCH_CLUSTERS = 16


def guess_labels(dataset: Dataset) -> Array:
    """What error rates and counts alone suggest for each row. The guesses are rough, so clusters vote."""
    if missing := [name for name in _RULE_FEATURES if name not in dataset.features]:
        raise InputError(f"naming clusters without labels needs these features: {', '.join(missing)}")
    count, replied, serror, rerror, host_serror, host_rerror, same, different = dataset.select(
        _RULE_FEATURES
    ).X.T
    failing = (serror + rerror > _MOST) & (host_serror + host_rerror > _MOST)
    # A client that retries one service which is down is refused too, but neither wanders nor goes unanswered.
    hostile = failing & ((serror > _MOST) | (same < _MOST))
    flooding = (count >= _BURST) & (replied == 0)
    return np.where(hostile | flooding, np.where(different > _MOST, "probe", "dos"), NORMAL)


@dataclass(eq=False, repr=False)
class KMeansElm(Classifier):
    """Reads the labels of at most `labels_per_cluster` rows in each cluster, and gives all its rows their
    majority. k grows until the centres leave the share `unexplained` of the variance, up to `max_clusters`.
    """

    labels_per_cluster: int = 5
    _: KW_ONLY
    unexplained: float = 0.01
    max_clusters: int = 256
    units: int = 100
    subsets: int = 3
    random_state: int | None = None

    def for_search(self) -> Any:
        return super().for_search().set_params(max_clusters=_SEARCH_CLUSTERS, subsets=1)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, guessed: Any = None) -> Self:
        """`guessed` marks rows whose y is only a guess. They name the clusters that have no labelled row."""
        X, y, weights = self._start_fit(X, y, sample_weight)
        guessed = np.zeros(len(X), bool) if guessed is None else np.asarray(guessed)
        X, y, guessed, weights = (array[weights > 0] for array in (X, y, guessed, weights))
        random = check_random_state(self.random_state)
        values = standardised(X, self.columns_, weights)(X)
        centres = cluster(
            values, weights, unexplained=self.unexplained, most=self.max_clusters, random=random
        )
        home = nearest(values, centres)[0]
        members = [np.flatnonzero(home == index) for index in np.unique(home)]
        self.clusters_, self.labels_read_ = len(members), 0
        self.names_ = np.array([self._name(rows, y, weights, guessed, random) for rows in members])

        # Shares by the square root of size: one flood of identical rows must not drown every small cluster.
        shares = np.sqrt([weights[rows].sum() for rows in members])
        counts = np.ceil(min(_RESAMPLED_ROWS, len(X)) * shares / shares.sum()).astype(int)
        rows = np.concatenate(
            [draw(m, weights, count, random) for m, count in zip(members, counts, strict=True)]
        )
        self.machine_ = ExtremeLearningMachine(
            self.units,
            ridge=_RIDGE,
            subsets=self.subsets,
            columns=self.columns_,
            random_state=self.random_state,
        )
        # Not through `fit`: the machine keeps all our classes, even one that names no cluster.
        self.machine_.classes_, self.machine_.columns_ = self.classes_, self.columns_
        self.machine_._fit(X[rows], np.repeat(self.names_, counts), np.ones(len(rows)))
        return self

    def _name(
        self, rows: Array, y: Array, weights: Array, guessed: Array, random: np.random.RandomState
    ) -> int:
        if len(asked := rows[~guessed[rows]]):
            if len(asked) > self.labels_per_cluster:
                asked = draw(asked, weights, self.labels_per_cluster, random)
            self.labels_read_ += len(np.unique(asked))
            votes = np.bincount(y[asked], minlength=len(self.classes_))
        else:
            votes = np.bincount(y[rows], weights[rows], len(self.classes_))
        if votes[self._normal] >= votes.sum() / 2:
            return self._normal
        votes[self._normal] = 0
        return int(votes.argmax())

    def _probabilities(self, X: Array) -> Array:
        return self.machine_._probabilities(X)

    def export(self) -> tuple[Part, ...]:
        return self.machine_.export()
