"""One host's tunnel to one peer."""

import msgspec

from cloudidsd.detect.icmp_tunnel.counts import COUNTING, PAUSE
from cloudidsd.incidents import home, wording
from cloudidsd.incidents.activity import Summary
from cloudidsd.incidents.compromise import CompromiseDetector
from cloudidsd.incidents.counting.detector import CountedActivity, JudgingDetector
from cloudidsd.jit import Array
from cloudidsd.protocols.exchanges import ECHO
from cloudidsd.units import SECOND


class EchoDetector(CompromiseDetector, JudgingDetector):
    counting, main_kind = COUNTING, "icmp_tunnel"
    exchange_kind = ECHO

    def context(self) -> tuple[Array, ...]:
        return (home.zones_of(self.site),)

    def new_activity(self) -> "EchoTunnel":
        return EchoTunnel()


class EchoDetails(msgspec.Struct):
    payload_bytes: int


class EchoTunnel(CountedActivity):
    least_timeout = PAUSE // 2
    minimum = COUNTING.minimum
    totals = ("messages", "payload", "own_replies")

    def summary(self) -> Summary:
        messages, payload, own_replies = map(self.total, self.totals)
        replies = f"; {own_replies:,} of the replies repeated no request" * bool(own_replies)
        return Summary(
            kind="icmp_tunnel",
            explanation=(
                f"{self.attacker} sent {self.target} {wording.counted(messages, 'ICMP echo message')} in "
                f"{wording.span(max(self.duration, SECOND))}, each with a different payload, "
                f"{wording.size(payload)} in all{replies}."
            ),
            connections=1,
            packets=messages,
            details=EchoDetails(payload),
            bundle=COUNTING.bundle,
            drivers=self.latest.drivers,
        )
