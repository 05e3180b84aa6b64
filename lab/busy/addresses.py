"""Addresses as rows of two 64-bit halves. The upper half of an IPv4 address is 0."""

from ipaddress import IPv4Address, IPv6Address, ip_network

import numpy as np

from cloudidsd.decode.addresses import Network


def _both(*ranges: str) -> tuple[Network, ...]:
    return tuple(map(ip_network, ranges))


# Each part has its own range, for IPv4 and IPv6, so that a label covers nothing else.
FRIENDS = _both("64.0.0.0/3", "2a00::/12")
FOES = _both("32.0.0.0/3", "2400::/12")
SCANNERS = _both("128.0.0.0/5", "2c00::/14")
GUESSERS = _both("136.0.0.0/5", "2c04::/14")
STRAYS = _both("144.0.0.0/4", "2c08::/14")
ADVERTISED = _both("192.168.0.0/16", "fd77::/48")
"""What peers say of themselves from behind a NAT."""
NEXT_DOOR = _both("172.16.0.0/12", "fd99::/48")
"""Private hosts that only attacks go to."""


def _halves(number: int) -> np.ndarray:
    return np.array(divmod(number, 1 << 64), np.uint64)


def draw(rng: np.random.Generator, network: Network, count: int = 1) -> np.ndarray:
    noise = rng.integers(0, 1 << 64, (count, 2), np.uint64)
    return _halves(int(network.network_address)) | noise & _halves(int(network.hostmask))


def numbered(network: Network, numbers: np.ndarray) -> np.ndarray:
    rows = np.tile(_halves(int(network.network_address)), (len(numbers), 1))
    rows[:, 1] += np.asarray(numbers, np.uint64)
    return rows


def parsed(row: np.ndarray) -> IPv4Address | IPv6Address:
    high, low = row.ravel().tolist()
    return IPv6Address(high << 64 | low) if high else IPv4Address(low)


def subnet(row: np.ndarray) -> Network:
    """The /24 or /64 of an address."""
    address = parsed(row)
    return ip_network((address, 24 if address.version == 4 else 64), strict=False)


def covering(rows: np.ndarray) -> Network:
    """The one address, or the smallest range of a whole subnet or more that holds them all."""
    high, low = np.bitwise_or.reduce(rows ^ rows[0]).tolist()
    first = parsed(rows[0])
    if not high | low:
        return ip_network(first)
    shared = first.max_prefixlen - (high << 64 | low).bit_length()
    return ip_network((first, min(shared, subnet(rows[0]).prefixlen)), strict=False)
