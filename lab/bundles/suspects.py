"""The harmless rows that a bundle suspects most. One makes a false alarm, and an even sample lacks it."""

from collections.abc import Iterator

import numpy as np

from cloudidsd.detect.registry import with_thresholds
from cloudidsd.jit import Array
from cloudidsd.model.bundle import Bundle


class Suspects:
    def __init__(self, bundle: Bundle, most: int, least_probability: float = 0) -> None:
        self._scorer, self._classes = bundle.bind(), bundle.classes
        self._most, self._least_probability = most, least_probability

    def among(self, features: Array, is_harmless: Array) -> Iterator[tuple[Array, float]]:
        """For each category: a mask of them, and the highest probability."""
        for category, detector in with_thresholds().items():
            rows = np.flatnonzero(is_harmless & detector.has_enough_evidence(features))
            suspicion = self._scorer.score(features[rows])[:, self._classes.index(category)]
            worst = np.argsort(-suspicion)[: self._most]
            mask = np.zeros(len(features), bool)
            mask[rows[worst]] = suspicion[worst] >= self._least_probability
            yield mask, float(suspicion.max(initial=0))
