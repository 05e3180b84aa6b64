"""One threat list, in sorted arrays: 8 bytes for each domain or IPv4 entry, and 32 for each IPv6 entry."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cloudidsd.decode.addresses import IPV4_MAPPED, Network, address_halves
from cloudidsd.jit import Array, checked_kernel, widened
from cloudidsd.lists.entries import endpoint_digest
from cloudidsd.protocols import domains, text
from cloudidsd.protocols.text import NOWHERE

_ANY_NUMBER_OF_LABELS = 0


@dataclass(frozen=True, slots=True)
class Ranges:
    """Their first and last addresses are sorted apart, so they may overlap."""

    firsts: Array
    lasts: Array

    def hold(self, addresses: Array) -> Array:
        held: Array = self.firsts.searchsorted(addresses, "right") > self.lasts.searchsorted(addresses)
        return held


def are_ipv4(high: Array, low: Array) -> Array:
    found: Array = (high == 0) & (low >> 32 == IPV4_MAPPED >> 32)
    return found


def sortable(high: Array, low: Array) -> Array:
    return np.column_stack([high, low]).astype(">i8").view("S16")[:, 0]


@dataclass(frozen=True, eq=False, slots=True)
class ThreatList:
    name: str
    ipv4: Ranges
    ipv6: Ranges
    endpoints: Array
    """Digests of an address with a port."""
    domains: Array

    def __len__(self) -> int:
        return len(self.ipv4.firsts) + len(self.ipv6.firsts) + len(self.endpoints) + len(self.domains)

    def holds(self, high: Array, low: Array, port: Array) -> Array:
        is_ipv4 = are_ipv4(high, low)
        found = is_ipv4 & self.ipv4.hold(low.astype(np.uint32))
        if len(self.ipv6.firsts):
            found[~is_ipv4] = self.ipv6.hold(sortable(high[~is_ipv4], low[~is_ipv4]))
        if len(self.endpoints):
            _find_endpoints(np.column_stack([high, low, port]), self.endpoints, found)
        return found

    def domain_starts(self, names: Array) -> Array:
        """Where a listed domain begins in each name, or NOWHERE."""
        starts = np.full(len(names), NOWHERE)
        if len(self.domains) and len(names):
            _find_domains(np.ascontiguousarray(names)[:, None].view(np.uint8), self.domains, starts)
        return starts

    def first_hit(self, networks: Sequence[Network], ports: Sequence[int], names: Sequence[str]) -> str:
        """Which of these it lists, wholly or in part, or "". The ports are those that we called there."""
        for network in networks:
            high, low = np.array([address_halves(str(network[end])) for end in (0, -1)]).T
            is_ipv4 = network.version == 4
            ranges, ends = (self.ipv4, low.astype(np.uint32)) if is_ipv4 else (self.ipv6, sortable(high, low))
            if ranges.firsts.searchsorted(ends[1:], "right") > ranges.lasts.searchsorted(ends[:1]):
                return str(network[0]) if network.num_addresses == 1 else f"addresses in {network}"
            if network.num_addresses == 1 and ports:
                held = self.holds(high[:1].repeat(len(ports)), low[:1].repeat(len(ports)), np.array(ports))
                if held.any():
                    return f"{network[0]} port {ports[int(held.argmax())]}"
        starts = self.domain_starts(np.array([name.encode() for name in names], "S255"))
        return next((name for name, start in zip(names, starts, strict=True) if start != NOWHERE), "")

    def warm_up(self) -> None:
        """Load its kernels now, and not in the capture thread."""
        nothing = np.zeros(1, np.int64)
        self.holds(nothing, nothing, nothing)
        self.domain_starts(np.zeros(1, "S1"))


@checked_kernel
def _find_endpoints(ends: Array, endpoints: Array, found: Array) -> None:
    for row in range(len(ends)):
        found[row] |= domains.is_among(
            endpoints, endpoint_digest(ends[row, 0], ends[row, 1], widened(ends[row, 2]))
        )


@checked_kernel
def _find_domains(names: Array, listed: Array, starts: Array) -> None:
    for row in range(len(names)):
        starts[row] = domains.longest_match(
            names[row], text.length(names[row]), listed, _ANY_NUMBER_OF_LABELS
        )
