"""One snapshot, connection record or exchange that matters to an incident."""

import functools
import struct
from array import array
from collections.abc import Callable, Iterator
from operator import methodcaller
from typing import Any

import numpy as np

from cloudidsd.arrays import as_bytes, picked
from cloudidsd.connections.reports import STATES
from cloudidsd.decode.addresses import address_text
from cloudidsd.features.catalog import COLUMN
from cloudidsd.incidents import rows
from cloudidsd.incidents.incident import ExampleConnection
from cloudidsd.incidents.party import Address, Party
from cloudidsd.jit import Array

NO_FEATURES = np.zeros(0, np.float32)
_Conversion = Callable[[bytes], Any]


class Observation:
    """`seen["name"]` is a snapshot's feature, and `seen.about("name")` a field of its subject or record."""

    party: Party | None = None
    """Whose incident it belongs to, if that is already decided."""
    is_grave = False
    """It opens an incident whatever else is going on."""

    def __init__(
        self, fields: dict[str, Any], row: Array = NO_FEATURES, confidence: float = 1.0, verdict: int = 0
    ) -> None:
        self.about, self.row, self.confidence, self.verdict = fields.__getitem__, row, confidence, verdict
        self.is_snapshot = row is not NO_FEATURES
        self.src: Address = (fields["src_high"], fields["src_low"])
        self.dst: Address = (fields["dst_high"], fields["dst_low"])
        self.port: int = fields["dst_port"]
        self.protocol: int = fields["protocol"]
        self.clock: int = fields["clock"]
        self.time: int = fields["time"]

    def __getitem__(self, feature: str) -> float:
        value: float = self.row.item(COLUMN[feature])
        return value

    @property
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
    """All rows, or those at these places. A field that is an array comes flat."""
    if places is not None:
        rows = picked(rows, places) if len(places) else rows[:0]
    if not len(rows):
        return
    layout, blank, conversions = _layout_of(rows.dtype)
    for values in layout.iter_unpack(as_bytes(rows).data):
        fields = blank.copy()
        fields.update(zip(blank, values, strict=False))
        for name, convert in conversions:
            fields[name] = convert(fields[name])
        yield fields


@functools.cache
def _layout_of(
    rows: np.dtype[np.void],
) -> tuple[struct.Struct, dict[str, Any], list[tuple[str, _Conversion]]]:
    """NumPy's own `tolist` is several times slower, and its arrays would keep the whole batch alive."""
    fields = sorted((offset, name, kind) for name, (kind, offset, *_) in (rows.fields or {}).items())
    codes, end, conversions = "", 0, list[tuple[str, _Conversion]]()
    for offset, name, kind in fields:
        codes += f"{offset - end}x" + (f"{kind.itemsize}s" if kind.kind in "SV" else kind.char)
        end = offset + kind.itemsize
        if kind.kind == "S":
            conversions.append((name, methodcaller("rstrip", b"\0")))
        elif kind.shape:
            conversions.append((name, functools.partial(array, kind.base.char)))
    codes = codes.replace("l", "q").replace("L", "Q")  # struct's long is the shorter
    return (
        struct.Struct(f"={codes}{rows.itemsize - end}x"),
        dict.fromkeys(name for _, name, _ in fields),
        conversions,
    )
