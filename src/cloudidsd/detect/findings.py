"""What the pipeline makes of one batch of frames."""

from dataclasses import dataclass

from cloudidsd.detect.incident import Update
from cloudidsd.features.snapshots import Snapshots
from cloudidsd.jit import Array


@dataclass(frozen=True, slots=True)
class Verdicts:
    """Judged snapshots. The arrays belong to the receiver, and have one entry for each snapshot."""

    snapshots: Snapshots
    category: Array
    """int8: 0 for normal, else 1 + a position in `kinds.CATEGORIES`."""
    confidence: Array
    """float32: the bundle's probability that the snapshot is not normal."""
    incident: Array
    """uint64: the id, read as hex, of the open incident whose parties the snapshot involves; else 0."""


@dataclass(frozen=True, slots=True)
class Findings:
    updates: list[Update]
    verdicts: list[Verdicts]
