"""What each source has been doing: the view that shows scans and sweeps."""

from typing import NamedTuple

import numpy as np

from cloudidsd.connections import reports as r
from cloudidsd.decode.packets import SCTP, UDP
from cloudidsd.features import scans, traits
from cloudidsd.features.services import FIRST_TRACEROUTE_PORT, LAST_TRACEROUTE_PORT
from cloudidsd.features.snapshots import ANSWERED_PORTS
from cloudidsd.features.windows import (
    HOURS,
    LANES,
    PERIODS,
    add,
    add_distinct,
    advance,
    take_back,
    window_fields,
)
from cloudidsd.jit import Array, Record, helper, widened
from cloudidsd.tables import (
    ABSENT,
    Cache,
    claim,
    expect,
    fetch_vacancy,
    find,
    likely_slot,
    mix,
    new_cache,
    send_for,
)
from cloudidsd.units import FOREVER, HOUR, MINUTE, NEVER

MAX_SOURCES = 16_384
MAX_CONTACTS = 1 << 18

COUNTERS = (
    "connections", "failed", "refused", "misses", "endpoints", "hosts", "ports", "subnets", "logins",
    "packets", "same_port", "missing", "probes",
)  # fmt: skip
CONNECTIONS, FAILED, REFUSED, MISSES, ENDPOINTS, HOSTS, PORTS, SUBNETS, LOGINS = range(9)
PACKETS, SAME_PORT, MISSING, PROBES = range(9, len(COUNTERS))

FRESH_MISS = 1 << 30
"""A mark on a report: its source had not failed at this endpoint in the last minute."""

_TROUBLED = FAILED  # among contacts: the hosts that have this source among their `sources`
_CLIENT_WORTH, _STRANGER_WORTH, _SUSPECT_WORTH = 2 * MINUTE, 15 * MINUTE, 4 * HOUR

SOURCE = np.dtype(
    [
        *window_fields(len(COUNTERS)),
        # Most sources only ever try one endpoint. Until there is a second, it is kept here and not in
        # `contacts`, which forged addresses would otherwise flush.
        ("born", "i8"),
        ("dst_high", "i8"),
        ("dst_low", "i8"),
        ("tried_at", "i8"),
        ("probed_at", "i8"),
        ("missed_at", "i8"),
        ("troubled_at", "i8"),
        ("dst_port", "i4"),
        ("src_port", "i4"),  # of its latest connection that was no work
        ("has_many", "?"),
        ("answers", "u1"),
        ("answered_ports", "u2", (ANSWERED_PORTS,)),
        ("waiting", "i2", (LANES,)),
        ("quiet_targets", "i2"),  # how many it has had judged in this tick
        ("quiet_tick", "i8"),
    ],
    align=True,
)


class Sources(NamedTuple):
    cache: Cache
    rows: Array
    contacts: Cache
    """When each source last tried each endpoint, host, port and subnet."""
    contact_times: Array
    scan_cache: Cache
    scan_rows: Array


def new_sources() -> Sources:
    rows = np.zeros(MAX_SOURCES + 1, SOURCE)  # the last stands for one that was evicted
    contacts = new_cache(MAX_CONTACTS), np.zeros(MAX_CONTACTS, np.int64)
    scan_rows = np.zeros(scans.MAX_SCANS + 1, scans.SCAN)
    return Sources(new_cache(MAX_SOURCES), rows, *contacts, new_cache(scans.MAX_SCANS), scan_rows)


@helper
def source_key(seed: int, report: Record) -> int:
    return mix(seed + traits.traffic_class(report), report.src_high, report.src_low)


@helper
def find_source(sources: Sources, seed: int, report: Record) -> int:
    return find(sources.cache.lookup, sources.cache.keys, source_key(seed, report))


@helper
def find_scan(sources: Sources, seed: int, source: Record, report: Record, axis: int) -> int:
    key = scans.scan_key(
        source_key(seed, report) + source.born, axis, report.dst_high, report.dst_low, _port(report)
    )
    return find(sources.scan_cache.lookup, sources.scan_cache.keys, key) if source.has_many else ABSENT


@helper
def send_for_contacts(sources: Sources, seed: int, report: Record, is_second_round: bool) -> None:
    """Look ahead to the contacts and scans that counting this first report is likely to touch."""
    key = source_key(seed, report)
    slot = likely_slot(sources.cache.lookup, key)
    if slot == ABSENT:
        return
    source, port, is_work = sources.rows[slot], _port(report), traits.is_work(report)
    key += source.born
    if not source.has_many:
        if report.dst_low == source.dst_low and port == source.dst_port:
            return
        for counter in range(_TROUBLED, _TROUBLED if is_second_round else SUBNETS + 1):
            expect(
                sources.contacts.lookup,
                _contact_key(key, counter, source.dst_high, source.dst_low, source.dst_port),
            )
    for counter in range(
        ENDPOINTS if report.outcome == r.ANSWERED else _TROUBLED, (ENDPOINTS if is_work else SUBNETS) + 1
    ):
        if counter != REFUSED:
            contact = _contact_key(key, counter, report.dst_high, report.dst_low, port)
            send_for(sources.contacts, sources.contact_times, contact, is_second_round)
    for axis in range(2 if source.totals[HOURS, MISSES] or not is_work else 0):
        scan = scans.scan_key(key, axis, report.dst_high, report.dst_low, port)
        send_for(sources.scan_cache, sources.scan_rows, scan, is_second_round)


@helper
def _has_ports(report: Record) -> bool:
    return bool(traits.traffic_class(report) <= traits.UDP_CLASS or report.protocol == SCTP)


@helper
def _port(report: Record) -> int:
    if report.protocol == UDP and FIRST_TRACEROUTE_PORT <= report.dst_port <= LAST_TRACEROUTE_PORT:
        return FIRST_TRACEROUTE_PORT  # each hop gets another port, but it is one try
    return widened(report.dst_port if _has_ports(report) else report.protocol)


@helper
def count_source(sources: Sources, seed: int, report: Record, is_calm: bool) -> tuple[int, int]:
    """Returns the source's slot, and when it last troubled this host.

    `is_calm` says that the target is under no flood, so that a newcomer is worth remembering.
    """
    key = source_key(seed, report)
    slot, is_new = claim(sources.cache, key, report.clock, _CLIENT_WORTH)
    source = sources.rows[slot]
    advance(source, report, is_new, MISSES)
    port = _port(report)
    if is_new:
        fetch_vacancy(sources.cache, sources.rows, report.clock)
        source.dst_high, source.dst_low, source.dst_port = report.dst_high, report.dst_low, port
        source.tried_at = source.probed_at = source.missed_at = source.troubled_at = NEVER
        source.born, source.has_many, source.answers, source.src_port = report.clock, False, 0, -1
    add(source, PACKETS, report.fresh_packets)
    # Replies and calls to a group try nothing, so a victim's answers never look like a scan.
    is_reply = report.outcome == r.STRAY or (report.reply_only and report.outcome != r.REFUSED)
    tries = not (is_reply or traits.is_multicast(report))
    same_host = report.dst_low == source.dst_low and report.dst_high == source.dst_high
    troubled_before: int = report.clock
    missed_before = taken_back = FOREVER

    if report.occasion & r.FIRST:
        add(source, CONNECTIONS, 1)
        if _has_ports(report) and not traits.is_work(report):
            add(source, PROBES, 1)
            add(source, SAME_PORT, 1 if source.src_port == report.src_port else 0)
            source.src_port = report.src_port
        if not source.has_many and not (same_host and port == source.dst_port):
            _spill(sources, key, source, report)
        tried_before = NEVER
        if tries:
            tried_before = _swap_time(sources, key, source, ENDPOINTS, report, port, report.clock)
            add_distinct(source, ENDPOINTS, tried_before)
            source.tried_at = report.clock
        if tries and not traits.is_work(report):  # so that a busy host's own work does not dilute its scan
            for counter in range(HOSTS, SUBNETS + 1):
                before = _swap_time(sources, key, source, counter, report, port, report.clock)
                add_distinct(source, counter, before)
            source.probed_at = report.clock
        if traits.troubles_target(report):
            troubled_before = _swap_time(sources, key, source, _TROUBLED, report, port, report.clock)
            source.troubled_at = report.clock
        if tries and report.outcome != r.ANSWERED:
            add(source, FAILED, 1)
            add(source, REFUSED, 1 if report.outcome == r.REFUSED else 0)
        if tries and report.outcome in (r.UNANSWERED, r.REFUSED):  # a half-open port is there, so no miss
            missed_before = _count_miss(sources, key, source, report, port, tried_before)
    elif tries and report.outcome == r.ANSWERED and report.outcome_before not in (r.ANSWERED, r.STRAY):
        # A late answer: the host is far away, not absent.
        missed_at = _swap_time(sources, key, source, MISSES, report, port, NEVER)
        take_back(source, FAILED, max(missed_at, report.start + r.OPENING_TIME))
        take_back(source, MISSES, missed_at)
        take_back(source, MISSING, missed_at)
        source.missed_at, taken_back = NEVER, missed_at

    if report.occasion & r.CLOSING:
        add(source, LOGINS, 1 if report.src_bytes and traits.is_login(report) else 0)
    is_open_port = _has_ports(report) and report.outcome in (r.ANSWERED, r.HALF_OPEN) and not report.midstream
    if tries and is_open_port and (same_host or report.src_bytes == 0):
        scans.note_answer(source, port)
    if tries and source.has_many and (source.totals[HOURS, MISSES] or not traits.is_work(report)):
        for axis in range(2):
            scan_key = scans.scan_key(key + source.born, axis, report.dst_high, report.dst_low, port)
            _count_scan(sources, scan_key, axis, report, is_open_port, missed_before, taken_back)
    if source.totals[HOURS, MISSES] > 1 or source.totals[HOURS, LOGINS] > 1:
        sources.cache.keys[slot].keep_until = report.clock + _SUSPECT_WORTH
    elif is_calm and (source.totals[HOURS, MISSES] or source.totals[HOURS, LOGINS]):
        sources.cache.keys[slot].keep_until = report.clock + _STRANGER_WORTH
    return slot, troubled_before


@helper
def _count_scan(
    sources: Sources, key: int, axis: int, report: Record, is_open: bool, missed_before: int, taken_back: int
) -> None:
    is_work, port = traits.is_work(report), _port(report)
    is_try = report.occasion & r.FIRST != 0 and not is_work
    slot = scans.bring_up(sources.scan_cache, sources.scan_rows, key, report, is_try)
    if slot == ABSENT:
        return
    scan = sources.scan_rows[slot]
    add(scan, scans.WORK if is_work else scans.PACKETS, 1 if is_work else report.fresh_packets)
    if is_try:
        add(scan, scans.TRIES, 1)
        add(scan, scans.ANSWERS, 1 if is_open else 0)
    if missed_before != FOREVER:
        scans.count_miss(scan, axis, report, port, missed_before)
    if taken_back != FOREVER:
        take_back(scan, scans.MISSES, taken_back)
    if is_open and axis == scans.VERTICAL:
        scans.note_answer(scan, port)


@helper
def _count_miss(sources: Sources, key: int, source: Record, report: Record, port: int, tried_at: int) -> int:
    """Returns when it missed there before, or FOREVER if this is no miss.

    An endpoint that used to answer this source is down, and calling it again explores nothing.
    """
    missed_at = _swap_time(sources, key, source, MISSES, report, port, report.clock)
    if missed_at < tried_at and report.clock - tried_at < PERIODS[HOURS]:
        _swap_time(sources, key, source, MISSES, report, port, missed_at)
        return FOREVER
    add_distinct(source, MISSES, missed_at)
    add(source, MISSING, 1)
    if report.clock - missed_at > MINUTE:
        report.marks |= FRESH_MISS
    source.missed_at = report.clock
    source.dst_high, source.dst_low = report.dst_high, report.dst_low
    return missed_at


@helper
def _contact_key(key: int, counter: int, high: int, low: int, port: int) -> int:
    if counter == PORTS:
        high = low = 0
    elif counter in (HOSTS, _TROUBLED):
        port = 0
    elif counter == SUBNETS:  # a /24, or a /64
        low, port = (low >> 8 if high == 0 else 0), 0
    return mix(key + (port << 4 | counter), high, low)


@helper
def _contact_slot(sources: Sources, contact: int, now: int) -> int:
    slot, is_new = claim(sources.contacts, contact, now, _SUSPECT_WORTH)
    if is_new:
        sources.contact_times[slot] = NEVER
    return slot


@helper
def _swap_time(
    sources: Sources, key: int, source: Record, counter: int, report: Record, port: int, time: int
) -> int:
    """When this counter's value was last seen. From now on it is `time`."""
    before = _only_time(source, counter)
    if source.has_many:
        key += source.born  # what an earlier owner of this address did is forgotten with its windows
        contact = _contact_key(key, counter, report.dst_high, report.dst_low, port)
        slot = _contact_slot(sources, contact, report.clock)
        before = sources.contact_times[slot]
        sources.contact_times[slot] = time
    return before


@helper
def _spill(sources: Sources, key: int, source: Record, report: Record) -> None:
    source.has_many = True
    for counter in (_TROUBLED, MISSES, ENDPOINTS, HOSTS, PORTS, SUBNETS):
        contact = _contact_key(key + source.born, counter, source.dst_high, source.dst_low, source.dst_port)
        slot = _contact_slot(sources, contact, report.clock)
        sources.contact_times[slot] = _only_time(source, counter)
    if source.probed_at != NEVER:  # its first endpoint may be the first of a scan
        for axis in range(2):
            scan_key = scans.scan_key(
                key + source.born, axis, source.dst_high, source.dst_low, source.dst_port
            )
            scan = sources.scan_rows[
                scans.bring_up(sources.scan_cache, sources.scan_rows, scan_key, report, True)
            ]
            for window in range(len(PERIODS)):
                if source.probed_at > report.clock - PERIODS[window]:
                    scan.since[window] = report.time - (report.clock - source.probed_at) - r.OPENING_TIME
                    scan.totals[window, scans.MISSES] = source.missed_at != NEVER
                    scan.totals[window, scans.TRIES] = scan.totals[window, scans.PACKETS] = 1
            if source.answers:
                scans.note_answer(scan, source.dst_port)


@helper
def _only_time(source: Record, counter: int) -> int:
    """What stands in for `contacts` while the source has only one endpoint."""
    if counter == _TROUBLED:
        return int(source.troubled_at)
    if counter == MISSES:
        return int(source.missed_at)
    return int(source.tried_at if counter == ENDPOINTS else source.probed_at)
