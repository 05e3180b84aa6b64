"""What an incident means to a story, and the rules by which signs are linked and raised."""

from collections.abc import Iterable
from dataclasses import dataclass

from cloudidsd.decode.addresses import UNSPECIFIED
from cloudidsd.incidents.incident import Direction, Incident, Priority
from cloudidsd.incidents.kind import COMPROMISE, Kind, Stage
from cloudidsd.incidents.site import PRIVATE, within
from cloudidsd.units import HOUR

TOGETHER = HOUR
"""Ordinary work gives a low sign now and then, so one counts only beside a sign that began this near."""


@dataclass(frozen=True, slots=True)
class Sign:
    kind: str
    stage: Stage
    priority: Priority
    """Its own, whatever the story makes of it."""
    began: int
    host: str
    far_end: str
    """An address, or ""."""
    peer: str
    """Whom the host deals with: the far end, or the domain for which that only relays."""

    @property
    def parties(self) -> set[str]:
        return {self.host, self.far_end, self.peer} - {""}

    @property
    def is_low(self) -> bool:
        return self.priority is Priority.LOW


def sign_of(incident: Incident, kind: Kind) -> Sign | None:
    host, far_end, stage = incident.attacker, incident.target, kind.stage
    if kind.low_is_noise and incident.priority is Priority.LOW:
        return None
    if kind.category == COMPROMISE:
        host, far_end = (far_end, host) if kind.host_is_target else (host, far_end)
    elif incident.got_in and incident.direction is not Direction.OUTBOUND:
        host, far_end, stage = far_end, "" if incident.via_proxy else host, Stage.ENTRY
    elif _is_our_attack(incident, kind):
        # Its victim is no accomplice.
        far_end, stage = "", Stage.HARM if incident.priority is Priority.HIGH else Stage.CONTROL
    else:
        return None
    peer = str(incident.details.get("domain", "")) if kind.is_relayed else far_end
    return Sign(incident.kind, stage, incident.priority, incident.first_seen, host, far_end, peer)


def _is_our_attack(incident: Incident, kind: Kind) -> bool:
    # A packet that comes in with one of our addresses as its source was not sent by us.
    is_ours = (
        incident.direction is Direction.OUTBOUND if kind.is_forgeable else incident.direction.is_from_home
    )
    return is_ours and incident.priority is not Priority.LOW and not incident.via_proxy


def is_approach(incident: Incident, kind: Kind) -> bool:
    """Whether it is an attack on us, by a source that may be the one that it names."""
    if kind.is_forgeable or kind.category == COMPROMISE or incident.direction is Direction.OUTBOUND:
        return False
    if incident.via_proxy or incident.attacker in UNSPECIFIED:
        return False
    is_near = incident.direction.is_from_home or within(incident.attacker, PRIVATE)
    return not (is_near and incident.priority is Priority.LOW)  # a mishap, such as a stale password


def are_linked(one: Sign, other: Sign, *, are_grave: tuple[bool, bool]) -> bool:
    """`are_grave` tells which of the two are above low priority, by themselves or through their story."""
    if one.host != other.host:
        return all(are_grave) and bool({one.host, one.peer} & {other.host, other.peer} - {""})
    follows_grave = are_grave[one.began > other.began]
    is_near = abs(one.began - other.began) <= TOGETHER
    return all(are_grave) or follows_grave or is_near or one.peer == other.peer != ""


def company_of(sign: Sign, others: Iterable[Sign]) -> list[Sign]:
    """The other signs that make this one high, or none if they are too few."""
    others = [other for other in others if other.host == sign.host and other.kind != sign.kind]
    if entries := [other for other in others if other.stage is Stage.ENTRY and other.began <= sign.began]:
        return entries[:1]
    company: list[Sign] = []
    for other in sorted(others, key=lambda each: each.is_low):
        if all(_confirms(other, each) for each in (sign, *company)):
            company.append(other)
            if len(company) > sign.is_low:
                return company
    return []


def _confirms(one: Sign, other: Sign) -> bool:
    """One new program shows as several low signs with one peer, and those are one piece of evidence."""
    if one.kind == other.kind:
        return False
    is_apart = one.peer != other.peer and abs(one.began - other.began) <= TOGETHER
    return is_apart or not (one.is_low or other.is_low)
