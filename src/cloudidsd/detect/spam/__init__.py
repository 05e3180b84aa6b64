"""Mail to far more servers than the host ever sent to."""

from cloudidsd.incidents.incident import Priority
from cloudidsd.incidents.kind import Stage, compromise_kind
from cloudidsd.incidents.minimum import Minimum

LEAST_SERVERS = Minimum("spam_servers", 20)
KINDS = {
    "spam": compromise_kind(
        "Mass mailing", "T1496", 1_900_506, priority=Priority.MEDIUM, zeek_logs=("conn",), stage=Stage.HARM
    )
}


def detectors() -> list[object]:
    from cloudidsd.detect.spam.detector import SpamDetector

    return [SpamDetector()]
