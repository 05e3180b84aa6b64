"""An incident's counts, kept from the windows that its snapshots carry."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from operator import itemgetter
from typing import Generic, TypeVar

from cloudidsd.connections.reports import OPENING_TIME
from cloudidsd.features.snapshots import OWNERS
from cloudidsd.features.windows import HORIZONS, HOURS, MINUTES, PERIODS, SECONDS
from cloudidsd.incidents.observation import Observation

_MOST_TRACKS = 256
_MOST_VOTERS = 256
_BACKGROUND_FACTOR, _OUTRUNS = 4, 3
_REACH = 1.5  # periods that a window holds, on average

_Choice = TypeVar("_Choice", bound=Hashable)


class WindowCounts:
    """Snapshots are a sample, but their windows count everything. So counts grow as the longest window does.

    A *track* is one owner of windows, such as a source's TCP traffic.
    """

    def __init__(self) -> None:
        self.totals: Counter[str] = Counter()
        self._levels: dict[Hashable, tuple[dict[str, int], int]] = {}
        self._resumed: set[Hashable] = set()
        self.is_return = False
        """Whether the longest window also holds traffic from before the restart."""

    def restart(self) -> None:
        """Count from 0 again, without counting anything twice."""
        self.totals.clear()
        self._resumed.clear()
        self.is_return = bool(self._levels)

    def add(self, seen: Observation, track: Hashable, measures: Mapping[str, str], least: int) -> int:
        """Returns when what was added began. The first of `measures` is the one that `least` applies to."""
        levels = {name: int(seen[f"{feature}_{HORIZONS[HOURS]}"]) for name, feature in measures.items()}
        before, seen_at = self._levels.pop(track, (None, 0))
        self._levels[track] = levels, seen.clock
        if len(self._levels) > _MOST_TRACKS:
            self._resumed.discard(oldest := next(iter(self._levels)))
            del self._levels[oldest]
        began: int = seen.about("start")
        if before and track in self._resumed:
            for name, level in levels.items():
                # When the longest window lets go of its older half, the shortest still shows what is new.
                has_rolled = level < before[name] and seen.clock - seen_at > PERIODS[SECONDS]
                fresh = int(seen[f"{measures[name]}_{HORIZONS[SECONDS]}"]) if has_rolled else 0
                self.totals[name] += max(level - before[name], fresh)
            return began

        self._resumed.add(track)
        main = next(iter(measures.values()))
        owner = main.partition("_")[0]
        since = seen.about("since")[OWNERS.index(owner)].tolist()
        counts = [seen[f"{main}_{horizon}"] for horizon in HORIZONS]
        window = next((window for window, count in enumerate(counts) if count >= least), HOURS)
        most = math.inf
        if main.endswith("_packets"):
            window, most = _start_of_flood(seen.time, since, counts, window)
            since = [since[SECONDS]] * len(since)
        elif owner != "target":
            window = _start_of_source(seen.time, since, counts, window)
        for name, feature in measures.items():
            lately, amount = (int(seen[f"{feature}_{HORIZONS[each]}"]) for each in (SECONDS, window))
            amount = int(min(amount, most * max(lately, 1)))
            is_rise = before and levels[name] >= before[name]
            self.totals[name] += min(amount, levels[name] - before[name]) if before and is_rise else amount
        window = min(window, MINUTES) if before else window
        return min(began, max(int(since[window]), seen.time - 2 * PERIODS[window] - OPENING_TIME))


def _is_steady(now: int, since: Sequence[int], counts: Sequence[float], window: int) -> bool:
    """Whether the next longer window has filled at much the same rate as this one."""
    lately, earlier = (
        counts[each] / min(max(now - since[each], PERIODS[SECONDS]), _REACH * PERIODS[each])
        for each in (window, window + 1)
    )
    return earlier * _OUTRUNS >= lately


def _start_of_flood(
    now: int, since: Sequence[int], counts: Sequence[float], window: int
) -> tuple[int, float]:
    """The window that holds it, and at most how many times the shortest one's counts are its own.

    What came before the present run of packets was other people's doing.
    """
    run = now - since[SECONDS]
    if run > PERIODS[MINUTES]:
        return window, math.inf
    if not _is_steady(now, [since[SECONDS]] * len(since), counts, SECONDS):
        return SECONDS, math.inf
    is_alone = since[MINUTES] >= since[SECONDS]
    return MINUTES, math.inf if is_alone else max((run - OPENING_TIME) / (_REACH * PERIODS[SECONDS]), 1)


def _start_of_source(now: int, since: Sequence[int], counts: Sequence[float], window: int) -> int:
    """Earlier doings belong to its attack if they kept its pace, or ran on into it and do not dwarf it."""
    while window < HOURS:
        runs_on = since[window] <= now - PERIODS[window]
        is_minor = counts[window + 1] <= _BACKGROUND_FACTOR * counts[window]
        if not ((runs_on and is_minor) or _is_steady(now, since, counts, window)):
            break
        window += 1
    return window


class Votes(Generic[_Choice]):
    """The commonest of a stream of values, in fixed space."""

    def __init__(self) -> None:
        self.weights: dict[_Choice, float] = {}
        self.has_overflowed = False

    def add(self, choice: _Choice, weight: float = 1) -> None:
        if choice not in self.weights and len(self.weights) == _MOST_VOTERS:
            ranking = sorted(self.weights.items(), key=itemgetter(1), reverse=True)
            self.weights = dict(ranking[: _MOST_VOTERS // 2])
            self.has_overflowed = True
        self.weights[choice] = self.weights.get(choice, 0) + weight

    def __len__(self) -> int:
        """How many values there were, at least."""
        return _MOST_VOTERS if self.has_overflowed else len(self.weights)

    def winner(self) -> _Choice:
        return max(self.weights, key=self.weights.__getitem__)
