"""Which incidents a question is about."""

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


def packed(address: str | IPv4Address | IPv6Address) -> bytes:
    """Sixteen bytes that sort as addresses do, so that a network is a range."""
    raw = ip_address(address).packed
    return raw if len(raw) > len(_IPV4_PREFIX) else _IPV4_PREFIX + raw


def unpacked(raw: bytes) -> str:
    address = IPv6Address(bytes(raw))
    return str(address.ipv4_mapped or address)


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
        terms, values = ["1 = 1"], list[object]()

        def require(term: str, *parameters: object) -> None:
            terms.append(term)
            values.extend(parameters)

        if self.since is not None:
            require("last_seen >= ?", self.since)
        if self.until is not None:
            require("first_seen < ?", self.until)
        if self.address:
            require(*_within(self.address, "attacker", "target"))
        if self.attacker:
            require(*_within(self.attacker, "attacker"))
        if self.target:
            require(*_within(self.target, "target"))
        if self.kinds:
            require(f"kind IN ({placeholders(self.kinds)})", *self.kinds)
        if self.priority:
            require("priority >= ?", self.priority.rank)
        if self.below:
            require("priority < ?", self.below.rank)
        if self.sensors:
            require(f"sensor IN ({placeholders(self.sensors)})", *self.sensors)
        if self.only_open:
            require("closed = 0")
        if self.mark is not None:
            require("mark = ?", int(self.mark))
        return " AND ".join(terms), values


def _within(network: Network, *columns: str) -> tuple[str, *tuple[bytes, ...]]:
    """The condition that one of the columns is in the network, followed by its parameters."""
    term, ends = "{0} BETWEEN ? AND ?", list(_ends(network))
    if network.version == 6:  # IPv4 is stored inside the IPv6 space, and is no part of a range such as ::/0
        term += " AND {0} NOT BETWEEN ? AND ?"
        ends += _ends(ip_network("0.0.0.0/0"))
    return f"({' OR '.join(map(term.format, columns))})", *ends * len(columns)


def _ends(network: Network) -> tuple[bytes, bytes]:
    return packed(network.network_address), packed(network.broadcast_address)
