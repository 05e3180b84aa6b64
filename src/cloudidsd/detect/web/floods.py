"""A surge of requests that is no crowd of visitors."""

from collections.abc import Callable

import msgspec

from cloudidsd.decode.addresses import address_text
from cloudidsd.detect.web.detector import WebActivity, WebDetector
from cloudidsd.detect.web.flood_counts import COUNTING, FAILED, REQUESTS, TOP
from cloudidsd.incidents import wording
from cloudidsd.incidents.activity import Claim, Summary
from cloudidsd.incidents.incident import Incident, Priority
from cloudidsd.incidents.observation import Observation
from cloudidsd.incidents.party import Party
from cloudidsd.units import MINUTE, SECOND

_SESSION_FLOODS = ("http_flood", "tcp_flood", "slow_http")
_STANDS_OUT, _HARM, _EXPLAINS = 0.5, 0.2, 0.1


class RequestFloodDetails(msgspec.Struct):
    requests: int
    peak_rate: int
    usual_rate: int


class RequestFloodDetector(WebDetector):
    counting, main_kind = COUNTING, "http_flood"
    groups_by_target = True
    _latest: tuple[Party, int] | None = None

    def new_activity(self) -> "RequestFlood":
        return RequestFlood()

    def party_of(self, seen: Observation, has_incident: Callable[[Party], bool]) -> Party:
        """A log only guesses at the server's address, so its flood is the one that is going on."""
        party, view = Party(seen.dst, is_source=False), seen.about("view")
        if (
            self._latest
            and (view or self._latest[1])
            and has_incident(self._latest[0])
            and not has_incident(party)
        ):
            return self._latest[0]
        self._latest = party, view
        return party

    def is_told_by(self, incident: Incident, seen: Observation) -> bool:
        """Its sessions may have shown it first. And a fast prober or guesser makes a surge too."""
        is_its_client = incident.kind in ("web_probe", "brute_force") and incident.attacker == address_text(
            *seen.src
        )
        explains_it = is_its_client and incident.connections >= _EXPLAINS * seen.about("requests")
        return (explains_it or incident.kind in _SESSION_FLOODS) and seen.time - incident.last_seen < MINUTE


class RequestFlood(WebActivity):
    least_timeout = 2 * MINUTE
    totals = ("requests", "clients")

    def restart(self) -> None:
        super().restart()
        self._peak_rate = 0

    def _count(self, seen: Observation) -> int:
        self._peak_rate = max(self._peak_rate, seen.about("rate"))
        return super()._count(seen)

    def claim(self, seen: Observation) -> Claim:
        is_ours = self.is_party(seen.dst) and self.is_active(seen.clock) and seen.is_session
        is_here = seen.port == self.service[1] or seen["web_port"]
        return Claim.OWN if is_ours and is_here else Claim.NONE

    def summary(self) -> Summary:
        latest, counts = self.latest, self.latest.about("counts")
        top_share, failed_share = (float(counts[each] / counts[REQUESTS]) for each in (TOP, FAILED))
        is_one, usual = top_share >= _STANDS_OUT, round(latest.about("usual"))
        who = self.attacker if is_one else wording.counted(self.total("clients"), "client")
        return Summary(
            kind="http_flood",
            explanation=(
                f"{wording.counted(self.strength, 'request')} reached {self.where} in "
                f"{wording.span(max(self.duration, SECOND))}, up to {self._peak_rate:,} a second "
                f"against a usual peak of {usual:,}, {'mostly ' * is_one}from {who}; "
                f"the server failed {wording.share(failed_share)} of the latest."
            ),
            connections=self.strength,
            packets=0,
            attackers=1 if is_one else self.total("clients"),
            is_anonymous=not is_one,
            may_be_a_mishap=failed_share < _HARM,  # a load test, or a job that was started
            priority=Priority.HIGH if failed_share >= _HARM else Priority.MEDIUM,
            details=RequestFloodDetails(self.strength, self._peak_rate, usual),
            witness=latest if is_one else None,
            bundle=COUNTING.bundle,
            drivers=latest.drivers,
        )
