"""How incidents compare with a capture's labels."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from cloudidsd.detect.incident import Incident
from cloudidsd.detect.judge import Judge
from cloudidsd.detect.kinds import KINDS
from cloudidsd.detect.site import within
from cloudidsd.model.bundle import Bundle
from cloudidsd.training.manifest import Attack
from lab.bundles.corpus import Example


def names(incident: Incident, attack: Attack) -> bool:
    """Whether the incident has the attack's category, and names its attacker and its victim."""
    parties = ((incident.attacker, attack.attackers), (incident.target, attack.victims))
    is_right = all(not networks or within(address, networks) for address, networks in parties)
    return is_right and KINDS[incident.kind].category == attack.category


@dataclass
class Score:
    attacks: int = 0
    right_kind: int = 0
    attack_incidents: int = 0
    harmless: int = 0
    missed: list[str] = field(default_factory=list)
    falsely_alerted: list[str] = field(default_factory=list)

    def add(self, examples: Iterable[Example], bundle: Bundle) -> "Score":
        judge = Judge(bundle)
        for example in examples:
            incidents, name = example.incidents(judge), example.capture.path.name
            if not example.capture.attacks:
                self.harmless += 1
                self.falsely_alerted += [name] if incidents else []
            elif attacks := [attack for attack in example.capture.attacks if not attack.has_twin]:
                self.attack_incidents += len(incidents)
                for attack in attacks:
                    kinds = [incident.kind for incident in incidents if names(incident, attack)]
                    self.attacks += 1
                    self.right_kind += attack.kind in kinds
                    self.missed += [] if kinds else [name]
        return self

    def cells(self) -> str:
        found = f"{self.attacks - len(self.missed)} of {self.attacks}"
        false = f"{len(self.falsely_alerted)} of {self.harmless}"
        return f"{found} | {self.right_kind} | {self.attack_incidents} | {false}"
