"""The report's timeline: incidents begun in each interval, with one lane for each priority."""

from dataclasses import dataclass

from cloudidsd.incidents.incident import Priority
from cloudidsd.incidents.wording import counted
from cloudidsd.storage.database import Database
from cloudidsd.storage.search import Search
from cloudidsd.storage.summary import starts_by_interval
from cloudidsd.units import DAY, HOUR, MINUTE, SECOND
from cloudidsd.views.text import clock_text, moment

MOST_BARS = 120
# Each interval with its name, and how many of them lie between two labels on the axis.
_STEPS = (
    (SECOND, "second", 20), (5 * SECOND, "5 seconds", 24), (15 * SECOND, "15 seconds", 20),
    (MINUTE, "minute", 15), (5 * MINUTE, "5 minutes", 24), (15 * MINUTE, "15 minutes", 16),
    (HOUR, "hour", 24), (3 * HOUR, "3 hours", 16), (6 * HOUR, "6 hours", 20), (DAY, "day", 14),
    (7 * DAY, "week", 16), (30 * DAY, "30 days", 16), (365 * DAY, "365 days", 16), (3650 * DAY, "decade", 8),
)  # fmt: skip
_LEAST_BARS = 20
_LEAST_LABELS = 4


@dataclass(frozen=True, slots=True)
class Bar:
    """Positions and sizes are percentages."""

    left: float
    height: float
    title: str


@dataclass(frozen=True, slots=True)
class Lane:
    """Each has its own scale, so that one high incident is not lost among a thousand low ones."""

    priority: Priority
    peak: int
    bars: list[Bar]


@dataclass(frozen=True, slots=True)
class Timeline:
    interval: str
    bar_width: float
    lanes: list[Lane]
    labels: list[tuple[float, str]]


def make_timeline(database: Database, search: Search, start: int, end: int) -> Timeline:
    step, interval, per_label = next(each for each in _STEPS if (end - start) // each[0] < MOST_BARS)
    origin = start - start % step
    size = max((end - origin) // step + 1, _LEAST_BARS)
    counts = starts_by_interval(database, search, origin, step)
    lanes = []
    for priority in reversed(Priority):
        own = {position: count for (position, each), count in sorted(counts.items()) if each is priority}
        peak = max(own.values(), default=0)
        bars = []
        for at, count in own.items():
            title = f"{clock_text(origin + at * step)}: {counted(count, 'incident')}"
            bars.append(Bar(100 * at / size, 100 * count / peak, title))
        lanes.append(Lane(priority, peak, bars))
    while size < _LEAST_LABELS * per_label:
        per_label //= next(factor for factor in (2, 3, 5, 7) if per_label % factor == 0)
    form = "%H:%M:%S" if step < MINUTE else "%b %d %H:%M" if step * per_label < DAY else "%Y-%m-%d"
    labelled = [at for at in range(size - size // 12) if (origin // step + at) % per_label == 0]
    labels = [(100 * at / size, f"{moment(origin + at * step):{form}}") for at in labelled]
    return Timeline(interval, 100 / size, lanes, labels)
