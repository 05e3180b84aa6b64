"""Port scans and host sweeps, grouped by source."""

from functools import partial

from cloudidsd.incidents.incident import Priority
from cloudidsd.incidents.kind import Kind
from cloudidsd.incidents.minimum import Minimum

SCAN_MISSES = Minimum("scan_misses", 12)
"""Distinct endpoints that a source must have tried in vain, at one sensor or over a fleet."""
_PORTS_PER_HOST_OF_A_SCAN = 5

_PROBE = partial(Kind, category="probe", classification="Detection of a Network Scan", trust_cost=0.3)
KINDS = {
    "port_scan": _PROBE("Port scan", "T1046", 1_900_101, priority=Priority.LOW),
    "host_sweep": _PROBE("Host sweep", "T1595.001", 1_900_102, priority=Priority.LOW),
}


def kind_of_scan(misses: int, hosts: int, ports: int) -> str:
    is_port_scan = min(ports, misses / hosts) >= _PORTS_PER_HOST_OF_A_SCAN or hosts < SCAN_MISSES.default / 2
    return "port_scan" if is_port_scan else "host_sweep"


def detectors() -> list[object]:
    from cloudidsd.detect.scan.detector import ScanDetector

    return [ScanDetector()]
