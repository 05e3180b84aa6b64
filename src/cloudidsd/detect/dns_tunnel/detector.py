"""One host's tunnel under one domain."""

from collections.abc import Hashable

import msgspec

from cloudidsd.detect.dns_tunnel.counts import COUNTING, PAUSE
from cloudidsd.incidents import wording
from cloudidsd.incidents.activity import Summary
from cloudidsd.incidents.counting.detector import CountedActivity
from cloudidsd.incidents.counting.lookups import LookupDetector
from cloudidsd.incidents.observation import Observation
from cloudidsd.units import SECOND


class TunnelDetector(LookupDetector):
    counting, main_kind = COUNTING, "dns_tunnel"

    def new_activity(self) -> "Tunnel":
        return Tunnel()

    def key_of(self, seen: Observation) -> Hashable:
        return seen.src, seen.about("domain")


class TunnelDetails(msgspec.Struct, omit_defaults=True):
    names: int
    name_bytes: int
    domain: str = ""


class Tunnel(CountedActivity):
    least_timeout = PAUSE // 4
    minimum = COUNTING.minimum
    totals = ("names", "characters", "answered")

    def summary(self) -> Summary:
        names, characters, answered = map(self.total, self.totals)
        domain = wording.quoted(self.latest.about("domain"))
        where = f"under {domain}" if domain else "that are in no domain"
        return Summary(
            kind="dns_tunnel",
            explanation=(
                f"{self.attacker} asked {self.target} for {wording.counted(names, 'different name')} "
                f"{where} in {wording.span(max(self.duration, SECOND))}. They held "
                f"{wording.size(characters)} of new text, "
                f"and {wording.share(answered / max(names, 1))} got an answer with data."
            ),
            connections=names,
            packets=names,
            details=TunnelDetails(names, characters, domain),
            bundle=COUNTING.bundle,
            drivers=self.latest.drivers,
        )
