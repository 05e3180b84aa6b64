"""Cases that are only a number of flagged connections."""

from cloudidsd.detect import wording
from cloudidsd.detect.case import Account, Case
from cloudidsd.detect.clue import Clue
from cloudidsd.detect.kinds import protocol_name

_LEAST_CLUES = 5


class Oddity(Case):
    """Behaviour of one source that a bundle flags, and that is no scan, flood or guessing."""

    def __init__(self, kind: str) -> None:
        self._kind = kind
        super().__init__()

    def restart(self) -> None:
        super().restart()
        self._packets = 0

    @property
    def strength(self) -> int:
        return self.clues

    @property
    def is_ripe(self) -> bool:
        return self.clues >= _LEAST_CLUES

    def _weigh(self, clue: Clue) -> int:
        self._packets += clue.about("src_packets")
        return int(clue.about("start"))

    def _explanation(self) -> str:
        protocol, port = self.service
        why = "unlike anything that this site has shown" if self._kind == "anomaly" else "like known attacks"
        return (
            f"{self.attacker} was seen {wording.counted(self.clues, 'time')} in "
            f"{wording.span(self.duration)} using {protocol_name(protocol)} port {port} on {self.target} "
            f"in a way {why}."
        )

    def account(self) -> Account:
        return Account(
            kind=self._kind,
            explanation=self._explanation(),
            connections=self.clues,
            packets=self._packets,
            attackers=len(self.attackers),
            targets=len(self.targets),
            ports=len(self.services),
        )


class Crowd(Oddity):
    """The attacks of one category that came too fast for each to have an incident."""

    @property
    def is_ripe(self) -> bool:
        return True

    def _explanation(self) -> str:
        return (
            f"Attacks began too fast to be listed one by one: {wording.counted(self.clues, 'more sighting')} "
            f"in {wording.span(self.duration)}, such as {self.attacker} against {self.target}. "
            "The sources may be forged. An attack that stands out still gets its own incident."
        )
