"""One host's search through generated domains."""

from collections.abc import Hashable

import msgspec

from cloudidsd.detect.dga.counts import COUNTING
from cloudidsd.incidents import wording
from cloudidsd.incidents.activity import Summary
from cloudidsd.incidents.counting.detector import CountedActivity
from cloudidsd.incidents.counting.lookups import LookupDetector
from cloudidsd.incidents.observation import Observation
from cloudidsd.units import HOUR, SECOND

_EXAMPLES = 3


class DgaDetector(LookupDetector):
    counting, main_kind = COUNTING, "dga"

    def new_activity(self) -> "Search":
        return Search()

    def key_of(self, seen: Observation) -> Hashable:
        return seen.src


class DgaDetails(msgspec.Struct):
    missing_domains: int


class Search(CountedActivity):
    least_timeout = 2 * HOUR
    minimum = COUNTING.minimum
    totals = ("domains",)

    def restart(self) -> None:
        super().restart()
        self._names: list[str] = []

    def _count(self, seen: Observation) -> int:
        if len(self._names) < _EXAMPLES:
            self._names.append(wording.quoted(seen.about("example")))
        return super()._count(seen)

    def summary(self) -> Summary:
        return Summary(
            kind="dga",
            explanation=(
                f"{self.attacker} asked {self.target} for {wording.counted(self.strength, 'domain')} in "
                f"{wording.span(max(self.duration, SECOND))} that look made up and do not exist, such as "
                f"{', '.join(self._names)}."
            ),
            connections=self.strength,
            packets=self.strength,
            details=DgaDetails(self.strength),
            bundle=COUNTING.bundle,
            drivers=self.latest.drivers,
        )
