"""An activity that is only a number of observations."""

from cloudidsd.incidents import wording
from cloudidsd.incidents.activity import Activity, Summary
from cloudidsd.incidents.observation import Observation


class Repeats(Activity):
    """`sentence` may use {attacker}, {target}, {service}, {count} and {span}."""

    def __init__(self, kind: str, least: int, noun: str, sentence: str) -> None:
        self._kind, self._least, self._noun, self._sentence = kind, least, noun, sentence
        super().__init__()

    def restart(self) -> None:
        super().restart()
        self._packets = 0

    @property
    def strength(self) -> int:
        return self.observations

    @property
    def is_enough(self) -> bool:
        return self.observations >= self._least

    def _count(self, seen: Observation) -> int:
        self._packets += seen.about("src_packets")
        return int(seen.about("start"))

    def summary(self) -> Summary:
        protocol, port = self.service
        return Summary(
            kind=self._kind,
            explanation=self._sentence.format(
                attacker=self.attacker,
                target=self.target,
                service=f"{wording.protocol_name(protocol)} port {port}",
                count=wording.counted(self.observations, self._noun),
                span=wording.span(self.duration),
            ),
            connections=self.observations,
            packets=self._packets,
            attackers=len(self.attackers),
            targets=len(self.targets),
            ports=len(self.services),
        )
