"""Whom an incident is grouped by."""

from collections.abc import Hashable
from ipaddress import ip_network
from typing import NamedTuple

from cloudidsd.decode.addresses import address_text

Address = tuple[int, int]


class Party(NamedTuple):
    address: Address
    is_source: bool = True
    scope: Hashable = None
    """Sets it apart from the plain address: a network that begins there, or one of its services."""


NETWORK = "network"


def network_of(address: Address) -> Address:
    """The first address of its /24 or /64."""
    high, low = address
    return (high, 0) if high else (0, low & ~0xFF)


def network_text(address: Address) -> str:
    text = address_text(*address)
    return str(ip_network((text, 64 if ":" in text else 24), strict=False))
