"""Prometheus Alertmanager, where an incident is an alert that fires until it closes."""

import time
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from cloudidsd.alerts.notice import Notice
from cloudidsd.alerts.settings import AlertmanagerSettings
from cloudidsd.alerts.sinks.base import Sink
from cloudidsd.alerts.sinks.http import JsonPoster
from cloudidsd.alerts.text import attacker_text, headline, iso_text, target_text
from cloudidsd.detect.incident import Change, Priority
from cloudidsd.storage.outbox import MAX_MESSAGES
from cloudidsd.units import SECOND

_API = "/api/v2/alerts"
_SEVERITIES = {Priority.HIGH: "critical", Priority.MEDIUM: "warning", Priority.LOW: "info"}
# Alertmanager tells nobody of an alert that resolves before its group is next flushed (by default, within
# five minutes). So even a short incident, or one that ended during an outage, fires for this long.
LEAST_FIRING = 360 * SECOND
_ALERTS_A_REQUEST = 1000


class AlertmanagerSink(Sink):
    batch_size = MAX_MESSAGES  # the whole queue, so that an incident's notices come in order
    pause_seconds = 1.0
    refresh_seconds = 60.0

    def __init__(self, settings: AlertmanagerSettings) -> None:
        parts = urlsplit(settings.url)
        url = parts._replace(path=parts.path.rstrip("/").removesuffix(_API) + _API).geturl()
        self._poster = JsonPoster(url, settings.timeout)
        self._firing: dict[str, tuple[Notice, int]] = {}
        """By incident: its latest notice, and when Alertmanager first heard of it."""
        self._refreshed = time.monotonic()

    def send(self, notices: Sequence[Notice]) -> None:
        now, firing, alerts = time.time_ns(), dict(self._firing), []
        for notice in notices:
            key = notice.incident.id if notice.incident else notice.id
            earlier, since = firing.pop(key, (notice, now))
            if _labels(earlier) != _labels(notice):  # labels are the identity: this is a new alert
                alerts.append(_alert(earlier, now, ends=now))
                since = now
            if notice.topic in (Change.OPENED, Change.ESCALATED):
                firing[key] = (notice, since)
                alerts.append(_alert(notice, now, ends=now + LEAST_FIRING))
            else:
                alerts.append(_alert(notice, now, ends=max(now, since + LEAST_FIRING)))
        refresh = not notices or time.monotonic() - self._refreshed >= self.refresh_seconds
        if refresh:
            alerts += [_alert(notice, now, ends=now + LEAST_FIRING) for notice, _ in firing.values()]
        # Of several alerts with the same labels, only the last counts.
        alerts = list({tuple(alert["labels"].items()): alert for alert in alerts}.values())
        for start in range(0, len(alerts), _ALERTS_A_REQUEST):
            self._poster.post(alerts[start : start + _ALERTS_A_REQUEST])
        self._firing = dict(list(firing.items())[-MAX_MESSAGES:])
        if refresh:
            self._refreshed = time.monotonic()

    def check(self) -> None:
        self._poster.connect()


def _labels(notice: Notice) -> dict[str, str]:
    if not (incident := notice.incident):
        return {
            "alertname": f"Cloudidsd{notice.topic.title()}",
            "sensor": notice.sensor,
            "severity": _SEVERITIES[notice.priority],
        }
    return {
        "alertname": "CloudidsdIncident",
        "sensor": notice.sensor,
        "severity": _SEVERITIES[notice.priority],
        "priority": notice.priority.value,
        "incident_id": incident.id,
        "kind": incident.kind,
        "direction": incident.direction.value,
    }


def _alert(notice: Notice, now: int, ends: int) -> dict[str, Any]:
    annotations, starts = {"summary": notice.title, "description": notice.body}, notice.time
    if incident := notice.incident:
        starts = incident.first_seen
        annotations |= {
            "summary": headline(incident),
            "attacker": attacker_text(incident),
            "target": target_text(incident),
            "confidence": f"{incident.confidence:.2f}",
        }
    times = {"startsAt": iso_text(min(starts, now)), "endsAt": iso_text(ends)}
    return {"labels": _labels(notice), "annotations": annotations, **times}
