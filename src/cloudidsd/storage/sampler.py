"""Chooses the few snapshots that the behaviour base will see. This runs in the capture thread."""

import threading
from dataclasses import dataclass

import numpy as np

from cloudidsd.arrays import as_bytes, joined, picked
from cloudidsd.features.snapshots import Snapshots
from cloudidsd.incidents.findings import Verdicts
from cloudidsd.jit import Array

NORMAL_ROWS = 2048
ABNORMAL_ROWS = 1024
_STRATA = 251  # a prime, so that round port numbers spread out
_FAILED_STRATUM = _STRATA
_FIRST_ABNORMAL_STRATUM = _STRATA + 1
_ALL_STRATA = _FIRST_ABNORMAL_STRATUM + _STRATA
_STRATUM_OF_PORT = (np.arange(1 << 16) % _STRATA).astype(np.uint8)
# Small batches are joined first, because a dozen NumPy calls cost more than copying a few rows.
_SMALL_BATCH = 256
_JOINED_ROWS = 512
_MOST_HELD = (NORMAL_ROWS + ABNORMAL_ROWS) * 5 // 4


@dataclass(frozen=True, slots=True)
class Sample:
    """Each pool's rows in order of merit, so that the first n of them are a fair sample too."""

    normal: Verdicts | None
    abnormal: Verdicts | None


class BehaviourSampler:
    """A stratified random sample of the snapshots since the last `take`.

    Normal rows are shared among services by the square root of their traffic, so that a quiet service is
    not lost beside a busy one. The others are shared equally among incidents.

    Every row draws a lot between 0 and 1, and each stratum keeps the rows below its limit. Limits only
    fall, so most rows cost one comparison and their features are never touched.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._start()

    def _start(self) -> None:
        # A fixed seed, so that a capture gives the same sample each time.
        self._random = np.random.default_rng(0)
        self._seen = np.zeros(_ALL_STRATA, np.int64)
        self._limits = np.ones(_ALL_STRATA, np.float32)
        self._small: list[Verdicts] = []
        self._small_rows = 0
        self._held: list[Array] = []
        """Lots, strata and the rows' columns, each in one piece: many small ones would fragment the heap."""
        self._held_rows = 0

    def offer(self, verdicts: Verdicts) -> None:
        rows = len(verdicts.category)
        with self._lock:
            if rows >= _SMALL_BATCH:
                self._draw(verdicts)
            elif rows:
                self._small.append(verdicts)
                self._small_rows += rows
                if self._small_rows >= _JOINED_ROWS:
                    self._draw_small()

    def take(self) -> Sample:
        with self._lock:
            self._draw_small()
            if not self._held_rows:
                return Sample(None, None)
            (lots, all_strata, *columns), seen = self._held_so_far(), self._seen
            self._start()
        rows, merit = _from_columns(*columns), lots * _crowding(seen)[all_strata]
        pools = []
        for members, size in _pools(all_strata):
            best = members[np.argsort(merit[members])[:size]]
            pools.append(select(rows, best) if len(best) else None)
        return Sample(*pools)

    def _draw_small(self) -> None:
        if self._small:
            self._draw(_joined(self._small))
            self._small, self._small_rows = [], 0

    def _draw(self, verdicts: Verdicts) -> None:
        strata = _strata(verdicts)
        self._seen += np.bincount(strata, minlength=_ALL_STRATA)
        lots = self._random.random(len(strata), np.float32)
        chosen = np.flatnonzero(lots < self._limits.take(strata))
        columns = [lots, strata, *_columns(verdicts)]
        self._held = self._held or [np.empty((_MOST_HELD, *each.shape[1:]), each.dtype) for each in columns]
        if self._held_rows + len(chosen) > _MOST_HELD:
            self._lower_limits(lots[chosen], strata[chosen])
            chosen = chosen[lots[chosen] < self._limits[strata[chosen]]]
        self._hold(columns, chosen[: _MOST_HELD - self._held_rows])

    def _hold(self, columns: list[Array], places: Array) -> None:
        """A few at a time, since these may be the held rows themselves."""
        for start in range(0, len(places), _SMALL_BATCH):
            some = places[start : start + _SMALL_BATCH]
            for held, column in zip(self._held, columns, strict=True):
                as_bytes(held[self._held_rows :][: len(some)])[:] = as_bytes(picked(column, some))
            self._held_rows += len(some)

    def _held_so_far(self) -> list[Array]:
        return [column[: self._held_rows] for column in self._held]

    def _lower_limits(self, new_lots: Array, new_strata: Array) -> None:
        held_lots, held_strata, *_ = self._held_so_far()
        lots, strata = np.concatenate([new_lots, held_lots]), np.concatenate([new_strata, held_strata])
        crowding = _crowding(self._seen)
        merit = lots * crowding[strata]
        for (members, size), (in_pool, _) in zip(_pools(strata), _pools(np.arange(_ALL_STRATA)), strict=True):
            if len(members) > size:
                bar = np.partition(merit[members], size)[size]
                lower = np.minimum(self._limits[in_pool], bar / crowding[in_pool])
                self._limits[in_pool] = np.where(self._seen[in_pool] > 0, lower, 1)
        self._held_rows = 0
        self._hold(self._held, np.flatnonzero(held_lots < self._limits[held_strata]))


def _strata(verdicts: Verdicts) -> Array:
    subjects = verdicts.snapshots.subjects
    strata: Array = _STRATUM_OF_PORT.take(subjects["dst_port"]).astype(np.intp)
    strata[subjects["failed"]] = _FAILED_STRATUM
    abnormal = np.flatnonzero((verdicts.category != 0) | (verdicts.incident != 0))
    strata[abnormal] = _FIRST_ABNORMAL_STRATUM + verdicts.incident[abnormal] % np.uint64(_STRATA)
    return strata


def _crowding(seen: Array) -> Array:
    """A stratum's rows are kept at a rate that is inverse to this."""
    crowding: Array = np.maximum(seen, 1).astype(np.float32)
    crowding[:_FIRST_ABNORMAL_STRATUM] **= 0.5
    return crowding


def _pools(strata: Array) -> list[tuple[Array, int]]:
    abnormal = strata >= _FIRST_ABNORMAL_STRATUM
    return [(np.flatnonzero(~abnormal), NORMAL_ROWS), (np.flatnonzero(abnormal), ABNORMAL_ROWS)]


def _columns(verdicts: Verdicts) -> list[Array]:
    subjects, features = verdicts.snapshots.subjects, verdicts.snapshots.features
    return [subjects, features, verdicts.category, verdicts.confidence, verdicts.incident]


def _from_columns(subjects: Array, features: Array, *verdict: Array) -> Verdicts:
    return Verdicts(Snapshots(subjects, features), *verdict)


def select(verdicts: Verdicts, rows: Array) -> Verdicts:
    return _from_columns(*(picked(column, rows) for column in _columns(verdicts)))


def _joined(parts: list[Verdicts]) -> Verdicts:
    return _from_columns(*map(joined, zip(*map(_columns, parts), strict=True)))
