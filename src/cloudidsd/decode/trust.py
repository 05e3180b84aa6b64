"""Whose word is taken for what a packet carries, or for where it is really going."""

from collections.abc import Sequence

import numpy as np

from cloudidsd.decode.addresses import Network, address_halves
from cloudidsd.decode.ip import is_ipv4
from cloudidsd.jit import Array, Record, helper

_RANGE = np.dtype(
    [("high", "i8"), ("low", "i8"), ("high_mask", "i8"), ("low_mask", "i8"), ("is_ipv4", "?")], align=True
)


def address_ranges(networks: Sequence[Network]) -> Array:
    ranges = np.zeros(len(networks), _RANGE)
    for position, network in enumerate(networks):
        high, low = address_halves(str(network.network_address))
        last_high, last_low = address_halves(str(network.broadcast_address))
        ranges[position] = (high, low, ~(high ^ last_high), ~(low ^ last_low), network.version == 4)
    return ranges


@helper
def comes_from(packet: Record, ranges: Array) -> bool:
    return is_among(packet.src_high, packet.src_low, ranges)


@helper
def is_among(high: int, low: int, ranges: Array) -> bool:
    for position in range(len(ranges)):
        allowed = ranges[position]
        is_within = high & allowed.high_mask == allowed.high and low & allowed.low_mask == allowed.low
        if is_within and is_ipv4(high, low) == allowed.is_ipv4:
            return True
    return False
