"""When connections arrive."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

DAY = 86_400
_CHUNK = 6000
_SHORTEST_PEAK = 5.0


@dataclass(frozen=True)
class Span:
    """The time that a background must fill, and what it may cost."""

    seconds: float
    packets: float
    """Roughly. A system whose peak rate would cost more keeps it up only for a while."""
    busy_at: float = 0.0
    """A moment within that while."""


@dataclass(frozen=True)
class Load:
    """How many arrivals are due by each of many moments. The first are before the sensor starts."""

    moments: np.ndarray
    due: np.ndarray

    def arrivals(
        self, rng: np.random.Generator, share: float = 1.0, chunk: int = _CHUNK
    ) -> Iterator[np.ndarray]:
        """A Poisson process with that share of the rate."""
        done, total = 0.0, self.due[-1] * share
        while done < total:
            marks = done + rng.exponential(size=min(chunk, int(total) + 20)).cumsum()
            done = marks[-1]
            if len(marks := marks[marks < total]):
                yield np.interp(marks / share, self.due, self.moments)


def load(rng: np.random.Generator, span: Span, peak: float, cost: float, past: float = 30) -> Load:
    """`peak` arrivals a second of `cost` packets each, with a daily cycle, and half the time in bursts.

    They begin up to `past` seconds before the sensor does, which should cover most connections' lives.
    """
    affordable = span.packets / cost
    peak = min(peak, affordable / min(_SHORTEST_PEAK, span.seconds))
    length = min(0.6 * affordable / peak, span.seconds)
    past, ramp = min(past, length), length / 4
    first = span.busy_at - rng.uniform(0.1, 0.4) * length
    around = np.linspace(first - ramp, first + length + ramp, 400).clip(-past, span.seconds)
    moments = np.union1d(np.linspace(-past, span.seconds, int(min(4 * span.seconds, 5000)) + 2), around)
    middles = (moments[1:] + moments[:-1]) / 2
    calm = min(1.0, 0.25 * affordable / (peak * span.seconds)) if affordable < peak * span.seconds else 1.0
    edges = [first - ramp, first, first + length, first + length + ramp]
    level = calm ** np.interp(np.maximum(middles, 0), edges, [1, 0, 0, 1])
    level *= 1 - rng.uniform(0.1, 0.4) * (1 - np.cos(2 * np.pi * (middles - span.busy_at) / DAY))
    if rng.random() < 0.5:
        steadiness = rng.uniform(2, 20)
        level *= rng.gamma(steadiness, 1 / steadiness, len(level))
    return Load(moments, np.append(0, (peak * level * np.diff(moments)).cumsum()))


def paced(rng: np.random.Generator, start: float, rate: float, count: int) -> np.ndarray:
    """A program's tries: evenly with a little jitter, at random, or in bursts."""
    count, style = max(int(count), 1), rng.integers(3)
    gaps = rng.exponential(size=count) if style == 0 else rng.uniform(0.9, 1.1, count)
    if style == 1 and rate >= 50:
        burst = int(rng.integers(2, rate // 10))
        gaps *= np.where(np.arange(count) % burst, 0.05, 0.95 * burst + 0.05)
    return start + (gaps.cumsum() - gaps[0]) / rate
