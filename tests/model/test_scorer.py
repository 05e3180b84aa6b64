import dataclasses
import subprocess
import sys

import numpy as np
import pytest

from cloudidsd.errors import InputError
from cloudidsd.features.catalog import FEATURES, Feature
from cloudidsd.model.bundle import Bundle, load_bundle, rearrange
from cloudidsd.model.parts import Column, Part
from cloudidsd.model.stages import Dense
from cloudidsd.training.methods import CLASSIFIERS
from cloudidsd.training.train import train
from tests.training.rows import NAMES, traffic


@pytest.fixture(scope="module", params=CLASSIFIERS)
def bundle(request):
    return train(traffic(), classifier=request.param)


def echo(classes, role="detect", features=None):
    """A part whose probabilities are its input columns."""
    identity = Dense(np.eye(len(classes), dtype="f4"), np.zeros(len(classes), "f4"))
    return Part(tuple(map(Column, features or classes)), (identity,), classes, role)


def echoing(thresholds=(0, 0.5, 0.9, 0.5), more=(), features=()):
    classes = ("dos", "probe", "anomaly")
    return Bundle(
        name="echo", features=(*classes, *features), vocabularies={}, classes=("normal", *classes),
        thresholds=thresholds, parts=(echo(classes), *more),
    )  # fmt: skip


def test_a_score_is_the_same_in_any_batch(bundle):
    X = traffic(2500, seed=1).X
    X[::2] = np.random.RandomState(0).permutation(X[::2].ravel()).reshape(-1, X.shape[1])  # far from certain
    whole = bundle.score(X)
    assert whole.dtype == np.float32
    for size in (1, 2, 7, 257, 2049):
        pieces = [bundle.score(X[start : start + size]) for start in range(0, min(60 * size, len(X)), size)]
        assert np.array_equal(np.vstack(pieces), whole[: 60 * size])


def test_any_number_gives_probabilities(bundle):
    odd = [np.nan, np.inf, -np.inf, -1, 0, 3e38, -3e38, 1e-40, 2**31, 0.5]
    scores = bundle.score(np.random.RandomState(0).choice(odd, (500, len(NAMES))))
    assert ((scores >= 0) & (scores <= 1)).all()


def test_no_rows_and_wrong_widths(bundle):
    assert bundle.score(np.empty((0, len(NAMES)))).shape == (0, len(bundle.classes))
    assert [len(result) for result in bundle.judge(np.empty((0, len(NAMES))))] == [0, 0]
    with pytest.raises(ValueError, match="28 columns"):
        bundle.score(np.zeros((3, 5)))


def test_verdicts_survive_a_rearranged_catalog(bundle):
    data = traffic(200, seed=2)
    changed = [
        dataclasses.replace(f, values=f.values and ("new", *reversed(f.values))) for f in reversed(FEATURES)
    ]
    for layout in (FEATURES, changed):
        assert np.array_equal(
            bundle.bind(layout).score(rearrange(data.X, data.columns, layout)), bundle.score(data.X)
        )


def test_explanations_add_up_to_the_change_in_log_odds(bundle):
    row = traffic(1, kinds=["syn_flood"]).X[0]
    typical = bundle.sample.X[np.array(bundle.sample.labels) == "normal"][:8]
    probability = bundle.score(np.vstack([row, typical]))[:, 1].astype(float).clip(1e-7, 1 - 1e-7)
    odds = np.log(probability / (1 - probability))
    contributions = bundle.explain(row, 1)
    assert contributions.sum() == pytest.approx(odds[0] - odds[1:].mean(), abs=1e-3)
    telling = {"flag", "serror_rate", "dst_host_serror_rate", "count", "src_bytes", "dst_bytes"}
    assert NAMES[contributions.argmax()] in telling
    assert contributions[NAMES.index("urgent")] == 0


def test_walking_the_trees_explains_as_scoring_each_row_does():
    bundle = load_bundle("default")
    quick, plain = bundle._scorer, bundle.replace()._scorer
    plain._tree_walks = {}
    assert quick._tree_walks
    for class_index in quick._tree_walks:
        # Near certainty a float32 probability no longer tells the odds, so these rows stay clear of it.
        chance = bundle.score(bundle.sample.X)[:, class_index]
        for row in bundle.sample.X[np.argsort(abs(chance - 0.5))[:5]]:
            assert quick.explain(row, class_index) == pytest.approx(plain.explain(row, class_index), abs=0.01)


def test_features_that_packets_do_not_yield_are_refused_by_name():
    with pytest.raises(InputError, match=r"packets do not yield: dos, probe, anomaly$"):
        echoing(features=("count",)).bind()


def test_a_feature_that_became_categorical_is_refused():
    with pytest.raises(InputError, match=r": dos$"):
        echoing().bind([Feature("dos", "", ("a",)), Feature("probe", ""), Feature("anomaly", "")])


@pytest.mark.parametrize(
    ("probabilities", "verdict", "confidence"),
    [
        ((0.2, 0.1, 0), "normal", 0.3),
        ((0.5, 0, 0), "dos", 0.5),
        ((0, 0.8, 0), "normal", 0.8),
        ((0.6, 0.8, 0), "dos", 1),
        ((0.95, 0.99, 0), "probe", 1),
        ((0.6, 0, 1), "dos", 1),
        ((0.4, 0, 0.5), "anomaly", 0.9),
    ],
)
def test_the_likeliest_class_that_reaches_its_threshold_wins(probabilities, verdict, confidence):
    bundle = echoing()
    (index,), (found,) = bundle.judge(np.array([probabilities]))
    assert (bundle.classes[index], found) == (verdict, pytest.approx(confidence))


def test_a_veto_lowers_only_its_own_class():
    bundle = echoing(more=[echo(("dos",), "veto", ("veto",))], features=("veto",))
    scores = bundle.score(np.array([[1, 0, 0, 0.9], [1, 0.95, 0, 1], [0.7, 0, 0, 0.1]]))
    assert scores[:, 1:3] == pytest.approx(np.array([[0.1, 0], [0, 0.95], [0.7, 0]]), abs=1e-6)


def test_scoring_needs_no_scikit_learn(tmp_path):
    train(traffic()).save(tmp_path / "b")
    script = (
        "import sys, numpy; from cloudidsd.model.bundle import load_bundle;"
        "load_bundle(sys.argv[1]).explain(numpy.ones(28), 1); assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "b"], check=True)
