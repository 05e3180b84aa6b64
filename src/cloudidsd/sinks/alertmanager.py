"""Prometheus Alertmanager, where an incident is an alert that fires until it closes.

Labels are an alert's identity, so an incident keeps those that it was first sent with. Routes see nothing but
labels, so one that rises to high priority gets a second alert, and both fire until it closes.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlencode, urlsplit

import msgspec

from cloudidsd.incidents.incident import Priority
from cloudidsd.sinks.base import Sink, SinkError
from cloudidsd.sinks.http import JsonPoster
from cloudidsd.sinks.notice import Notice, shorten
from cloudidsd.sinks.settings import AlertmanagerSettings
from cloudidsd.storage.outbox import MAX_MESSAGES
from cloudidsd.units import SECOND
from cloudidsd.views.text import attacker_text, headline, iso_text, target_text

_API = "/api/v2/alerts"
_INCIDENT_ALERT = "CloudidsdIncident"
_SEVERITIES = {Priority.HIGH: "critical", Priority.MEDIUM: "warning", Priority.LOW: "info"}
# Alertmanager tells nobody of an alert that resolves before its group is next flushed (by default, within
# five minutes). So even a short incident, or one that ended during an outage, fires for this long.
LEAST_FIRING = 360 * SECOND
_ALERTS_A_REQUEST = 100
_LONGEST_DESCRIPTION = 4000  # keeps a request under the megabyte that nginx allows by default


class _Identity(msgspec.Struct):
    labels: dict[str, str]
    since: int = msgspec.field(default_factory=time.time_ns)
    """When Alertmanager first heard of it."""


class _Firing(NamedTuple):
    latest: Notice
    identities: list[_Identity]


class AlertmanagerSink(Sink):
    batch_size = MAX_MESSAGES
    pause_seconds = 1.0
    refresh_seconds = 60.0
    whole_incidents = True

    def __init__(self, settings: AlertmanagerSettings) -> None:
        parts = urlsplit(settings.url)
        url = parts._replace(path=parts.path.rstrip("/").removesuffix(_API) + _API).geturl()
        self._poster = JsonPoster(url, settings.timeout)
        self._firing: dict[str, _Firing] = {}
        self._inherited: dict[str, list[_Identity]] | None = None
        """By incident: what an earlier run left firing. None until that has been asked."""

    def take_over(self, forerunner: Sink) -> None:
        if isinstance(forerunner, AlertmanagerSink):
            self._firing = forerunner._firing

    def wants(self, notice: Notice) -> bool:
        return not notice.is_quiet

    def send(self, notices: Sequence[Notice]) -> None:
        now = time.time_ns()
        if not notices:
            alarms = [(latest, each.labels) for latest, known in self._firing.values() for each in known]
            self._post([_alert(latest, labels, now, ends=now + LEAST_FIRING) for latest, labels in alarms])
            return
        inherited = self._ask_for_alerts() if self._inherited is None else self._inherited
        firing, alerts = dict(self._firing), []
        for notice in notices:
            earlier = firing.pop(notice.subject, None)
            identities = earlier.identities if earlier else inherited.get(notice.subject, [])
            if not notice.is_ending and _needs_new_alert(notice, identities):
                identities = [*identities, _Identity(_labels(notice))]
            if notice.is_alarm:
                firing[notice.subject] = _Firing(notice, identities)
            for labels, since in map(msgspec.structs.astuple, identities):
                if notice.is_alarm:
                    ends = now + LEAST_FIRING
                else:
                    ends = now if notice.is_dismissal else max(now, since + LEAST_FIRING)
                alerts.append(_alert(notice, labels, now, ends))
            if not identities:  # an end must start nothing, so this one is resolved on arrival
                alerts.append(_alert(notice, _labels(notice), now, ends=0))
        # Of several alerts with the same labels, only the last counts.
        self._post(list({frozenset(alert["labels"].items()): alert for alert in alerts}.values()))
        self._firing, self._inherited = dict(list(firing.items())[-MAX_MESSAGES:]), inherited

    def _post(self, alerts: list[dict[str, Any]]) -> None:
        for start in range(0, len(alerts), _ALERTS_A_REQUEST):
            self._poster.post(alerts[start : start + _ALERTS_A_REQUEST])

    def _ask_for_alerts(self) -> dict[str, list[_Identity]]:
        inherited: dict[str, list[_Identity]] = {}
        # A proxy may let nothing but POST through. What was left firing then runs out by itself.
        with suppress(SinkError, ValueError):
            answer = self._poster.get(urlencode({"filter": f'alertname="{_INCIDENT_ALERT}"'}))
            for each in msgspec.json.decode(answer, type=list[_Identity]):
                inherited.setdefault(each.labels.get("incident_id", ""), []).append(each)
        return inherited

    def check(self) -> None:
        self._poster.connect()


def _needs_new_alert(notice: Notice, identities: list[_Identity]) -> bool:
    fires_as_high = any(each.labels.get("priority") == Priority.HIGH for each in identities)
    return not identities or (notice.priority is Priority.HIGH and not fires_as_high)


def _labels(notice: Notice) -> dict[str, str]:
    labels = {"sensor": notice.sensor, "severity": _SEVERITIES[notice.priority]}
    if not (incident := notice.incident):
        return labels | {"alertname": f"Cloudidsd{notice.topic.title()}"}
    return labels | {
        "alertname": _INCIDENT_ALERT,
        "priority": notice.priority.value,
        "incident_id": incident.id,
        "kind": incident.kind,
        "direction": incident.direction.value,
    }


def _alert(notice: Notice, labels: dict[str, str], now: int, ends: int) -> dict[str, Any]:
    annotations = {"summary": notice.title, "description": shorten(notice.body, _LONGEST_DESCRIPTION)}
    starts = notice.time
    if incident := notice.incident:
        starts = incident.first_seen
        annotations |= {
            "summary": headline(incident),
            "kind": incident.kind,
            "priority": incident.priority.value,
            "attacker": attacker_text(incident),
            "target": target_text(incident),
            "confidence": f"{incident.confidence:.2f}",
        }
        if incident.link:
            annotations["story_id"] = incident.link.story
    starts = min(starts, now)
    times = {"startsAt": iso_text(starts), "endsAt": iso_text(max(starts, ends))}
    return {"labels": labels, "annotations": annotations, **times}
