"""All the windows together, and how a report is counted into them."""

from typing import NamedTuple

import numpy as np

from cloudidsd.connections import reports as r
from cloudidsd.connections.direction import IS_WEB_PORT
from cloudidsd.decode.packets import PIECE
from cloudidsd.features import channels, failures, spread, targets, traits
from cloudidsd.features.kdd import KddWindows, count_kdd, new_kdd_windows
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
from cloudidsd.tables import ABSENT, Cache, claim, fetch_vacancy, new_cache, new_seed, prefetch, send_for
from cloudidsd.units import HOUR, NEVER

_CALM_FAILURES = 20
_STEP = 3  # reports between two rounds of looking ahead
_TARGETS_AT_HAND = 64  # so few stay in the processor's cache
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
        np.array([(new_seed(), NEVER, 0, 0, 0, True)], _STATE),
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
    """Call this before each report. It sends for the windows that later ones will need.

    Those of contacts and scans come last, since it takes the source's own row to find them.
    """
    seed = views.state[0].seed
    for step in range(2):
        far, near = number + (4 - step) * _STEP, number + (2 - step) * _STEP
        if far < len(reports) and reports[far].occasion & r.NEWS:
            _send_for_parties(views, seed, reports[far], step == 1)
        if near < len(reports) and reports[near].occasion & r.FIRST:
            send_for_contacts(views.sources, seed, reports[near], step == 1)


@helper
def _send_for_parties(views: Views, seed: int, report: Record, is_second_round: bool) -> None:
    send_for(views.sources.cache, views.sources.rows, source_key(seed, report), is_second_round)
    if traits.is_session(report):
        send_for(views.channel_cache, views.channels, channels.channel_key(seed, report), is_second_round)
    if views.target_cache.cursor[0].used > _TARGETS_AT_HAND:
        slot = send_for(views.target_cache, views.targets, targets.target_key(seed, report), is_second_round)
        if slot != ABSENT and report.outcome != r.ANSWERED:
            prefetch(views.failures[slot], failures.way_of(report, report.outcome))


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
        fetch_vacancy(views.target_cache, views.targets, report.clock)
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
            fetch_vacancy(views.channel_cache, views.channels, report.clock)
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
