"""A threshold for each category, from captures that the trees have not seen."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from cloudidsd.detect.registry import with_thresholds
from cloudidsd.jit import Array
from cloudidsd.model.bundle import Bundle
from cloudidsd.training.captures import roles
from lab.bundles.corpus import Example, folds

_FOLDS = 3
_CANDIDATES = np.round(1 / (1 + np.exp(-np.linspace(0, 2.2, 23))), 3)  # 0.5 to 0.9
_FALSE_ALARM_COST, _DELAY_COST = 4, 0.25  # in misses
_PROMPTLY = 3  # snapshots that have enough evidence
# Other people's networks are what the bundle is for, and there are far fewer captures of them.
_PUBLIC_WEIGHT = 4
_SOFTNESS = 0.3  # in log-odds: a capture that only just passes counts as partly wrong


def choose_thresholds(
    examples: Sequence[Example], train: Callable[[Sequence[Example]], Bundle]
) -> tuple[dict[str, float], float]:
    """Returns them with their cost, in misses."""
    costs: dict[str, Array] = defaultdict(lambda: np.zeros(len(_CANDIDATES)))
    for seen, unseen in folds(examples, _FOLDS):
        bundle = train(seen)
        scorer = bundle.bind()
        for example in unseen:
            weight = 1 if example.is_from_lab else _PUBLIC_WEIGHT
            features = example.snapshots.features
            for category, probabilities in zip(bundle.classes, scorer.score(features).T, strict=True):
                if detector := with_thresholds().get(category):
                    costs[category] += weight * _cost(
                        example, category, probabilities * detector.has_enough_evidence(features)
                    )
    thresholds = {category: _middle_of_the_best(cost) for category, cost in costs.items()}
    return thresholds, round(sum(float(cost.min()) for cost in costs.values()), 1)


def _middle_of_the_best(cost: Array) -> float:
    """The cost is nearly flat around its least, and chance decides where exactly that lies."""
    merit = np.exp((cost.min() - cost) / _FALSE_ALARM_COST)
    return float(_CANDIDATES[round(np.average(np.arange(len(cost)), weights=merit))])


def _cost(example: Example, category: str, probabilities: Array) -> Array:
    """For each candidate threshold."""
    if not example.capture.attacks:
        # One that no threshold would silence says nothing about where to put it.
        is_hopeless = probabilities.max(initial=0) >= _CANDIDATES[-1]
        return _FALSE_ALARM_COST * np.maximum(_passes(probabilities), is_hopeless)
    cost = np.zeros(len(_CANDIDATES))
    for attack in example.capture.attacks:
        if attack.category == category and not attack.has_twin:
            by_attacker, on_victim, _ = roles(attack, example.snapshots)
            evidence = probabilities[by_attacker & on_victim & (probabilities > 0)]
            found = _passes(evidence)
            cost += 1 - found + _DELAY_COST * (found - _passes(evidence[:_PROMPTLY]))
    return cost


def _passes(probabilities: Array) -> Array:
    peak = np.clip(float(probabilities.max(initial=0)), 1e-6, 1 - 1e-6)
    margin = np.log(peak / (1 - peak)) - np.log(_CANDIDATES / (1 - _CANDIDATES))
    return 1 / (1 + np.exp(-margin / _SOFTNESS))
