"""Completed traffic with an address or a domain that is on one of the user's lists."""

from cloudidsd.incidents.kind import compromise_kind

KINDS = {
    "listed_peer": compromise_kind(
        "Traffic with a listed peer", "T1071", 1_900_514, zeek_logs=("conn", "dns"), low_is_noise=True
    )
}


def detectors() -> list[object]:
    from cloudidsd.detect.listed_peer.detector import ListDetector

    return [ListDetector()]
