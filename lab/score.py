"""Replays recordings through the product, and compares its incidents with the labels."""

from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from ipaddress import ip_address
from multiprocessing import get_context
from typing import Self

from cloudidsd.capture.files import read_captures
from cloudidsd.detect.registry import KINDS
from cloudidsd.errors import InputError
from cloudidsd.incidents.incident import Incident
from cloudidsd.incidents.site import Site, parse_networks, within
from cloudidsd.model.bundle import Bundle, load_bundle
from cloudidsd.replaying import replay_frames
from cloudidsd.training.manifest import Attack, LabelledCapture
from cloudidsd.units import SECOND


@dataclass(frozen=True)
class Alert:
    kind: str
    attacker: str
    target: str
    priority: str
    opened_at: float

    @classmethod
    def of(cls, incident: Incident) -> Self:
        parties = incident.attacker, incident.target
        return cls(incident.kind, *parties, incident.priority.value, incident.opened_at / SECOND)

    def __str__(self) -> str:
        return f"{self.kind} {self.attacker} -> {self.target} ({self.priority})"

    def names_attacker(self, attack: Attack) -> bool:
        if not attack.attackers:
            return True
        if ip_address(self.attacker).is_unspecified:  # a crowd in which no source stands out
            return sum(network.num_addresses for network in attack.attackers) > 1
        return within(self.attacker, attack.attackers)

    def names_victim(self, attack: Attack) -> bool:
        return not attack.victims or within(self.target, attack.victims)

    def finds(self, attack: Attack) -> bool:
        """The one definition of "found": the attack's category, attacker and victim."""
        is_alike = KINDS[self.kind].category == attack.category
        return is_alike and self.names_attacker(attack) and self.names_victim(attack)

    def likeness(self, attack: Attack) -> int:
        """2 for the attacker, plus 1 for the kind and victim."""
        return 2 * self.names_attacker(attack) + (self.kind == attack.kind and self.names_victim(attack))


@dataclass
class Finding:
    """What the product made of one attack."""

    attack: Attack
    alerts: list[Alert] = field(default_factory=list)
    """Those that it caused, even if they mistake it."""

    @property
    def found(self) -> list[Alert]:
        return [alert for alert in self.alerts if alert.finds(self.attack)]

    @property
    def right(self) -> bool:
        priorities = {alert.priority for alert in self.found if alert.kind == self.attack.kind}
        return "high" in priorities if self.attack.cells.get("expect") == "escalate" else bool(priorities)

    @property
    def delay(self) -> float | None:
        """None if the attack was missed, or if its start is not labelled."""
        start = self.attack.cells.get("start", "").strip("-")
        return min(alert.opened_at for alert in self.found) - float(start) if start and self.found else None


@dataclass
class Result:
    """What the product made of one file."""

    capture: LabelledCapture
    findings: list[Finding]
    false: list[Alert] = field(default_factory=list)
    incidents: int = 0
    connections: int = 0
    error: str = ""


def judge(capture: LabelledCapture, alerts: Iterable[Alert], connections: int = 0) -> Result:
    """Gives each alert to the attacks that it finds, or else to the one most like it. The rest are false."""
    result = Result(capture, [Finding(attack) for attack in capture.attacks], connections=connections)
    for alert in alerts:
        result.incidents += 1
        likeness = [alert.likeness(attack) for attack in capture.attacks]
        if found := [finding for finding in result.findings if alert.finds(finding.attack)]:
            for finding in found:
                finding.alerts.append(alert)
        elif any(likeness):
            result.findings[likeness.index(max(likeness))].alerts.append(alert)
        else:
            result.false.append(alert)
    return result


def site_of(capture: LabelledCapture) -> Site:
    home = capture.cells.get("home")
    return Site(home_networks=parse_networks([home] if home else []))


def replay(bundle: Bundle, capture: LabelledCapture) -> Result:
    try:
        found = replay_frames(read_captures([capture.path]), bundle, site_of(capture))
    except InputError as error:
        return replace(judge(capture, []), error=str(error))
    return judge(capture, map(Alert.of, found.incidents), found.statistics.connections)


def score(captures: list[LabelledCapture], model: str, jobs: int) -> list[Result]:
    with ProcessPoolExecutor(jobs, get_context("spawn")) as workers:
        return list(workers.map(partial(replay, load_bundle(model)), captures, chunksize=4))
