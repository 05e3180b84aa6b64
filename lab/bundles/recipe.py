"""How the shipped bundles are trained."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from cloudidsd.features.catalog import FEATURE_NAMES, KDD_WINDOW_NAMES
from cloudidsd.model.bundle import Bundle
from cloudidsd.model.scorer import NORMAL
from cloudidsd.training.captures import Sort, sample_of, stack
from cloudidsd.training.classifiers.against_rest import BoostedForest
from cloudidsd.training.dataset import Dataset
from cloudidsd.training.sampling import subsample
from cloudidsd.training.train import train
from lab.bundles.corpus import Example
from lab.bundles.directions import DIRECTIONS
from lab.bundles.selection import FALSE_ALARM_COST, select
from lab.bundles.suspects import Suspects

Selection = Mapping[str, Sequence[str]]
"""Each category's features."""
SELECTION = "features_by_category"

CUT_OFF = FALSE_ALARM_COST / (1 + FALSE_ALARM_COST)
"""Where an alarm begins to pay. A fitted one would move from rebuild to rebuild."""
PAPERS = {
    "alo-nb": ("alo", "nb"),
    "lvq-dt": ("lvq", DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=200)),
    "kmeans-elm": ("none", "kmeans-elm"),
}
NAMES = ("default", *PAPERS)
_DRAFTS, _DRAFT_TREES, _DRAFT_ROWS, _FINAL_ROWS = 2, 40, 120_000, 400_000
_DOUBTFUL, _NEAR_MISSES = 0.1, 20


def forest(selection: Selection | None = None) -> BoostedForest:
    return BoostedForest(
        trees=120, depth=7, monotonic=DIRECTIONS, only=selection, feature_share=0.15, bins=127
    )


def choose_features(examples: Sequence[Example], shipped: Selection, seed: int = 0) -> Selection:
    rows = _rows(examples)
    chosen = {
        category: select(rows, category, forest(), shipped.get(category, ()), seed).support_
        for category in DIRECTIONS
    }
    return {category: np.array(rows.features)[mask].tolist() for category, mask in chosen.items()}


def make(name: str, examples: Sequence[Example], selection: Selection, seed: int = 0) -> Bundle:
    """The papers' bundles have selectors of their own."""
    examples = [each for each in examples if "-NC" not in each.capture.cells.get("licence", "")]
    rows = _rows(examples)
    if name in PAPERS:
        rows = _sample(rows, _FINAL_ROWS).select([n for n in FEATURE_NAMES if n not in KDD_WINDOW_NAMES])
        return with_cut_off(train(rows, *PAPERS[name], name=name, seed=seed, jobs=1), CUT_OFF)
    chosen = [name for name in FEATURE_NAMES if any(name in each for each in selection.values())]
    for _ in range(_DRAFTS):
        light = forest(selection).set_params(trees=_DRAFT_TREES, learning_rate=0.4)
        draft = train(_sample(rows, _DRAFT_ROWS).select(chosen), "none", light, seed=seed)
        suspects = Suspects(draft, _NEAR_MISSES, _DOUBTFUL)
        rows = stack([rows, *(_near_misses(each, suspects) for each in examples)], rows.sources, rows.credits)
    bundle = train(_sample(rows, _FINAL_ROWS).select(chosen), "none", forest(selection), name=name, seed=seed)
    provenance = bundle.provenance | {"selector": "alo", SELECTION: selection}
    return with_cut_off(bundle.replace(provenance=provenance), CUT_OFF)


def with_cut_off(bundle: Bundle, cut_off: float) -> Bundle:
    return bundle.replace(thresholds=[bundle.thresholds[0], *(cut_off for _ in bundle.classes[1:])])


def _near_misses(example: Example, suspects: Suspects) -> Dataset:
    features = example.snapshots.features
    sorts = [Sort(NORMAL, NORMAL, *each) for each in suspects.among(features, example.is_harmless)]
    return sample_of(sorts, features, example.fold_key)


def _sample(rows: Dataset, size: int) -> Dataset:
    drawn, weights = subsample(rows.labels, rows.weights, size, np.random.RandomState(0))
    return dataclasses.replace(rows.take(drawn), weights=weights)


def _rows(examples: Sequence[Example]) -> Dataset:
    publishers = sorted({each.capture.cells["repo"] for each in examples if "repo" in each.capture.cells})
    clips = sum(each.is_simulated for each in examples)
    recordings = sum(each.is_from_lab for each in examples) - clips
    public = len(examples) - recordings - clips
    return stack(
        [each.rows for each in examples],
        sources=(f"{recordings} lab recordings", f"{clips} simulated clips", f"{public} public captures"),
        credits=tuple(f"captures published at github.com/{repository}" for repository in publishers),
    )
