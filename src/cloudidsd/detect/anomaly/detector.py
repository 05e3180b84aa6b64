"""Only a bundle's word stands behind these, so it must say so several times."""

from cloudidsd.incidents.detector import SnapshotDetector
from cloudidsd.incidents.observation import Observation
from cloudidsd.incidents.repeats import Repeats

_LEAST = 5
_SEEN = "{attacker} was seen {count} in {span} using {service} on {target} in a way "


class AnomalyDetector(SnapshotDetector):
    label = main_kind = "anomaly"
    is_fallback = True

    def new_activity(self) -> Repeats:
        return Repeats(self.main_kind, _LEAST, "time", _SEEN + "unlike anything that this site has shown.")


class PrivilegeDetector(SnapshotDetector):
    label, main_kind = "u2r", "privilege_escalation"

    def new_activity(self) -> Repeats:
        return Repeats(self.main_kind, _LEAST, "time", _SEEN + "like known attacks.")

    def defers(self, seen: Observation, is_open: bool) -> bool:
        return False
