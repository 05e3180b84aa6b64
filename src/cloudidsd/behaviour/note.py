"""A note, as detectors read it."""

import functools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from cloudidsd.behaviour.notetaker import NoteTaker
from cloudidsd.behaviour.occasions import INBOUND
from cloudidsd.decode.addresses import address_text
from cloudidsd.incidents.home import FROM_INSIDE, TO_INSIDE, zones_of
from cloudidsd.incidents.observation import Observation
from cloudidsd.incidents.site import Site
from cloudidsd.incidents.wording import protocol_name
from cloudidsd.jit import Array, Record

_ADDRESS = re.compile(r".*\d|.*:.*")
_text_of = functools.lru_cache(1024)(address_text)


class CheckIn(NamedTuple):
    """See `series.CHECK_IN`."""

    at: int
    length_ms: int
    sent: int
    received: int
    marks: int


class Note(Observation):
    """The record or exchange that gave occasion for it, with what the note taker adds."""

    is_attacker = False
    """The peer has lately scanned our hosts, or guessed their passwords. Known for services and uploads."""

    def __init__(self, fields: dict[str, Any], entry: Record) -> None:
        super().__init__(fields)
        self.fields, self._series = fields, entry["series"]
        self.occasion, self.amount = int(entry["occasion"]), int(entry["amount"])
        self.is_in_session, self.was_refused = bool(entry["is_exchange"]), bool(entry["was_refused"])
        is_inbound = self.occasion in INBOUND
        ours, theirs = (self.dst, self.src) if is_inbound else (self.src, self.dst)
        self.host, self.address = _text_of(*ours), _text_of(*theirs)
        self.is_inside = bool(entry["sides"] & (FROM_INSIDE if is_inbound else TO_INSIDE))
        name = "" if is_inbound else repr(fields["name"])[2:-1]  # escapes what cannot be printed
        self.name = "" if _ADDRESS.fullmatch(name) else name
        self.was_looked_up = bool(self.name and fields["was_looked_up"])
        self.peer = self.name or self.address

    @property
    def service(self) -> int:
        """A position in `exchanges.SERVICES`."""
        return int(self.about("service"))

    @property
    def is_bare(self) -> bool:
        """The peer is an outside address that no name led to."""
        return not (self.name or self.is_inside or self.about("was_cut"))

    @property
    def port_text(self) -> str:
        return f"{protocol_name(self.protocol)} port {self.port}"

    @property
    def peer_text(self) -> str:
        return f"{self.name} ({self.address})" if self.name else self.address

    @property
    def count(self) -> int:
        """Of the whole series."""
        return int(self._series["count"])

    @property
    def commands(self) -> int:
        return int(self._series["commands"])

    @property
    def began(self) -> int:
        return int(self._series["began"] if self.count else self.about("start"))

    @functools.cached_property
    def check_ins(self) -> list[CheckIn]:
        """The latest of the series, oldest first."""
        return list(map(CheckIn._make, self._series["latest"][: self.count][::-1].tolist()))


def notes_of(taker: NoteTaker, records: Array, exchanges: Array, site: Site) -> Iterator[Note]:
    for entries in taker.take(records, exchanges, zones_of(site)):
        for entry in entries:
            rows = exchanges if entry["is_exchange"] else records
            yield Note(dict(zip(rows.dtype.names or (), rows[entry["row"]].item(), strict=True)), entry)
