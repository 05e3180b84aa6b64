"""A resolver, port or volume that the host never used, or a name for the metadata service."""

from cloudidsd.incidents.incident import Priority
from cloudidsd.incidents.kind import compromise_kind
from cloudidsd.incidents.minimum import Minimum

LEAST_MEGABYTES = Minimum("unusual_megabytes", 500)
KINDS = {
    "unusual_outbound": compromise_kind(
        "Unusual outgoing traffic", "T1071", 1_900_507, priority=Priority.LOW, zeek_logs=("conn",)
    )
}


def detectors() -> list[object]:
    from cloudidsd.detect.unusual_outbound.detector import UnusualDetector

    return [UnusualDetector()]
