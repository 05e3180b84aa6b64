import numpy as np
import pytest

from cloudidsd.training import novelty
from cloudidsd.training.evaluation import judge
from cloudidsd.training.train import train
from tests.training.rows import NAMES, VOCABULARIES, traffic

SERVICE, SIZE = NAMES.index("service"), NAMES.index("src_bytes")


def test_rarity_equals_a_plain_count():
    usual, X = traffic(2000, kinds=["normal"]), traffic(600, seed=1).X
    random = np.random.RandomState(0)
    X[:100, SIZE] = 2.0 ** random.randint(0, 40, 100)
    X[100:150, SERVICE] = random.randint(-1, 80, 50)
    weights = random.uniform(0.5, 2, len(usual))

    def cells(rows, trait):
        values = rows[:, NAMES.index(trait)]
        values = values if trait in VOCABULARIES else np.rint(np.log2(1 + values))
        return np.column_stack([rows[:, NAMES.index("protocol_type")], rows[:, SERVICE], values])

    counts = [
        (cells(X, trait)[:, None] == cells(usual.X, trait)).all(axis=2) @ weights / weights.mean()
        for trait in ("duration", "flag", "src_bytes", "dst_bytes")
    ]
    found = novelty.rarity(usual.X, usual.columns, weights)(X)[:, 0]
    assert found == pytest.approx(1 / (np.min(counts, axis=0) + 0.5), rel=1e-4)


def test_a_size_is_judged_by_its_service():
    data, new = traffic(3000), traffic(200, seed=1, kinds=["normal"])
    http, ssh = (VOCABULARIES["service"].index(name) for name in ("http", "ssh"))
    data.X[(data.X[:, SERVICE] == ssh) & (data.labels == "normal"), SIZE] = new.X[:, SIZE] = 500_000
    bundle = train(data, classifier="hybrid")
    for service, expected in ((ssh, "normal"), (http, "anomaly")):
        new.X[:, SERVICE] = service
        assert (judge(bundle, new)[0] == expected).mean() > 0.9


def test_a_row_far_from_every_prototype_is_an_anomaly():
    data, strange = traffic(3000), traffic(200, seed=1, kinds=["normal"])
    strange.X[:, NAMES.index("srv_diff_host_rate")] = 1
    assert (judge(train(data, classifier="hybrid"), strange)[0] == "anomaly").mean() > 0.9
