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

_TINY = float(np.finfo(np.float32).tiny)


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
        self._facts = {COLUMN[name]: n for n, each in enumerate(detectors, 1) for name in each.facts}
        signs = [(COLUMN[name], least) for each in counts for name, least in each.items()]
        signs += [(column, _TINY) for column in self._facts]
        self._counted = np.array([column for column, _ in signs], np.intp)
        self._least = np.array([least for _, least in signs], np.float32)

    def warm_up(self) -> None:
        self._scorer.warm_up()

    def verdicts(self, features: Array) -> tuple[Array, Array]:
        """For each row, its verdict and the confidence that it is not normal."""
        verdicts, confidence = np.zeros(len(features), np.int8), np.zeros(len(features), np.float32)
        is_suspect = (features.take(self._counted, axis=1) >= self._least).any(axis=1)
        if not len(rows := np.flatnonzero(is_suspect | self._scores_all)):
            return verdicts, confidence
        suspects = features if len(rows) == len(features) else features.take(rows, axis=0)
        probabilities = self._scorer.score(suspects)
        confidence[rows] = 1 - probabilities[:, 0]
        probabilities *= probabilities >= self._thresholds
        if len(flagged := np.flatnonzero(probabilities.any(axis=1))):
            verdicts[rows[flagged]] = self._choose(suspects.take(flagged, axis=0), probabilities[flagged])
        for column, verdict in self._facts.items():
            if len(holding := rows[suspects[:, column] > 0]):
                verdicts[holding], confidence[holding] = verdict, 1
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
                    merit[verdict] = np.minimum(merit[verdict], _TINY)
        choice: Array = merit.argmax(axis=0)
        best = merit.max(axis=0)
        for verdict in self._columns:
            if (contested := (choice != verdict) & (best > _TINY)).any():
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
