"""A large transfer to a peer that never got one."""

from cloudidsd.incidents.incident import Priority
from cloudidsd.incidents.kind import Stage, compromise_kind
from cloudidsd.incidents.minimum import Minimum

LEAST_MEGABYTES = Minimum("exfiltration_megabytes", 50)
KINDS = {
    "exfiltration": compromise_kind(
        "Large upload", "T1048", 1_900_505, priority=Priority.MEDIUM, zeek_logs=("conn",), stage=Stage.HARM
    )
}


def detectors() -> list[object]:
    from cloudidsd.detect.exfiltration.detector import ExfiltrationDetector

    return [ExfiltrationDetector()]
