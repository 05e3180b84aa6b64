"""Addresses as kernels hold them: two 64-bit halves, with IPv4 mapped into IPv6."""

import functools
from ipaddress import IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

Network = IPv4Network | IPv6Network
EVERYWHERE = (ip_network("0.0.0.0/0"), ip_network("::/0"))
UNSPECIFIED = ("0.0.0.0", "::")

IPV4_MAPPED = 0xFFFF << 32
_HALF = (1 << 64) - 1
_OCTETS = tuple(map(str, range(256)))


@functools.lru_cache(2048)
def address_text(high: int, low: int) -> str:
    if high == 0 and low >> 32 == 0xFFFF:
        first, second, third, fourth = (int(low) & 0xFFFFFFFF).to_bytes(4)
        return f"{_OCTETS[first]}.{_OCTETS[second]}.{_OCTETS[third]}.{_OCTETS[fourth]}"
    return str(IPv6Address((int(high) & _HALF) << 64 | int(low) & _HALF))


def unspecified_like(address: str) -> str:
    return UNSPECIFIED[":" in address]


def address_halves(text: str) -> tuple[int, int]:
    """The halves as signed numbers, which is how records store them."""
    address = ip_address(text)
    whole = (int(address) | (IPV4_MAPPED if address.version == 4 else 0)).to_bytes(16)
    return int.from_bytes(whole[:8], signed=True), int.from_bytes(whole[8:], signed=True)
