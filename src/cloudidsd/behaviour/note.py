"""A note, as detectors read it."""

import functools
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cloudidsd.arrays import as_bytes, joined, picked
from cloudidsd.behaviour.notetaker import NOTE, NoteTaker
from cloudidsd.behaviour.occasions import INBOUND
from cloudidsd.behaviour.series import LENGTH
from cloudidsd.decode.addresses import address_text
from cloudidsd.incidents.home import FROM_INSIDE, TO_INSIDE, zones_of
from cloudidsd.incidents.observation import NO_FEATURES, Observation, as_dicts
from cloudidsd.incidents.site import Site
from cloudidsd.incidents.wording import protocol_name
from cloudidsd.jit import Array

# What nearly every note is asked for. The rest of its row is read on demand.
_OF_THE_ROW = (
    "src_high", "src_low", "dst_high", "dst_low", "dst_port", "protocol", "clock", "time", "name",
    "was_looked_up", "service", "was_cut", "src_packets",
)  # fmt: skip
_OF_THE_ENTRY = ("occasion", "amount", "is_exchange", "was_refused", "sides")
_LATEST = struct.Struct("=" + "q4i" * LENGTH)  # of series.CHECK_IN
_LATEST_AT = NOTE.itemsize - _LATEST.size  # they end each entry


class CheckIn(NamedTuple):
    """See `series.CHECK_IN`."""

    at: int
    length_ms: int
    sent: int
    received: int
    marks: int


class Note(Observation):
    """The record or exchange that gave occasion for it, with what the note taker adds."""

    service: int
    """A position in `exchanges.SERVICES`."""
    count: int
    """Of the whole series."""
    is_attacker = False
    """The peer has lately scanned our hosts, or guessed their passwords. Known for services and uploads."""

    row, confidence, is_snapshot = NO_FEATURES, 1.0, False

    def __init__(self, rows: Array, check_ins: memoryview, place: int, facts: tuple[Any, ...]) -> None:
        self._rows, self._check_ins, self._place = rows, check_ins, place
        (
            src_high, src_low, dst_high, dst_low, self.port, self.protocol, self.clock, self.time, name,
            was_looked_up, self.service, self.was_cut, src_packets,
            self.occasion, self.amount, self.is_in_session, self.was_refused, sides,
            self.count, self.commands, self._began,
        ) = facts  # fmt: skip
        self.src, self.dst, self.is_unheard = (src_high, src_low), (dst_high, dst_low), not src_packets
        if self.occasion in INBOUND:
            self.host, self.address = address_text(dst_high, dst_low), address_text(src_high, src_low)
            self.is_inside, self.name = bool(sides & FROM_INSIDE), ""
        else:
            self.host, self.address = address_text(src_high, src_low), address_text(dst_high, dst_low)
            self.is_inside, self.name = bool(sides & TO_INSIDE), _name_text(name)
        self.was_looked_up = bool(self.name and was_looked_up)
        self.peer = self.name or self.address
        self.is_bare = not (self.name or self.is_inside or self.was_cut)
        """The peer is an outside address that no name led to."""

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
    entries, notes = joined(parts), {}
    for rows, is_theirs in ((records, ~entries["is_exchange"]), (exchanges, entries["is_exchange"])):
        if not len(numbers := np.flatnonzero(is_theirs)):
            continue
        own = picked(entries, numbers)
        noted, series = picked(rows, own["row"]), own["series"]
        columns = [noted[name] for name in _OF_THE_ROW] + [own[name] for name in _OF_THE_ENTRY]
        columns += [series["count"], series["commands"], series["began"]]
        check_ins, all_facts = (
            as_bytes(own).data[_LATEST_AT:],
            zip(*(column.tolist() for column in columns), strict=True),
        )
        for place, (number, facts) in enumerate(zip(numbers.tolist(), all_facts, strict=True)):
            notes[number] = Note(noted, check_ins, place, facts)
    return [notes[number] for number in range(len(notes))]
