"""How well a bundle does on labelled rows. Attack is the positive class."""

from typing import Any

import msgspec
import numpy as np
from scipy.special import bdtrc

from cloudidsd.errors import InputError
from cloudidsd.features.catalog import COLUMN
from cloudidsd.jit import Array
from cloudidsd.model.bundle import Bundle
from cloudidsd.model.scorer import ATTACK, CLASSES, NORMAL
from cloudidsd.model.stages import require
from cloudidsd.training import kdd
from cloudidsd.training.dataset import Dataset, unit_weights

SIGNIFICANCE = 0.01
REQUIRED_ACCURACY = 0.9


class Acceptance(msgspec.Struct, frozen=True):
    """An exact one-sided binomial test of "at most `required` of this class's rows are classified right"."""

    rows: int
    right: int
    required: float
    p_value: float
    accepted: bool
    """That claim is rejected. Too few rows can never show it, however many of them are right."""


def acceptance_test(right: int, rows: int, required: float = REQUIRED_ACCURACY) -> Acceptance:
    p_value = float(bdtrc(right - 1, rows, required)) if right else 1.0
    return Acceptance(int(rows), int(right), required, p_value, p_value < SIGNIFICANCE)


class Rates(msgspec.Struct, frozen=True):
    """Fractions; None where there is nothing to divide by."""

    accuracy: float | None
    precision: float | None
    tpr: float | None
    specificity: float | None
    fpr: float | None
    f1: float | None


class ClassFigures(msgspec.Struct, frozen=True):
    rows: int
    flagged: float | None
    """The share of its rows that were called an attack of any kind."""
    recall: float | None
    """The share that were given this very class. With `precision`, None if the bundle has no such class."""
    precision: float | None


class Evaluation(Rates, frozen=True):
    rows: int
    weighted: bool
    """Whether shares count rows by their weights. Counts and the acceptance test never do."""
    categories: dict[str, ClassFigures]
    kinds: dict[str, ClassFigures]
    confusion: dict[str, dict[str, int]]
    """Rows by true class, then by verdict."""
    acceptance: dict[str, Acceptance]
    accepted: bool

    def __post_init__(self) -> None:
        # A bundle stores these, so they may come from a file.
        require(
            self.acceptance and self.categories and self.categories.keys() == self.confusion.keys(), "rows"
        )
        require(len({tuple(verdicts) for verdicts in self.confusion.values()}) == 1, "columns")
        require(
            {name for verdicts in self.confusion.values() for name in verdicts} <= set(CLASSES), "classes"
        )


def _share(part: Any, whole: float) -> float | None:
    return float(part / whole) if whole else None


def rates(positive: Array, flagged: Array, weights: Array | None = None) -> Rates:
    tn, fp, fn, tp = np.bincount(2 * positive + flagged, weights, 4)
    return Rates(
        accuracy=_share(tp + tn, tp + tn + fp + fn),
        precision=_share(tp, tp + fp),
        tpr=_share(tp, tp + fn),
        specificity=_share(tn, tn + fp),
        fpr=_share(fp, tn + fp),
        f1=_share(2 * tp, 2 * tp + fp + fn),
    )


def classify(bundle: Bundle, dataset: Dataset) -> tuple[Array, Array]:
    """Each row's class by name, and the confidence that it is not normal."""
    missing = [name for name in bundle.features if name in COLUMN and name not in dataset.features]
    if missing and not set(dataset.features) <= set(kdd.COLUMNS):
        raise InputError(
            f"the bundle {bundle.name} needs features that the data lacks: {', '.join(missing)}. "
            "If an earlier version's `extract` wrote the data, extract the captures again, "
            "or `train` a bundle on it as it is"
        )
    verdicts, confidence = bundle.bind(dataset.columns, "the data lacks").judge(dataset.X)
    return np.array(bundle.classes)[verdicts], confidence


def evaluate(bundle: Bundle, dataset: Dataset, required: float = REQUIRED_ACCURACY) -> Evaluation:
    verdicts, classes = classify(bundle, dataset)[0], bundle.classes
    weights = unit_weights(dataset.weights, len(dataset))
    attack, flagged = dataset.labels != NORMAL, verdicts != NORMAL
    called = {name: verdicts == name for name in classes}
    members = {name: rows for name in CLASSES if (rows := dataset.labels == name).any()}

    def figures(rows: Array, name: str) -> ClassFigures:
        count, share = int(rows.sum()), _share(weights @ (rows & flagged), weights[rows].sum())
        if name not in called:
            return ClassFigures(count, share, None, None)
        named = rates(rows, called[name], weights)
        return ClassFigures(count, share, named.tpr, named.precision)

    acceptance = {
        NORMAL: acceptance_test((~attack & ~flagged).sum(), (~attack).sum(), required),
        ATTACK: acceptance_test((attack & flagged).sum(), attack.sum(), required),
    }
    kinds = [str(kind) for kind in np.unique(dataset.kinds) if kind not in CLASSES]
    return Evaluation(
        **msgspec.structs.asdict(rates(attack, flagged, weights)),
        rows=len(dataset),
        weighted=dataset.weights is not None,
        categories={name: figures(rows, name) for name, rows in members.items()},
        kinds={kind: figures(dataset.kinds == kind, kind) for kind in kinds},
        confusion={
            true: {name: int((rows & called[name]).sum()) for name in classes}
            for true, rows in members.items()
        },
        acceptance=acceptance,
        accepted=all(test.accepted for test in acceptance.values()),
    )
