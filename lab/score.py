"""Replays recordings with the installed product, and compares its incidents with the labels."""

import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Any, Self

from lab.manifest import Row


@dataclass(frozen=True)
class Alert:
    kind: str
    attacker: str
    target: str
    priority: str
    opened_at: float

    @classmethod
    def from_eve(cls, record: dict[str, Any]) -> Self:
        facts = {name: values[0] for name, values in record["alert"]["metadata"].items() if values}
        opened_at = datetime.fromisoformat(facts["opened_at"]).timestamp()
        return cls(facts["kind"], record["src_ip"], record["dest_ip"], facts["priority"], opened_at)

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


def replay(folder: Path, rows: list[Row], model: str) -> Result:
    with tempfile.TemporaryDirectory() as scratch:
        stats = Path(scratch, "stats.json")
        options = ["--json", "--model", model, "--stats", str(stats)]
        options += [f"--home-net={cidr}" for cidr in rows[0].home.split(",")]
        command = [
            str(Path(sys.executable).with_name("cloudidsd")),
            "replay",
            *options,
            str(folder / rows[0].file),
        ]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            failed = judge(rows, [], 0)
            failed.error = f"exit status {done.returncode}: {done.stderr.strip()[-200:]}"
            return failed
        alerts = [Alert.from_eve(json.loads(line)) for line in done.stdout.splitlines()]
        return judge(rows, alerts, json.loads(stats.read_text())["connections"])


def score(folder: Path, rows: list[Row], model: str, jobs: int) -> list[Result]:
    files = defaultdict(list)
    for row in rows:
        files[row.file].append(row)
    with ThreadPoolExecutor(jobs) as replays:
        return list(replays.map(lambda same: replay(folder, same, model), files.values()))
