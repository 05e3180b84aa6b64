"""Made-up traffic in KDD's header features, with classes that any sound method can tell apart."""

import numpy as np

from cloudidsd.features.catalog import KDD_FEATURES
from cloudidsd.training.dataset import Dataset

NAMES = tuple(feature.name for feature in KDD_FEATURES)
VOCABULARIES = {feature.name: feature.values for feature in KDD_FEATURES if feature.values}
CATEGORY = {"normal": "normal", "syn_flood": "dos", "port_scan": "probe"}


def traffic(rows=900, seed=0, kinds=tuple(CATEGORY)):
    random = np.random.RandomState(seed)
    kind = random.choice(kinds, rows)
    flood, scan = kind == "syn_flood", kind == "port_scan"
    attack = flood | scan

    def share(high):
        return np.where(high, random.uniform(0.8, 1, rows), random.uniform(0, 0.15, rows)).round(2)

    def category(name, values):
        return [VOCABULARIES[name].index(value) for value in values]

    columns = {
        "duration": random.poisson(1, rows),
        "protocol_type": category("protocol_type", random.choice(["tcp", "udp"], rows)),
        "service": category(
            "service", np.where(scan, "private", random.choice(["http", "ssh", "IRC"], rows))
        ),
        "flag": category("flag", np.select([flood, scan], ["S0", "REJ"], "SF")),
        "src_bytes": np.where(attack, 0, random.lognormal(6, 1, rows).round()),
        "dst_bytes": np.where(attack, 0, random.lognormal(8, 1, rows).round()),
        "count": np.where(attack, random.randint(100, 511, rows), random.randint(1, 20, rows)),
        "srv_count": random.randint(1, 30, rows),
        "dst_host_count": random.randint(1, 255, rows),
        "serror_rate": share(flood),
        "dst_host_serror_rate": share(flood),
        "rerror_rate": share(scan),
        "dst_host_rerror_rate": share(scan),
        "same_srv_rate": share(~scan),
        "dst_host_same_srv_rate": share(~scan),
        "dst_host_diff_srv_rate": share(scan),
    }
    X = np.column_stack([columns.get(name, np.zeros(rows)) for name in NAMES])
    labels = np.array([CATEGORY[name] for name in kind])
    return Dataset(X, NAMES, VOCABULARIES, labels, kind, sources=("made up",), credits=("the tests",))


def cells(dataset):
    """The rows as text, each ending in its finest label."""

    def text(name, value):
        return dataset.vocabularies[name][int(value)] if name in dataset.vocabularies else f"{value:g}"

    return [
        [*map(text, dataset.features, row), str(kind)]
        for row, kind in zip(dataset.X, dataset.kinds, strict=True)
    ]


def as_csv(dataset, separator=","):
    return "".join(separator.join(row) + "\n" for row in [[*dataset.features, "label"], *cells(dataset)])
