"""Statistics of a few numbers, which a few odd ones among them do not sway."""

from collections import Counter
from collections.abc import Sequence
from operator import sub


def quantile(values: Sequence[float], share: float) -> float:
    return sorted(values)[round(share * (len(values) - 1))] if values else 0


def median(values: Sequence[float]) -> float:
    return quantile(values, 0.5)


def variation(values: Sequence[float], share: float = 0.5) -> float:
    """How far from their median that share of the values lies at most, as a multiple of the median."""
    middle = median(values)
    return quantile([abs(value - middle) for value in values], share) / max(middle, 1)


def variety(values: Sequence[int]) -> float:
    """The share of the values that differ from the commonest."""
    return 1 - max(Counter(values).values()) / len(values) if values else 0


def gaps(times: Sequence[int]) -> list[int]:
    return list(map(sub, times[1:], times))
