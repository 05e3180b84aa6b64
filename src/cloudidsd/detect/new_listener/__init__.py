"""A port that serves an outsider, and had served nobody."""

from cloudidsd.incidents.incident import Priority
from cloudidsd.incidents.kind import compromise_kind

KINDS = {
    "new_listener": compromise_kind(
        "New listening port",
        "T1571",
        1_900_504,
        priority=Priority.LOW,
        zeek_logs=("conn",),
        host_is_target=True,
    )
}


def detectors() -> list[object]:
    from cloudidsd.detect.new_listener.detector import ListenerDetector

    return [ListenerDetector()]
