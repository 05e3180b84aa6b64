"""A note, as detectors read it."""

import functools
import struct
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any, NamedTuple

import msgspec
import numpy as np

from cloudidsd.arrays import as_bytes, joined, picked
from cloudidsd.behaviour.notetaker import NOTE, NoteTaker
from cloudidsd.behaviour.occasions import COUNT, INBOUND
from cloudidsd.behaviour.series import LENGTH
from cloudidsd.decode.addresses import address_text
from cloudidsd.incidents.home import FROM_INSIDE, TO_INSIDE, zones_of
from cloudidsd.incidents.observation import as_dicts
from cloudidsd.incidents.site import Site
from cloudidsd.incidents.wording import protocol_name
from cloudidsd.jit import Array

_IS_INBOUND = np.isin(np.arange(COUNT), INBOUND)
_HALVES = "_high", "_low"
_LATEST = struct.Struct("=" + "q4i" * LENGTH)  # of series.CHECK_IN
_LATEST_AT = NOTE.itemsize - _LATEST.size  # they end each entry


class CheckIn(NamedTuple):
    """See `series.CHECK_IN`."""

    at: int
    length_ms: int
    sent: int
    received: int
    marks: int


class Note(msgspec.Struct, eq=False, dict=True):
    """What nearly every note is asked for. The rest of its record or exchange is read on demand."""

    occasion: int
    amount: int
    clock: int
    time: int
    host: str
    address: str
    name: str
    peer: str
    """Its name, or else its address."""
    port: int
    protocol: int
    service: int
    """A position in `exchanges.SERVICES`."""
    is_inside: bool
    is_bare: bool
    """The peer is an outside address that no name led to."""
    was_looked_up: bool
    was_cut: bool
    was_refused: bool
    is_unheard: bool
    is_in_session: bool
    count: int
    """Of the whole series."""
    commands: int
    _began: int
    _place: int
    _rows: Array
    _check_ins: memoryview
    is_attacker: bool = False
    """The peer has lately scanned our hosts, or guessed their passwords. Known for services and uploads."""

    def about(self, field: str) -> Any:
        return self._rows[field][self._place].tolist()

    @property
    def fields(self) -> dict[str, Any]:
        return next(as_dicts(self._rows[self._place : self._place + 1]))

    @property
    def port_text(self) -> str:
        return f"{protocol_name(self.protocol)} port {self.port}"

    @property
    def peer_text(self) -> str:
        return f"{self.name} ({self.address})" if self.name else self.address

    @property
    def began(self) -> int:
        return int(self._began if self.count else self.about("start"))

    @property
    def series(self) -> list[Sequence[int]]:
        """The latest check-ins, oldest first, with a column for each field of CheckIn."""
        numbers, width = (
            _LATEST.unpack_from(self._check_ins, self._place * NOTE.itemsize),
            len(CheckIn._fields),
        )
        last = (min(self.count, LENGTH) - 1) * width
        return [numbers[last + field :: -width] if self.count else () for field in range(width)]

    @functools.cached_property
    def check_ins(self) -> list[CheckIn]:
        return [tuple.__new__(CheckIn, each) for each in zip(*self.series, strict=True)]


@functools.lru_cache(2048)
def _name_text(name: bytes) -> str:
    """With escapes for what cannot be printed. An address is no name."""
    text = repr(name)[2:-1]
    return "" if ":" in text or text[-1:].isdigit() else text


def notes_of(taker: NoteTaker, records: Array, exchanges: Array, site: Site) -> list[Note]:
    if not (parts := taker.take(records, exchanges, zones_of(site))):
        return []
    entries, notes = joined(parts), list[Note]()
    order = np.argsort(entries["is_exchange"], kind="stable")
    of_records = len(order) - np.count_nonzero(entries["is_exchange"])
    if of_records in (0, len(order)):
        return list(_notes(entries, records if of_records else exchanges))
    notes += _notes(picked(entries, order[:of_records]), records)
    notes += _notes(picked(entries, order[of_records:]), exchanges)
    return list(map(notes.__getitem__, np.argsort(order).tolist()))


def _notes(entries: Array, all_rows: Array) -> Iterator[Note]:
    """A column at a time, so that no Python runs for each note."""
    rows, series = picked(all_rows, entries["row"]), entries["series"]
    is_inbound = _IS_INBOUND.take(entries["occasion"])

    def addresses(inbound: str, outbound: str) -> list[str]:
        halves = (np.where(is_inbound, rows[inbound + half], rows[outbound + half]) for half in _HALVES)
        return list(map(address_text, *(half.tolist() for half in halves)))

    peers, names = (
        addresses("src", "dst"),
        list(map(_name_text, np.where(is_inbound, b"", rows["name"]).tolist())),
    )
    has_name = np.array(names, object) != ""
    is_inside = entries["sides"] & np.where(is_inbound, FROM_INSIDE, TO_INSIDE) != 0
    columns = (
        *(entries["occasion"], entries["amount"], rows["clock"], rows["time"]),
        *(
            addresses("dst", "src"),
            peers,
            names,
            [name or peer for name, peer in zip(names, peers, strict=True)],
        ),
        *(rows["dst_port"], rows["protocol"], rows["service"]),
        *(is_inside, ~(has_name | is_inside | rows["was_cut"]), has_name & rows["was_looked_up"]),
        *(rows["was_cut"], entries["was_refused"], rows["src_packets"] == 0, entries["is_exchange"]),
        *(series["count"], series["commands"], series["began"]),
        *(range(len(rows)), repeat(rows), repeat(as_bytes(entries).data[_LATEST_AT:])),
    )
    return map(Note, *(each.tolist() if isinstance(each, np.ndarray) else each for each in columns))
