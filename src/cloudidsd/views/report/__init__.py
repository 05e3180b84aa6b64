"""One self-contained HTML page about the incidents that a search finds."""

import base64
import dataclasses
import hashlib
import time
from dataclasses import dataclass
from importlib import resources
from typing import TYPE_CHECKING

import jinja2
from markupsafe import Markup

from cloudidsd.incidents.incident import Priority
from cloudidsd.incidents.wording import counted, span
from cloudidsd.storage.incidents import CentralLog, Entry
from cloudidsd.storage.layout import StateDirectory
from cloudidsd.storage.search import Search
from cloudidsd.storage.summary import rankings, totals
from cloudidsd.views import text
from cloudidsd.views.drivers import drivers
from cloudidsd.views.listing import MARK_WORDS
from cloudidsd.views.report.matters import Matter, matters_among
from cloudidsd.views.report.timeline import make_timeline

if TYPE_CHECKING:
    from cloudidsd.views.report.surroundings import PeerView, PortView

TOP_ROWS = 8
MOST_MATTERS = 20
"""Of those that need action, and of the others."""
MOST_PORTS = 200
_MOST_SERIOUS, _MOST_PEERS = 5000, 40


@dataclass(frozen=True, slots=True)
class Source:
    """Where the incidents come from, if not from the daemon."""

    captures: tuple[str, ...] = ()
    amount: str = ""
    """Of packets or lines, in words."""


def render_report(
    log: CentralLog, search: Search, source: Source, limit: int, state: StateDirectory | None = None
) -> str:
    """`state` is where to find the history of connections."""
    database, now = log.database, time.time_ns()
    summary = totals(database, search)
    first, last = summary.span or (None, None)
    start = first if search.since is None else search.since
    end = search.until
    if end is None:
        end = last if search.since is None or source.captures else max(now, last or now)
    least = max(search.priority or Priority.LOW, Priority.MEDIUM, key=lambda each: each.rank)
    matters = matters_among(
        _most_urgent(log, dataclasses.replace(search, priority=least), _MOST_SERIOUS), now
    )
    noise = dataclasses.replace(search, below=Priority.MEDIUM)
    urgent, others = ([each for each in matters if each.needs_action is wanted] for wanted in (True, False))
    ports, peers = _surroundings(state, search, urgent[:MOST_MATTERS] + others[:MOST_MATTERS])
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
        attackers=rankings(database, noise, "attacker", TOP_ROWS),
        targets=rankings(database, noise, "target", TOP_ROWS),
        kinds=rankings(database, noise, "kind", TOP_ROWS),
        sensors=[]
        if source.captures
        else [rank.name for rank in rankings(database, search, "sensor", TOP_ROWS + 1)],
        entries=_most_urgent(log, search, limit),
        log=log,
        urgent=urgent,
        others=others,
        most_matters=MOST_MATTERS,
        ports=ports,
        most_ports=MOST_PORTS,
        peers=peers,
    )


def _surroundings(
    state: StateDirectory | None, search: Search, matters: list[Matter]
) -> "tuple[list[PortView], dict[str, PeerView | None]]":
    if not state or not (state.history.is_dir() or state.is_of_this_machine()):
        return [], {}
    from cloudidsd.views.report.surroundings import peer_view, port_views  # these load Arrow

    peers = list(dict.fromkeys(peer for matter in matters for peer in matter.peers()))[:_MOST_PEERS]
    return port_views(state, search.since), {peer: peer_view(state, peer) for peer in peers}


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
