import dataclasses
import http.client
import json
import re
import socket
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest
from prometheus_client.parser import text_string_to_metric_families

from cloudidsd.errors import InputError
from cloudidsd.incidents.findings import Statistics
from cloudidsd.metrics.address import parse_address
from cloudidsd.metrics.endpoint import Endpoint
from cloudidsd.metrics.sensor import SensorCollector, SensorStatus
from cloudidsd.recording.recorder import Recorder
from cloudidsd.sinks.settings import WebhookSettings
from tests.conftest import ROOT
from tests.findings import eventually, incident, whole_lives
from tests.recording.state import sinks

MONITORING = ROOT / "monitoring"
STATISTICS = Statistics(
    packets=7, ip_packets=6, bytes=900, connections=3, incidents={("syn_flood", "high"): 1}, suppressed=0,
    hosts={"young": 1, "mature": 0},
    open_incidents={"high": 1}, verdicts={"normal": 2}, skipped={"cut": 1}, shed={"connections": 0},
    table_use={"connections": 0.5}, escalations={("password_guessing", "high"): 2}, dismissals={"high": 1},
    active_incidents={"high": 1}, open_intrusions={"high": 0},
)  # fmt: skip


class Sensor:
    def __init__(self, recorder):
        self.recorder = recorder
        self.status = SensorStatus(
            statistics=STATISTICS, interfaces={'e"th\n0\udcff': True}, dropped=2, bundle="b"
        )
        metrics = SensorCollector(lambda: self.status, recorder)
        self.endpoint = Endpoint("127.0.0.1:0", [metrics], metrics.health)

    def get(self, path):
        with closing(http.client.HTTPConnection("127.0.0.1", self.endpoint.port, timeout=60)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def value(self, name, **labels):
        samples = (
            s for family in text_string_to_metric_families(self.get("/metrics")[1]) for s in family.samples
        )
        return next(s.value for s in samples if (s.name, s.labels) == (f"cloudidsd_{name}", labels))


@pytest.fixture
def sensor(tmp_path, receiver, hurried):
    with Recorder(tmp_path, alerts=sinks(hook=WebhookSettings(url=receiver.url)), live=True) as recorder:
        sensor = Sensor(recorder)
        with closing(sensor.endpoint):
            yield sensor


def test_metrics_follow_the_pipeline_and_the_sinks(sensor, receiver):
    assert (sensor.value("packets_total"), sensor.value("packets_dropped_total")) == (7, 2)
    assert sensor.value("incidents_total", kind="syn_flood", priority="high") == 1
    assert sensor.value("escalations_total", kind="password_guessing", priority="high") == 2
    receiver.status = 500
    sensor.recorder.record(whole_lives([incident()]))
    eventually(
        lambda: sensor.value("sink_up", sink="hook") == 0 and sensor.value("time_to_alert_seconds_count")
    )
    assert (
        sensor.value("sink_queue_depth", sink="hook")
        == sensor.value("sink_delivered_total", sink="eve.json")
        == 2
    )
    assert sensor.value("time_to_alert_seconds_sum") > 0.5
    assert sensor.value("time_to_alert_seconds_bucket", le="0.5") == 0
    assert json.loads(sensor.get("/health")[1]) == {
        "healthy": True,
        "problems": [],
        "warnings": ["sink hook: HTTP status 500"],
    }
    receiver.status = 200
    eventually(lambda: sensor.value("sink_delivered_total", sink="hook") == 2)


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"stalled_seconds": 11}, "no progress"), ({"interfaces": {"a": False}}, "interface")],
)
def test_health_fails_when_the_sensor_is_blind(sensor, change, cause):
    assert (sensor.get("/health")[0], sensor.value("healthy")) == (200, 1)
    sensor.status = dataclasses.replace(sensor.status, **change)
    status, body = sensor.get("/health")
    assert (status, sensor.value("healthy")) == (503, 0)
    assert cause in body


def test_health_fails_while_storage_does(sensor, tmp_path):
    (tmp_path / "eve.json").unlink()
    (tmp_path / "eve.json").mkdir()
    sensor.recorder.record(whole_lives([incident()]))
    eventually(lambda: sensor.get("/health")[0] == 503)
    assert sensor.value("storage_up", part="eve") == 0
    (tmp_path / "eve.json").rmdir()
    eventually(lambda: sensor.get("/health")[0] == 200)


def test_idle_clients_cannot_lock_a_scrape_out(sensor):
    with ExitStack() as stack:
        idle = [
            stack.enter_context(socket.create_connection(("127.0.0.1", sensor.endpoint.port), 60))
            for _ in range(50)
        ]
        assert sensor.get("/metrics")[0] == 200
        assert idle[0].recv(1) == b""
    assert sensor.get("/other")[0] == 404


def test_addresses(sensor):
    assert parse_address("[::1]:9464") == ("::1", 9464)
    for address in ("9464", ":9464", "host:99999", "host:http"):
        with pytest.raises(InputError, match="HOST:PORT"):
            parse_address(address)
    with pytest.raises(InputError, match="in use"):
        Endpoint(f"127.0.0.1:{sensor.endpoint.port}", [], lambda: ([], []))


def test_promtool_passes_the_metrics_the_rules_and_their_tests(sensor, needs):
    needs("promtool")
    subprocess.run(["promtool", "check", "metrics"], input=sensor.get("/metrics")[1], text=True, check=True)
    subprocess.run(["promtool", "check", "config", MONITORING / "prometheus.yml"], check=True)
    subprocess.run(["promtool", "test", "rules", MONITORING / "rules_test.yml"], check=True)
    rules, tests = ((MONITORING / name).read_text() for name in ("rules.yml", "rules_test.yml"))
    assert set(re.findall(r"alert: (\w+)", rules)) == set(re.findall(r'alertname="(\w+)"', tests))


def test_rules_use_only_metrics_that_exist_and_the_manual_lists_them_all(sensor):
    def names(text):
        return set(re.findall(r"\bcloudidsd_\w+", text))

    served = set(re.findall(r"# TYPE (cloudidsd_\w+)", sensor.get("/metrics")[1]))
    assert names((MONITORING / "rules.yml").read_text()) <= served
    assert names((ROOT / "docs/metrics.md").read_text()) == served


def test_the_dashboard_is_what_its_builder_makes():
    built = subprocess.check_output([sys.executable, MONITORING / "dashboard.py"], text=True)
    assert built == (MONITORING / "dashboard.json").read_text()
