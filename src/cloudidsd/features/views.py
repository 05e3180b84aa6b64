"""All the windows together, and how a report is counted into them."""

from typing import NamedTuple

import numpy as np

from cloudidsd.connections import reports as r
from cloudidsd.decode.packets import PIECE
from cloudidsd.features import channels, failures, spread, targets, traits
from cloudidsd.features.kdd import KddWindows, count_kdd, new_kdd_windows
from cloudidsd.features.services import IS_WEB_PORT
from cloudidsd.features.sources import (
    CONNECTIONS,
    Sources,
    count_source,
    new_sources,
    send_for_contacts,
    source_key,
)
from cloudidsd.features.windows import HOURS, SECONDS, add, add_distinct, advance
from cloudidsd.jit import Array, Record, helper
from cloudidsd.tables import ABSENT, Cache, claim, expect, fetch, new_cache, new_seed
from cloudidsd.units import HOUR, NEVER

_CALM_FAILURES = 20
_REPORTS_AHEAD = 16
_WORTH = 4 * HOUR
_LOGIN_WORTH = 4 * HOUR  # so that visitors do not push a slow guesser out
_STATE = np.dtype(
    [
        ("seed", "i8"),
        ("two_way_at", "i8"),
        ("started_at", "i8"),
        ("reports", "i8"),
        ("answered", "i8"),
        ("has_kdd", "?"),
        ("returning", "i8", (_REPORTS_AHEAD, 2)),  # for `look_ahead`: known sources' reports and slots
    ]
)


class Views(NamedTuple):
    state: Array
    sources: Sources
    target_cache: Cache
    targets: Array
    failures: Array
    channel_cache: Cache
    channels: Array
    group_cache: Cache
    groups: Array
    kdd: KddWindows

    def caches(self) -> dict[str, Cache]:
        return {
            "sources": self.sources.cache,
            "contacts": self.sources.contacts,
            "targets": self.target_cache,
            "channels": self.channel_cache,
            "scans": self.sources.scan_cache,
            "groups": self.group_cache,
            "hosts": self.kdd.cache,
        }


def new_views() -> Views:
    # The last row of each table stays blank, and stands for an owner that is absent.
    return Views(
        np.array([(new_seed(), NEVER, 0, 0, 0, True, 0)], _STATE),
        new_sources(),
        new_cache(targets.MAX_TARGETS),
        np.zeros(targets.MAX_TARGETS + 1, targets.TARGET),
        np.zeros((targets.MAX_TARGETS + 1, len(failures.WAYS)), failures.FAILURES),
        new_cache(channels.MAX_CHANNELS),
        np.zeros(channels.MAX_CHANNELS + 1, channels.CHANNEL),
        new_cache(spread.MAX_GROUPS),
        np.zeros(spread.MAX_GROUPS + 1, spread.GROUP),
        new_kdd_windows(),
    )


@helper
def look_ahead(views: Views, reports: Array, number: int) -> None:
    """Call this before each report. Now and then it sends for the windows that the next ones will need."""
    if number % _REPORTS_AHEAD:
        return
    coming, state = reports[number : number + _REPORTS_AHEAD], views.state[0]
    seed, returning = state.seed, 0
    for ahead in range(len(coming)):
        expect(views.sources.cache.lookup, source_key(seed, coming[ahead]))
        if traits.is_session(coming[ahead]):
            expect(views.channel_cache.lookup, channels.channel_key(seed, coming[ahead]))
    for ahead in range(len(coming)):
        report = coming[ahead]
        slot = fetch(views.sources.cache, views.sources.rows, source_key(seed, report))
        if slot != ABSENT and report.occasion & r.FIRST:
            state.returning[returning, 0], state.returning[returning, 1] = ahead, slot
            returning += 1
        if traits.is_session(report):
            fetch(views.channel_cache, views.channels, channels.channel_key(seed, report))
    for round_number in range(2):
        for place in range(returning):
            report, source = coming[state.returning[place, 0]], views.sources.rows[state.returning[place, 1]]
            send_for_contacts(views.sources, seed, source, report, round_number == 1)


@helper
def count_report(views: Views, report: Record) -> tuple[int, int, int]:
    """Returns the slots of the report's source, target and channel."""
    state = views.state[0]
    if not state.reports:
        state.started_at = report.clock
    state.reports += 1
    if report.occasion & r.FIRST and report.outcome == r.ANSWERED:
        state.answered += 1
    if not report.marks & PIECE:
        if state.has_kdd:
            count_kdd(views.kdd, state.seed, report)
        if report.dst_packets or report.marks & r.COMPLAINED_OF:
            state.two_way_at = report.clock
    if report.outcome == r.RELATED or not report.occasion & r.NEWS:
        return ABSENT, ABSENT, ABSENT

    target_slot, is_new = claim(
        views.target_cache, targets.target_key(state.seed, report), report.clock, _WORTH
    )
    target = views.targets[target_slot]
    _bring_up(target, report, is_new, targets.PACKETS)
    targets.count_target(target, report)
    targets.count_rates(target, report, is_new)

    is_calm = target.totals[SECONDS, targets.FAILED] < _CALM_FAILURES
    source_slot, troubled_before = count_source(views.sources, state.seed, report, is_calm)
    if is_new:
        troubled_before = NEVER
        failures.forget(views.failures[target_slot])
    if report.occasion & r.FIRST and traits.troubles_target(report):
        add_distinct(target, targets.SOURCES, troubled_before)
    failures.count_failure(views.failures[target_slot], report, troubled_before)

    if report.outcome != r.ANSWERED:
        is_newcomer = views.sources.rows[source_slot].totals[HOURS, CONNECTIONS] == 1
        spread.count_failure(views.group_cache, views.groups, state.seed, report, is_newcomer)

    channel_slot = ABSENT
    if traits.is_session(report):
        key = channels.channel_key(state.seed, report)
        channel_slot, is_new = claim(views.channel_cache, key, report.clock, _WORTH)
        channel = views.channels[channel_slot]
        _bring_up(channel, report, is_new, channels.SESSIONS)
        if is_new:
            channel.src_bytes = channel.dst_bytes = channel.short_at = NEVER
            channel.streak = 0
        channels.count_channel(channel, report)
        if report.occasion & r.CLOSING and channels.is_short(report) and not IS_WEB_PORT[report.dst_port]:
            if traits.is_login(report):
                views.channel_cache.keys[channel_slot].keep_until = report.clock + _LOGIN_WORTH
            is_newcomer = channel.totals[HOURS, channels.SHORT] == 1
            spread.count_short_session(views.group_cache, views.groups, state.seed, report, is_newcomer)
        if report.occasion & r.CLOSING and traits.is_abandoned(report) and channels.only_wastes(channel):
            add(target, targets.RELAPSED, 1)
    return source_slot, target_slot, channel_slot


@helper
def _bring_up(owner: Record, report: Record, is_new: bool, main_counter: int) -> None:
    advance(owner, report, is_new, main_counter)
    if is_new:
        for holding in range(len(owner.holding)):
            owner.holding[holding] = 0
