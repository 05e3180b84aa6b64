"""KDD's windows: the last 2 s by host and by service, and the last 255 connections to a host.

Connections enter in the order in which they started, each with what is known 0.3 s later, and are
corrected if they end in an error afterwards.
"""

from typing import NamedTuple

import numpy as np

from cloudidsd.connections import reports as r
from cloudidsd.features import traits
from cloudidsd.features.services import SERVICES, service_of
from cloudidsd.jit import Array, Record, helper
from cloudidsd.tables import ABSENT, Cache, claim, find, mix, new_cache
from cloudidsd.units import HOUR, SECOND

MAX_HOSTS = 2048
COLUMNS = 19

NO_ERROR, SYN_ERROR, RESET_ERROR = range(3)
_SPAN = 2 * SECOND
_MOST_IN_SPAN, _HOST_HISTORY = 511, 255
_RING_SIZE = 512
_PEERS, _LAST_STAMP = 1 << 16, 255
_MICROSECOND = 1000
_SERVICE_COUNT = len(SERVICES)

_RING = np.dtype(
    [
        ("total", "i8"),
        ("in_span", "i8"),  # how many of the newest are within 2 s of the very newest
        ("latest", "i8"),
        ("starts", "i4", (_RING_SIZE,)),  # microseconds, modulo 2**32
        ("peers", "u2", (_RING_SIZE,)),  # a host's ring: a digest of the source; a service's: the host's slot
        ("ports", "u2", (_RING_SIZE,)),
        ("services", "u1", (_RING_SIZE,)),
        ("errors", "u1", (_RING_SIZE,)),
    ]
)


class KddWindows(NamedTuple):
    cache: Cache
    hosts: Array
    services: Array
    scratch: Array
    """Scratch for counting distinct services. All 0 between calls."""
    stamps: Array
    """For each peer, the last count of distinct peers that met it. At the end is the number of that count."""


def new_kdd_windows() -> KddWindows:
    hosts = np.zeros(MAX_HOSTS + 1, _RING)  # the last stands for one that was evicted
    scratch, stamps = np.zeros(_SERVICE_COUNT, np.uint8), np.zeros(_PEERS + 1, np.uint8)
    return KddWindows(new_cache(MAX_HOSTS), hosts, np.zeros(_SERVICE_COUNT, _RING), scratch, stamps)


@helper
def error_of(report: Record) -> int:
    if traits.traffic_class(report) != traits.TCP_CLASS:
        return NO_ERROR
    if report.state in (r.REJ, r.RSTO, r.RSTR, r.RSTOS0):
        return RESET_ERROR
    if report.state in (r.S0, r.S1, r.S2, r.S3, r.SH):
        has_run_its_course = report.occasion & r.FINAL and not report.marks & r.CUT_OFF
        return SYN_ERROR if report.outcome != r.ANSWERED or has_run_its_course else NO_ERROR
    return NO_ERROR


@helper
def count_kdd(windows: KddWindows, seed: int, report: Record) -> None:
    key = mix(seed, report.dst_high, report.dst_low)
    service, error = service_of(report), error_of(report)
    if report.occasion & r.FIRST:
        slot, is_new = claim(windows.cache, key, report.clock, HOUR)
        if is_new:
            windows.hosts[slot].total = windows.hosts[slot].in_span = 0
        source = report.src_high ^ report.src_low
        source ^= source >> 32
        _append(windows.hosts[slot], report, source ^ source >> 16, service, error)
        _append(windows.services[service], report, slot, service, error)
    elif error or report.outcome_before != r.ANSWERED:
        slot = find(windows.cache.lookup, windows.cache.keys, key)
        if slot != ABSENT:
            _correct(windows.hosts[slot], report, service, error)
        _correct(windows.services[service], report, service, error)


@helper
def _append(ring: Record, report: Record, peer: int, service: int, error: int) -> None:
    start = report.start // _MICROSECOND
    in_span = 0 if report.start - ring.latest > _SPAN else min(ring.in_span, _MOST_IN_SPAN - 1)
    while (
        in_span and np.int32(start - ring.starts[(ring.total - in_span) % _RING_SIZE]) > _SPAN // _MICROSECOND
    ):
        in_span -= 1
    at = ring.total % _RING_SIZE
    ring.starts[at], ring.peers[at], ring.ports[at] = start, peer, report.src_port
    ring.services[at], ring.errors[at] = service, error
    ring.total, ring.in_span, ring.latest = ring.total + 1, in_span + 1, report.start


@helper
def _correct(ring: Record, report: Record, service: int, error: int) -> None:
    start, kept = report.start // _MICROSECOND, min(ring.total, _RING_SIZE)
    if kept == _RING_SIZE and np.int32(ring.starts[ring.total % _RING_SIZE] - start) > _SPAN // _MICROSECOND:
        return  # long gone
    for age in range(1, kept + 1):
        at = (ring.total - age) % _RING_SIZE
        is_same = ring.starts[at] == np.int32(start) and ring.ports[at] == report.src_port
        if is_same and ring.services[at] == service:
            ring.errors[at] = error
            return


@helper
def _newest(ring: Record, count: int, part: int) -> tuple[int, int]:
    """The newest entries lie in two runs of the ring. Unsigned bounds let loops over them vectorise."""
    stop = ring.total % _RING_SIZE
    if part == 0:
        return np.uint64(max(stop - count, 0)), np.uint64(stop)  # type: ignore[return-value]
    return np.uint64(_RING_SIZE - max(count - stop, 0)), np.uint64(_RING_SIZE)  # type: ignore[return-value]


@helper
def _counts(ring: Record, count: int, service: int, port: int) -> tuple[int, int, int, int, int, int]:
    """SYN errors and resets; entries to this service, with their errors and resets; those from this port."""
    errors = resets = same = same_errors = same_resets = same_port = np.int16(0)
    for part in range(2):
        first, stop = _newest(ring, count, part)
        for at in range(first, stop):
            is_error, is_reset = ring.errors[at] == SYN_ERROR, ring.errors[at] == RESET_ERROR
            is_same = ring.services[at] == np.uint8(service)
            errors, resets = np.int16(errors + is_error), np.int16(resets + is_reset)
            same = np.int16(same + is_same)
            same_errors = np.int16(same_errors + (is_same & is_error))
            same_resets = np.int16(same_resets + (is_same & is_reset))
            same_port = np.int16(same_port + (ring.ports[at] == np.uint16(port)))
    return errors, resets, same, same_errors, same_resets, same_port  # type: ignore[return-value]


@helper
def _distinct_services(ring: Record, count: int, scratch: Array) -> int:
    for part in range(2):
        first, stop = _newest(ring, count, part)
        for at in range(first, stop):
            scratch[ring.services[at]] = 1
    distinct = 0
    for service in range(_SERVICE_COUNT):
        distinct += scratch[service]
        scratch[service] = 0
    return distinct


@helper
def _distinct_peers(ring: Record, count: int, service: int, stamps: Array) -> int:
    newest, differ, distinct = ring.peers[(ring.total - 1) % _RING_SIZE], False, 0
    for part in range(2):
        first, stop = _newest(ring, count, part)
        for at in range(first, stop):
            differ |= ring.peers[at] != newest
    if not differ:
        return 1
    if stamps[_PEERS] == _LAST_STAMP:
        for peer in range(len(stamps)):
            stamps[peer] = 0
    stamps[_PEERS] += 1
    stamp = stamps[_PEERS]
    for part in range(2):
        first, stop = _newest(ring, count, part)
        for at in range(first, stop):
            peer = ring.peers[at]
            if ring.services[at] == service and stamps[peer] != stamp:
                stamps[peer] = stamp
                distinct += 1
    return distinct


@helper
def _in_span(ring: Record, now: int) -> int:
    count: int = ring.in_span
    return count if now - ring.latest <= _SPAN + 2 * r.OPENING_TIME else 0


@helper
def _variety(distinct: int, count: int) -> float:
    return distinct / count if distinct > 1 else 0.0


@helper
def write_kdd_windows(windows: KddWindows, seed: int, report: Record, row: Array) -> None:
    """Fill in the 19 columns from `count` on, as of the newest connection. The rates are not yet rounded."""
    slot = find(windows.cache.lookup, windows.cache.keys, mix(seed, report.dst_high, report.dst_low))
    service, port, scratch = service_of(report), report.src_port, windows.scratch
    host, ring = windows.hosts[slot], windows.services[service]

    recent = _in_span(host, report.clock)
    errors, resets, same, _, _, _ = _counts(host, recent, service, port)
    row[0] = count = max(recent, 1)
    row[2], row[4], row[6] = errors / count, resets / count, max(same, 1) / count
    row[7] = _variety(_distinct_services(host, recent, scratch), count) if same < recent else 0.0

    recent = _in_span(ring, report.clock)
    errors, resets, _, _, _, _ = _counts(ring, recent, service, port)
    row[1] = count = max(recent, 1)
    row[3], row[5] = errors / count, resets / count
    row[8] = _variety(_distinct_peers(ring, recent, service, windows.stamps), count)

    recent = min(host.total, _HOST_HISTORY)
    errors, resets, same, same_errors, same_resets, same_port = _counts(host, recent, service, port)
    row[9] = count = max(recent, 1)
    row[10] = same = max(same, 1)
    row[11], row[13] = same / count, max(same_port, 1) / count
    row[12] = _variety(_distinct_services(host, recent, scratch), count) if same < recent else 0.0
    row[14] = _variety(_distinct_peers(host, recent, service, windows.stamps), same)
    row[15], row[16], row[17], row[18] = (
        errors / count,
        same_errors / same,
        resets / count,
        same_resets / same,
    )


@helper
def change_own_error(row: Array, error: int, amount: int) -> None:
    """Add a connection's own error to the rates in its row, or take it out."""
    if error:
        shift = 0 if error == SYN_ERROR else 2
        for rate, count in ((2, 0), (3, 1), (15, 9), (16, 10)):
            row[rate + shift] += amount / row[count]
