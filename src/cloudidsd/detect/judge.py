"""A bundle's verdicts on snapshots, by category."""

import numpy as np

from cloudidsd.detect.floors import FLOORS, is_malformed
from cloudidsd.detect.kinds import CATEGORIES
from cloudidsd.features.catalog import FEATURE_NAMES
from cloudidsd.jit import Array
from cloudidsd.model.bundle import Bundle

VERDICTS = ("normal", *CATEGORIES)
NORMAL = 0
_UNSPECIFIED = -1
_DRIVERS = 4


class Judge:
    def __init__(self, bundle: Bundle) -> None:
        self.bundle_name = bundle.name
        self._scorer = bundle.bind()
        self._verdict_of = np.array(
            [VERDICTS.index(name) if name in VERDICTS else _UNSPECIFIED for name in bundle.classes], np.int8
        )

    def warm_up(self) -> None:
        self._scorer.warm_up()

    def verdicts(self, features: Array) -> tuple[Array, Array]:
        """For each row, a position in VERDICTS and the confidence that it is not normal."""
        classes, confidence = self._scorer.judge(features)
        verdicts = self._verdict_of[classes]
        if len(flagged := np.flatnonzero(verdicts)):
            rows, claimed = features[flagged], verdicts[flagged]
            for category, reaches_floor in FLOORS.items():
                # A bundle that only says "attack" gets the first category whose floor is reached.
                verdict, reached = VERDICTS.index(category), reaches_floor(rows)
                claimed[(claimed == verdict) & ~reached] = NORMAL
                claimed[(claimed == _UNSPECIFIED) & reached] = verdict
            verdicts[flagged] = np.maximum(claimed, NORMAL)
        if (malformed := is_malformed(features)).any():
            verdicts[malformed], confidence[malformed] = VERDICTS.index("dos"), 1
        return verdicts, confidence

    def drivers(self, row: Array) -> dict[str, float]:
        """The features that did most for this row's verdict, with their values."""
        if is_malformed(row[None])[0]:
            columns = [FEATURE_NAMES.index(name) for name in ("land", "wrong_fragment")]
            columns = [column for column in columns if row[column]]
        else:
            classes, _ = self._scorer.judge(row[None])
            weights = self._scorer.explain(row, int(classes[0]))
            columns = [
                column for column in np.argsort(-weights, kind="stable")[:_DRIVERS] if weights[column] > 0
            ]
        return {FEATURE_NAMES[column]: round(float(row[column]), 2) for column in columns}
