import dataclasses

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from cloudidsd.cli.train import CLASSIFIER_HELP, SELECTOR_HELP
from cloudidsd.errors import InputError
from cloudidsd.training.classifiers.against_rest import BoostedForest
from cloudidsd.training.classifiers.bayes import BinnedBayes
from cloudidsd.training.classifiers.kmeans_elm import KMeansElm
from cloudidsd.training.dataset import Dataset
from cloudidsd.training.evaluation import classify, evaluate
from cloudidsd.training.methods import CLASSIFIERS, SELECTORS
from cloudidsd.training.selectors.alo import AntLionSelector
from cloudidsd.training.selectors.lvq import LvqSelector
from cloudidsd.training.train import fit, train
from tests.training.rows import NAMES, traffic


def numbers(X, labels, **more):
    X = np.asarray(X, float).reshape(len(labels), -1)
    return Dataset(X, tuple(f"x{i}" for i in range(X.shape[1])), {}, np.array(labels), **more)


def blurred(data, seed=0):
    """With labels that overlap, so that probabilities are not all 0 or 1."""
    random = np.random.RandomState(seed)
    labels = np.where(random.uniform(size=len(data)) < 0.2, random.permutation(data.labels), data.labels)
    return dataclasses.replace(
        data, labels=labels, fine_labels=None, weights=random.uniform(0.5, 2, len(data))
    )


@pytest.mark.parametrize("classifier", CLASSIFIERS)
@pytest.mark.parametrize("selector", SELECTORS)
def test_any_selector_works_with_any_classifier(selector, classifier):
    selector = AntLionSelector(evaluations=4) if selector == "alo" else selector
    found = evaluate(train(traffic(600), selector, classifier, jobs=1), traffic(300, seed=1))
    assert found.accuracy > 0.95
    assert min(found.categories[name].recall for name in ("dos", "probe")) > 0.9


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("classifier", [*CLASSIFIERS, RandomForestClassifier(5)], ids=str)
def test_a_bundle_agrees_with_its_estimator(classifier, binary):
    trained = fit(blurred(traffic(600)), classifier=classifier, binary=binary)
    bundle, X = trained.bundle, traffic(400, seed=1).X
    X[:20, NAMES.index("service")] = [-1, 500, *range(18)]
    scores = bundle.score(X)
    if "anomaly" in bundle.classes:  # the estimator has no such class, and gives it to the likeliest attack
        likeliest = np.arange(len(X)), 1 + scores[:, 1:-1].argmax(axis=1)
        scores[likeliest] = np.maximum(scores[likeliest], scores[:, -1])
        scores = np.column_stack([np.maximum(1 - scores[:, 1:-1].sum(axis=1), 0), scores[:, 1:-1]])
    order = [trained.classifier.classes_.tolist().index(name) for name in bundle.classes if name != "anomaly"]
    expected = trained.classifier.predict_proba(X)[:, order]
    assert np.abs(scores / scores.sum(axis=1, keepdims=True) - expected).max() < 0.01
    assert bundle.classes[:2] == ("normal", "attack" if binary else "dos")


@pytest.mark.parametrize("classifier", ["dt", "elm"])
def test_a_projection_is_carried_into_the_bundle(classifier):
    trained = fit(blurred(traffic(600)), "pca-project", classifier, binary=True)
    X = traffic(300, seed=1).X
    expected = trained.classifier.predict_proba(trained.selector.transform(X))[:, ::-1]
    assert trained.bundle.score(X) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_weights_decide_between_rows_that_disagree(classifier):
    x = np.repeat([0, 0, 1, 1], 200)
    labels = np.repeat(["normal", "dos", "normal", "dos"], 200)
    for weights, expected in (([200, 1, 1, 200], [0, 1]), ([1, 200, 200, 1], [1, 0])):
        bundle = train(numbers(x, labels, weights=np.repeat(weights, 200)), classifier=classifier)
        assert bundle.judge(np.array([[0], [1]]))[0].tolist() == expected


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_a_seed_fixes_the_bundle(classifier, tmp_path):
    for name in "ab":
        train(blurred(traffic(300)), "lvq", classifier, seed=7).save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


# Methods that sample, bin, smooth or cluster honour weights, but not by the very arithmetic of repeated rows.
SAMPLING = {"check_sample_weight_equivalence_on_dense_data": "draws or bins rows"}
EXACT = {"none", "pca", "pca-project", "nb", "dt"}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", [name for name in SELECTORS | CLASSIFIERS if not name.endswith("-paper")])
def test_scikit_learns_own_checks(name):
    estimator = (SELECTORS | CLASSIFIERS)[name]()
    small = {"evaluations": 10, "trees": 8, "rounds": 2, "units": 20, "max_clusters": 16}
    estimator.set_params(**{key: value for key, value in small.items() if key in estimator.get_params()})
    check_estimator(estimator, expected_failed_checks={} if name in EXACT else SAMPLING)


def test_our_estimators_fit_in_a_pipeline():
    data, test = traffic(), traffic(seed=1)
    model = make_pipeline(LvqSelector(6, random_state=0), BinnedBayes()).fit(data.X, data.labels)
    assert model.score(test.X, test.labels) > 0.98


def test_the_help_names_every_method():
    for text, named in ((SELECTOR_HELP, SELECTORS), (CLASSIFIER_HELP, CLASSIFIERS)):
        assert set(text.rstrip(".").replace(" or ", ", ").split(", ")) == set(named)


def test_a_forest_keeps_to_its_constraints():
    x = np.random.RandomState(0).uniform(0, 3, (2000, 2))
    data = numbers(x, np.select([(x[:, 0] > 1) & (x[:, 0] < 2.5), x[:, 1] > 2], ["dos", "probe"], "normal"))
    line = np.column_stack([np.linspace(0, 3, 100), np.full(100, 2.5)])
    free = train(data).score(line)
    bound = train(data, classifier=BoostedForest(monotonic={"dos": {"x0": 1}}, only={"probe": ["x1"]})).score(
        line
    )
    assert np.diff(free[:, 1]).min() < -0.1
    assert np.diff(bound[:, 1]).min() >= 0
    assert bound[-1, 1] > bound[0, 1] + 0.5
    assert np.ptp(free[:, 2]) > 0.5
    assert np.ptp(bound[:, 2]) == 0


def test_bayes_learns_from_more_rows():
    old, new = traffic(kinds=["normal", "syn_flood"]), traffic(seed=1, kinds=["port_scan"])
    model = BinnedBayes(columns=old.columns).partial_fit(
        old.X, old.labels, classes=["dos", "normal", "probe"]
    )
    assert "probe" not in model.predict(new.X)
    model.partial_fit(new.X[:100], new.labels[:100])
    assert model.score(new.X[100:], new.labels[100:]) > 0.99
    assert model.score(old.X, old.labels) > 0.99


def test_hybrid_finds_an_attack_that_training_never_saw():
    data, strange = traffic(3000), traffic(200, seed=1, kinds=["normal"])
    strange.X[:, NAMES.index("wrong_fragment")] = 3
    assert (classify(train(data, classifier="forest"), strange)[0] == "normal").all()
    hybrid = train(data, classifier="hybrid")
    assert (classify(hybrid, strange)[0] == "anomaly").mean() > 0.9
    assert evaluate(hybrid, traffic(3000, seed=2)).fpr < 0.04


def test_kmeans_elm_needs_no_labels():
    bundle = train(traffic().unlabelled(), "lvq", "kmeans-elm")
    assert evaluate(bundle, traffic(seed=1)).accuracy > 0.98
    assert bundle.provenance["rows"] == {"unlabelled": 900}


def test_a_few_labels_overrule_the_guesses():
    data = traffic(1500)
    swapped = np.where(data.labels == "probe", "normal", data.labels)  # here, scans are the site's own
    few = dataclasses.replace(
        data, labels=np.where(np.arange(len(data)) < 300, swapped, ""), fine_labels=None
    )
    trained = fit(few, classifier=KMeansElm(max_clusters=16))
    test = traffic(seed=1)
    verdicts = classify(trained.bundle, test)[0]
    assert (verdicts == np.where(test.labels == "probe", "normal", test.labels)).mean() > 0.98
    assert trained.classifier.labels_read_ <= 5 * trained.classifier.clusters_


@pytest.mark.parametrize(("blobs", "clusters"), [(6, 8), (25, 32)])
def test_k_follows_the_data(blobs, clusters):
    random = np.random.RandomState(0)
    X = np.repeat(random.uniform(-5, 5, (blobs, 6)), 60, axis=0) + random.normal(0, 0.01, (blobs * 60, 6))
    assert KMeansElm(random_state=0).fit(X, X[:, 0] > 0).clusters_ == clusters


def test_validation_rows_are_kept_from_the_fit():
    random = np.random.RandomState(0)
    noise = numbers(random.uniform(size=(1000, 5)), random.choice(["normal", "dos"], 1000))
    trained = fit(noise, classifier="dt", validate=True)
    assert trained.validation.rows == 200
    assert trained.bundle.metrics["validation"]["accuracy"] < 0.65
    assert evaluate(trained.bundle, noise).accuracy == 1


def test_validation_keeps_groups_whole():
    random = np.random.RandomState(0)
    groups = np.repeat(np.arange(200), 10)
    data = numbers(groups, random.choice(["normal", "dos"], 200)[groups], groups=groups)
    assert fit(data, classifier="dt", validate=True).validation.accuracy < 0.75


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (traffic(kinds=["normal"]), {}, "the data has no attack"),
        (traffic(kinds=["syn_flood"]), {}, "the data has no normal row"),
        (traffic().unlabelled(), {}, "900 rows have no label"),
        (traffic(kinds=["normal"]).unlabelled(), {"classifier": "kmeans-elm"}, "no row looks like an attack"),
        (
            traffic().select(["count"]).unlabelled(),
            {"classifier": "kmeans-elm"},
            "needs these features: dst_bytes",
        ),
        (traffic().select(["land"]), {"selector": "lvq-paper"}, "none of the features"),
        (traffic(), {"selector": "ga"}, "no selector 'ga'; choose from none, alo"),
    ],
)
def test_what_cannot_be_trained_is_refused(data, options, cause):
    with pytest.raises(InputError, match=cause):
        train(data, **options)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_a_handful_of_rows_does_not_crash(classifier):
    data = traffic()
    rows = [*np.flatnonzero(data.labels == "normal")[:2], np.argmax(data.labels == "dos")]
    for selector in ("lvq", "pca-project", AntLionSelector(evaluations=2)):
        assert train(data.take(rows), selector, classifier, validate=True, jobs=1).classes[1] == "dos"
