"""One self-contained HTML page about the incidents that a search finds."""

import base64
import dataclasses
import hashlib
import itertools
import time
from dataclasses import dataclass
from importlib import resources

import jinja2
from markupsafe import Markup

from cloudidsd.incidents.incident import Priority
from cloudidsd.incidents.wording import counted, span
from cloudidsd.storage.incidents import CentralLog, Entry
from cloudidsd.storage.search import Search
from cloudidsd.storage.summary import rankings, totals
from cloudidsd.views import text
from cloudidsd.views.drivers import drivers
from cloudidsd.views.listing import MARK_WORDS
from cloudidsd.views.report.timeline import make_timeline
from cloudidsd.views.story import StoryView, story_view

TOP_ROWS = 8
MOST_STORIES = 20


@dataclass(frozen=True, slots=True)
class Source:
    """Where the incidents come from, if not from the daemon."""

    captures: tuple[str, ...] = ()
    amount: str = ""
    """Of packets or lines, in words."""


def render_report(log: CentralLog, search: Search, source: Source, limit: int) -> str:
    database, now = log.database, time.time_ns()
    summary = totals(database, search)
    first, last = summary.span or (None, None)
    start = first if search.since is None else search.since
    end = search.until
    if end is None:
        end = last if search.since is None or source.captures else max(now, last or now)
    entries = _most_urgent(log, search, limit)
    script = _asset("filter.js")
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_shown,
    )
    return environment.from_string(_asset("page.html")).render(
        text=text,
        counted=counted,
        span=span,
        drivers=drivers,
        mark_words=MARK_WORDS,
        style=Markup(_asset("page.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        now=now,
        source=source,
        start=start,
        end=end,
        conditions=_conditions(search),
        summary=summary,
        total=sum(summary.by_priority.values()),
        timeline=make_timeline(database, search, start, max(start, end))
        if summary.span and start is not None and end is not None
        else None,
        attackers=rankings(database, search, "attacker", TOP_ROWS),
        targets=rankings(database, search, "target", TOP_ROWS),
        kinds=rankings(database, search, "kind", TOP_ROWS),
        sensors=[]
        if source.captures
        else [rank.name for rank in rankings(database, search, "sensor", TOP_ROWS + 1)],
        entries=entries,
        stories=_stories(log, entries),
    )


def _stories(log: CentralLog, entries: list[Entry]) -> list[StoryView]:
    """Those of the most urgent entries, each whole, even where a step is outside the search."""
    one_of_each = {each.link.story: each for each, *_ in entries if each.link}.values()
    steps = ([entry.incident for entry in log.story_of(each)] for each in one_of_each)
    return [story_view(each) for each in itertools.islice((s for s in steps if len(s) > 1), MOST_STORIES)]


def _most_urgent(log: CentralLog, search: Search, limit: int) -> list[Entry]:
    entries: list[Entry] = []
    above = None
    for priority in reversed(Priority):
        if priority.rank >= (search.priority or Priority.LOW).rank:
            entries += log.search(
                dataclasses.replace(search, priority=priority, below=above), limit - len(entries)
            )
        above = priority
    return entries


def _conditions(search: Search) -> str:
    conditions = {
        "address": search.address,
        "kind": ", ".join(search.kinds),
        "priority at least": search.priority,
        "sensor": ", ".join(search.sensors),
    }
    return "; ".join(f"{name} {value}" for name, value in conditions.items() if value)


def _asset(name: str) -> str:
    return resources.files(__name__).joinpath(name).read_text(encoding="utf-8")


def _shown(value: object) -> object:
    """Escaping stops markup. This stops control characters, such as those that reverse what follows."""
    return text.printable(value) if type(value) is str else value
