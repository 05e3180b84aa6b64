"""What the operator tells the detector about the site."""

from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import ip_address, ip_network

from cloudidsd.decode.addresses import EVERYWHERE, Network
from cloudidsd.detect.incident import Direction, Incident
from cloudidsd.errors import InputError

PRIVATE_NETWORKS = tuple(map(ip_network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7")))


def parse_networks(entries: Iterable[str]) -> tuple[Network, ...]:
    """Addresses or CIDR ranges. An entry may list several, with commas."""
    try:
        return tuple(ip_network(cidr.strip(), strict=False) for entry in entries for cidr in entry.split(","))
    except ValueError as error:
        raise InputError(str(error)) from error


def within(address: str, networks: tuple[Network, ...]) -> bool:
    parsed = ip_address(address)
    return any(parsed in network for network in networks)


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
class Site:
    home_networks: tuple[Network, ...] = ()
    proxies: tuple[Network, ...] = ()
    tunnel_sources: tuple[Network, ...] = EVERYWHERE
    """Tunnels from anywhere else are judged as plain traffic."""
    suppressions: tuple[Suppression, ...] = ()
    closed: frozenset[str] = frozenset()
    """The ids of open incidents that the operator has closed."""
    false_alarms: frozenset[str] = frozenset()
    """The ids of open incidents that the operator has marked false."""

    def suppresses(self, incident: Incident) -> bool:
        return any(suppression.covers(incident) for suppression in self.suppressions)

    def direction(self, attacker: str, target: str) -> Direction:
        if not self.home_networks:
            return Direction.UNKNOWN
        if within(attacker, self.home_networks):
            return Direction.INTERNAL if within(target, self.home_networks) else Direction.OUTBOUND
        return Direction.INBOUND if within(target, self.home_networks) else Direction.EXTERNAL
