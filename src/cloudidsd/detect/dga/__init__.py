"""A host that tries made-up domains, in search of the one that its controller has registered."""

from typing import TYPE_CHECKING

from cloudidsd.incidents.kind import compromise_kind
from cloudidsd.incidents.minimum import Minimum

if TYPE_CHECKING:
    from cloudidsd.features.catalog import Feature

DOMAINS = Minimum("dga_domains", 10)
"""Distinct ones that look made up and do not exist."""

KINDS = {
    "dga": compromise_kind(
        "Generated domain names", "T1568.002", 1_900_512, zeek_logs=("dns",), is_relayed=True
    )
}


def detectors() -> list[object]:
    from cloudidsd.detect.dga.detector import DgaDetector

    return [DgaDetector()]


def features() -> "tuple[Feature, ...]":
    from cloudidsd.detect.dga.counts import FEATURES

    return FEATURES
