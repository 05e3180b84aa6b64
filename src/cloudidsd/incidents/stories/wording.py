"""A story in words."""

from collections.abc import Callable, Iterable, Sequence

from cloudidsd.incidents.incident import Incident
from cloudidsd.incidents.kind import Kind, Stage
from cloudidsd.incidents.stories.signs import Sign

KindOf = Callable[[str], Kind]
_MOST_RECOUNTED = 8


def beginning(step: Incident) -> tuple[int, int]:
    return step.first_seen, step.opened_at


def recount(steps: Iterable[Incident], kind_of: KindOf) -> str:
    """Each sort of step once, as in "port scan, password guessing (got in), beacon"."""
    names = list(dict.fromkeys(_name(step, kind_of) for step in sorted(steps, key=beginning)))
    return ", ".join(names[:_MOST_RECOUNTED]) + " and more" * (len(names) > _MOST_RECOUNTED)


def raised_by_attack(attack: Incident, kind_of: KindOf) -> str:
    return f"{attack.attacker} has also attacked {attack.target}, by {_name(attack, kind_of)}."


def raised_by_company(company: Sequence[Sign], kind_of: KindOf) -> str:
    if company[0].stage is Stage.ENTRY:
        return f"It follows a break-in at {company[0].host}."
    return f"Also seen on {company[0].host}: {', '.join(_title(kind_of(each.kind)) for each in company)}."


def _name(step: Incident, kind_of: KindOf) -> str:
    return _title(kind_of(step.kind)) + " (got in)" * step.got_in


def _title(kind: Kind) -> str:
    """For the middle of a sentence. An abbreviation keeps its capitals."""
    return kind.title if kind.title[:2].isupper() else kind.title[:1].lower() + kind.title[1:]
