"""Every detection in this package, and what they declare."""

import functools
import importlib
import pkgutil
from typing import TYPE_CHECKING

from cloudidsd import detect
from cloudidsd.incidents.kind import Kind
from cloudidsd.incidents.minimum import Minimum

if TYPE_CHECKING:
    from cloudidsd.features.catalog import Feature
    from cloudidsd.incidents.detector import Detector, SnapshotDetector

_NAMES = sorted(f"{detect.__name__}.{each.name}" for each in pkgutil.iter_modules(detect.__path__))
_DETECTIONS = [importlib.import_module(name) for name in _NAMES if name != __name__]
_UNKNOWN_SIGNATURE = 1_900_401

_DECLARED = [pair for each in _DETECTIONS for pair in each.KINDS.items()]
KINDS: dict[str, Kind] = dict(sorted(_DECLARED, key=lambda pair: pair[1].signature_id))
CATEGORIES = tuple(dict.fromkeys(kind.category for kind in KINDS.values()))
MINIMUMS = [one for each in _DETECTIONS for one in vars(each).values() if isinstance(one, Minimum)]


def kind_of(name: str) -> Kind:
    """A stored kind may be one that this version does not know."""
    return KINDS.get(name) or Kind(name, "", _UNKNOWN_SIGNATURE, category="anomaly")


@functools.cache
def snapshot_detectors() -> "tuple[SnapshotDetector, ...]":
    """They keep no state, so pipelines and training share them. Of two equal verdicts the earlier wins."""
    from cloudidsd.incidents.detector import SnapshotDetector

    found = [one for each in _DETECTIONS for one in each.detectors() if isinstance(one, SnapshotDetector)]
    return tuple(sorted(found, key=lambda detector: (detector.is_fallback, detector.label)))


def record_detectors() -> "list[Detector]":
    """Those that read connection records, exchanges or both. Each pipeline gets its own."""
    from cloudidsd.incidents.detector import SnapshotDetector

    found = [one for each in _DETECTIONS for one in each.detectors()]
    return [one for one in found if not isinstance(one, SnapshotDetector)]


def own_features() -> "list[Feature]":
    """The columns that the detections' own bundles read."""
    return [feature for each in _DETECTIONS if hasattr(each, "features") for feature in each.features()]


def verdict_names() -> tuple[str, ...]:
    return ("normal", *(each.label for each in snapshot_detectors()))


def with_thresholds() -> "dict[str, SnapshotDetector]":
    """By the bundle's class."""
    return {each.label: each for each in snapshot_detectors() if each.least_counts}
