"""What HTTP requests show: probing for paths, guessing at logins, and floods that read their replies.

Each of the three counts requests in a table, and asks its own bundle about the rows with enough evidence.
"""

from typing import TYPE_CHECKING

from cloudidsd.incidents.incident import Priority
from cloudidsd.incidents.kind import Kind
from cloudidsd.incidents.minimum import Minimum

if TYPE_CHECKING:
    from cloudidsd.features.catalog import Feature

PROBED_PATHS = Minimum("web_probe_paths", 10)
WEB_GUESSES = Minimum("web_guesses", 10)
FLOOD_REQUESTS = Minimum("flood_requests", 100)

KINDS = {
    "web_probe": Kind(
        "Probing of a web site",
        "T1595.003",
        1_900_110,
        category="probe",
        classification="Attempted Information Leak",
        trust_cost=0.3,
        priority=Priority.LOW,
        zeek_logs=("http",),
    )
}


def detectors() -> list[object]:
    from cloudidsd.detect.web import floods, guessing, probing

    return [probing.ProbeDetector(), guessing.LoginDetector(), floods.RequestFloodDetector()]


def features() -> "list[Feature]":
    from cloudidsd.detect.web import flood_counts, guess_counts, probe_counts

    return [*probe_counts.FEATURES, *guess_counts.FEATURES, *flood_counts.FEATURES]
