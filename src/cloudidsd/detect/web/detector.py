"""What the three web detections share."""

from cloudidsd.decode.addresses import UNSPECIFIED
from cloudidsd.incidents.counting.detector import CountedActivity, JudgingDetector
from cloudidsd.incidents.incident import Direction, Priority
from cloudidsd.incidents.observation import Observation
from cloudidsd.incidents.site import PRIVATE, within
from cloudidsd.protocols.exchanges import REQUEST

_TRUST_IN_PACKETS = 3


class WebDetector(JudgingDetector):
    exchange_kind = REQUEST


class WebActivity(CountedActivity):
    def add(self, seen: Observation) -> None:
        super().add(seen)
        if not seen.about("view"):  # a log only guesses at the server's address and port
            self.targets.add(seen.dst, _TRUST_IN_PACKETS)
            self.services.add((seen.protocol, seen.port), _TRUST_IN_PACKETS)

    @property
    def where(self) -> str:
        _, port = self.service
        return ("the web server" if self.target in UNSPECIFIED else self.target) + (
            f" port {port}" if port else ""
        )

    def priority_and_advice(self) -> tuple[Priority, str]:
        """A reverse proxy passes on what it is sent, so a source at home is no sign of an intruder."""
        site = self.latest.site
        if within(self.attacker, site.proxies) or not within(self.attacker, site.home_networks + PRIVATE):
            return Priority.LOW, ""
        is_outbound = site.direction(self.attacker, self.target) is Direction.OUTBOUND
        leaves = is_outbound and self.target not in UNSPECIFIED and not within(self.target, PRIVATE)
        advice = f" If {self.attacker} is a proxy, add it to site.proxies."
        return (Priority.MEDIUM, "") if leaves else (Priority.LOW, advice)
