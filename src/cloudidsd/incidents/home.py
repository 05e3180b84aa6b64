"""Which ends of a connection are our own hosts."""

from ipaddress import ip_network

import numpy as np

from cloudidsd.connections.records import RECORD
from cloudidsd.decode.addresses import Network
from cloudidsd.decode.ip import is_ipv4
from cloudidsd.decode.trust import address_ranges
from cloudidsd.incidents.site import PRIVATE, Site
from cloudidsd.jit import Array, Record, helper, kernel
from cloudidsd.protocols.exchanges import EXCHANGE

FROM_US, TO_US, FROM_INSIDE, TO_INSIDE = (1 << n for n in range(4))
"""Bits of a row's sides. Inside are our hosts, their neighbours, and what no router forwards."""

_HOME, _NEIGHBOUR, _UNROUTED, _OUTSIDE = range(4)
_UNROUTED_NETWORKS = tuple(
    map(
        ip_network,
        ("0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/3", "::/127", "fe80::/10", "ff00::/8"),
    )
)
_latest: tuple[Site | None, Array] = None, np.zeros(0)


def sides(rows: Array, site: Site) -> Array:
    """For connection records or exchanges."""
    found = np.empty(len(rows), np.uint8)
    _find_sides(rows, zones_of(site), found)
    return found


def zones_of(site: Site) -> Array:
    """What `sides_of` takes. Where no home is known, it is the private ranges."""
    global _latest
    known, zones = _latest
    if site is not known:  # to hash its networks for each batch would cost too much
        _, zones = _latest = site, _zones(site.home_networks or PRIVATE, site.neighbours)
    return zones


def warm_up() -> None:
    for layout in (RECORD, EXCHANGE):
        sides(np.zeros(0, layout), Site())


def _zones(home: tuple[Network, ...], neighbours: tuple[Network, ...]) -> Array:
    groups = (home, neighbours, _UNROUTED_NETWORKS)
    ranges = address_ranges([network for group in groups for network in group])
    zones = np.zeros(len(ranges), np.dtype([("range", ranges.dtype), ("zone", "i8")], align=True))
    zones["range"], zones["zone"] = ranges, np.repeat(range(len(groups)), [len(group) for group in groups])
    return zones


@helper
def _zone(zones: Array, high: int, low: int) -> int:
    for position in range(len(zones)):
        span = zones[position].range
        is_within = high & span.high_mask == span.high and low & span.low_mask == span.low
        if is_within and is_ipv4(high, low) == span.is_ipv4:
            return int(zones[position].zone)
    return _OUTSIDE


@helper
def sides_of(row: Record, zones: Array) -> int:
    src, dst = _zone(zones, row.src_high, row.src_low), _zone(zones, row.dst_high, row.dst_low)
    # A neighbour is ours only in traffic that passes by, as on a gateway.
    ours = _HOME if _HOME in (src, dst) else _NEIGHBOUR
    inside = FROM_INSIDE * (src != _OUTSIDE) | TO_INSIDE * (dst != _OUTSIDE)
    return FROM_US * (src == ours) | TO_US * (dst == ours) | inside


@kernel
def _find_sides(rows: Array, zones: Array, found: Array) -> None:
    for number in range(len(rows)):
        found[number] = sides_of(rows[number], zones)
