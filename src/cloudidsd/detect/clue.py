"""One snapshot that matters to an incident."""

import functools
from typing import Any

from cloudidsd.detect.floors import rows, scans
from cloudidsd.features.catalog import COLUMN
from cloudidsd.features.snapshots import SUBJECT
from cloudidsd.jit import Array

Address = tuple[int, int]
_FIELD = {name: position for position, name in enumerate(SUBJECT.names or ())}


class Clue:
    """`clue["name"]` is a feature, and `clue.about("name")` a field of the subject."""

    def __init__(self, subject: tuple[Any, ...], row: Array, confidence: float) -> None:
        self._subject, self.row, self.confidence = subject, row, confidence
        self.src: Address = (self.about("src_high"), self.about("src_low"))
        self.dst: Address = (self.about("dst_high"), self.about("dst_low"))
        self.port: int = self.about("dst_port")
        self.protocol: int = self.about("protocol")
        self.clock: int = self.about("clock")
        self.time: int = self.about("time")

    def __getitem__(self, feature: str) -> float:
        value: float = self.row.item(COLUMN[feature])
        return value

    def about(self, field: str) -> Any:
        return self._subject[_FIELD[field]]

    @functools.cached_property
    def is_session(self) -> bool:
        return bool(rows.is_session(self.row))

    @property
    def size(self) -> int:
        return int(self["src_bytes"] + self["dst_bytes"])

    @property
    def dominates_target(self) -> bool:
        return bool(rows.dominates_target(self.row))

    @property
    def is_probe(self) -> bool:
        """Whether it could be part of a scan, which may cut its probes into fragments."""
        return bool(not self["failed"] if self["fragments"] else self["failed"] and scans.explores(self.row))
