"""From a data set to a bundle."""

import importlib.metadata
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from cloudidsd.errors import InputError
from cloudidsd.model.bundle import Bundle, Sample
from cloudidsd.model.scorer import ATTACK, CLASSES, NORMAL
from cloudidsd.training.base import Classifier
from cloudidsd.training.classifiers.encoded import Encoded
from cloudidsd.training.dataset import UNLABELLED, Dataset, unit_weights
from cloudidsd.training.methods import CLASSIFIERS, SELECTORS
from cloudidsd.training.progress import advance
from cloudidsd.training.sampling import draw

DEFAULT_THRESHOLD = 0.5
_SAMPLE_NORMAL_ROWS = 200
_SAMPLE_ATTACK_ROWS = 600


@dataclass(frozen=True)
class Trained:
    bundle: Bundle
    selector: Any
    classifier: Any


def train(
    dataset: Dataset,
    selector: Any = "none",
    classifier: Any = "forest",
    *,
    seed: int = 0,
    binary: bool = False,
    name: str | None = None,
    jobs: int = -1,
) -> Bundle:
    """Select features, fit a classifier on them, and export it.

    `selector` and `classifier` are names from `methods` or configured estimators, which are left unfitted.
    The bundle names categories unless `binary` is set or some attack's category is not known.
    """
    return fit(dataset, selector, classifier, seed=seed, binary=binary, name=name, jobs=jobs).bundle


def fit(
    dataset: Dataset,
    selector: Any = "none",
    classifier: Any = "forest",
    *,
    seed: int = 0,
    binary: bool = False,
    name: str | None = None,
    jobs: int = -1,
) -> Trained:
    """`train`, with the fitted estimators."""
    methods = {"selector": _name(selector), "classifier": _name(classifier)}
    selector, classifier = (
        _make(selector, SELECTORS, "selector"),
        _make(classifier, CLASSIFIERS, "classifier"),
    )
    if not isinstance(classifier, Classifier):
        classifier = Encoded(classifier)
    dataset = _usable(dataset.binary() if binary or ATTACK in dataset.labels else dataset)
    weights = unit_weights(dataset.weights, len(dataset))

    advance("Selecting features")
    _fill_in(classifier, random_state=seed)
    _fill_in(selector, random_state=seed, n_jobs=jobs, estimator=clone(classifier))
    selector.set_params(columns=dataset.columns).fit(dataset.X, dataset.labels, weights, dataset.groups)
    chosen = dataset.select(
        [n for n, kept in zip(dataset.features, selector.get_support(), strict=True) if kept]
    )
    if not chosen.features:
        raise InputError(f"the data has none of the features that the selector {methods['selector']} keeps")

    advance("Fitting the classifier")
    parts = classifier.set_params(columns=chosen.columns).fit(chosen.X, chosen.labels, weights).export()
    classes = tuple(c for c in CLASSES if c == NORMAL or any(c in part.classes for part in parts))
    bundle = Bundle(
        name=name or "-".join(method for method in methods.values() if method != "none"),
        features=chosen.features,
        vocabularies=dict(dataset.vocabularies),
        classes=classes,
        thresholds=(0.0, *[DEFAULT_THRESHOLD] * (len(classes) - 1)),
        parts=parts,
        provenance=methods
        | {"seed": seed}
        | _describe_data(dataset)
        | _describe_selection(selector, dataset),
        sample=_sample(dataset, np.random.RandomState(seed)),
    )
    return Trained(bundle, selector, classifier)


def _name(method: Any) -> str:
    return method if isinstance(method, str) else type(method).__name__


def _make(method: Any, named: Mapping[str, Callable[[], Any]], what: str) -> Any:
    if not isinstance(method, str):
        return clone(method)
    if method not in named:
        raise InputError(f"there is no {what} {method!r}; choose from {', '.join(named)}")
    return named[method]()


def _fill_in(estimator: Any, /, **values: Any) -> None:
    """Set those of these parameters that the estimator has and that were left open."""
    parameters = estimator.get_params(deep=False)
    estimator.set_params(**{key: value for key, value in values.items() if parameters.get(key, 0) is None})


def _usable(dataset: Dataset) -> Dataset:
    if dataset.weights is not None and not dataset.weights.all():
        dataset = dataset.take(dataset.weights > 0)
    present = set(np.unique(dataset.labels))
    if UNLABELLED in present:
        count = (dataset.labels == UNLABELLED).sum()
        raise InputError(f"{count:,} rows have no label; label them, or use the classifier kmeans-elm")
    if NORMAL not in present or len(present) < 2:
        lacking = "attacks" if NORMAL in present else "normal rows"
        raise InputError(f"training needs normal rows and attacks, and the data has no {lacking}")
    return dataset


def _describe_data(dataset: Dataset) -> dict[str, Any]:
    labels, counts = np.unique(dataset.labels, return_counts=True)
    return {
        "data": list(dataset.sources),
        "credits": list(dataset.credits),
        "rows": {str(label) or "unlabelled": int(count) for label, count in zip(labels, counts, strict=True)},
        "versions": {
            package: importlib.metadata.version(package) for package in ("cloudidsd", "scikit-learn")
        },
    }


def _describe_selection(selector: Any, dataset: Dataset) -> dict[str, Any]:
    order = np.argsort(-selector.scores_, kind="stable")
    found: dict[str, Any] = {
        "ranking": {dataset.features[i]: float(f"{selector.scores_[i]:.4g}") for i in order}
    }
    if history := getattr(selector, "history_", None):
        falls = [now for now, before in zip(history[1:], history, strict=False) if now[1] < before[1]]
        found["convergence"] = [[tried, round(cost, 6)] for tried, cost in (history[0], *falls, history[-1])]
    return found


def _sample(dataset: Dataset, random: np.random.RandomState) -> Sample:
    """Normal rows, and as many rows of each kind of attack."""
    weights = unit_weights(dataset.weights, len(dataset))
    normal = dataset.labels == NORMAL
    kinds = np.unique(dataset.kinds[~normal])
    strata = [(normal, _SAMPLE_NORMAL_ROWS)]
    strata += [(~normal & (dataset.kinds == kind), -(-_SAMPLE_ATTACK_ROWS // len(kinds))) for kind in kinds]
    drawn = [np.unique(draw(np.flatnonzero(mask), weights, count, random)) for mask, count in strata]
    rows = dataset.take(random.permutation(np.concatenate(drawn)))
    return Sample(rows.features, rows.X, tuple(rows.labels.tolist()), tuple(rows.kinds.tolist()))
