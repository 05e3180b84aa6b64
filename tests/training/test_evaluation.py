import dataclasses

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics

from cloudidsd.errors import InputError
from cloudidsd.training.evaluation import acceptance_test, classify, evaluate
from cloudidsd.training.train import train
from tests.training.rows import traffic


@pytest.fixture(scope="module")
def bundle():
    return train(traffic(), classifier="dt")


@pytest.mark.parametrize("weighted", [False, True])
def test_figures_are_scikit_learns(bundle, weighted):
    data, random = traffic(seed=1), np.random.RandomState(0)
    labels = np.where(random.uniform(size=len(data)) < 0.3, random.permutation(data.labels), data.labels)
    weights = random.lognormal(size=len(data)) if weighted else None
    data = dataclasses.replace(data, labels=labels, weights=weights)
    found, verdicts = evaluate(bundle, data), classify(bundle, data)[0]
    pair, options = (labels != "normal", verdicts != "normal"), {"sample_weight": weights}
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(*pair, **options)
    assert found.accuracy == pytest.approx(metrics.accuracy_score(*pair, **options))
    assert (found.precision, found.tpr, found.f1) == pytest.approx((precision[1], recall[1], f1[1]))
    assert (found.specificity, found.fpr) == pytest.approx((recall[0], 1 - recall[0]))
    precision, recall, *_ = metrics.precision_recall_fscore_support(
        labels, verdicts, labels=["dos"], **options
    )
    assert (found.categories["dos"].precision, found.categories["dos"].recall) == pytest.approx(
        (*precision, *recall)
    )
    confusion = metrics.confusion_matrix(labels, verdicts, labels=bundle.classes)
    assert [list(row.values()) for row in found.confusion.values()] == confusion.tolist()
    assert not found.accepted


@pytest.mark.parametrize(
    ("right", "rows", "accepted"),
    [
        (160, 200, False),
        (180, 200, False),
        (189, 200, False),
        (190, 200, True),
        (43, 43, False),
        (44, 44, True),
        (0, 5, False),
    ],
)
def test_acceptance_is_an_exact_one_sided_test(right, rows, accepted):
    test = acceptance_test(right, rows)
    assert test.p_value == pytest.approx(binomtest(right, rows, 0.9, alternative="greater").pvalue)
    assert test.accepted is accepted


def test_one_class_alone_is_never_accepted(bundle):
    assert evaluate(bundle, traffic(seed=1)).accepted
    found = evaluate(bundle, traffic(kinds=["normal"]))
    assert (found.accuracy, found.tpr, found.precision, found.accepted) == (1, None, None, False)


def test_missing_features_are_named(bundle):
    with pytest.raises(InputError, match=r"features that the data lacks: duration$"):
        evaluate(bundle, traffic().select(bundle.features[1:]))
