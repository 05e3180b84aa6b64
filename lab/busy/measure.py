"""Replays clips through the product, and compares its incidents with their labels."""

from dataclasses import dataclass
from ipaddress import ip_address

import numpy as np

from cloudidsd.incidents.incident import Incident, Priority
from cloudidsd.model.bundle import Bundle
from cloudidsd.replaying import replay_frames
from cloudidsd.units import SECOND
from lab.busy.clips import Clip
from lab.busy.labels import Label
from lab.busy.packets import BODY, EPOCH, SKIP, Packets
from lab.score import Alert

TOLERANCE = 0.05


@dataclass(frozen=True)
class Outcome:
    """What the product made of one attack."""

    label: Label
    incidents: list[Incident]
    """All between its parties, of whatever kind."""

    @property
    def found(self) -> list[Incident]:
        attack = self.label.attack()
        return [incident for incident in self.incidents if Alert.of(incident).finds(attack)]

    @property
    def delay(self) -> float:
        return (min(incident.opened_at for incident in self.found) - EPOCH) / SECOND - self.label.start

    @property
    def has_priority(self) -> bool:
        wanted = "high" if self.label.expect == "escalate" else self.label.expect
        return bool(self.found) and max(i.priority.rank for i in self.found) == Priority(wanted).rank

    @property
    def fault(self) -> str:
        """The first thing that is wrong, or "" for one incident with the right parties and count."""
        label = self.label
        if not self.found:
            return "missed"
        if len(self.incidents) > 1:
            return f"{len(self.incidents)} incidents"
        if label.expect == "escalate" and not self.has_priority:
            return "not escalated"
        true, counted = getattr(label, label.unit), getattr(self.found[0], label.unit)
        if true is not None and abs(counted - true) > TOLERANCE * true:
            return f"counted {counted:,} of {true:,} {label.unit}"
        return ""


@dataclass(frozen=True)
class Trial:
    outcomes: list[Outcome]
    false: list[tuple[Incident, str]]
    """Each with its likely cause."""
    noise: int
    """Low-priority incidents that name the Internet's own scanners and guessers."""
    connections: int
    packets: int


class Causes:
    """A sample of the addresses and ports in each chunk, to tell which activity an incident is about."""

    def __init__(self) -> None:
        self._chunks: list[tuple[str, float, float, np.ndarray, np.ndarray]] = []

    def note(self, activity: str, packets: Packets) -> None:
        sample = packets[:: len(packets) // 500 + 1]
        sources = np.where(sample.facts[:, SKIP], sample.slots[:, BODY - 2], sample.slots[:, BODY - 5])
        addresses = np.stack([sources, sample.slots[:, BODY - 1]])
        protocols = np.where(sample.facts[:, SKIP], sample.slots[:, BODY - 3] >> 16, sample.slots[:, 1] >> 8)
        services = (protocols & 0xFF) << 16 | sample.slots[:, BODY] & 0xFFFF
        self._chunks.append((activity, packets.time[0], packets.time[-1], addresses, services))

    def of(self, incident: Incident) -> str:
        opened = (incident.opened_at - EPOCH) / SECOND
        parties = [int(ip_address(party)) & 0xFFFFFFFF for party in (incident.attacker, incident.target)]
        service = incident.protocol << 16 | incident.target_port
        likeness = {
            (sum(party in addresses for party in parties) + np.mean(services == service), activity)
            for activity, first, last, addresses, services in self._chunks
            if first <= opened <= last + 600
        }
        return max(likeness, default=(0, "unknown"))[1]


def trial(clip: Clip, bundle: Bundle) -> Trial:
    causes = Causes()
    replay = replay_frames(clip.frames(causes.note), bundle, clip.site)
    noise = [label.attack() for label in clip.labels if label.is_noise]
    outcomes = [(Outcome(label, []), label.attack()) for label in clip.labels if not label.is_noise]
    false, minor = [], 0
    for incident in replay.incidents:
        alert = Alert.of(incident)
        is_noise = incident.priority == Priority.LOW and any(alert.names_attacker(each) for each in noise)
        owners = [
            outcome
            for outcome, attack in outcomes
            if alert.names_attacker(attack)
            and alert.names_victim(attack)
            and _during(incident, outcome.label)
            # An incident that names no source fits the noise's range as well as the attack's.
            if not (is_noise and outcome.label.port not in (None, incident.target_port))
        ]
        finders = [outcome for outcome, attack in outcomes if outcome in owners and alert.finds(attack)]
        for outcome in finders or owners:
            outcome.incidents.append(incident)
        if not owners and is_noise:
            minor += 1
        elif not owners:
            false.append((incident, causes.of(incident)))
    counts = replay.statistics.connections, replay.statistics.packets
    return Trial(
        [outcome for outcome, _ in outcomes if outcome.label.expect != "twin"], false, minor, *counts
    )


def _during(incident: Incident, label: Label) -> bool:
    return (incident.last_seen - EPOCH) / SECOND >= label.start - 1e-3
