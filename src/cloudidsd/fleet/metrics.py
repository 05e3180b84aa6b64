"""A collector's Prometheus metrics and health. Those named `fleet_` are the same on every collector."""

import time
from collections import Counter
from collections.abc import Iterator

from prometheus_client.core import Metric

from cloudidsd.fleet.collector import PARTS, Collector
from cloudidsd.fleet.ledger import Survey
from cloudidsd.fleet.roster import STATES
from cloudidsd.fleet.scans import FLEET
from cloudidsd.incidents.incident import Priority
from cloudidsd.metrics.sensor import PAGING, counter, gauge
from cloudidsd.units import SECOND

STALLED_SECONDS = 60.0


class CollectorMetrics:
    def __init__(self, collector: Collector) -> None:
        self._collector = collector

    def health(self) -> tuple[list[str], list[str]]:
        """Problems, and warnings."""
        collector = self._collector
        problems = [f"{part}: {fault}" for part, fault in collector.faults.items()]
        if time.monotonic() - collector.turned_at > STALLED_SECONDS:
            problems.append("the collector has stalled")
        return problems, [
            f"sink {each.name}: {each.error}" for each in collector.ledger.workers if each.error
        ]

    def collect(self) -> Iterator[Metric]:
        collector, ledger = self._collector, self._collector.ledger
        working = {part: part not in collector.faults for part in PARTS}
        sinks = {each.name: not each.error for each in ledger.workers}
        yield gauge("collector_healthy", "1 if /health answers 200.", not self.health()[0])
        yield gauge("collector_up", "1 if the latest use succeeded.", working, "part")
        yield gauge("collector_sink_up", "0 if the latest attempt failed.", sinks, "sink")
        yield counter("collector_messages", "Messages taken, with repeats.", collector.messages, "outcome")
        yield counter("collector_updates", "States of incidents taken, with repeats.", collector.updates)
        yield counter("collector_incidents", "Fleet incidents opened here.", ledger.opened, "priority")
        # What cannot be known just now is left out, so that old figures do not look like good news.
        if working["broker"] and collector.stream.waiting is not None:
            yield gauge(
                "fleet_backlog", "Messages in the stream that wait to be stored.", collector.stream.waiting
            )
        if working["database"] and ledger.survey:
            yield from _fleet_metrics(ledger.survey)


def _fleet_metrics(survey: Survey) -> Iterator[Metric]:
    sensors, now = survey.sensors, survey.taken_at
    states = dict.fromkeys(STATES, 0) | Counter(each.state(now) for each in sensors)
    silent = {each.name: each.is_silent(now) for each in sensors}
    healthy = {each.name: not each.heartbeat.problem for each in sensors}
    heard = {each.name: each.heard_at / SECOND for each in sensors}
    open_now = {(FLEET, str(priority)): 0 for priority in Priority} | survey.open_incidents
    yield gauge("fleet_sensors", "Sensors that the fleet knows.", states, "state")
    yield gauge("fleet_sensor_silent", "1 if its heartbeats have stopped coming.", silent, "sensor")
    yield gauge("fleet_sensor_healthy", "1 if its latest heartbeat named no problem.", healthy, "sensor")
    yield gauge("fleet_sensor_heard_timestamp_seconds", "When its latest heartbeat arrived.", heard, "sensor")
    yield gauge("fleet_open_incidents", "Incidents that are going on now.", open_now, "sensor", "priority")
    yield gauge("fleet_paging", PAGING, dict.fromkeys(survey.paging, 1), "sensor", "incident_id")
