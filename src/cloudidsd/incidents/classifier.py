"""A bundle's probabilities and the detections' thresholds, as one verdict for each snapshot."""

from collections.abc import Sequence

import numpy as np

from cloudidsd.features.catalog import COLUMN, FEATURE_NAMES
from cloudidsd.incidents.detector import SnapshotDetector
from cloudidsd.incidents.minimum import NONE_RAISED, Raised
from cloudidsd.incidents.proof import unforgeable
from cloudidsd.jit import Array
from cloudidsd.model.bundle import Bundle
from cloudidsd.model.scorer import ATTACK


class SnapshotClassifier:
    """A verdict is 0 for normal, or else 1 + a position in `detectors`."""

    def __init__(
        self, bundle: Bundle, detectors: Sequence[SnapshotDetector], raised: Raised = NONE_RAISED
    ) -> None:
        self.bundle_name, self.detectors, self._raised = bundle.name, detectors, raised
        self._scorer = bundle.bind()
        self._thresholds = np.array([np.inf, *bundle.thresholds[1:]], np.float32)
        self._columns: dict[int, int] = {}
        for verdict, detector in enumerate(detectors, 1):
            # A bundle that only says "attack" speaks for every detection that has thresholds.
            labels = (detector.label, ATTACK) if detector.least_counts else (detector.label,)
            if label := next((each for each in labels if each in bundle.classes), None):
                self._columns[verdict] = bundle.classes.index(label)
        counts = [detectors[verdict - 1].least_counts for verdict in self._columns]
        self._scores_all = not all(counts)
        self._counted = [COLUMN[name] for each in counts for name in each]
        self._least = np.array([least for each in counts for least in each.values()], np.float32)
        self._facts = {COLUMN[name]: n for n, each in enumerate(detectors, 1) for name in each.facts}

    def warm_up(self) -> None:
        self._scorer.warm_up()

    def verdicts(self, features: Array) -> tuple[Array, Array]:
        """For each row, its verdict and the confidence that it is not normal."""
        verdicts, confidence = np.zeros(len(features), np.int8), np.zeros(len(features), np.float32)
        rows = np.flatnonzero((features[:, self._counted] >= self._least).any(axis=1) | self._scores_all)
        if len(rows):
            probabilities = self._scorer.score(features[rows])
            confidence[rows] = 1 - probabilities[:, 0]
            probabilities *= probabilities >= self._thresholds
            if (flagged := probabilities.any(axis=1)).any():
                verdicts[rows[flagged]] = self._choose(features[rows[flagged]], probabilities[flagged])
        for column, verdict in self._facts.items():
            if (holds := features[:, column] > 0).any():
                verdicts[holds], confidence[holds] = verdict, 1
        return verdicts, confidence

    def _choose(self, features: Array, probabilities: Array) -> Array:
        """The likeliest class that has enough evidence."""
        merit = np.zeros((len(self.detectors) + 1, len(features)), np.float32)
        for verdict, column in self._columns.items():
            if probabilities[:, column].any():
                detector = self.detectors[verdict - 1]
                merit[verdict] = probabilities[:, column] * detector.has_enough_evidence(
                    features, self._raised
                )
                if detector.is_fallback:
                    merit[verdict] = np.minimum(merit[verdict], np.finfo(np.float32).tiny)
        choice: Array = merit.argmax(axis=0)
        best = merit.max(axis=0)
        for verdict in self._columns:
            if (contested := (choice != verdict) & (best > np.finfo(np.float32).tiny)).any():
                choice[contested & self.detectors[verdict - 1].prevails(features, merit[verdict], best)] = (
                    verdict
                )
        return choice

    def stands_alone(self, row: Array) -> bool:
        """Whether the row would be flagged on its channel's evidence alone."""
        return bool(self.verdicts(unforgeable(row)[None])[0][0])

    def drivers(self, row: Array, verdict: int) -> dict[str, float]:
        """The features that did most for this row's verdict, with their values."""
        columns = [column for column in self._facts if row.item(column)]
        if not columns and verdict in self._columns:
            columns = self._scorer.strongest(row, self._columns[verdict])
        return {FEATURE_NAMES[column]: round(row.item(column), 2) for column in columns}
