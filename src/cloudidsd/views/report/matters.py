"""The serious incidents as an operator deals with them: a story is one matter, and the worst comes first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cloudidsd.decode.addresses import UNSPECIFIED
from cloudidsd.detect.registry import kind_of
from cloudidsd.incidents.incident import Incident, Priority
from cloudidsd.incidents.kind import Stage
from cloudidsd.incidents.stories.signs import sign_of
from cloudidsd.incidents.urgency import is_active, is_intrusion
from cloudidsd.storage.incidents import CentralLog, Entry
from cloudidsd.storage.search import Mark
from cloudidsd.views.story import StoryView, story_view
from cloudidsd.views.text import headline, moment

_MOST_PEERS = 3


@dataclass(frozen=True, slots=True)
class Matter:
    entries: Sequence[Entry]
    """The serious steps that the search has found."""
    now: int

    @property
    def lead(self) -> Incident:
        """The break-in, or else the first of the worst."""
        steps = (entry.incident for entry in self.entries)
        return min(steps, key=lambda each: (not each.got_in, -each.priority.rank, each.first_seen))

    @property
    def last_seen(self) -> int:
        return max(entry.incident.last_seen for entry in self.entries)

    @property
    def priority(self) -> Priority:
        return max((entry.incident.priority for entry in self.entries), key=lambda each: each.rank)

    @property
    def is_intrusion(self) -> bool:
        return any(is_intrusion(each, kind_of(each.kind)) for each, *_ in self.entries)

    @property
    def is_active(self) -> bool:
        return any(is_active(each, kind_of(each.kind), self.now) for each, *_ in self.entries)

    @property
    def is_dealt_with(self) -> bool:
        """It is over, and the operator has confirmed it, or ended it since its last step began."""
        latest = max(each.opened_at for each, *_ in self.entries)
        is_seen = any(
            mark is Mark.TRUE or (each.dismissed and each.updated_at >= latest)
            for each, _, mark, _ in self.entries
        )
        return is_seen and not any(entry.is_open for entry in self.entries)

    @property
    def needs_action(self) -> bool:
        is_grave = self.is_intrusion and self.priority is Priority.HIGH
        return self.is_active or (is_grave and not self.is_dealt_with)

    @property
    def state(self) -> str:
        if any(entry.is_open for entry in self.entries):
            return "active now" if self.is_active else "paused"
        if self.is_dealt_with:
            return "dealt with"
        # An intruder who is quiet has not left.
        return f"quiet since {moment(self.last_seen):%b %d %H:%M}" if self.is_intrusion else "ended"

    @property
    def title(self) -> str:
        lead = self.lead
        if not (self.is_intrusion and (sign := sign_of(lead, kind_of(lead.kind)))):
            return headline(lead)
        if sign.stage is Stage.ENTRY:
            return f"Break-in on {sign.host}" + f" from {sign.far_end}" * bool(sign.far_end)
        return f"Signs of a compromise on {sign.host}" if len(self.entries) > 1 else headline(lead)

    def story(self, log: CentralLog) -> StoryView | None:
        """Whole, even where a step is outside the search."""
        steps = [entry.incident for entry in log.story_of(self.lead)]
        return story_view(steps) if len(steps) > 1 else None

    def peers(self) -> list[str]:
        """The addresses and domains at the far end."""
        steps = (self.lead, *(entry.incident for entry in self.entries))
        return list(dict.fromkeys(peer for step in steps for peer in _far_end(step)))[:_MOST_PEERS]


def _far_end(incident: Incident) -> Iterator[str]:
    kind = kind_of(incident.kind)
    if kind.is_relayed:
        yield from filter(None, [str(incident.details.get("domain", ""))])
    elif incident.direction.is_from_home and not (kind.host_is_target or incident.got_in):
        yield from [incident.target] * (incident.targets == 1)
    elif incident.attacker not in UNSPECIFIED and not incident.via_proxy:
        # The owner of a forged address has nothing to do with the attack.
        yield from [incident.attacker] * (incident.proven or not kind.is_forgeable)


def matters_among(entries: Sequence[Entry], now: int) -> list[Matter]:
    steps: dict[tuple[str, str], list[Entry]] = {}
    for entry in entries:
        incident = entry.incident
        if incident.priority is not Priority.LOW and entry.mark is not Mark.FALSE:
            key = ("", incident.link.story) if incident.link else (entry.sensor, incident.id)
            steps.setdefault(key, []).append(entry)
    return sorted(
        (Matter(each, now) for each in steps.values()),
        key=lambda each: (
            each.needs_action,
            each.priority.rank,
            each.is_intrusion,
            each.is_active,
            each.last_seen,
        ),
        reverse=True,
    )
