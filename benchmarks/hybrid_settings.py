"""python -m benchmarks.hybrid_settings KDDTrain+.txt

Compares settings of the `hybrid` classifier on the training file alone. Each fold holds out one type of
attack, and some whole clusters of normal rows, which stand for harmless traffic that is new.
"""

import argparse
import itertools
from collections import defaultdict

import numpy as np

from cloudidsd.jit import Array
from cloudidsd.model.scorer import NORMAL
from cloudidsd.training import kdd
from cloudidsd.training.classifiers.hybrid import Hybrid
from cloudidsd.training.clustering import cluster, nearest
from cloudidsd.training.dataset import Dataset
from cloudidsd.training.encoding import standardised
from cloudidsd.training.readers import read_datasets

VARIANCES = (0.95, 0.98, 0.99, 0.995)
FALSE_ALARMS = (0.001, 0.0025, 0.005, 0.01, 0.02)
_NORMAL_ROWS, _ROWS_OF_A_TYPE, _RARE_BELOW, _CLUSTERS = 40_000, 3_000, 18, 150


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("training_file")
    data = read_datasets([parser.parse_args().training_file]).select(kdd.HEADER_FEATURES).binary()
    random = np.random.RandomState(0)
    most = {kind: _NORMAL_ROWS if kind == NORMAL else _ROWS_OF_A_TYPE for kind in np.unique(data.kinds)}
    data = data.take(
        np.concatenate([random.permutation(np.flatnonzero(data.kinds == k))[:n] for k, n in most.items()])
    )
    fold = folds(data, random)
    found, alarms = defaultdict(list), defaultdict(list)
    for held in np.unique(fold):
        training, test = data.take(fold != held), data.take(fold == held)
        usual, normal = training.X[training.labels == NORMAL], test.labels == NORMAL
        model = Hybrid(columns=data.columns, random_state=0).fit(training.X, training.labels)
        known = model.known_.predict(test.X) != NORMAL
        flags = {"the forest alone": known}
        for variance, share in itertools.product(VARIANCES, FALSE_ALARMS):
            model.set_params(variance=variance, false_alarms=share).fit_novelty(usual, np.ones(len(usual)))
            flags[f"variance {variance}, false_alarms {share}"] = known | (
                model.residual_(test.X)[:, 0] > model.limit_
            )
        for setting, flagged in flags.items():
            found[setting].append(flagged[~normal].mean())
            alarms[setting].append(flagged[normal])
    print("| Setting | Held-out attack types found | Held-out normal rows flagged |\n|---|---|---|")
    for setting, shares in found.items():
        print(f"| {setting} | {np.mean(shares):.1%} | {np.concatenate(alarms[setting]).mean():.2%} |")


if __name__ == "__main__":
    main()
