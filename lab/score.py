"""Replays recordings through the product, and compares its incidents with the labels."""

from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from ipaddress import ip_address, ip_network
from multiprocessing import get_context
from pathlib import Path
from typing import Self

from cloudidsd.capture.files import read_captures
from cloudidsd.detect.incident import Incident
from cloudidsd.detect.site import Site, parse_networks
from cloudidsd.errors import InputError
from cloudidsd.model.bundle import Bundle, load_bundle
from cloudidsd.replaying import replay_frames
from cloudidsd.units import SECOND
from lab.manifest import Row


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

    def fit(self, row: Row) -> int:
        """3 for the right kind and parties, 2 for the attacker, 1 for the kind and victim, else 0."""
        attacker = ip_address(self.attacker) in ip_network(row.attacker)
        kind_and_victim = self.kind == row.kind and ip_address(self.target) in ip_network(row.victim)
        return 2 * attacker + kind_and_victim


@dataclass
class Finding:
    """What the product made of one attack."""

    row: Row
    alerts: list[Alert] = field(default_factory=list)

    @property
    def right(self) -> bool:
        exact = [alert for alert in self.alerts if alert.fit(self.row) == 3]
        return any(alert.priority == "high" or self.row.expect != "escalate" for alert in exact)

    @property
    def delay(self) -> float:
        return min(alert.opened_at for alert in self.alerts) - float(self.row.start)


@dataclass
class Result:
    """What the product made of one file."""

    row: Row
    findings: list[Finding] = field(default_factory=list)
    false: list[Alert] = field(default_factory=list)
    connections: int = 0
    error: str = ""


def judge(rows: list[Row], alerts: Iterable[Alert], connections: int) -> Result:
    """Gives each alert of a file to the attack that it fits best. The rest are false."""
    result = Result(rows[0], [Finding(row) for row in rows if row.label == "attack"], connections=connections)
    for alert in alerts:
        fits = [alert.fit(finding.row) for finding in result.findings]
        if any(fits):
            result.findings[fits.index(max(fits))].alerts.append(alert)
        else:
            result.false.append(alert)
    return result


def replay(folder: Path, bundle: Bundle, rows: list[Row]) -> Result:
    site = Site(home_networks=parse_networks([rows[0].home]))
    try:
        found = replay_frames(read_captures([folder / rows[0].file]), bundle, site)
    except InputError as error:
        return replace(judge(rows, [], 0), error=str(error))
    return judge(rows, map(Alert.of, found.incidents), found.statistics.connections)


def score(folder: Path, rows: list[Row], model: str, jobs: int) -> list[Result]:
    files = defaultdict(list)
    for row in rows:
        files[row.file].append(row)
    with ProcessPoolExecutor(jobs, get_context("spawn")) as workers:
        return list(workers.map(partial(replay, folder, load_bundle(model)), files.values(), chunksize=4))
