"""python -m benchmarks.hybrid_settings KDDTrain+.txt

Compares settings of the `hybrid` classifier on the training file alone. Each fold holds out one type of
attack, and some whole clusters of normal rows, which stand for harmless traffic that is new. The best
setting finds most, among those that add no more false alarms than the goal leaves above the forest's own.
"""

import argparse
import itertools
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from cloudidsd.jit import Array
from cloudidsd.model.scorer import NORMAL
from cloudidsd.training import kdd
from cloudidsd.training.classifiers.hybrid import Hybrid
from cloudidsd.training.clustering import cluster, nearest
from cloudidsd.training.dataset import Dataset
from cloudidsd.training.encoding import standardised
from cloudidsd.training.novelty import far_from_usual, odd_for_service
from cloudidsd.training.readers import read_datasets

RARE = (0, 0.0001, 0.0003, 0.001, 0.003)
VARIANCES = (0.9, 0.95, 0.98)
FAR = (0.001, 0.0025, 0.005, 0.01)
ADDED_FALSE_ALARMS = 0.011
_ROWS_OF_A_TYPE, _RARE_BELOW, _CLUSTERS, _ROWS_OF_A_SERVICE = 3_000, 18, 150, 100
_FOREST = "the forest alone"


def folds(data: Dataset, random: np.random.RandomState) -> Array:
    """Each row's fold. Rare types share one."""
    normal = data.labels == NORMAL
    kinds, counts = np.unique(data.kinds, return_counts=True)
    types = np.where(np.isin(data.kinds, kinds[counts < _RARE_BELOW]), "rare", data.kinds)
    fold = np.empty(len(data), np.intp)
    names, fold[~normal] = np.unique(types[~normal], return_inverse=True)
    ones = np.ones(normal.sum())
    values = standardised(data.X[normal], data.columns, ones)(data.X[normal])
    centres = cluster(values, ones, unexplained=0, most=_CLUSTERS, random=random)
    fold[normal] = nearest(values, centres)[0] % len(names)
    return fold


def verdicts(training: Dataset, X: Array) -> Iterator[tuple[str, Array]]:
    """Which rows each setting flags."""
    model = Hybrid(columns=training.columns, random_state=0).fit(training.X, training.labels)
    known = model.known_.predict(X) != NORMAL
    yield _FOREST, known
    normal = training.X[training.labels == NORMAL]
    usual = normal, training.columns, np.ones(len(normal))
    odd = {rare: odd_for_service(*usual, rare)(X)[:, 0] > 0.5 for rare in RARE}
    for variance, far in itertools.product(VARIANCES, FAR):
        is_far = far_from_usual(*usual, variance, far)(X)[:, 0] > 0.5
        for rare in RARE:
            yield f"rare {rare}, far {far}, variance {variance}", known | is_far | odd[rare]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("training_file")
    data = read_datasets([parser.parse_args().training_file]).select(kdd.HEADER_FEATURES).binary()
    random = np.random.RandomState(0)
    most = {kind: None if kind == NORMAL else _ROWS_OF_A_TYPE for kind in np.unique(data.kinds)}
    data = data.take(
        np.concatenate([random.permutation(np.flatnonzero(data.kinds == k))[:n] for k, n in most.items()])
    )
    fold, normal = folds(data, random), data.labels == NORMAL
    flags = defaultdict(lambda: np.zeros(len(data), bool))
    for held in np.unique(fold):
        for setting, flagged in verdicts(data.take(fold != held), data.X[fold == held]):
            flags[setting][fold == held] = flagged

    service = data.X[:, kdd.HEADER_FEATURES.index("service")]
    services = [
        rows for code in set(service) if (rows := normal & (service == code)).sum() >= _ROWS_OF_A_SERVICE
    ]
    types = [~normal & (fold == held) for held in np.unique(fold)]
    found, alarms = {}, {}
    print("| Setting | Attack types found | Normal rows flagged | Mean over services |\n|---|---|---|---|")
    for setting, flagged in flags.items():
        found[setting], by_service = (
            np.mean([flagged[rows].mean() for rows in each]) for each in (types, services)
        )
        alarms[setting] = flagged[normal].mean()
        print(f"| {setting} | {found[setting]:.1%} | {alarms[setting]:.2%} | {by_service:.2%} |")
    allowed = [setting for setting in flags if alarms[setting] <= alarms[_FOREST] + ADDED_FALSE_ALARMS]
    print(f"\nBest: {max(allowed, key=found.get)}")


if __name__ == "__main__":
    main()
