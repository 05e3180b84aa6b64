"""One story: its steps, and which of them sound an alarm."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from cloudidsd.incidents.incident import Change, Incident, Link, Priority, State, Update
from cloudidsd.incidents.stories.signs import Sign
from cloudidsd.incidents.stories.wording import KindOf, recount
from cloudidsd.units import FOREVER, HOUR

RELAPSE = HOUR
"""What starts again this long after its alarm has ended is news."""


@dataclass(eq=False, slots=True)
class Step:
    own: Incident
    """As its detection sees it."""
    sign: Sign | None
    story: "Story"
    told: Incident | None = None
    """As it was last passed on."""
    reason: str = ""
    """Why the story has raised it."""
    alarm: Priority = Priority.LOW
    """At which its own alert went out."""

    @property
    def priority(self) -> Priority:
        return Priority.HIGH if self.reason else self.own.priority

    @property
    def is_open(self) -> bool:
        return self.own.state is not State.CLOSED

    @property
    def is_paging(self) -> bool:
        return bool(self.sign and self.is_open and self.priority is Priority.HIGH)

    @property
    def gravity(self) -> tuple[int, int]:
        return self.priority.rank, self.sign.stage if self.sign else 0

    @property
    def has_risen(self) -> bool:
        """Since it was last passed on."""
        if not (self.sign and self.is_open and self.told):
            return bool(self.sign and self.is_open)
        return self.priority.rank > self.told.priority.rank or self.own.got_in > self.told.got_in

    @property
    def link(self) -> Link:
        pages = tuple(self.story.pages) if self.is_paging else ()
        return Link(self.story.id, self.own.priority, self.reason, self.alarm if self.sign else None, pages)

    def tell(self, now: int) -> Incident:
        incident = linked(self.own, self.link)
        if self.told:
            is_escalated = self.is_open and (self.has_risen or self.told.state is State.ESCALATED)
            state = State.ESCALATED if is_escalated else incident.state
            # The log takes a state only if it is later than the one before.
            incident = replace(incident, state=state, updated_at=max(now, self.told.updated_at + 1))
        self.told = incident
        return incident


def linked(own: Incident, link: Link) -> Incident:
    if not link.reason:
        return replace(own, link=link)
    return replace(own, link=link, priority=Priority.HIGH, explanation=f"{own.explanation} {link.reason}")


def unlinked(told: Incident) -> Incident:
    """As its detection saw it."""
    if not (link := told.link):
        return told
    explanation = told.explanation.replace(f" {link.reason}", "") if link.reason else told.explanation
    return replace(told, link=None, priority=link.own_priority, explanation=explanation)


@dataclass(slots=True)
class _Worst:
    gravity: tuple[int, int]
    step: str
    held_at: int
    """When a step of this priority was last open."""


@dataclass(eq=False, slots=True)
class Story:
    id: str
    """That of its first sign."""
    steps: dict[str, Step] = field(default_factory=dict)
    pages: dict[str, Step] = field(default_factory=dict)
    """The steps whose high-priority alerts are firing. They end together, with the last high step."""
    _worst: dict[str, _Worst] = field(default_factory=dict)
    """By host, what the operator has been told."""

    @property
    def seniority(self) -> tuple[int, int, str]:
        """The least goes first."""
        signs = [step for step in self.steps.values() if step.sign and step.told]
        rank = max((step.alarm.rank for step in signs), default=-1)
        return -rank, min((step.own.opened_at for step in signs), default=FOREVER), self.id

    def news(self, now: int, cause: Update | None, kind_of: KindOf) -> Iterator[Update]:
        """An update for each step that has changed. That of `cause` comes first."""
        main = self.steps.get(cause.incident.id) if cause else None
        steps = sorted(self.steps.values(), key=lambda step: step is not main)
        risen = sorted(
            (step for step in steps if step.has_risen), key=lambda step: step.gravity, reverse=True
        )
        loud = [step for step in risen if self.sound(step, now)]
        ended = list(self._end(main)) if main and main.sign and not main.is_open else []
        is_long = len(steps) > 1 and bool(risen)
        so_far = recount((step.own for step in steps), kind_of) if is_long else ""
        for step in steps:
            if step is not main and step.told and step.told.link == step.link:
                continue
            change = Change.ESCALATED if step in risen else Change.GREW
            if cause and step is main and (not step.sign or cause.change in (Change.OPENED, Change.CLOSED)):
                change = cause.change
            others = [each.told for each in ended if each is not main and each.told] if step is main else []
            yield Update(
                change,
                step.tell(now),
                cause.evidence if cause and step is main else b"",
                is_quiet=bool(step.sign) and step not in (*loud, *ended),
                also_ended=tuple(replace(each, dismissed=step.own.dismissed) for each in others),
                story_so_far=so_far,
            )

    def absorb(self, other: "Story") -> None:
        for step in other.steps.values():
            step.story = self
        self.steps |= other.steps
        self.pages |= other.pages
        for host, worst in other._worst.items():
            self._worst[host] = max(worst, self._worst.get(host, worst), key=lambda each: each.gravity)

    def sound(self, step: Step, now: int) -> bool:
        """Whether the step makes the story worse: by its priority, by its stage, or by a new host."""
        assert step.sign
        worst = self._worst.get(step.sign.host)
        if worst and step.gravity <= worst.gravity and self._still_holds(step, worst, now):
            return False
        self._worst[step.sign.host] = _Worst(step.gravity, step.own.id, now)
        step.alarm = step.priority
        if step.is_paging:
            self.pages[step.own.id] = step
        return True

    def _still_holds(self, step: Step, worst: _Worst, now: int) -> bool:
        others = (
            each.told for each in self.steps.values() if each is not step and each.sign and each.is_open
        )
        is_going_on = any(told and told.priority.rank >= worst.gravity[0] for told in others)
        return is_going_on or worst.step == step.own.id or now - worst.held_at <= RELAPSE

    def _end(self, step: Step) -> Iterator[Step]:
        """Takes a sign that has closed, and yields the steps whose alerts end with it."""
        assert step.sign
        key, is_dismissed = step.own.id, step.own.dismissed
        if (worst := self._worst.get(step.sign.host)) and step.priority.rank >= worst.gravity[0]:
            worst.held_at = step.own.updated_at
            if is_dismissed:  # whatever comes after it was dealt with is news
                del self._worst[step.sign.host]
        if key not in self.pages or is_dismissed:
            self.pages.pop(key, None)
            yield step
        if not any(each.is_paging for each in self.steps.values()):
            pages, self.pages = self.pages, {}
            yield from pages.values()
