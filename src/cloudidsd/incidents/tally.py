"""The counts of incidents that the metrics give."""

from collections.abc import Callable, Mapping

from cloudidsd.incidents.incident import Change, Incident, Priority, State, Update
from cloudidsd.incidents.kind import Kind
from cloudidsd.incidents.urgency import is_active, is_intrusion
from cloudidsd.units import FOREVER, MINUTE

LEAST_PAGING = 5 * MINUTE
"""A page lasts this long past its end, so that no scrape misses it."""
OUTSIDE_STORIES = ""


def pages_of(incident: Incident) -> tuple[str, ...]:
    """The alerts that it keeps firing: its story's, or the one that all others share."""
    if incident.link and incident.link.alarm:
        own = (incident.id,) if incident.link.alarm is Priority.HIGH else ()
        return own if incident.state is State.CLOSED else incident.link.pages
    return (OUTSIDE_STORIES,) if incident.priority is Priority.HIGH else ()


class Tally:
    """Other threads may copy its dicts."""

    def __init__(self, kinds: Mapping[str, Kind]) -> None:
        self._kinds = kinds
        self.opened = dict.fromkeys(((kind, str(priority)) for kind in kinds for priority in Priority), 0)
        self.escalated = dict(self.opened)
        self.dismissed = dict.fromkeys(map(str, Priority), 0)
        self._open: dict[str, Incident] = {}
        self._paging_until: dict[str, int] = {}

    def add(self, update: Update) -> None:
        incident, before = update.incident, self._open.get(update.incident.id)
        if update.change is Change.OPENED:
            self.opened[incident.kind, incident.priority] += 1
        elif before is None:
            return  # a closed one that has joined a story
        else:
            self.escalated[incident.kind, incident.priority] += incident.priority != before.priority
        self._open[incident.id] = incident
        if update.change is Change.CLOSED:
            self.dismissed[incident.priority] += incident.dismissed
            now = incident.updated_at
            ends = dict.fromkeys(
                pages_of(before or incident), 0 if incident.dismissed else now + LEAST_PAGING
            )
            self._paging_until = {page: at for page, at in (self._paging_until | ends).items() if at > now}
            del self._open[incident.id]

    def open_now(self) -> dict[str, int]:
        return self._count(lambda *_: True)

    def active_at(self, now: int) -> dict[str, int]:
        return self._count(lambda incident, kind: is_active(incident, kind, now))

    def intrusions(self) -> dict[str, int]:
        return self._count(is_intrusion)

    def _count(self, holds: Callable[[Incident, Kind], bool]) -> dict[str, int]:
        priorities = [
            each.priority for each in list(self._open.values()) if holds(each, self._kinds[each.kind])
        ]
        return {str(priority): priorities.count(priority) for priority in Priority}

    def paging_until(self) -> dict[str, int]:
        firing = (page for incident in list(self._open.values()) for page in pages_of(incident))
        return self._paging_until | dict.fromkeys(firing, FOREVER)
