import numpy as np
import pytest

from cloudidsd.training.evaluation import judge
from cloudidsd.training.novelty import odd_for_service
from cloudidsd.training.train import train
from tests.training.rows import NAMES, VOCABULARIES, traffic

SERVICE, SIZE = NAMES.index("service"), NAMES.index("src_bytes")


@pytest.mark.parametrize("share", [0, 0.02])
def test_odd_traits_are_those_of_a_plain_count(share):
    usual, X = traffic(2000, kinds=["normal"]), traffic(600, seed=1).X
    random = np.random.RandomState(0)
    X[:100, SIZE] = 2.0 ** random.randint(0, 40, 100)
    X[100:150, SERVICE] = random.randint(-1, 80, 50)
    weights = random.uniform(0.5, 2, len(usual))

    def weight_of_equals(*names):
        def cells(rows):
            columns = {name: rows[:, NAMES.index(name)] for name in ("protocol_type", "service", *names)}
            return np.column_stack(
                [v if name in VOCABULARIES else np.rint(np.log2(1 + v)) for name, v in columns.items()]
            )

        return (cells(X)[:, None] == cells(usual.X)).all(axis=2) @ weights

    counts = [weight_of_equals(trait) for trait in ("duration", "flag", "src_bytes", "dst_bytes")]
    expected = np.min(counts, axis=0) <= share * weight_of_equals()
    assert 0.1 < expected.mean() < 0.9
    assert ((odd_for_service(usual.X, usual.columns, weights, share)(X)[:, 0] > 0.5) == expected).all()


def test_a_size_is_judged_by_its_service():
    data, new = traffic(3000), traffic(200, seed=1, kinds=["normal"])
    http, ssh = (VOCABULARIES["service"].index(name) for name in ("http", "ssh"))
    data.X[(data.X[:, SERVICE] == ssh) & (data.labels == "normal"), SIZE] = new.X[:, SIZE] = 500_000
    bundle = train(data, classifier="hybrid")
    for service, expected in ((ssh, "normal"), (http, "anomaly")):
        new.X[:, SERVICE] = service
        assert (judge(bundle, new)[0] == expected).mean() > 0.9


def test_a_row_far_from_the_principal_components_is_an_anomaly():
    data, strange = traffic(3000), traffic(200, seed=1, kinds=["normal"])
    strange.X[:, NAMES.index("srv_diff_host_rate")] = 1
    assert (judge(train(data, classifier="hybrid"), strange)[0] == "anomaly").mean() > 0.9
