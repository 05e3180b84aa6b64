"""From examples of behaviour to a bundle, and how it does on others."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cloudidsd.features.catalog import Feature
from cloudidsd.jit import Array
from cloudidsd.model.bundle import Bundle
from cloudidsd.model.own import OwnModel
from cloudidsd.model.scorer import NORMAL
from cloudidsd.training.classifiers.against_rest import BoostedForest
from cloudidsd.training.dataset import Dataset
from cloudidsd.training.selectors.alo import AntLionSelector
from cloudidsd.training.train import train
from lab.bundles.recipe import CUT_OFF, with_cut_off

MORE, LESS, EITHER = 1, -1, 0


@dataclass(frozen=True)
class Example:
    """One party's doings."""

    scenario: str
    label: str
    """"normal", or a class of attack."""
    rows: Array
    """What the detection would ask its model about it, from first to last. There may be none."""


@dataclass(frozen=True)
class Recipe:
    features: tuple[Feature, ...]
    evidence: Mapping[str, Mapping[str, int]]
    """For each class, the features that it may read, and whether MORE, LESS or EITHER is suspicious."""
    examples: Callable[[bool], Iterable[Example]]
    """Those to train on or, given True, those held out: other seeds and, where possible, other tools."""
    sources: tuple[str, ...] = ()
    credits: tuple[str, ...] = ()
    feature_price: float = 0.0
    """The error that a feature must save to be kept. If negative, what it must cost to be dropped."""


def make(name: str, recipe: Recipe) -> Bundle:
    forest = BoostedForest(
        trees=60,
        depth=5,
        monotonic=recipe.evidence,
        only={label: list(features) for label, features in recipe.evidence.items()},
        feature_share=0.5,
        bins=127,
    )
    selector = AntLionSelector(evaluations=60, max_share=1.0, feature_price=recipe.feature_price)
    rows = _dataset(recipe, [each for each in recipe.examples(False) if len(each.rows)])
    return with_cut_off(train(rows, selector, forest, name=name, jobs=1), CUT_OFF)


def _dataset(recipe: Recipe, examples: Sequence[Example]) -> Dataset:
    """Each example weighs the same, however long it went on."""
    sizes = [len(each.rows) for each in examples]
    return Dataset(
        np.concatenate([each.rows for each in examples]),
        tuple(feature.name for feature in recipe.features),
        {feature.name: feature.values for feature in recipe.features if feature.values},
        np.repeat([each.label for each in examples], sizes),
        fine_labels=np.repeat([each.scenario for each in examples], sizes),
        weights=np.repeat([1 / size for size in sizes], sizes),
        groups=np.repeat(np.arange(len(examples)), sizes),
        sources=recipe.sources,
        credits=recipe.credits,
    )


def score(model: OwnModel, examples: Iterable[Example]) -> dict[tuple[str, str], list[bool]]:
    """By label and scenario, whether each example is right: no row is flagged, or some row as its class."""
    results = defaultdict(list)
    for each in examples:
        found = {model.classes[n] for n in model.judge(each.rows)[0] if n} if len(each.rows) else set()
        results[each.label, each.scenario].append(not found if each.label == NORMAL else each.label in found)
    return dict(sorted(results.items()))
