"""Password guessing, grouped by source, by the source's network, or by service."""

from functools import partial

from cloudidsd.incidents.incident import Priority
from cloudidsd.incidents.kind import Kind
from cloudidsd.incidents.minimum import Minimum

GUESSES = Minimum("guesses", 6)

_R2L = partial(Kind, category="r2l", classification="Attempted User Privilege Gain", trust_cost=0.6)
KINDS = {
    "brute_force": _R2L(
        "Password guessing", "T1110.001", 1_900_201, priority=Priority.LOW, zeek_logs=("ssh", "http")
    )
}


def detectors() -> list[object]:
    from cloudidsd.detect.guessing.detector import GuessingDetector

    return [GuessingDetector()]
