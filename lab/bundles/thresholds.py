"""A threshold for each category, from captures that the trees have not seen."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from cloudidsd.detect.floors import FLOORS
from cloudidsd.jit import Array
from cloudidsd.model.bundle import Bundle
from cloudidsd.training.captures import roles
from lab.bundles.corpus import Example, folds

_FOLDS = 3
_CANDIDATES = np.round(1 / (1 + np.exp(-np.linspace(0, 3, 31))), 3)  # 0.5 to 0.95
_FALSE_ALARM_COST = 4
# Other people's networks are what the bundle is for, and there are far fewer captures of them.
_PUBLIC_WEIGHT = 4
_SOFTNESS = 0.3  # in log-odds: a capture that only just passes counts as partly wrong


def choose_thresholds(
    examples: Sequence[Example], train: Callable[[Sequence[Example]], Bundle]
) -> tuple[dict[str, float], float]:
    """Returns them with their cost: about the misses, plus four times the false alarms."""
    costs: dict[str, Array] = defaultdict(lambda: np.zeros(len(_CANDIDATES)))
    for seen, unseen in folds(examples, _FOLDS):
        bundle = train(seen)
        scorer = bundle.bind()
        for example in unseen:
            weight = 1 if example.is_from_lab else _PUBLIC_WEIGHT
            features = example.snapshots.features
            for category, probabilities in zip(bundle.classes, scorer.score(features).T, strict=True):
                if category in FLOORS:
                    costs[category] += weight * _cost(
                        example, category, probabilities * FLOORS[category](features)
                    )
    thresholds = {category: float(_CANDIDATES[cost.argmin()]) for category, cost in costs.items()}
    return thresholds, round(sum(float(cost.min()) for cost in costs.values()), 1)


def _cost(example: Example, category: str, probabilities: Array) -> Array:
    """For each candidate threshold."""
    if not example.capture.attacks:
        return _FALSE_ALARM_COST * _passes(probabilities)
    cost = np.zeros(len(_CANDIDATES))
    for attack in example.capture.attacks:
        if attack.category == category and not attack.has_twin:
            by_attacker, on_victim, _ = roles(attack, example.snapshots)
            cost += 1 - _passes(probabilities[by_attacker & on_victim])
    return cost


def _passes(probabilities: Array) -> Array:
    peak = np.clip(float(probabilities.max(initial=0)), 1e-6, 1 - 1e-6)
    margin = np.log(peak / (1 - peak)) - np.log(_CANDIDATES / (1 - _CANDIDATES))
    return 1 / (1 + np.exp(-margin / _SOFTNESS))
