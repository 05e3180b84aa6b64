"""A sensor's regular report: its heartbeat, its sightings, and how its open incidents have grown."""

import importlib.metadata
import threading
import time
from collections.abc import Callable, Iterator

import msgspec
from prometheus_client.core import Metric

from cloudidsd.fleet.sightings import SightingTable
from cloudidsd.incidents.findings import Findings
from cloudidsd.incidents.incident import Change, Incident, Priority
from cloudidsd.incidents.site import Site
from cloudidsd.metrics.sensor import SensorStatus, counter, gauge, problems
from cloudidsd.recording.recorder import Recorder
from cloudidsd.sinks.nats.messages import LONGEST_TEXT, REPORT_TOPIC, Envelope, Heartbeat
from cloudidsd.sinks.notice import Notice
from cloudidsd.sinks.settings import AlertSettings
from cloudidsd.units import SECOND

# Together they keep a report under NATS's default limit of a megabyte.
MAX_SIGHTINGS, MAX_GROWN = 1000, 300
_FIRST_REPORT_SECONDS = 1.0


class Reporter:
    def __init__(
        self,
        settings: AlertSettings,
        recorder: Recorder,
        site: Callable[[], Site],
        status: Callable[[], SensorStatus],
    ) -> None:
        self._sinks = settings.fleet_sinks()
        self._recorder, self._site, self._status = recorder, site, status
        self._sightings = SightingTable()
        self._grown: dict[str, Incident] = {}
        self._lock = threading.Lock()
        self._version = importlib.metadata.version("cloudidsd")
        self._capturing, self._closing = False, threading.Event()
        self._thread = threading.Thread(target=self._run, name="fleet", daemon=True)
        self._thread.start()

    @property
    def alive(self) -> bool:
        return self._thread.is_alive()

    def record(self, findings: Findings) -> None:
        self._capturing = True
        if not self._sinks:
            return
        self._sightings.observe(findings, self._site().home_networks)
        for update in findings.updates:
            with self._lock:
                self._grown.pop(update.incident.id, None)  # any other change reaches the sinks by itself
                if update.change is Change.GREW and len(self._grown) < MAX_GROWN:
                    self._grown[update.incident.id] = update.incident

    def reconfigure(self, settings: AlertSettings) -> None:
        self._sinks = settings.fleet_sinks()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._report(stopping=True)

    def collect(self) -> Iterator[Metric]:
        yield gauge(
            "lookout_sources", "Sources whose failed tries are noted for the fleet.", len(self._sightings)
        )
        yield counter("lookout_shed", "Tries and sources given up for want of room.", self._sightings.shed)

    def _run(self) -> None:
        pause = _FIRST_REPORT_SECONDS
        while not self._closing.wait(pause):
            # While no broker answers, news gathers here within bounds, and leaves the queue to incidents.
            if any(each.name in self._sinks and not each.error for each in self._recorder.writer.workers):
                self._report()
            pause = self._interval() if self._capturing else _FIRST_REPORT_SECONDS

    def _interval(self) -> float:
        return min((sink.report_seconds for sink in self._sinks.values()), default=_FIRST_REPORT_SECONDS)

    def _report(self, *, stopping: bool = False) -> None:
        if not ((sinks := self._sinks) and self._capturing):
            return
        now, status = time.time_ns(), self._status()
        settle = int(max(sink.settle_seconds for sink in sinks.values()) * SECOND)
        sightings = self._sightings.take(self._site(), now, settle, MAX_SIGHTINGS)
        with self._lock:
            grown, self._grown = list(self._grown.values()), {}
        heartbeat = Heartbeat(
            time=now,
            interval=self._interval(),
            version=self._version,
            bundle=status.bundle[:LONGEST_TEXT],
            packets=status.statistics.packets,
            dropped=status.dropped,
            problem="; ".join(problems(status, self._recorder))[:LONGEST_TEXT],
            stopping=stopping,
        )
        failing = {each.name for each in self._recorder.writer.workers if each.error}
        for name in sinks if stopping else sinks.keys() - failing or sinks:
            wanted = [each for each in grown if each.priority.rank >= sinks[name].priority.rank]
            envelope = Envelope(incidents=wanted, sightings=sightings, heartbeat=heartbeat)
            notice = Notice(
                id=f"{REPORT_TOPIC}-{now}",
                topic=REPORT_TOPIC,
                sensor=self._recorder.writer.sensor,
                time=now,
                priority=Priority.LOW,
                title="",
                body=msgspec.json.encode(envelope).decode(),
            )
            self._recorder.post(name, notice)
