"""Made-up incidents and verdicts, for the tests of everything after the pipeline."""

import time

import msgspec
import numpy as np

from cloudidsd.decode.addresses import address_halves
from cloudidsd.features import catalog
from cloudidsd.features.snapshots import SUBJECT, Snapshots
from cloudidsd.incidents.findings import Findings, Verdicts
from cloudidsd.incidents.incident import (
    Change,
    Direction,
    ExampleConnection,
    Incident,
    Priority,
    State,
    Update,
)
from cloudidsd.units import SECOND

START = 1_700_000_000 * SECOND  # 2023-11-14 22:13:20 UTC


def incident(number=1, at=START, **fields):
    usual = {
        "id": f"{number * 0x9E3779B97F4A7C15 % 2**64:016x}",
        "state": State.OPEN,
        "kind": "syn_flood",
        "priority": Priority.HIGH,
        "direction": Direction.INBOUND,
        "attacker": "203.0.113.9",
        "target": "192.0.2.10",
        "attacker_port": 40_000,
        "target_port": 80,
        "protocol": 6,
        "first_seen": at,
        "last_seen": at + SECOND,
        "opened_at": at + SECOND // 2,
        "updated_at": at + SECOND,
        "connections": 5000,
        "packets": 5000,
        "attackers": 1,
        "targets": 1,
        "ports": 1,
        "confidence": 0.99,
        "explanation": "5,000 connections to port 80 in 1 s, 100% never completed",
        "drivers": {"count": 511.0, "serror_rate": 1.0},
        "bundle": "default",
    }
    return Incident(**usual | fields)


def example(**fields):
    usual = {
        "start": START,
        "src_ip": "203.0.113.9",
        "src_port": 40_000,
        "dest_ip": "192.0.2.10",
        "dest_port": 80,
    }
    usual |= {"protocol": 6, "state": "SF", "src_bytes": 300, "dst_bytes": 2000}
    return ExampleConnection(**usual | fields)


def later(earlier, **fields):
    return msgspec.structs.replace(earlier, updated_at=earlier.updated_at + SECOND, **fields)


def opened(each, evidence=b""):
    return Update(Change.OPENED, each, evidence)


def closed(each):
    return Update(Change.CLOSED, later(each, state=State.CLOSED))


def whole_lives(incidents, evidence=b""):
    return Findings([update for each in incidents for update in (opened(each, evidence), closed(each))], [])


def verdicts(rows, at=START, source="198.51.100.1", target="192.0.2.10", port=443, category=0, incident=0):
    """Snapshots a millisecond apart. Every feature that is not categorical holds the port number."""
    subjects = np.zeros(rows, SUBJECT)
    subjects["time"] = subjects["start"] = subjects["last"] = at + np.arange(rows) * (SECOND // 1000)
    subjects["src_high"], subjects["src_low"] = address_halves(source)
    subjects["dst_high"], subjects["dst_low"] = address_halves(target)
    subjects["src_port"], subjects["dst_port"], subjects["protocol"] = np.arange(rows) % 65_536, port, 6
    features = np.empty((rows, len(catalog.FEATURES)), np.float32)
    features[:] = [1 if feature.values else port for feature in catalog.FEATURES]
    return Verdicts(
        Snapshots(subjects, features),
        np.full(rows, category, np.int8),
        np.full(rows, 0.9 if category else 0.1, np.float32),
        np.full(rows, incident, np.uint64),
    )


def eventually(condition, seconds=60):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value
