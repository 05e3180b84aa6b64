import threading
from types import SimpleNamespace

import pytest

from cloudidsd.fleet import reporter as module
from cloudidsd.incidents.findings import Findings
from cloudidsd.incidents.incident import Change, Update
from cloudidsd.incidents.site import Site
from cloudidsd.sinks.nats.messages import read_envelope
from cloudidsd.sinks.settings import AlertSettings, NatsSettings
from tests.findings import closed, eventually, incident, later


class Workers(list):
    """Tells when the reporter has looked at the sinks' health."""

    looked = None

    def __iter__(self):
        self.looked.release()
        return super().__iter__()


@pytest.fixture
def sensor(monkeypatch):
    monkeypatch.setattr(module, "problems", lambda *_: ["no captured interface is up"])
    monkeypatch.setattr(module, "_FIRST_REPORT_SECONDS", 0.01)
    worker, reports = SimpleNamespace(name="fleet", error="connection refused"), []
    workers = Workers([worker])
    workers.looked = threading.Semaphore(0)
    recorder = SimpleNamespace(
        writer=SimpleNamespace(sensor="vm", workers=workers),
        post=lambda _, notice: reports.append(read_envelope(notice.body.encode())),
    )
    status = SimpleNamespace(bundle="default", statistics=SimpleNamespace(packets=7), dropped=0)
    settings = AlertSettings(sinks={"fleet": NatsSettings(report_seconds=0.01)})
    reporter = module.Reporter(settings, recorder, Site, lambda: status)
    yield SimpleNamespace(reporter=reporter, worker=worker, reports=reports, looked=workers.looked)
    reporter.close()


def test_reports_wait_for_a_failing_broker_and_then_bring_the_latest_growth(sensor):
    states = [incident(1), latest := later(incident(1), packets=9000), incident(2)]
    sensor.reporter.record(Findings([*(Update(Change.GREW, each) for each in states), closed(states[2])], []))
    while sensor.looked.acquire(blocking=False):
        pass
    assert all(sensor.looked.acquire(timeout=60) for _ in range(3)) and sensor.reports == []

    sensor.worker.error = None
    eventually(lambda: len(sensor.reports) > 1)
    first, second = sensor.reports[:2]
    assert (first.incidents, second.incidents) == ([latest], [])
    assert (first.heartbeat.packets, first.heartbeat.problem) == (7, "no captured interface is up")


def test_the_last_report_is_queued_even_without_a_broker(sensor):
    sensor.reporter.record(Findings([], []))
    sensor.reporter.close()
    assert [each.heartbeat.stopping for each in sensor.reports] == [True]
