"""The papers' experiments. Each takes a seed and its data, and yields our figures beside theirs."""

import dataclasses
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from cloudidsd.model.scorer import NORMAL
from cloudidsd.training import kdd
from cloudidsd.training.dataset import Dataset
from cloudidsd.training.evaluation import Rates, classify, rates
from cloudidsd.training.methods import CLASSIFIERS
from cloudidsd.training.sampling import distinct_rows
from cloudidsd.training.selectors.alo import AntLionSelector
from cloudidsd.training.selectors.base import LVQ_PAPER, PCA_PAPER
from cloudidsd.training.train import Trained, fit


class Figure(NamedTuple):
    table: str
    row: str
    column: str
    value: float
    published: float | None = None


_TRAINING_SHARE = 0.7
_DDOS_KINDS = (NORMAL, "back", "land", "neptune", "pod", "smurf", "teardrop")
_DDOS_MEASURES = ("accuracy", "precision", "recall", "specificity", "F1")
# Tables 2 and 4 of Bagyalakshmi and Samundeeswari.
_DDOS_PUBLISHED = {
    ("lvq", "nb"): (91.97, 90.85, 97.27, 82.50, 93.95),
    ("lvq", "svm"): (92.88, 90.60, 98.97, 82.49, 94.60),
    ("lvq", "dt"): (98.74, 98.87, 99.14, 98.08, 99.01),
    ("pca", "nb"): (87.21, 95.62, 85.61, 93.58, 90.34),
    ("pca", "svm"): (98.47, 99.04, 98.51, 98.39, 98.78),
    ("pca", "dt"): (98.60, 99.83, 97.81, 99.72, 98.81),
}
_ELM_ROWS = 30_000
_ELM_SHARES = (0.2, 0.3, 0.4)
# Tables 3, 4, 2 and 1 of Megouache, Zitouni, Sadouni and Djoudi.
_ELM_PUBLISHED = {
    ("none", "elm"): (97.96, 98.10, 98.02),
    ("none", "relm"): (97.81, 97.86, 97.99),
    ("none", "spelm"): (97.52, 98.00, 97.89),
    ("pca-project", "elm"): (91.26, 88.36, 90.28),
    ("pca-project", "relm"): (87.25, 86.36, 85.26),
    ("pca-project", "spelm"): (88.17, 88.25, 88.20),
}
_ELM_MILLISECONDS = {
    "elm": (437.4, 63.0),
    "relm": (809.1, 110.5),
    "spelm": (1622.0, 72.1),
    "svm": (3031.0, 501.0),
}
_ELM_NORMAL_RIGHT, _ELM_ATTACKS_RIGHT = 99.8, 99.2


def _split(dataset: Dataset, share: float, seed: int) -> tuple[Dataset, Dataset]:
    order = np.random.RandomState(seed).permutation(len(dataset))
    cut = round(share * len(dataset))
    return dataset.take(order[:cut]), dataset.take(order[cut:])


def _fit(dataset: Dataset, selector: Any, classifier: str, seed: int) -> Trained:
    return fit(dataset, selector, classifier, seed=seed, binary=True, jobs=1)


def _test(trained: Trained, test: Dataset, *, normal_is_positive: bool = False) -> Rates:
    """Through the exported bundle, so that the figures are those of what would be deployed."""
    attack, flagged = test.labels != NORMAL, classify(trained.bundle, test)[0] != NORMAL
    return rates(~attack, ~flagged) if normal_is_positive else rates(attack, flagged)


def _percent(share: float | None) -> float:
    return np.nan if share is None else 100 * share


def _detection(table: str, row: str, found: Rates) -> Iterator[Figure]:
    for column, share in (("accuracy", found.accuracy), ("TPR", found.tpr), ("FPR", found.fpr)):
        yield Figure(table, row, column, _percent(share))


def lvq_and_pca(seed: int, test_file: Dataset) -> Iterator[Figure]:
    training, test = _split(test_file.take(np.isin(test_file.kinds, _DDOS_KINDS)), _TRAINING_SHARE, seed)
    table = "LVQ or PCA, then a classifier: KDDTest+'s normal and DoS rows, 70/30, normal as positive (%)"
    for (selector, classifier), published in _DDOS_PUBLISHED.items():
        trained = _fit(training, selector, classifier, seed)
        found = _test(trained, test, normal_is_positive=True)
        shares = (found.accuracy, found.precision, found.tpr, found.specificity, found.f1)
        for column, share, theirs in zip(_DDOS_MEASURES, shares, published, strict=True):
            yield Figure(table, f"{selector} + {classifier}", column, _percent(share), theirs)
        lists, row = "The paper's own feature lists, on the same rows", f"{selector}-paper"
        accuracy = _percent(_test(_fit(training, row, classifier, seed), test).accuracy)
        if classifier == "nb":
            shared = set(trained.bundle.features) & set(LVQ_PAPER if selector == "lvq" else PCA_PAPER)
            yield Figure(lists, row, "features that we select too", len(shared))
        yield Figure(lists, row, f"{classifier} accuracy", accuracy, published[0])


def kmeans_and_elm(seed: int, cup: Dataset) -> Iterator[Figure]:
    sample = cup.take(np.random.RandomState(seed).permutation(len(cup))[:_ELM_ROWS])
    table = "ELM accuracy by training share: 30,000 rows of KDD Cup 99 (%)"
    for (selector, classifier), published in _ELM_PUBLISHED.items():
        row = classifier + ("" if selector == "none" else ", 11 components")
        for share, theirs in zip(_ELM_SHARES, published, strict=True):
            training, test = _split(sample, share, seed)
            accuracy = _test(_fit(training, selector, classifier, seed), test).accuracy
            yield Figure(table, row, f"{share:.0%}", _percent(accuracy), theirs)

    training, test = _split(sample.binary(), _TRAINING_SHARE, seed)
    table = "k-means, then ELM: the same rows, 70/30 (%)"
    for row, rows in (("no labels", training.unlabelled()), ("5 labels a cluster", training)):
        trained = _fit(rows, "none", "kmeans-elm", seed)
        found = _test(trained, test)
        yield Figure(table, row, "accuracy", _percent(found.accuracy))
        yield Figure(table, row, "normal right", _percent(found.specificity), _ELM_NORMAL_RIGHT)
        yield Figure(table, row, "attacks right", _percent(found.tpr), _ELM_ATTACKS_RIGHT)
        yield Figure(table, row, "clusters", trained.classifier.clusters_)
        yield Figure(table, row, "labels read", trained.classifier.labels_read_)

    table = "Time on that split (CPU ms; the paper's machine and split differ)"
    for name, (to_fit, to_predict) in _ELM_MILLISECONDS.items():
        model = CLASSIFIERS[name]().set_params(columns=training.columns, random_state=seed)
        started = time.process_time()
        model.fit(training.X, training.labels)
        fitted = time.process_time()
        model.predict(test.X)
        yield Figure(table, name, "fit", 1000 * (fitted - started), to_fit)
        yield Figure(table, name, "predict", 1000 * (time.process_time() - fitted), to_predict)


def alo_and_bayes(seed: int, cup: Dataset) -> Iterator[Figure]:
    training, test = _split(dataclasses.replace(cup.binary(), fine_labels=None), _TRAINING_SHARE, seed)
    # The first copy of a row stands for it, and training rows come first.
    first, _ = distinct_rows(np.vstack([training.X, test.X]))
    unseen = test.take(first[first >= len(training)] - len(training))
    table = "ALO, then naive Bayes: the KDD Cup 10% file, 70/30 (%; the paper has no figures)"
    selectors = {"all features": "none", "ALO": "alo", "random search": AntLionSelector(search="random")}
    for row, selector in selectors.items():
        started = time.process_time()
        trained = _fit(training, selector, "nb", seed)
        seconds = time.process_time() - started
        yield from _detection(table, row, _test(trained, test))
        yield Figure(table, row, "features", len(trained.bundle.features))
        yield Figure(table, row, "CPU s", seconds)
        if selector != "none":
            yield Figure(table, row, "subsets", trained.selector.evaluations_)
            yield Figure(table, row, "cost", _percent(trained.selector.cost_))
        yield from _detection(
            "The same, on distinct test rows that training lacks (%)", row, _test(trained, unseen)
        )


def unknown_attacks(seed: int, training_file: Dataset, test_file: Dataset) -> Iterator[Figure]:
    training = training_file.select(kdd.HEADER_FEATURES)
    table = "KDDTrain+ to KDDTest+, header features only (%)"
    novel = test_file.take(~np.isin(test_file.kinds, training.kinds))
    for classifier in ("dt", "forest", "hybrid"):
        trained = _fit(training, "none", classifier, seed)
        yield from _detection(table, classifier, _test(trained, test_file))
        yield Figure(table, classifier, "TPR on new attack types", _percent(_test(trained, novel).tpr))
