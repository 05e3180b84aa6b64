"""A source's trust value, from 1 down to 0. It is worked out from the central log, and stored nowhere."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from cloudidsd.decode.addresses import Network
from cloudidsd.detect.registry import kind_of
from cloudidsd.incidents.incident import Incident
from cloudidsd.storage.incidents import CentralLog, Entry
from cloudidsd.storage.search import Mark, Search
from cloudidsd.units import HOUR

COST_OF_GETTING_IN = 0.9
HALF_LIVES_REMEMBERED = 7


@dataclass(frozen=True, slots=True)
class Trust:
    source: str
    value: float
    proven: float
    """By the incidents alone that nobody else can have forged. Only this can lead to a block."""
    incidents: int
    latest: Incident


def memory(half_life_hours: float) -> int:
    """The time after which an incident costs under a hundredth, and is forgotten."""
    return int(HALF_LIVES_REMEMBERED * half_life_hours * HOUR)


def is_accountable(incident: Incident) -> bool:
    """Whether one source is behind it. The main one of many may be a bystander."""
    return incident.attackers == 1 and not incident.via_proxy


def recent_entries(log: CentralLog, sources: Network | None, now: int, half_life_hours: float) -> list[Entry]:
    return list(log.search(Search(since=now - memory(half_life_hours), attacker=sources)))


def assess(entries: Iterable[Entry], now: int, half_life_hours: float) -> list[Trust]:
    """The sources of these incidents, least trusted first. A false alarm costs nothing."""
    by_source: dict[str, list[Incident]] = {}
    for entry in entries:
        if entry.mark is not Mark.FALSE and is_accountable(entry.incident):
            by_source.setdefault(entry.incident.attacker, []).append(entry.incident)

    def left_by(incidents: Iterable[Incident]) -> float:
        return math.prod(
            1 - _cost(each) * 0.5 ** (max(now - each.last_seen, 0) / (half_life_hours * HOUR))
            for each in incidents
        )

    found = [
        Trust(
            source,
            left_by(incidents),
            left_by(each for each in incidents if each.proven),
            len(incidents),
            max(incidents, key=lambda each: each.last_seen),
        )
        for source, incidents in by_source.items()
    ]
    return sorted(found, key=lambda trust: (trust.value, trust.source))


def _cost(incident: Incident) -> float:
    return COST_OF_GETTING_IN if incident.got_in else kind_of(incident.kind).trust_cost
