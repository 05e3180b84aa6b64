"""Statistics of a few numbers, which a few odd ones among them do not sway."""

from collections import Counter
from collections.abc import Sequence
from operator import sub


def quantile(values: Sequence[float], share: float) -> float:
    return sorted(values)[round(share * (len(values) - 1))] if values else 0


def median(values: Sequence[float]) -> float:
    return quantile(values, 0.5)


def median_and_variation(values: Sequence[float], *shares: float) -> list[float]:
    """The median, and how far from it each share of the values lies at most, as a multiple of it."""
    middle = median(values)
    distances = sorted([abs(value - middle) for value in values]) or [0]
    return [middle, *[distances[round(share * (len(distances) - 1))] / max(middle, 1) for share in shares]]


def variation(values: Sequence[float], share: float = 0.5) -> float:
    return median_and_variation(values, share)[1]


def variety(values: Sequence[int]) -> float:
    """The share of the values that differ from the commonest."""
    return 1 - max(Counter(values).values()) / len(values) if values else 0


def gaps(times: Sequence[int]) -> list[int]:
    return list(map(sub, times[1:], times))
