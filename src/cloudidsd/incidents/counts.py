"""An incident's counts, kept from the windows that its snapshots carry."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from operator import itemgetter
from typing import Generic, TypeVar

from cloudidsd.connections.reports import OPENING_TIME
from cloudidsd.features.catalog import COLUMN
from cloudidsd.features.snapshots import OWNERS
from cloudidsd.features.windows import HORIZONS, HOURS, MINUTES, PERIODS, SECONDS
from cloudidsd.incidents.observation import Observation

_MOST_TRACKS = 256
_MOST_VOTERS = 256
_BACKGROUND_FACTOR, _OUTRUNS = 4, 3
_REACH = 1.5  # periods that a window holds, on average

_Choice = TypeVar("_Choice", bound=Hashable)
_Beginning = tuple[int, float, Sequence[int]]
"""The window that holds an attack, at most how many times the shortest one's counts are its own, and when it
began in each window."""
Onset = Callable[[int, Sequence[int], Sequence[float], int], _Beginning]
"""Takes the time, each window's `since` and main count, and the shortest window that holds enough."""


class Measures:
    """Some counters of one owner, under an incident's names for them. The first is the main one."""

    def __init__(self, owner: str, onset: Onset, /, **counters: str) -> None:
        self.names, self.onset, self.place = tuple(counters), onset, OWNERS.index(owner)
        self.columns = [
            [COLUMN[f"{owner}_{each}_{horizon}"] for each in counters.values()] for horizon in HORIZONS
        ]

    def of(self, seen: Observation, window: int) -> list[int]:
        return list(map(int, map(seen.row.item, self.columns[window])))

    def main(self, seen: Observation, window: int) -> float:
        count: float = seen.row.item(self.columns[window][0])
        return count


class WindowCounts:
    """Snapshots are a sample, but their windows count everything. So counts grow as the longest window does.

    A *track* is one owner of windows, such as a source's TCP traffic.
    """

    def __init__(self) -> None:
        self.totals: defaultdict[str, int] = defaultdict(int)
        self._levels: dict[Hashable, tuple[list[int], int]] = {}
        self._resumed: set[Hashable] = set()
        self.is_return = False
        """Whether the longest window also holds traffic from before the restart."""

    def restart(self) -> None:
        """Count from 0 again, without counting anything twice."""
        self.totals.clear()
        self._resumed.clear()
        self.is_return = bool(self._levels)

    def add(self, seen: Observation, track: Hashable, measures: Measures, least: int) -> int:
        """Returns when what was added began. `least` applies to the main measure."""
        levels, totals = measures.of(seen, HOURS), self.totals
        before, seen_at = self._levels.pop(track, (None, 0))
        self._levels[track] = levels, seen.clock
        if len(self._levels) > _MOST_TRACKS:
            self._resumed.discard(oldest := next(iter(self._levels)))
            del self._levels[oldest]
        if not (before and track in self._resumed):
            self._resumed.add(track)
            return self._begin(seen, measures, least, levels, before)
        for place, name in enumerate(measures.names):
            if (rise := levels[place] - before[place]) >= 0:
                totals[name] += rise
            elif seen.clock - seen_at > PERIODS[SECONDS]:
                # When the longest window lets go of its older half, the shortest still shows what is new.
                totals[name] += measures.of(seen, SECONDS)[place]
        began: int = seen.about("start")
        return began

    def _begin(
        self, seen: Observation, measures: Measures, least: int, levels: list[int], before: list[int] | None
    ) -> int:
        since = seen.about("since")[measures.place * len(HORIZONS) :][: len(HORIZONS)]
        counts = [measures.main(seen, window) for window in range(len(HORIZONS))]
        window = next((window for window, count in enumerate(counts) if count >= least), HOURS)
        window, most, since = measures.onset(seen.time, since, counts, window)
        lately, amounts = measures.of(seen, SECONDS), measures.of(seen, window)
        for place, name in enumerate(measures.names):
            amount = int(min(amounts[place], most * max(lately[place], 1)))
            rise = levels[place] - before[place] if before else -1
            self.totals[name] += amount if rise < 0 else min(amount, rise)
        window = min(window, MINUTES) if before else window
        return min(
            int(seen.about("start")), max(since[window], seen.time - 2 * PERIODS[window] - OPENING_TIME)
        )


def _is_steady(now: int, since: Sequence[int], counts: Sequence[float], window: int) -> bool:
    """Whether the next longer window has filled at much the same rate as this one."""
    lately, earlier = (
        counts[each] / min(max(now - since[each], PERIODS[SECONDS]), _REACH * PERIODS[each])
        for each in (window, window + 1)
    )
    return earlier * _OUTRUNS >= lately


def onset_of_window(now: int, since: Sequence[int], counts: Sequence[float], window: int) -> _Beginning:
    """All that the window holds belongs to the attack."""
    return window, math.inf, since


def onset_of_flood(now: int, since: Sequence[int], counts: Sequence[float], window: int) -> _Beginning:
    """What came before the present run of packets was other people's doing."""
    run, ever_since = now - since[SECONDS], [since[SECONDS]] * len(since)
    if run > PERIODS[MINUTES]:
        return window, math.inf, ever_since
    if not _is_steady(now, ever_since, counts, SECONDS):
        return SECONDS, math.inf, ever_since
    is_alone = since[MINUTES] >= since[SECONDS]
    most = math.inf if is_alone else max((run - OPENING_TIME) / (_REACH * PERIODS[SECONDS]), 1)
    return MINUTES, most, ever_since


def onset_of_source(now: int, since: Sequence[int], counts: Sequence[float], window: int) -> _Beginning:
    """Earlier doings belong to its attack if they kept its pace, or ran on into it and do not dwarf it."""
    while window < HOURS:
        runs_on = since[window] <= now - PERIODS[window]
        is_minor = counts[window + 1] <= _BACKGROUND_FACTOR * counts[window]
        if not ((runs_on and is_minor) or _is_steady(now, since, counts, window)):
            break
        window += 1
    return window, math.inf, since


class Votes(Generic[_Choice]):
    """The commonest of a stream of values, in fixed space."""

    def __init__(self) -> None:
        self.weights: dict[_Choice, float] = {}
        self.has_overflowed = False
        self._winner: _Choice | None = None

    def add(self, choice: _Choice, weight: float = 1) -> None:
        if len(self.weights) == _MOST_VOTERS and choice not in self.weights:
            ranking = sorted(self.weights.items(), key=itemgetter(1), reverse=True)
            self.weights = dict(ranking[: _MOST_VOTERS // 2])
            self.has_overflowed = True
        weights, winner = self.weights, self._winner
        before = weights.get(choice)
        weights[choice] = total = (before or 0) + weight
        if winner is not None and choice != winner and total >= (most := weights[winner]):
            # Of equals the one that came first wins, and a newcomer came last.
            self._winner = choice if total > most else winner if before is None else None

    def __len__(self) -> int:
        """How many values there were, at least."""
        return _MOST_VOTERS if self.has_overflowed else len(self.weights)

    def winner(self) -> _Choice:
        if self._winner is None:
            self._winner = max(self.weights, key=self.weights.__getitem__)
        return self._winner
