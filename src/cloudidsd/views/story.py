"""A story as a timeline, for the terminal and the report alike."""

from collections.abc import Sequence
from dataclasses import dataclass

from cloudidsd.detect.registry import kind_of
from cloudidsd.incidents.incident import Incident, Priority
from cloudidsd.incidents.stories.signs import sign_of
from cloudidsd.incidents.wording import counted, span
from cloudidsd.views.text import printable

_HOSTS_NAMED = 3


@dataclass(frozen=True, slots=True)
class Row:
    incident: Incident
    after: str
    """How long after the story's start it began."""
    left: float
    """With `width`, its place on the story's time axis, from 0 to 1."""
    width: float


@dataclass(frozen=True, slots=True)
class StoryView:
    id: str
    priority: Priority
    title: str
    rows: list[Row]


def story_view(steps: Sequence[Incident]) -> StoryView:
    """The steps must be in order."""
    assert steps[0].link
    start = steps[0].first_seen
    length = max(max(step.last_seen for step in steps) - start, 1)
    signs = filter(None, (sign_of(step, kind_of(step.kind)) for step in steps))
    hosts = list(dict.fromkeys(sign.host for sign in signs))
    more = len(hosts) - _HOSTS_NAMED
    where = ", ".join(hosts[:_HOSTS_NAMED]) + (f" and {more:,} more" if more > 0 else "")
    rows = [
        Row(
            step,
            f"+{span(step.first_seen - start)}" if step.first_seen > start else "",
            (step.first_seen - start) / length,
            (step.last_seen - step.first_seen) / length,
        )
        for step in steps
    ]
    title = f"{counted(len(steps), 'step')} in {span(length)}{where and f' on {where}'}"
    priority = max((step.priority for step in steps), key=lambda each: each.rank)
    return StoryView(steps[0].link.story, priority, printable(title), rows)


def stories_among(incidents: Sequence[Incident]) -> list[StoryView]:
    """Those of several steps. The incidents must be in order."""
    stories: dict[str, list[Incident]] = {}
    for incident in incidents:
        if incident.link:
            stories.setdefault(incident.link.story, []).append(incident)
    return [story_view(steps) for steps in stories.values() if len(steps) > 1]
