"""Work for a mining pool: its login where that is in clear, and else its rhythm."""

from typing import TYPE_CHECKING

from cloudidsd.incidents.incident import Priority
from cloudidsd.incidents.kind import Stage, compromise_kind

if TYPE_CHECKING:
    from cloudidsd.features.catalog import Feature

KINDS = {
    "mining": compromise_kind(
        "Cryptocurrency mining", "T1496", 1_900_503, priority=Priority.HIGH, stage=Stage.HARM
    )
}


def detectors() -> list[object]:
    from cloudidsd.detect.mining.detector import MiningDetector

    return [MiningDetector()]


def features() -> "tuple[Feature, ...]":
    from cloudidsd.detect.mining.detector import MiningDetector

    return MiningDetector.features
