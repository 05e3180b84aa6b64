"""Activities to the updates that storage and sinks receive."""

import functools
import hashlib
from collections.abc import Callable, Mapping

import msgspec

from cloudidsd.decode.addresses import unspecified_like
from cloudidsd.decode.packets import ICMP, ICMPV6
from cloudidsd.incidents.activity import Activity, Summary
from cloudidsd.incidents.classifier import SnapshotClassifier
from cloudidsd.incidents.incident import Change, Direction, Incident, Priority, State, Update
from cloudidsd.incidents.kind import Kind
from cloudidsd.incidents.priority import priority_of
from cloudidsd.incidents.site import PRIVATE, Site, within
from cloudidsd.incidents.stories.teller import Teller
from cloudidsd.incidents.tally import Tally

_RECENT_PARTIES = 1024


class Publisher:
    def __init__(self, classifier: SnapshotClassifier, site: Site, kinds: Mapping[str, Kind]) -> None:
        self.classifier, self.site, self.kinds = classifier, site, kinds
        self.stories, self.tally = Teller(kinds.__getitem__), Tally(kinds)
        self.suppressed = 0
        self.listener: Callable[[Incident, Kind], None] = lambda incident, kind: None
        self._updates: list[Update] = []

    @property
    def site(self) -> Site:
        return self._site

    @site.setter
    def site(self, site: Site) -> None:
        self._site, self._standing = (
            site,
            functools.lru_cache(_RECENT_PARTIES)(functools.partial(_standing_at, site)),
        )

    def take_updates(self) -> list[Update]:
        updates, self._updates = self._updates, []
        return updates

    def publish(self, activity: Activity, clock: int, *, is_over: bool = False) -> None:
        """Draw up the activity's incident as it stands, and pass on whatever has changed."""
        before, incident = activity.incident, self._draw_up(activity, clock + activity.time_offset)
        activity.has_grown, activity.drawn_up_at = False, clock
        if activity.announced and before:
            is_graver = incident.priority.rank > before.priority.rank or incident.got_in > before.got_in
            if is_graver:
                incident = msgspec.structs.replace(incident, state=State.ESCALATED)
            if is_graver or not is_over:
                self._pass_on(Change.ESCALATED if is_graver else Change.GREW, incident, activity)
        elif (
            self.is_suppressed(activity, incident)
            or _repeats(incident, activity.false_alarm)
            or (is_over and before)
        ):
            self.suppressed += not activity.counted_as_suppressed
            activity.counted_as_suppressed = True
        else:
            if activity.was_dismissed:  # its id belongs to a closed incident
                activity.incident = None
                incident = self._draw_up(activity, incident.updated_at)
            activity.announced = True
            self._pass_on(Change.OPENED, incident, activity)
        activity.incident = incident
        if activity.announced and is_over:
            self._pass_on(Change.CLOSED, msgspec.structs.replace(incident, state=State.CLOSED), activity)

    def dismiss(self, activity: Activity, clock: int, reason: str) -> None:
        """Close the activity's incident as it was last told, so that nothing escalates on the way out."""
        assert activity.incident
        ended = msgspec.structs.replace(
            activity.incident,
            state=State.CLOSED,
            dismissed=True,
            updated_at=clock + activity.time_offset,
            explanation=f"{activity.incident.explanation} {reason}",
        )
        self._pass_on(Change.CLOSED, ended, activity)
        if ended.id not in self.site.closed:
            self.stories.forget(ended)
        activity.announced, activity.was_dismissed, activity.counted_as_suppressed = False, True, True

    def _pass_on(self, change: Change, incident: Incident, activity: Activity) -> None:
        for update in self.stories.tell(Update(change, incident, activity.evidence.news())):
            self.tally.add(update)
            self.listener(update.incident, self.kinds[update.incident.kind])
            self._updates.append(update)

    def is_suppressed(self, activity: Activity, incident: Incident) -> bool:
        """A suppression also covers a crowd that comes from its network."""
        return self.site.suppresses(msgspec.structs.replace(incident, attacker=activity.attacker))

    def _is_proven(self, summary: Summary, attacker: str, before: Incident | None) -> bool:
        if not (summary.witness and summary.witness.about("proven")):
            return False
        was_proven = bool(before and before.proven and before.attacker == attacker)
        return (
            was_proven or not summary.witness.is_snapshot or self.classifier.stands_alone(summary.witness.row)
        )

    def _draw_up(self, activity: Activity, time: int) -> Incident:
        summary, before, attacker, target = (
            activity.summary(),
            activity.incident,
            activity.attacker,
            activity.target,
        )
        direction, via_proxy, is_private, protection = self._standing(attacker, target)
        kind, named = self.kinds[summary.kind], attacker
        priority = summary.priority or priority_of(
            kind, direction, via_proxy=via_proxy, is_private=is_private
        )
        if summary.may_be_a_mishap and (direction.is_from_home or is_private):
            priority = Priority.LOW
        if summary.is_anonymous and not direction.is_from_home:
            attacker, via_proxy = unspecified_like(target), False
            protection = self.site.protection(attacker)
        (protocol, port), examples = activity.service, activity.examples()
        typical, latest = examples[0], activity.latest
        fits = (typical.src_ip, typical.dest_ip, typical.protocol, typical.dest_port) == (
            attacker,
            target,
            protocol,
            port,
        )
        drivers = before.drivers if before else {}
        if summary.drivers and not drivers:
            drivers = summary.drivers()
        elif latest.is_snapshot and (
            not before or (activity.observations == 1 and not activity.is_explained)
        ):
            drivers, activity.is_explained = self.classifier.drivers(latest.row, latest.verdict), True
        return Incident(
            id=before.id if before else _new_id(kind.category, named, target, activity.first_seen, time),
            state=before.state if before else State.OPEN,
            kind=summary.kind,
            priority=before.priority if before and before.priority.rank > priority.rank else priority,
            direction=direction,
            attacker=attacker,
            target=target,
            attacker_port=typical.src_port if fits or protocol in (ICMP, ICMPV6) else 0,
            target_port=port,
            protocol=protocol,
            first_seen=activity.first_seen,
            last_seen=max(activity.last_seen, activity.first_seen),
            opened_at=before.opened_at if before and activity.announced else time,
            updated_at=time,
            connections=summary.connections,
            packets=summary.packets,
            attackers=summary.attackers,
            targets=summary.targets,
            ports=summary.ports,
            confidence=round(activity.confidence_sum / activity.observations, 3),
            explanation=summary.explanation,
            drivers=drivers,
            examples=tuple(examples),
            details=msgspec.to_builtins(summary.details or {}) | self.site.owner_of_far_end(attacker, target),
            answered_ports=summary.answered_ports,
            got_in=summary.got_in,
            proven=self._is_proven(summary, attacker, before),
            protected=protection,
            via_proxy=via_proxy,
            bundle=before.bundle if before else summary.bundle or self.classifier.bundle_name,
        )


def _new_id(*identity: object) -> str:
    return hashlib.blake2b(" ".join(map(str, identity)).encode(), digest_size=8).hexdigest()


def _standing_at(site: Site, attacker: str, target: str) -> tuple[Direction, bool, bool, str]:
    """The attack's direction, whether its source is a proxy or private, and why that is never blocked."""
    is_proxy, is_private = within(attacker, site.proxies), within(attacker, PRIVATE)
    return site.direction(attacker, target), is_proxy, is_private, site.protection(attacker)


def _repeats(incident: Incident, false_alarm: Incident | None) -> bool:
    """Another attacker or another kind of attack must not hide behind a false alarm."""
    if not false_alarm or incident.kind != false_alarm.kind:
        return False
    return incident.attacker == false_alarm.attacker or min(incident.attackers, false_alarm.attackers) > 1
