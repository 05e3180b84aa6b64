"""From a data set to a bundle."""

import dataclasses
import importlib.metadata
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from sklearn.base import clone

from cloudidsd.errors import InputError
from cloudidsd.jit import Array
from cloudidsd.model.bundle import Bundle, Sample, default_thresholds, describe_columns, rearrange
from cloudidsd.model.scorer import ATTACK, CLASSES, NORMAL
from cloudidsd.training.base import Classifier
from cloudidsd.training.classifiers.kmeans_elm import KMeansElm, guess_labels
from cloudidsd.training.dataset import UNLABELLED, Dataset, unit_weights
from cloudidsd.training.evaluation import Evaluation, evaluate
from cloudidsd.training.methods import make_classifier, make_selector
from cloudidsd.training.progress import advance
from cloudidsd.training.sampling import assign_folds, draw
from cloudidsd.training.selectors.base import FixedSelector
from cloudidsd.training.selectors.pca import PcaProjection

_VALIDATION_FOLDS = 5
_SAMPLE_NORMAL_ROWS = 200
_SAMPLE_ATTACK_ROWS = 600


@dataclass(frozen=True)
class Trained:
    bundle: Bundle
    selector: Any
    classifier: Any
    validation: Evaluation | None = None


def train(dataset: Dataset, selector: Any = "none", classifier: Any = "forest", **options: Any) -> Bundle:
    """The bundle that `fit` makes, with the same options."""
    return fit(dataset, selector, classifier, **options).bundle


def fit(
    dataset: Dataset,
    selector: Any = "none",
    classifier: Any = "forest",
    *,
    seed: int = 0,
    binary: bool = False,
    name: str | None = None,
    jobs: int = -1,
    validate: bool = False,
) -> Trained:
    """Select features, fit a classifier on them, and export it.

    `selector` and `classifier` are names from `methods` or configured estimators, which are left unfitted.
    The bundle names categories unless `binary` is set or some attack's category is not known.
    With `validate`, a fifth of the rows or groups is kept from selection and from a first fit, and gives the
    bundle's metrics; the classifier is then fitted again on all rows.
    """
    methods = {"selector": _name(selector), "classifier": _name(classifier)}
    selector, classifier = make_selector(selector), make_classifier(classifier)
    _fill_in(classifier, random_state=seed)
    _fill_in(selector, random_state=seed, n_jobs=jobs, estimator=clone(classifier))
    if dataset.weights is not None and not dataset.weights.all():
        dataset = dataset.take(dataset.weights > 0)
    provenance = methods | {"seed": seed} | _describe_data(dataset)
    dataset, guessed = _labelled(dataset, classifier, binary)
    held = _hold_out(dataset, guessed, seed) if validate else np.zeros(len(dataset), bool)

    advance("Selecting features")
    known = dataset.take(~held) if held.any() else dataset
    selector.set_params(columns=dataset.columns)
    selector.fit(known.X, known.labels, unit_weights(known.weights, len(known)), known.groups)
    provenance |= _describe_selection(selector, dataset)
    name = name or "-".join(method for method in methods.values() if method != "none")

    validation = None
    if held.any():
        advance("Validating")
        trial = _fit_bundle(known, guessed[~held], selector, clone(classifier), name)
        validation = evaluate(trial, dataset.take(held))
    advance("Fitting the classifier")
    bundle = _fit_bundle(dataset, guessed, selector, classifier, name).replace(
        provenance=provenance,
        metrics={"validation": msgspec.to_builtins(validation)} if validation else {},
    )
    return Trained(with_sample(bundle, dataset, seed), selector, classifier, validation)


def _fit_bundle(dataset: Dataset, guessed: Array, selector: Any, classifier: Classifier, name: str) -> Bundle:
    names, projects = selector.get_feature_names_out().tolist(), isinstance(selector, PcaProjection)
    if not names:
        raise InputError("the data has none of the features that this selector keeps")
    classifier.set_params(columns=describe_columns(names, dataset.vocabularies))
    options = {"guessed": guessed} if guessed.any() else {}
    classifier.fit(
        selector.transform(dataset.X), dataset.labels, unit_weights(dataset.weights, len(dataset)), **options
    )
    parts = tuple(selector.before(part) if projects else part for part in classifier.export())
    classes = tuple(c for c in CLASSES if c == NORMAL or any(c in part.classes for part in parts))
    return Bundle(
        name=name,
        features=dataset.features if projects else tuple(names),
        vocabularies=dict(dataset.vocabularies),
        classes=classes,
        thresholds=default_thresholds(classes),
        parts=parts,
    )


def _name(method: Any) -> str:
    return method if isinstance(method, str) else type(method).__name__


def _fill_in(estimator: Any, /, **values: Any) -> None:
    """Set those of these parameters that the estimator has and that were left open."""
    parameters = estimator.get_params(deep=False)
    estimator.set_params(**{key: value for key, value in values.items() if parameters.get(key, 0) is None})


def _labelled(dataset: Dataset, classifier: Classifier, binary: bool) -> tuple[Dataset, Array]:
    """The rows with the labels to fit, and which of those are only guesses."""
    guessed = dataset.labels == UNLABELLED
    if guessed.any():
        if not isinstance(classifier, KMeansElm):
            raise InputError(
                f"{guessed.sum():,} rows have no label; label them, or use the classifier kmeans-elm"
            )
        guesses = guess_labels(dataset)
        labels, kinds = (np.where(guessed, guesses, given) for given in (dataset.labels, dataset.kinds))
        dataset = dataclasses.replace(dataset, labels=labels, fine_labels=kinds)
    if binary or ATTACK in dataset.labels:
        dataset = dataset.binary()
    if not _has_both(dataset.labels):
        article, lacking = ("an", "attack") if NORMAL in dataset.labels else ("a", "normal row")
        found = f"no row looks like {article}" if guessed.any() else "the data has no"
        raise InputError(f"training needs normal rows and attacks, and {found} {lacking}")
    return dataset, guessed


def _has_both(labels: Array) -> bool:
    return NORMAL in labels and bool((labels != NORMAL).any())


def _hold_out(dataset: Dataset, guessed: Array, seed: int) -> Array:
    """No row, if the rest could not be learned from."""
    held: Array = (
        assign_folds(dataset.labels, dataset.groups, _VALIDATION_FOLDS, np.random.RandomState(seed)) == 0
    )
    # A few labels among many guesses are all needed to name clusters, and guesses are nothing to measure by.
    return held if _has_both(dataset.labels[~held]) and not guessed.any() else np.zeros_like(held)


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
    if isinstance(selector, FixedSelector) and selector.names is None:
        return {}
    order = np.argsort(-selector.scores_, kind="stable")
    found: dict[str, Any] = {
        "ranking": {dataset.features[i]: float(f"{selector.scores_[i]:.4g}") for i in order}
    }
    if history := getattr(selector, "history_", None):
        falls = [now for now, before in zip(history[1:], history, strict=False) if now[1] < before[1]]
        found["convergence"] = [[tried, round(cost, 6)] for tried, cost in (history[0], *falls, history[-1])]
    return found


def with_sample(bundle: Bundle, dataset: Dataset, seed: int = 0) -> Bundle:
    """The bundle, carrying some normal rows and equally many rows of each kind of attack."""
    bundle.bind(dataset.columns, "the data lacks")
    random, weights = np.random.RandomState(seed), unit_weights(dataset.weights, len(dataset))
    normal, attack = (rows & (weights > 0) for rows in (dataset.labels == NORMAL, dataset.labels != NORMAL))
    kinds = np.unique(dataset.kinds[attack])
    strata = [(normal, _SAMPLE_NORMAL_ROWS)] if normal.any() else []
    strata += [(attack & (dataset.kinds == kind), -(-_SAMPLE_ATTACK_ROWS // len(kinds))) for kind in kinds]
    drawn = [np.unique(draw(np.flatnonzero(mask), weights, count, random)) for mask, count in strata]
    rows = dataset.take(random.permutation(np.concatenate(drawn)))
    vocabularies = dict(dataset.vocabularies) | bundle.vocabularies
    X = rearrange(rows.X, rows.columns, describe_columns(rows.features, vocabularies))
    sample = Sample(rows.features, X, tuple(rows.labels.tolist()), tuple(rows.kinds.tolist()))
    return bundle.replace(sample=sample, vocabularies=vocabularies)
