"""Windows for attacks that are spread over a target's network, or over many guessing sources."""

import numpy as np

from cloudidsd.connections import reports as r
from cloudidsd.features.channels import is_near
from cloudidsd.features.failures import way_of
from cloudidsd.features.traits import is_login, traffic_class
from cloudidsd.features.windows import HOURS, add, advance, window_fields
from cloudidsd.jit import Array, Record, helper
from cloudidsd.tables import Cache, claim, mix
from cloudidsd.units import HOUR, NEVER

MAX_GROUPS = 8192
NETWORK, SUBNET, SERVICE = range(3)

COUNTERS = ("connections", "packets", "newcomers", "changes")
CONNECTIONS, PACKETS, NEWCOMERS, CHANGES = range(len(COUNTERS))
GROUP = np.dtype([*window_fields(len(COUNTERS)), ("latest", "i8", (2,))], align=True)
_WORTH = 4 * HOUR
_FROM_ONE_SUBNET = 3


@helper
def group_key(seed: int, owner: int, report: Record) -> int:
    """A network is a /24 or a /64, and has windows for each way of failing."""
    if owner == NETWORK:
        sort = way_of(report, report.outcome) << 3 | traffic_class(report)
        return mix(seed + sort, report.dst_high, 0 if report.dst_high else report.dst_low >> 8)
    service = mix(seed + (report.dst_port << 3 | 4), report.dst_high, report.dst_low)
    if owner == SERVICE:
        return service
    return mix(service, report.src_high, 0 if report.src_high else report.src_low >> 8)


@helper
def _count(cache: Cache, groups: Array, key: int, report: Record, packets: int) -> int:
    slot, is_new = claim(cache, key, report.clock, _WORTH)
    advance(groups[slot], report, is_new, PACKETS)
    add(groups[slot], PACKETS, packets)
    if is_new:
        groups[slot].latest[0] = groups[slot].latest[1] = NEVER
    return slot


@helper
def count_failure(cache: Cache, groups: Array, seed: int, report: Record, is_newcomer: bool) -> None:
    """A report of a failed connection. A change is one to another address than the report before."""
    group = groups[_count(cache, groups, group_key(seed, NETWORK, report), report, report.fresh_packets)]
    add(group, CHANGES, report.fresh_packets if group.latest[0] != report.dst_low else 0)
    group.latest[0] = report.dst_low
    if report.occasion & r.FIRST:
        add(group, CONNECTIONS, 1)
        add(group, NEWCOMERS, 1 if is_newcomer else 0)


@helper
def count_short_session(cache: Cache, groups: Array, seed: int, report: Record, is_newcomer: bool) -> None:
    """A change is one of size.

    Only a login service counts a crowd. So that no one guesser makes it, it takes first sessions alone, and
    few from each subnet.
    """
    for owner in (SUBNET, SERVICE):
        group = groups[_count(cache, groups, group_key(seed, owner, report), report, report.src_packets)]
        add(group, CONNECTIONS, 1)
        add(group, NEWCOMERS, 1 if is_newcomer else 0)
        is_alike = is_near(report.src_bytes, group.latest[0]) and is_near(report.dst_bytes, group.latest[1])
        add(group, CHANGES, 0 if is_alike else 1)
        group.latest[0], group.latest[1] = report.src_bytes, report.dst_bytes
        if not (is_newcomer and is_login(report)) or group.totals[HOURS, NEWCOMERS] > _FROM_ONE_SUBNET:
            return
