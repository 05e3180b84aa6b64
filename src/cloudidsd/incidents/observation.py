"""One snapshot, connection record or exchange that matters to an incident."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from cloudidsd.arrays import picked
from cloudidsd.connections.reports import STATES
from cloudidsd.decode.addresses import address_text
from cloudidsd.features.catalog import COLUMN
from cloudidsd.incidents import rows
from cloudidsd.incidents.incident import ExampleConnection
from cloudidsd.incidents.party import Address, Party
from cloudidsd.jit import Array

NO_FEATURES = np.zeros(0, np.float32)


class Observation:
    """`seen["name"]` is a snapshot's feature, and `seen.about("name")` a field of its subject or record."""

    party: Party | None = None
    """Whose incident it belongs to, if that is already decided."""
    is_grave = False
    """It opens an incident whatever else is going on."""

    def __init__(self, fields: dict[str, Any], row: Array = NO_FEATURES, confidence: float = 1.0) -> None:
        self.about, self.row, self.confidence = fields.__getitem__, row, confidence
        self.src: Address = (fields["src_high"], fields["src_low"])
        self.dst: Address = (fields["dst_high"], fields["dst_low"])
        self.port: int = fields["dst_port"]
        self.protocol: int = fields["protocol"]
        self.clock: int = fields["clock"]
        self.time: int = fields["time"]

    def __getitem__(self, feature: str) -> float:
        value: float = self.row.item(COLUMN[feature])
        return value

    @functools.cached_property
    def is_session(self) -> bool:
        return bool(rows.is_session(self.row))

    @property
    def size(self) -> int:
        return int(self["src_bytes"] + self["dst_bytes"])

    @property
    def dominates_target(self) -> bool:
        return bool(rows.dominates_target(self.row))

    @functools.cached_property
    def connection(self) -> ExampleConnection:
        start, port, sent, received, state = map(
            self.about, ("start", "src_port", "src_bytes", "dst_bytes", "state")
        )
        ends = address_text(*self.src), port, address_text(*self.dst), self.port
        return ExampleConnection(start, *ends, self.protocol, STATES[state], sent, received)


def as_dicts(rows: Array, places: Array | None = None) -> Iterator[dict[str, Any]]:
    """All rows, or those at these places."""
    if places is not None:
        rows = picked(rows, places) if len(places) else rows[:0]
    names = rows.dtype.names or ()
    return (dict(zip(names, row, strict=True)) for row in rows.tolist())
