"""Matches connection records and exchanges against the lists. A listing is a fact, so no model has a say."""

from collections.abc import Hashable, Iterator
from enum import IntEnum
from typing import Any

import msgspec
import numpy as np

from cloudidsd.decode.addresses import IPV4_MAPPED
from cloudidsd.decode.packets import TCP
from cloudidsd.incidents import wording
from cloudidsd.incidents.activity import Activity, Summary
from cloudidsd.incidents.compromise import CompromiseDetector
from cloudidsd.incidents.counts import Votes
from cloudidsd.incidents.detector import ExchangeDetector, RecordDetector
from cloudidsd.incidents.incident import ExampleConnection, Priority
from cloudidsd.incidents.observation import Observation, as_dicts
from cloudidsd.incidents.site import Listing
from cloudidsd.jit import Array
from cloudidsd.protocols import exchanges as x
from cloudidsd.units import HOUR

_SINKHOLES = (0, 1, IPV4_MAPPED, IPV4_MAPPED | 0x7F000001)  # what a filtering resolver answers


class Contact(IntEnum):
    VISIT = 0  # a listed address used one of our services
    LOOKUP = 1
    CALL = 2
    LOGIN = 3


class Hit(Observation):
    """The latest row of all that one batch has for a host, a peer and a service. `src` is our host."""

    def __init__(
        self, fields: dict[str, Any], rows: Array, contact: Contact, listing: str, domain: str
    ) -> None:
        super().__init__(fields)
        self.contact, self.listing, self.domain = contact, listing, domain
        self.example = self.connection
        if contact in (Contact.VISIT, Contact.LOGIN):
            self.src, self.dst = self.dst, self.src
        self.began = int(rows["start"].min())
        ended = rows[rows["is_final"]] if "is_final" in fields else rows[:0]
        self.lookups, self.connections = len(rows) * (contact is Contact.LOOKUP), len(ended)
        self.packets = int((ended["src_packets"] + ended["dst_packets"]).sum())
        self.bytes = int((ended["src_bytes"] + ended["dst_bytes"]).sum())


class ListDetector(CompromiseDetector, RecordDetector, ExchangeDetector):
    main_kind = "listed_peer"

    @property
    def is_idle(self) -> bool:
        return not self.site.lists

    def new_activity(self) -> "Contacts":
        return Contacts()

    def key_of(self, seen: Observation) -> Hashable:
        """The Internet's scanners are on every list, so all visitors to a host are one incident."""
        assert isinstance(seen, Hit)
        return seen.src, None if seen.contact is Contact.VISIT else seen.domain or seen.dst

    def select(self, records: Array) -> Array:
        is_answered = ~records["failed"] & (records["dst_packets"] + records["dst_bytes"] > 0)
        # Anyone can forge a datagram to us, and a handshake alone is a scan.
        is_session = (records["protocol"] == TCP) & (records["src_bytes"] > 0) & (records["dst_bytes"] > 0)
        chosen: Array = is_answered & (self.from_us(records) | is_session & self.to_us(records))
        return chosen

    def select_exchanges(self, exchanges: Array) -> Array:
        """They tell of a long connection before its first record does."""
        kind, first = exchanges["kind"], exchanges["addresses"][:, 0]
        is_sunk = (exchanges["address_count"] > 0) & (first[:, 0] == 0) & np.isin(first[:, 1], _SINKHOLES)
        is_resolved = (kind == x.LOOKUP) & (exchanges["answer_count"] > 0) & ~is_sunk
        is_call = (kind == x.BURST) | (kind == x.MINING) | (kind == x.REQUEST) & (exchanges["status"] > 0)
        is_login = (kind == x.LOGIN) & (exchanges["outcome"] == x.SUCCEEDED)
        chosen: Array = (is_resolved | is_call) & self.from_us(exchanges) | is_login & self.to_us(exchanges)
        return chosen

    def observations(self, rows: Array, chosen: Array) -> Iterator[Observation]:
        if not chosen.any():
            return
        is_record = "is_final" in (rows.dtype.names or ())
        kind = np.zeros(len(rows), np.uint8) if is_record else rows["kind"]
        is_inbound = ~self.from_us(rows) | (kind == x.LOGIN)
        high, low = (
            np.where(is_inbound, rows[f"src_{half}"], rows[f"dst_{half}"]) for half in ("high", "low")
        )
        for listing in self.site.lists:
            starts = listing.domain_starts(rows["name"])
            is_named = chosen & ~is_inbound & (starts >= 0)
            is_listed = chosen & (kind != x.LOOKUP) & listing.holds(high, low, rows["dst_port"] * ~is_inbound)
            contact = np.select(
                [kind == x.LOGIN, is_inbound, kind == x.LOOKUP],
                [Contact.LOGIN, Contact.VISIT, Contact.LOOKUP],
                Contact.CALL,
            )
            if (found := is_named | is_listed).any():
                yield from _hits(rows[found], contact[found], np.where(is_named, starts, -1)[found], listing)
                chosen = chosen & ~found


def _hits(rows: Array, contacts: Array, starts: Array, listing: Listing) -> Iterator[Hit]:
    domains = np.where(starts >= 0, np.strings.slice(rows["name"], np.maximum(starts, 0), None), b"")
    ends = [rows[name] for name in ("src_high", "src_low", "dst_high", "dst_low", "dst_port")]
    keys = np.column_stack([*ends, contacts, np.unique(domains, return_inverse=True)[1]])
    _, group = np.unique(keys, axis=0, return_inverse=True)
    order = np.lexsort((rows["clock"], group.ravel()))
    for members in np.split(order, np.flatnonzero(np.diff(group.ravel()[order])) + 1):
        # The first by itself, so that an incident opens at the same moment however rows are batched.
        for part in filter(len, (members[:1], members[1:])):
            own, last = rows[part], part[-1]
            (fields,) = as_dicts(own[-1:])
            yield Hit(fields, own, Contact(contacts[last]), listing.name, wording.quoted(domains[last]))


class ListDetails(msgspec.Struct, omit_defaults=True):
    list: str
    domain: str = ""


class Contacts(Activity):
    least_timeout = 2 * HOUR

    def restart(self) -> None:
        super().restart()
        self._gravest: Hit | None = None
        self._lookups = self._connections = self._packets = self._bytes = 0

    def add(self, seen: Observation) -> None:
        assert isinstance(seen, Hit)
        if self._gravest and self._gravest.contact is Contact.LOOKUP:
            if seen.contact is not Contact.LOOKUP:  # the resolver was not the peer
                self.targets, self.services = Votes(), Votes()
        elif self._gravest and seen.contact is Contact.LOOKUP:
            self._lookups += seen.lookups
            self.touch(seen)
            return
        super().add(seen)

    def _count(self, seen: Observation) -> int:
        assert isinstance(seen, Hit)
        if not self._gravest or seen.contact > self._gravest.contact:
            self._gravest = seen
        self._lookups, self._connections = self._lookups + seen.lookups, self._connections + seen.connections
        self._packets, self._bytes = self._packets + seen.packets, self._bytes + seen.bytes
        return seen.began

    def examples(self) -> list[ExampleConnection]:
        assert self._gravest
        return [self._gravest.example]

    @property
    def strength(self) -> int:
        return max(self._connections + self._lookups, 1)

    @property
    def is_enough(self) -> bool:
        return True

    @property
    def is_urgent(self) -> bool:
        return bool(self.incident and self.incident.priority is not self._priority)

    @property
    def _priority(self) -> Priority:
        """Mail servers look up listed domains all day, and listed addresses visit every site."""
        return Priority.MEDIUM if self._gravest and self._gravest.contact >= Contact.CALL else Priority.LOW

    def summary(self) -> Summary:
        hit, host, peer = self._gravest, self.attacker, self.target
        assert hit
        protocol, port = self.service
        service, listing = f"{wording.protocol_name(protocol)} port {port}", f"the list {hit.listing}"
        named = f"{hit.domain} ({peer})" if hit.domain else peer
        others = f" and at least {wording.counted(len(self.targets) - 1, 'other')}" * (len(self.targets) > 1)
        sentences = {
            Contact.VISIT: f"{peer}{others} on {listing} used {service} of {host}.",
            Contact.LOOKUP: f"{host} got {wording.counted(self._lookups, 'answer')} from {peer} "
            f"about {hit.domain}, which is on {listing}. No connection to it was seen.",
            Contact.CALL: f"{host} talked to {service} of {named}, which is on {listing}.",
            Contact.LOGIN: f"{peer}, which is on {listing}, logged in at {service} of {host}.",
        }
        volume = f" {wording.counted(self._connections, 'connection')} carried {wording.size(self._bytes)}."
        return Summary(
            kind="listed_peer",
            explanation=sentences[hit.contact] + volume * bool(self._connections),
            connections=max(self._connections, 1),
            packets=self._packets,
            targets=len(self.targets),
            ports=len(self.services),
            priority=self._priority,
            details=ListDetails(hit.listing, hit.domain),
        )
