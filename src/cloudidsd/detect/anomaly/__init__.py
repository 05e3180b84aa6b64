"""What a bundle flags in one source, and is no scan, flood or guessing."""

from functools import partial

from cloudidsd.incidents.incident import Priority
from cloudidsd.incidents.kind import Kind

_U2R = partial(Kind, category="u2r", classification="Attempted Administrator Privilege Gain", trust_cost=0.8)
KINDS = {
    "privilege_escalation": _U2R("Privilege escalation", "T1068", 1_900_301, priority=Priority.HIGH),
    "anomaly": Kind("Unusual behaviour", "", 1_900_401, category="anomaly"),
}


def detectors() -> list[object]:
    from cloudidsd.detect.anomaly.detector import AnomalyDetector, PrivilegeDetector

    return [AnomalyDetector(), PrivilegeDetector()]
