"""A client that looks for paths."""

import msgspec

from cloudidsd.detect.web import paths
from cloudidsd.detect.web.detector import WebActivity, WebDetector
from cloudidsd.detect.web.probe_counts import COUNTING, PATHS, REDIRECTED, REFUSED
from cloudidsd.incidents import wording
from cloudidsd.incidents.activity import Summary
from cloudidsd.incidents.incident import Priority
from cloudidsd.incidents.observation import Observation


class ProbeDetails(msgspec.Struct, omit_defaults=True):
    paths: int
    served_file: str = ""


class ProbeDetector(WebDetector):
    counting, main_kind = COUNTING, "web_probe"

    def new_activity(self) -> "Probing":
        return Probing()


class Probing(WebActivity):
    totals = ("vain", "refused")

    def restart(self) -> None:
        super().restart()
        self._served: Observation | None = None

    def _count(self, seen: Observation) -> int:
        counts, secret = seen.about("counts"), seen.about("secret").partition(b"\0")[0]
        # Where most made-up paths are served, so is the name of any file.
        is_choosy = counts[REFUSED] + counts[REDIRECTED] >= counts[PATHS] / 2
        if secret and is_choosy and not self._served:
            self._served = seen
        return super()._count(seen)

    @property
    def is_urgent(self) -> bool:
        return bool(self._served and self.incident and self.incident.priority is not Priority.HIGH)

    def summary(self) -> Summary:
        priority, advice = self.priority_and_advice()
        refused = wording.share(self.total("refused") / max(self.strength, 1))
        explanation = (
            f"{self.attacker} asked {self.where} in vain for "
            f"{wording.counted(self.strength, 'different path')} in {wording.span(self.duration)}; "
            f"{refused} got an error, and any others a redirect or a stock page."
        )
        file = ""
        if served := self._served:
            file, size = paths.shown(served.about("secret").partition(b"\0")[0]), served.about("secret_size")
            explanation += f" It was served {file}" + (f" ({wording.size(size)})." if size > 0 else ".")
        return Summary(
            kind="web_probe",
            explanation=explanation + advice,
            connections=self.strength,
            packets=0,
            targets=len(self.targets),
            priority=Priority.HIGH if served else priority,
            details=ProbeDetails(self.strength, file),
            witness=self.latest,
            bundle=COUNTING.bundle,
            drivers=self.latest.drivers,
        )
