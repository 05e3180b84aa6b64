"""Which incidents a question is about."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from cloudidsd.decode.addresses import Network
from cloudidsd.incidents.incident import Priority
from cloudidsd.storage.database import placeholders

_IPV4_PREFIX = bytes(10) + b"\xff\xff"


class Mark(IntEnum):
    """The operator's opinion of an incident."""

    FALSE = -1
    NONE = 0
    TRUE = 1


@functools.lru_cache(2048)
def packed(address: str | IPv4Address | IPv6Address) -> bytes:
    """Sixteen bytes that sort as addresses do, so that a network is a range."""
    raw = ip_address(address).packed
    return raw if len(raw) > len(_IPV4_PREFIX) else _IPV4_PREFIX + raw


def unpacked(raw: bytes) -> str:
    address = IPv6Address(bytes(raw))
    return str(address.ipv4_mapped or address)


def unmapped(network: Network) -> Network:
    """Servers on both IP versions log IPv4 clients as ::ffff:a.b.c.d, and operators paste that."""
    if mapped := getattr(network.network_address, "ipv4_mapped", None):
        return ip_network((mapped, network.prefixlen - 8 * len(_IPV4_PREFIX)))
    return network


@dataclass(frozen=True, slots=True, kw_only=True)
class Search:
    """Matches the incidents that fit every field that is set."""

    since: int | None = None
    until: int | None = None
    """With `since`, a span that the incident overlaps."""
    address: Network | None = None
    """Holds the main attacker or the main target."""
    attacker: Network | None = None
    target: Network | None = None
    kinds: tuple[str, ...] = ()
    priority: Priority | None = None
    """The least one."""
    below: Priority | None = None
    sensors: tuple[str, ...] = ()
    only_open: bool = False
    mark: Mark | None = None

    def where(self) -> tuple[str, list[object]]:
        comparisons = {
            "last_seen >= ?": self.since,
            "first_seen < ?": self.until,
            "priority >= ?": self.priority and self.priority.rank,
            "priority < ?": self.below and self.below.rank,
            "closed = ?": 0 if self.only_open else None,
            "mark = ?": None if self.mark is None else int(self.mark),
        }
        choices = {"kind": self.kinds, "sensor": self.sensors}
        ends = {("attacker", "target"): self.address, ("attacker",): self.attacker, ("target",): self.target}
        terms: dict[str, Sequence[object]] = {"1 = 1": ()}
        terms |= {term: [value] for term, value in comparisons.items() if value is not None}
        terms |= {f"{column} IN ({placeholders(names)})": names for column, names in choices.items() if names}
        terms |= dict(_within(network, *columns) for columns, network in ends.items() if network)
        return " AND ".join(terms), [value for values in terms.values() for value in values]


def _within(network: Network, *columns: str) -> tuple[str, list[bytes]]:
    """The condition that one of the columns is in the network, and its parameters."""
    term, ends = "{0} BETWEEN ? AND ?", list(_ends(network))
    if network.version == 6:  # IPv4 is stored inside the IPv6 space, and is no part of a range such as ::/0
        term += " AND {0} NOT BETWEEN ? AND ?"
        ends += _ends(ip_network("0.0.0.0/0"))
    return f"({' OR '.join(map(term.format, columns))})", ends * len(columns)


def _ends(network: Network) -> tuple[bytes, bytes]:
    return packed(network.network_address), packed(network.broadcast_address)
