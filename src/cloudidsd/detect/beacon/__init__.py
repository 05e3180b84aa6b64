"""Regular check-ins with a controller, in new connections or inside one."""

from typing import TYPE_CHECKING

from cloudidsd.incidents.incident import Priority
from cloudidsd.incidents.kind import compromise_kind
from cloudidsd.incidents.minimum import Minimum

if TYPE_CHECKING:
    from cloudidsd.features.catalog import Feature

LEAST_CHECK_INS = Minimum("beacon_check_ins", 12)
KINDS = {
    "beacon": compromise_kind(
        "Regular check-ins", "T1071", 1_900_501, priority=Priority.LOW, zeek_logs=("conn",)
    )
}


def detectors() -> list[object]:
    from cloudidsd.detect.beacon.detector import BeaconDetector

    return [BeaconDetector()]


def features() -> "tuple[Feature, ...]":
    from cloudidsd.detect.beacon.detector import BeaconDetector

    return BeaconDetector.features
