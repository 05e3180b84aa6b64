"""Updates of single incidents in, the same as steps of stories out."""

from collections import OrderedDict
from collections.abc import Iterable

from msgspec.structs import replace

from cloudidsd.incidents.incident import Change, Incident, Priority, State, Update
from cloudidsd.incidents.stories.attackers import Attackers, is_hostile
from cloudidsd.incidents.stories.signs import Sign, are_linked, company_of, is_approach, sign_of
from cloudidsd.incidents.stories.story import Step, Story, unlinked
from cloudidsd.incidents.stories.wording import KindOf, raised_by_attack, raised_by_company
from cloudidsd.units import DAY

REMEMBERED = DAY
"""After a step has closed."""
MAX_CLOSED_STEPS = 1024
"""Of low priority, and as many of the others."""


class Teller:
    def __init__(self, kind_of: KindOf) -> None:
        self._kind_of = kind_of
        self.attackers = Attackers()
        self._lone: dict[str, Incident] = {}
        """The open incidents that are in no story."""
        self._steps: dict[str, Step] = {}
        self._signs_by_party: dict[str, dict[str, Step]] = {}
        self._closed = tuple(OrderedDict[str, int]() for _ in range(2))
        """When each closed step is forgotten: those of low priority, and the others."""

    def tell(self, update: Update) -> list[Update]:
        """The update as its story has it, and then the changes that it brings to other steps."""
        incident, kind = update.incident, self._kind_of(update.incident.kind)
        self._expire(now := incident.updated_at)
        step, sign = self._steps.get(incident.id), sign_of(incident, kind)
        before = step.own if step else self._lone.pop(incident.id, None)
        if is_attack := is_approach(incident, kind):
            self.attackers.note(incident, before)
        if step or sign:
            step = self._place(incident, sign or (step.sign if step else None), before)
        elif incident.state is not State.CLOSED:
            self._lone[incident.id] = incident
        is_news = not before or facts(before) != facts(incident)
        if step and not is_news and update.change is Change.GREW:
            return [replace(update, incident=step.tell(now))]
        reviewed: list[Step] = []
        if is_news and (sign or is_attack):
            reviewed = self._review(sign.parties if sign else [incident.attacker], now)
        if not (step := self._steps.get(incident.id)):
            return [update, *self._news(reviewed, now)]
        if not step.is_open:
            self._retire(step, now)
        return self._news([step, *reviewed], now, update)

    def recall(self, incidents: Iterable[Incident], *, have_paged: bool = False) -> None:
        """Take up stored incidents, oldest first. Unless they `have_paged`, the next step is news."""
        stories: dict[str, Story] = {}
        for told in incidents:
            own, kind, link = unlinked(told), self._kind_of(told.kind), told.link
            if is_approach(own, kind):
                self.attackers.note(own, None)
            if not ((sign := sign_of(own, kind)) or link):
                continue
            key = link.story if link else told.id
            step = self._place(own, sign, told, stories.setdefault(key, Story(key)))
            step.reason = link.reason if link else ""
            if sign and have_paged and not told.dismissed:
                step.story.sound(step, told.updated_at)
            step.alarm = (link and link.alarm) or told.priority
            if not step.is_open:
                self._retire(step, told.updated_at)

    def review(self, parties: Iterable[str], now: int) -> list[Update]:
        """What changes when the recalled incidents of these parties are read together."""
        self._expire(now)
        return self._news(self._review(parties, now), now)

    def forget(self, incident: Incident) -> None:
        """It was no attack, so it links and raises nothing from now on."""
        self.attackers.forget(incident)
        if (step := self._steps.get(incident.id)) and not step.is_open:
            self._drop(incident.id)

    def _place(
        self, own: Incident, sign: Sign | None, told: Incident | None, story: Story | None = None
    ) -> Step:
        key = own.id
        if step := self._steps.get(key):
            self._unindex(step)
        else:
            step = self._steps[key] = Step(own, None, story or Story(key), told)
            step.story.steps[key] = step
        if step.told and not step.sign:  # until now it has had an alert of its own
            step.alarm = step.told.priority
        step.own, step.sign = own, sign
        for party in sign.parties if sign else ():
            self._signs_by_party.setdefault(party, {})[key] = step
        return step

    def _review(self, parties: Iterable[str], now: int) -> list[Step]:
        """Raise and link the signs that involve these parties, and return them."""
        steps = dict.fromkeys(step for party in sorted(parties) for step in self._signs_of(party))
        for step in steps:
            if step.is_open and step.priority is not Priority.HIGH:
                step.reason = self._reason_to_raise(step, now)
        for step in steps:
            self._link(step)
        for step in steps:
            self._adopt_approaches(step, now)
        return list(steps)

    def _signs_of(self, party: str) -> Iterable[Step]:
        return self._signs_by_party.get(party, {}).values()

    def _reason_to_raise(self, step: Step, now: int) -> str:
        sign = step.sign
        assert sign
        attacks = filter(is_hostile, self.attackers.attacks_by(sign.far_end, now))
        if attack := max(attacks, key=lambda each: each.got_in, default=None):
            return raised_by_attack(attack, self._kind_of)
        company = company_of(sign, (each.sign for each in self._signs_of(sign.host) if each.sign))
        return raised_by_company(company, self._kind_of) if company else ""

    def _link(self, step: Step) -> None:
        sign = step.sign
        assert sign
        for other in [*self._signs_of(sign.host), *self._signs_of(sign.peer)]:
            if other.story is step.story or not other.sign:
                continue
            are_grave = step.priority is not Priority.LOW, other.priority is not Priority.LOW
            if are_linked(sign, other.sign, are_grave=are_grave):
                # The id that people have been paged with lives on.
                kept, merged = sorted((step.story, other.story), key=lambda story: story.seniority)
                kept.absorb(merged)

    def _adopt_approaches(self, step: Step, now: int) -> None:
        sign = step.sign
        assert sign
        for source in (sign.far_end, sign.host)[: 1 + (step.priority is not Priority.LOW)]:
            for attack in self.attackers.attacks_by(source, now):
                if attack.id not in self._steps and not attack.link:
                    adopted = self._place(attack, None, self._lone.pop(attack.id, attack), step.story)
                    if not adopted.is_open:
                        self._retire(adopted, now)

    def _news(self, steps: Iterable[Step], now: int, cause: Update | None = None) -> list[Update]:
        stories = dict.fromkeys(step.story for step in steps)
        return [update for story in stories for update in story.news(now, cause, self._kind_of)]

    def _retire(self, step: Step, now: int) -> None:
        if step.own.id not in self._closed[0] and step.own.id not in self._closed[1]:
            self._closed[step.priority is not Priority.LOW][step.own.id] = now + REMEMBERED

    def _expire(self, now: int) -> None:
        for closed in self._closed:
            while closed and (len(closed) > MAX_CLOSED_STEPS or next(iter(closed.values())) < now):
                told = self._drop(next(iter(closed))).told
                if told and is_approach(told, self._kind_of(told.kind)):
                    self.attackers.note(told, None)  # with its link, so that no later story takes it away

    def _drop(self, key: str) -> Step:
        self._unindex(step := self._steps.pop(key))
        del step.story.steps[key]
        for closed in self._closed:
            closed.pop(key, None)
        return step

    def _unindex(self, step: Step) -> None:
        for party in step.sign.parties if step.sign else ():
            del self._signs_by_party[party][step.own.id]
            if not self._signs_by_party[party]:
                del self._signs_by_party[party]


def facts(incident: Incident) -> tuple[object, ...]:
    """All that links and raises."""
    parties = incident.attacker, incident.target, incident.details.get("domain")
    return *parties, incident.kind, incident.priority, incident.proven, incident.got_in


def still_counts(stored: Incident) -> bool:
    """What was silenced must not raise anything. A break-in that the operator closed still happened."""
    return not stored.dismissed or stored.got_in
