"""A bundle's verdicts on snapshots, by category."""

import numpy as np

from cloudidsd.detect.floors import FLOORS, is_eventful
from cloudidsd.detect.floors.rows import dominates_target, is_malformed
from cloudidsd.detect.floors.scans import is_no_spray
from cloudidsd.detect.kinds import CATEGORIES
from cloudidsd.detect.proof import unforgeable
from cloudidsd.features.catalog import COLUMN, FEATURE_NAMES
from cloudidsd.jit import Array
from cloudidsd.model.bundle import Bundle
from cloudidsd.model.scorer import ATTACK

VERDICTS = ("normal", *CATEGORIES)
NORMAL, DOS, PROBE, ANOMALY = map(VERDICTS.index, ("normal", "dos", "probe", "anomaly"))
_DRIVERS = 4


class Judge:
    def __init__(self, bundle: Bundle) -> None:
        self.bundle_name = bundle.name
        self._scorer = bundle.bind()
        self._thresholds = np.array([np.inf, *bundle.thresholds[1:]], np.float32)
        # A bundle that only says "attack" speaks for every category that has a floor.
        unspecified = dict.fromkeys(FLOORS, bundle.classes.index(ATTACK)) if ATTACK in bundle.classes else {}
        self._class_of = unspecified | {
            name: bundle.classes.index(name) for name in CATEGORIES if name in bundle.classes
        }
        self._needs_floor = set(self._class_of) <= set(FLOORS)

    def warm_up(self) -> None:
        self._scorer.warm_up()

    def verdicts(self, features: Array) -> tuple[Array, Array]:
        """For each row, a position in VERDICTS and the confidence that it is not normal."""
        verdicts, confidence = np.zeros(len(features), np.int8), np.zeros(len(features), np.float32)
        rows = np.flatnonzero(is_eventful(features)) if self._needs_floor else np.arange(len(features))
        if len(rows):
            probabilities = self._scorer.score(features[rows])
            confidence[rows] = 1 - probabilities[:, NORMAL]
            probabilities *= probabilities >= self._thresholds
            if (flagged := probabilities.any(axis=1)).any():
                verdicts[rows[flagged]] = self._choose(features[rows[flagged]], probabilities[flagged])
        if (malformed := is_malformed(features)).any():
            verdicts[malformed], confidence[malformed] = DOS, 1
        return verdicts, confidence

    def _choose(self, features: Array, probabilities: Array) -> Array:
        """The likeliest category whose floor is reached. A tie goes to the more particular one."""
        merit = np.zeros((len(VERDICTS), len(features)), np.float32)
        for category, column in self._class_of.items():
            if probabilities[:, column].any():
                is_possible = FLOORS[category](features) if category in FLOORS else True
                merit[VERDICTS.index(category)] = probabilities[:, column] * is_possible
        if "probe" in self._class_of and merit[DOS].any():
            merit[PROBE] = np.maximum(merit[PROBE], merit[DOS] * is_no_spray(features))
        # A scanner is a scanner, even while others flood its target.
        merit[DOS, (merit[PROBE] >= merit[DOS]) | ((merit[PROBE] > 0) & ~dominates_target(features))] = 0
        merit[ANOMALY, merit[:ANOMALY].any(axis=0)] = 0
        choice: Array = merit.argmax(axis=0)
        return choice

    def stands_alone(self, row: Array) -> bool:
        """Whether the row would be flagged on its channel's evidence alone."""
        return bool(self.verdicts(unforgeable(row)[None])[0][0] != NORMAL)

    def drivers(self, row: Array) -> dict[str, float]:
        """The features that did most for this row's verdict, with their values."""
        if is_malformed(row[None])[0]:
            columns = [COLUMN[name] for name in ("land", "wrong_fragment") if row[COLUMN[name]]]
        else:
            verdict = self.verdicts(row[None])[0][0]
            # That a count is 0 tells an operator little.
            weights = self._scorer.explain(row, self._class_of[VERDICTS[verdict]]) * (row != 0)
            strongest = np.argsort(-weights, kind="stable")[:_DRIVERS]
            columns = [column for column in strongest if weights[column] > 0]
        return {FEATURE_NAMES[column]: round(float(row[column]), 2) for column in columns}
