"""Reports to the snapshots that a bundle judges.

Every report is counted into the windows. At each tick, every target that had news is described by its
latest connection of each sort, and so is every source that has something to answer for. So the work of
judging grows with the number of parties and not with the size of a flood, and no flood can crowd out a scan.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from cloudidsd.arrays import copied
from cloudidsd.connections import reports as r
from cloudidsd.connections.direction import IS_WEB_PORT
from cloudidsd.connections.records import write_record
from cloudidsd.connections.tracker import MAX_REPORTS
from cloudidsd.features import channels, failures, sources, targets, traits
from cloudidsd.features.catalog import FEATURES, KDD_WINDOW_NAMES
from cloudidsd.features.rows import write_connection, write_context, write_kdd
from cloudidsd.features.snapshots import SUBJECT, Snapshots
from cloudidsd.features.views import Views, count_report, look_ahead, new_views
from cloudidsd.features.windows import HOURS, LANES, SECONDS, held_open
from cloudidsd.jit import Array, Record, bound, helper, kernel
from cloudidsd.tables import ABSENT

MAX_PER_TICK = 1024
"""Snapshots for sources, and as many again for targets."""
MAX_HELD = 512

_STREAM = failures.NONE  # the lanes that follow it are the ways of failing
_MALFORMED, _UNSERVED, _WASTED, _OPEN, _CLOSED, _WEB = range(len(failures.WAYS), LANES)
_FOR_SOURCES, _FOR_TARGETS = range(2)
_SUSPECT_COUNT = 4
_QUIET_TARGETS_PER_SOURCE = 4
_BUSY_TARGET = 16
_MANY_HOSTS, _STANDS_OUT = 16, 8
_MANY_HELD = 16
_WEB_SAMPLING = 16
_BULK = 8  # packets in one report
_ROOM = MAX_HELD + 2 * (MAX_PER_TICK + MAX_REPORTS)

_WAITING = np.dtype([("number", "i8"), ("owner", "i8"), ("lane", "i8"), ("weight", "i8")])
_STATE = np.dtype([("reports", "i8"), ("shed", "i8"), ("lengths", "i8", (2,))])


class _Queue(NamedTuple):
    state: Array
    waiting: Array
    reports: Array


class SnapshotSampler:
    def __init__(self) -> None:
        self.views = new_views()
        self._queue = _Queue(
            np.zeros(1, _STATE), np.zeros((2, MAX_PER_TICK), _WAITING), np.zeros((2, MAX_PER_TICK), r.REPORT)
        )
        self._subjects, self._features = (
            np.zeros(_ROOM, SUBJECT),
            np.zeros((_ROOM, len(FEATURES)), np.float32),
        )
        self._held, self._sample = 0, bound(_sample, (self.views, self._queue))

    def count(self, reports: Array) -> int:
        """One batch. Returns how many snapshots are held; from MAX_HELD on, `take` is due."""
        assert self._held < MAX_HELD and len(reports) <= MAX_REPORTS
        self._held = self._sample(reports, self._subjects, self._features, self._held)
        return self._held

    def take(self) -> Snapshots:
        held, self._held = self._held, 0
        return Snapshots(copied(self._subjects[:held]), self._features[:held].copy())

    def compute_only(self, features: Iterable[str]) -> None:
        """KDD's windows cost the most, and few bundles read them. Left out, their columns are 0."""
        self.views.state["has_kdd"] = not KDD_WINDOW_NAMES.isdisjoint(features)
        self._features = np.zeros(self._features.shape, np.float32)

    def shed(self) -> int:
        return int(self._queue.state[0]["shed"])


@kernel
def _sample(
    tables: tuple[Views, _Queue], reports: Array, subjects: Array, features: Array, count: int
) -> int:
    views, queue = tables
    for number in range(len(reports)):
        look_ahead(views, reports, number)
        report = reports[number]
        if report.occasion == r.TICK:
            count = _describe_waiting(views, queue, report, subjects, features, count)
            continue
        if not report.occasion & r.NEWS:  # an end that is reported only for its record
            continue
        source_slot, target_slot, channel_slot = count_report(views, report)
        if source_slot == ABSENT or (
            report.occasion & r.FINAL and report.marks & r.CUT_OFF and not report.fresh_packets
        ):
            continue
        queue.state[0].reports += 1
        source, target = views.sources.rows[source_slot], views.targets[target_slot]
        lane = _lane(report)
        if _is_suspect(source, views.channels[channel_slot], lane, report.dst_port):
            _wait(queue, _FOR_SOURCES, source.waiting, source_slot, lane, _weight(report, lane), report)
        if _deserves_a_look(source, target, report):
            weight = _weight(report, lane) if lane == _UNSERVED else 0
            _wait(queue, _FOR_TARGETS, target.waiting, target_slot, lane, weight, report)
    return count


@helper
def _lane(report: Record) -> int:
    if report.wrong_fragments or traits.is_land(report):
        return _MALFORMED
    if report.outcome != r.ANSWERED:
        # One flow has few reports however fast it is, and would be lost among many small ones.
        return _STREAM if report.fresh_packets >= _BULK else failures.way_of(report, report.outcome)
    if report.holding in (r.SILENT, r.WAITING, r.STALLING):
        return _UNSERVED
    if not report.closed:
        return _OPEN
    if traits.is_empty(report) or traits.is_abandoned(report) or traits.is_turned_away(report):
        return _WASTED
    return _WEB if IS_WEB_PORT[report.dst_port] else _CLOSED


@helper
def _weight(report: Record, lane: int) -> int:
    """Of a lane's reports in one tick, the last of the weightiest is kept."""
    if lane >= _OPEN:  # the largest may be the one that got in
        return int(report.src_bytes + report.dst_bytes)
    if lane == _UNSERVED:  # a young one proves nothing
        return int(report.holding == r.STALLING or report.clock - report.start >= r.IDLE_TIME)
    return int(report.marks & sources.FRESH_MISS)  # its source may be flooding another endpoint


@helper
def _is_suspect(source: Record, channel: Record, lane: int, port: int) -> bool:
    misses = source.totals[HOURS, sources.MISSES]
    if lane < _MALFORMED:
        return bool(misses >= _SUSPECT_COUNT)
    if misses >= _SUSPECT_COUNT or source.totals[HOURS, sources.LOGINS] >= _SUSPECT_COUNT:
        return True
    if held_open(channel) >= _MANY_HELD:
        return True
    short = channel.totals[HOURS, channels.SHORT]
    if IS_WEB_PORT[port]:  # runs of short sessions are the rule here, so a sample of them will do
        return bool(lane == _WEB and short > 0 and short % _WEB_SAMPLING == 0)
    return bool(max(short, channel.streak) >= _SUSPECT_COUNT)


@helper
def _deserves_a_look(source: Record, target: Record, report: Record) -> bool:
    """One source that touches many quiet targets is judged by a few of them."""
    activity = target.totals[SECONDS, targets.CONNECTIONS] + target.totals[SECONDS, targets.PACKETS]
    if report.wrong_fragments or (activity >= _BUSY_TARGET and not _is_one_of_many(source, target, report)):
        return True
    tick = report.clock // r.TICK_LENGTH
    if source.quiet_tick != tick or source.totals[HOURS, sources.CONNECTIONS] <= 1:
        source.quiet_tick, source.quiet_targets = tick, 0
    if source.quiet_targets >= _QUIET_TARGETS_PER_SOURCE:
        return False
    source.quiet_targets += 1
    return True


@helper
def _is_one_of_many(source: Record, target: Record, report: Record) -> bool:
    """Whether the target is busy only with its even share of a wide scan."""
    hosts = source.totals[SECONDS, sources.HOSTS]
    if report.outcome == r.ANSWERED or hosts < _MANY_HOSTS:
        return False
    return bool(
        target.totals[SECONDS, targets.PACKETS] * hosts
        < _STANDS_OUT * source.totals[SECONDS, sources.PACKETS]
    )


@helper
def _wait(
    queue: _Queue, side: int, places: Array, owner: int, lane: int, weight: int, report: Record
) -> None:
    """Let a report stand for its owner and lane at the next tick. `places` remembers where those wait."""
    state, place = queue.state[0], places[lane]
    entry = queue.waiting[side, place]
    if place >= state.lengths[side] or entry.owner != owner or entry.lane != lane:
        place = state.lengths[side]
        if place == MAX_PER_TICK:
            state.shed += 1
            return
        places[lane] = place
        state.lengths[side] += 1
        entry = queue.waiting[side, place]
        entry.owner, entry.lane = owner, lane
    elif weight < entry.weight:
        return
    entry.number, entry.weight = state.reports, weight
    queue.reports[side, place] = report


@helper
def _describe_waiting(
    views: Views, queue: _Queue, tick: Record, subjects: Array, features: Array, count: int
) -> int:
    state = queue.state[0]
    for side in range(2):
        for place in range(state.lengths[side]):
            entry, report = queue.waiting[side, place], queue.reports[side, place]
            if side == _FOR_TARGETS and _waits_for_its_source(views, queue, entry, report):
                continue
            report.clock, report.time = tick.clock, tick.time
            write_kdd(views, report, features[count])
            write_context(views, report, subjects[count], features[count])
            write_connection(report, features[count])
            write_record(report, subjects[count])
            count += 1
    state.lengths[_FOR_SOURCES] = state.lengths[_FOR_TARGETS] = 0
    return count


@helper
def _waits_for_its_source(views: Views, queue: _Queue, entry: Record, report: Record) -> bool:
    place = views.sources.rows[sources.find_source(views.sources, views.state[0].seed, report)].waiting[
        entry.lane
    ]
    return bool(
        place < queue.state[0].lengths[_FOR_SOURCES]
        and queue.waiting[_FOR_SOURCES, place].number == entry.number
    )
