"""Cases to the updates that storage and alerts receive."""

import hashlib
from collections import Counter

import msgspec

from cloudidsd.decode.addresses import unspecified_like
from cloudidsd.detect.case import Account, Case
from cloudidsd.detect.incident import Change, Incident, Priority, State, Update
from cloudidsd.detect.judge import Judge
from cloudidsd.detect.kinds import KINDS
from cloudidsd.detect.priority import priority_of
from cloudidsd.detect.site import Site, within


class Herald:
    def __init__(self, judge: Judge, site: Site) -> None:
        self.judge, self.site = judge, site
        self.opened = dict.fromkeys(((kind, str(priority)) for kind in KINDS for priority in Priority), 0)
        self.escalated = dict(self.opened)
        self.open_now = Counter(dict.fromkeys(map(str, Priority), 0))
        self.dismissed = dict(self.open_now)
        self.suppressed = 0
        self._updates: list[Update] = []

    def take_updates(self) -> list[Update]:
        updates, self._updates = self._updates, []
        return updates

    def tell(self, case: Case, clock: int, *, is_over: bool = False) -> None:
        """Draw up the case's incident as it stands, and pass on whatever has changed."""
        before, incident = case.incident, self._draw_up(case, clock + case.time_offset)
        case.has_grown, case.drawn_up_at = False, clock
        if case.announced and before:
            self.open_now[before.priority] -= 1
            is_graver = incident.priority.rank > before.priority.rank or incident.got_in > before.got_in
            self.escalated[incident.kind, incident.priority] += incident.priority != before.priority
            if is_graver:
                incident = msgspec.structs.replace(incident, state=State.ESCALATED)
            if is_graver or not is_over:
                self._pass_on(Change.ESCALATED if is_graver else Change.GREW, incident, case)
        elif (
            self.is_suppressed(case, incident) or _repeats(incident, case.false_alarm) or (is_over and before)
        ):
            self.suppressed += not case.counted_as_suppressed
            case.counted_as_suppressed = True
        else:
            if case.was_dismissed:  # its id belongs to a closed incident
                case.incident = None
                incident = self._draw_up(case, incident.updated_at)
            case.announced = True
            self.opened[incident.kind, incident.priority] += 1
            self._pass_on(Change.OPENED, incident, case)
        case.incident = incident
        if case.announced and is_over:
            self._pass_on(Change.CLOSED, msgspec.structs.replace(incident, state=State.CLOSED), case)
        elif case.announced:
            self.open_now[incident.priority] += 1

    def dismiss(self, case: Case, clock: int, reason: str) -> None:
        """Close the case's incident as it was last told, so that nothing escalates on the way out."""
        assert case.incident
        self.open_now[case.incident.priority] -= 1
        self.dismissed[case.incident.priority] += 1
        ended = msgspec.structs.replace(
            case.incident,
            state=State.CLOSED,
            dismissed=True,
            updated_at=clock + case.time_offset,
            explanation=f"{case.incident.explanation} {reason}",
        )
        self._pass_on(Change.CLOSED, ended, case)
        case.announced, case.was_dismissed, case.counted_as_suppressed = False, True, True

    def _pass_on(self, change: Change, incident: Incident, case: Case) -> None:
        self._updates.append(Update(change, incident, case.evidence.news()))

    def is_suppressed(self, case: Case, incident: Incident) -> bool:
        """A suppression also covers a crowd that comes from its network."""
        return self.site.suppresses(msgspec.structs.replace(incident, attacker=case.attacker))

    def _is_proven(self, account: Account, attacker: str, before: Incident | None) -> bool:
        if not (account.witness and account.witness.about("proven")):
            return False
        was_proven = bool(before and before.proven and before.attacker == attacker)
        return was_proven or self.judge.stands_alone(account.witness.row)

    def _draw_up(self, case: Case, time: int) -> Incident:
        account, before, attacker, target = case.account(), case.incident, case.attacker, case.target
        direction, via_proxy = self.site.direction(attacker, target), within(attacker, self.site.proxies)
        priority = priority_of(
            account.kind,
            attacker,
            direction,
            got_in=account.got_in,
            via_proxy=via_proxy,
            is_slight=account.is_slight,
        )
        if account.is_anonymous and not direction.is_from_home:
            attacker, via_proxy = unspecified_like(target), False
        protocol, port = case.service
        identity = f"{KINDS[account.kind].category} {case.attacker} {target} {case.first_seen} {time}"
        return Incident(
            id=before.id if before else hashlib.blake2b(identity.encode(), digest_size=8).hexdigest(),
            state=before.state if before else State.OPEN,
            kind=account.kind,
            priority=max(priority, before.priority, key=lambda each: each.rank) if before else priority,
            direction=direction,
            attacker=attacker,
            target=target,
            attacker_port=case.latest.about("src_port"),
            target_port=port,
            protocol=protocol,
            first_seen=case.first_seen,
            last_seen=max(case.last_seen, case.first_seen),
            opened_at=before.opened_at if before and case.announced else time,
            updated_at=time,
            connections=account.connections,
            packets=account.packets,
            attackers=account.attackers,
            targets=account.targets,
            ports=account.ports,
            confidence=round(case.confidence_sum / case.clues, 3),
            explanation=account.explanation,
            drivers=before.drivers if before and case.clues > 1 else self.judge.drivers(case.latest.row),
            answered_ports=account.answered_ports,
            got_in=account.got_in,
            proven=self._is_proven(account, attacker, before),
            protected=self.site.protection(attacker),
            via_proxy=via_proxy,
            bundle=before.bundle if before else self.judge.bundle_name,
        )


def _repeats(incident: Incident, false_alarm: Incident | None) -> bool:
    """Another attacker or another kind of attack must not hide behind a false alarm."""
    if not false_alarm or incident.kind != false_alarm.kind:
        return False
    return incident.attacker == false_alarm.attacker or min(incident.attackers, false_alarm.attackers) > 1
