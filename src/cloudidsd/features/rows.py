"""A report and its windows, as one row of features."""

from collections import namedtuple
from typing import Any, cast

import numpy as np

from cloudidsd.connections import reports as r
from cloudidsd.connections.direction import IS_WEB_PORT
from cloudidsd.decode.packets import PIECE
from cloudidsd.features import channels, failures, kdd, rates, scans, sources, spread, targets, traits
from cloudidsd.features.catalog import COLUMN, FEATURES, WINDOWED
from cloudidsd.features.services import LOGIN_SORT, service_of
from cloudidsd.features.snapshots import OWNERS
from cloudidsd.features.views import Views
from cloudidsd.features.windows import HORIZONS, held_open
from cloudidsd.jit import Array, Record, helper
from cloudidsd.tables import ABSENT, find
from cloudidsd.units import MILLISECOND, MINUTE, SECOND

_ICMP_HEADER = 8
_ONE_WAY_AFTER, _STARTING = 10 * MINUTE, 2500 * MILLISECOND
_COUNTERS = dict(
    zip(
        OWNERS,
        (each.COUNTERS for each in (sources, channels, targets, *[scans] * 2, *[spread] * 3, failures)),
        strict=True,
    )
)
_WHOLE = 0xFFFF
_MOST_DECOYS, _STANDS_OUT = 16, 4

AT: Any = cast(Any, namedtuple)("AT", COLUMN)(**COLUMN)
KDD_WINDOWS = COLUMN["count"]
_FRACTIONS = np.array([COLUMN[feature.name] for feature in FEATURES if feature.decimals], np.uint16)


def _recipes(owner: str) -> Array:
    """For each of an owner's features: its column, its window, and the counters above and below the line."""
    counters, recipes = _COUNTERS[owner], []
    for declared in (one for one in WINDOWED if one.owner == owner):
        above, below = map(counters.index, declared.ratio_of or (declared.name, declared.name))
        for feature, horizon in zip(declared.features(), declared.horizons, strict=True):
            recipes.append(
                (COLUMN[feature.name], HORIZONS.index(horizon), above, below if declared.ratio_of else _WHOLE)
            )
    return np.array(recipes, np.uint16)  # unsigned, so that indexing by them needs no test for negatives


_SOURCE, _CHANNEL, _TARGET, _VERTICAL, _HORIZONTAL, _NETWORK, _SUBNET, _SERVICE, _FAILURE = map(
    _recipes, OWNERS
)


@helper
def write_context(views: Views, report: Record, subject: Record, row: Array) -> None:
    """The columns that come from the windows of its source, its target and what lies between."""
    seed = views.state[0].seed
    source = views.sources.rows[sources.find_source(views.sources, seed, report)]
    cache = views.target_cache
    slot = find(cache.lookup, cache.keys, targets.target_key(seed, report))
    target, failure = views.targets[slot], views.failures[slot, failures.way_of(report, report.outcome)]
    cache, slot = views.channel_cache, ABSENT
    if traits.is_session(report):
        slot = find(cache.lookup, cache.keys, channels.channel_key(seed, report))
    channel = views.channels[slot]

    vertical = views.sources.scan_rows[sources.find_scan(views.sources, seed, source, report, scans.VERTICAL)]
    horizontal = views.sources.scan_rows[
        sources.find_scan(views.sources, seed, source, report, scans.HORIZONTAL)
    ]
    is_short = report.closed and channels.is_short(report) and traits.is_session(report)

    _describe(source, _SOURCE, row, subject.since[0])
    _describe(channel, _CHANNEL, row, subject.since[1])
    _describe(target, _TARGET, row, subject.since[2])
    _describe(vertical, _VERTICAL, row, subject.since[3])
    _describe(horizontal, _HORIZONTAL, row, subject.since[4])
    _describe(
        _group(views, report, spread.NETWORK, report.outcome != r.ANSWERED), _NETWORK, row, subject.since[5]
    )
    _describe(_group(views, report, spread.SUBNET, is_short), _SUBNET, row, subject.since[6])
    _describe(_group(views, report, spread.SERVICE, is_short), _SERVICE, row, subject.since[7])
    _describe(failure, _FAILURE, row, subject.since[8])
    state = views.state[0]
    row[AT.start_load] = state.answered if report.clock - state.started_at < _STARTING else 0
    row[AT.channel_streak] = channel.streak
    row[AT.source_network_share] = min(row[AT.source_packets_2s] / max(row[AT.network_packets_2s], 1), 1)
    row[AT.channel_silent], row[AT.channel_waiting] = channel.holding[r.SILENT], channel.holding[r.WAITING]
    row[AT.channel_open], row[AT.channel_stalling] = held_open(channel), channel.holding[r.STALLING]
    row[AT.target_silent], row[AT.target_waiting] = target.holding[r.SILENT], target.holding[r.WAITING]
    row[AT.target_open], row[AT.target_stalling] = held_open(target), target.holding[r.STALLING]
    row[AT.channel_parked], row[AT.target_parked] = channel.holding[r.PARKED], target.holding[r.PARKED]
    unserved = held_open(target) - target.holding[r.SERVED] - target.holding[r.PARKED]
    row[AT.target_unserved_share] = unserved / max(held_open(target), 1)
    row[AT.target_surge] = targets.surge(target, report.clock)
    row[AT.target_growth] = targets.growth(target, report.clock)
    row[AT.target_failed_pace] = rates.pace(target, rates.FAILED, report.clock)
    row[AT.target_packet_pace] = rates.pace(target, rates.PACKETS, report.clock)
    row[AT.target_forsaken] = rates.overdue(target, report.clock)
    crowd, sent = row[AT.target_sources_2s], row[AT.source_packets_2s]
    row[AT.in_crowd] = crowd > _MOST_DECOYS and sent * crowd < _STANDS_OUT * row[AT.target_packets_2s]
    row[AT.fresh_miss] = report.marks & sources.FRESH_MISS != 0
    row[AT.link_one_way] = report.clock - state.two_way_at > _ONE_WAY_AFTER

    subject.answers = source.answers
    for position in range(len(vertical.answered_ports)):
        subject.answered_ports[position] = vertical.answered_ports[position] * (position < vertical.answers)


@helper
def _group(views: Views, report: Record, owner: int, applies: bool) -> Record:
    cache, key = views.group_cache, spread.group_key(views.state[0].seed, owner, report)
    return views.groups[find(cache.lookup, cache.keys, key) if applies else ABSENT]


@helper
def _describe(owner: Record, recipes: Array, row: Array, since: Array) -> None:
    for window in range(len(since)):
        since[window] = owner.since[window]
    for recipe in range(len(recipes)):
        window, below = recipes[recipe, 1], recipes[recipe, 3]
        value = np.float32(owner.totals[window, recipes[recipe, 2]])
        row[recipes[recipe, 0]] = value if below == _WHOLE else value / max(owner.totals[window, below], 1)


@helper
def write_connection(report: Record, row: Array) -> None:
    """The columns that describe the connection itself. This completes a row, and rounds it."""
    protocol, is_session = traits.protocol_class(report.protocol), traits.is_session(report)
    is_stream = traits.traffic_class(report) == traits.TCP_CLASS
    still_healthy = is_session and not report.occasion & r.FINAL and kdd.error_of(report) == kdd.NO_ERROR
    header = _ICMP_HEADER if traits.is_icmp(report) else 0
    row[AT.duration] = report.duration // SECOND
    row[AT.protocol_type], row[AT.service] = protocol, service_of(report)
    row[AT.flag] = report.state if is_stream and not still_healthy else r.SF
    row[AT.src_bytes] = report.src_bytes + header * report.src_packets
    row[AT.dst_bytes] = report.dst_bytes + header * report.dst_packets
    row[AT.land], row[AT.wrong_fragment] = traits.is_land(report), report.wrong_fragments
    row[AT.urgent] = report.urgent
    for count in range(r.CONTENT_COUNTS):
        row[AT.hot + count] = report.content[count]

    row[AT.failed] = report.outcome not in (r.ANSWERED, r.RELATED)
    row[AT.failed_as] = failures.way_of(report, report.outcome)
    row[AT.refused], row[AT.half_open] = report.outcome == r.REFUSED, report.outcome == r.HALF_OPEN
    row[AT.stray], row[AT.midstream] = report.outcome == r.STRAY, report.midstream
    row[AT.dns_reply] = traits.is_dns_reply(report)
    row[AT.bare], row[AT.odd_flags] = traits.is_bare(report), report.marks & r.ODD_FLAGS != 0
    row[AT.fragments], row[AT.multicast] = report.marks & PIECE != 0, traits.is_multicast(report)
    row[AT.login_port], row[AT.web_port] = traits.is_login(report), is_stream and IS_WEB_PORT[report.dst_port]
    row[AT.login_sort] = LOGIN_SORT[report.dst_port] if is_stream else 0
    row[AT.server_port] = traits.is_server_port(report)
    row[AT.empty], row[AT.abandoned] = traits.is_empty(report), traits.is_abandoned(report)
    row[AT.turned_away] = traits.is_turned_away(report)
    row[AT.expired], row[AT.client_port] = (
        report.marks & r.EXPIRED != 0,
        report.dst_port >= scans.FIRST_CLIENT_PORT,
    )
    row[AT.from_server] = report.reply_only
    row[AT.one_way] = report.dst_packets == 0
    row[AT.tries] = 0 if is_session else report.src_packets
    row[AT.try_bytes] = 0 if is_stream else report.src_bytes // max(report.src_packets, 1)
    is_open = is_session and not report.closed
    row[AT.age] = (report.duration + (report.idle if is_open else 0)) / SECOND
    row[AT.closed], row[AT.server_closed] = report.closed, report.server_closed
    row[AT.held_silent], row[AT.held_waiting] = report.holding == r.SILENT, report.holding == r.WAITING
    row[AT.held_stalling] = report.holding == r.STALLING
    row[AT.turns], row[AT.repeats], row[AT.last_reply] = report.turns, report.repeats, report.reply_bytes
    row[AT.server_first], row[AT.server_last] = report.server_first, report.server_last
    row[AT.reply_wait] = report.reply_wait * MILLISECOND / SECOND
    # Rounded as `extract` writes them, so that a model learns the same from its rows as from a capture.
    for column in _FRACTIONS:
        row[column] = np.floor(row[column] * 100.0 + 0.5001) / 100.0


@helper
def write_kdd(views: Views, report: Record, row: Array) -> None:
    if views.state[0].has_kdd:
        kdd.write_kdd_windows(views.kdd, views.state[0].seed, report, row[KDD_WINDOWS:])
