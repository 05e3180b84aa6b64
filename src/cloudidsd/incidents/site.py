"""What the operator tells the detector about the site."""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from ipaddress import ip_address, ip_network
from typing import Any, Protocol

from cloudidsd.decode.addresses import EVERYWHERE, Network
from cloudidsd.errors import InputError
from cloudidsd.incidents.incident import Direction, Incident
from cloudidsd.incidents.minimum import Raised


def _networks(*texts: str) -> tuple[Network, ...]:
    return tuple(map(ip_network, texts))


PRIVATE_NETWORKS = _networks("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7")
PRIVATE = (*PRIVATE_NETWORKS, *_networks("100.64.0.0/10"))
"""With the shared range, which clouds and mesh VPNs use alike."""
_LINK_LOCAL = _networks("169.254.0.0/16", "fe80::/10")
_NOT_UNICAST = _networks("0.0.0.0/8", "127.0.0.0/8", "224.0.0.0/4", "255.255.255.255", "::/127", "ff00::/8")
_PLATFORM = _networks(
    *("168.63.129.16", "fd00:ec2::/32"),  # Azure's and AWS's services for a VM
    # Google's load balancers, health checks and SSH relay
    *("35.191.0.0/16", "130.211.0.0/22", "209.85.152.0/22", "209.85.204.0/22", "35.235.240.0/20"),
    *("2600:2d00:1:1::/64", "2600:2d00:1:b029::/64", "2600:1901:8001::/48", "2600:2d00:1:7::/64"),
)


def parse_networks(entries: Iterable[str]) -> tuple[Network, ...]:
    """Addresses or CIDR ranges. An entry may list several, with commas."""
    try:
        return tuple(ip_network(cidr.strip(), strict=False) for entry in entries for cidr in entry.split(","))
    except ValueError as error:
        raise InputError(str(error)) from error


_parsed = functools.lru_cache(2048)(ip_address)


def within(address: str, networks: tuple[Network, ...]) -> bool:
    parsed = _parsed(address)
    return any(parsed in network for network in networks)


Excuses = Mapping[tuple[str, str], Incident]


def excuse_for(incident: Incident) -> tuple[str, str]:
    """What marking a compromise false declares to be ordinary work."""
    details = incident.details
    habit = details.get("habit") or f"{incident.attacker} with {details.get('domain') or incident.target}"
    return incident.kind, str(habit)


@dataclass(frozen=True, slots=True)
class Suppression:
    """Silences the incidents that match every field that is set."""

    attacker: Network | None = None
    target: Network | None = None
    port: int | None = None
    kind: str | None = None
    until: int | None = None
    """Nanoseconds since 1970."""

    def covers(self, incident: Incident) -> bool:
        return (
            (self.attacker is None or within(incident.attacker, (self.attacker,)))
            and (self.target is None or within(incident.target, (self.target,)))
            and self.port in (None, incident.target_port)
            and self.kind in (None, incident.kind)
            and (self.until is None or incident.updated_at < self.until)
        )


@dataclass(frozen=True, slots=True)
class Machine:
    """The addresses that the sensor's own machine has, and depends on."""

    own: tuple[Network, ...] = ()
    gateways: tuple[Network, ...] = ()
    resolvers: tuple[Network, ...] = ()


class Listing(Protocol):
    """A `lists.threats.ThreatList`, which commands that only show incidents must not import."""

    @property
    def name(self) -> str: ...

    def holds(self, high: Any, low: Any, port: Any) -> Any: ...

    def domain_starts(self, names: Any) -> Any: ...


@dataclass(frozen=True, slots=True)
class Site:
    home_networks: tuple[Network, ...] = ()
    proxies: tuple[Network, ...] = ()
    tunnel_sources: tuple[Network, ...] = EVERYWHERE
    """Tunnels from anywhere else are judged as plain traffic."""
    suppressions: tuple[Suppression, ...] = ()
    neighbours: tuple[Network, ...] = ()
    """What counts as home in traffic that only passes by, as on a mirror or a gateway."""
    machine: Machine = Machine()
    allowed: tuple[Network, ...] = ()
    block_private: bool = False
    closed: frozenset[str] = frozenset()
    """The ids of open incidents that the operator has closed."""
    false_alarms: frozenset[str] = frozenset()
    """The ids of open incidents that the operator has marked false."""
    excused: Excuses = field(default_factory=dict, hash=False)
    """The stored compromises and break-ins that the operator has marked false."""
    minimums: Raised = field(default_factory=dict, hash=False)
    lists: tuple[Listing, ...] = ()
    owners: Callable[[str], Mapping[str, str]] | None = None
    """Gives an address's `owner` and `country`, where they are known."""

    def suppresses(self, incident: Incident) -> bool:
        is_excused = bool(self.excused) and excuse_for(incident) in self.excused
        return is_excused or any(suppression.covers(incident) for suppression in self.suppressions)

    def direction(self, attacker: str, target: str) -> Direction:
        for home in (self.home_networks, self.neighbours):
            if within(attacker, home):
                return Direction.INTERNAL if within(target, home) else Direction.OUTBOUND
            if within(target, home):
                return Direction.INBOUND
        return Direction.EXTERNAL if self.home_networks else Direction.UNKNOWN

    def owner_of_far_end(self, attacker: str, target: str) -> dict[str, str]:
        if self.owners:
            for address in (attacker, target):
                if not within(address, (*self.home_networks, *PRIVATE)):
                    return dict(self.owners(address))
        return {}

    def is_shared(self, address: str) -> bool:
        """Whether many clients come from it: it is a proxy, or a relay on this machine."""
        return within(address, self.proxies) or ip_address(address).is_loopback

    def never_blocked(self) -> dict[str, tuple[Network, ...]]:
        """By reason. It holds for our own blocks and for the severity on which other tools ban."""
        return {
            "allowed": self.allowed,
            "own": self.machine.own + _NOT_UNICAST,
            "gateway": self.machine.gateways,
            "resolver": self.machine.resolvers,
            "proxy": self.proxies,
            "link_local": _LINK_LOCAL,
            "platform": _PLATFORM,
            "home": self.home_networks,
            "private": () if self.block_private else PRIVATE,
        }

    def protection(self, address: str) -> str:
        """The first reason for which the address is never blocked, or ""."""
        parsed = _parsed(address)
        reasons = self.never_blocked().items()
        return next((reason for reason, networks in reasons if any(parsed in each for each in networks)), "")
