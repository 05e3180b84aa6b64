"""The fleet's dashboard and rules, on a real Prometheus that scrapes a real collector."""

import json
import subprocess
import sys

import msgspec
import pytest

from cloudidsd.sinks.nats.broker import Broker
from cloudidsd.sinks.nats.messages import Envelope, Heartbeat, subject_of
from cloudidsd.sinks.settings import NatsSettings
from lab import servers
from lab.network import wait_until
from tests.findings import START, incident
from tests.fleet.hub import Collector, Nats
from tests.metrics.grafana import filled_in
from tests.metrics.test_monitoring import MONITORING, values


def test_the_dashboard_is_what_its_script_builds():
    built = subprocess.run(
        [sys.executable, MONITORING / "fleet_dashboard.py"], capture_output=True, check=True
    )
    assert json.loads(built.stdout) == json.loads((MONITORING / "fleet-dashboard.json").read_text())


def test_promtool_passes_the_tests_of_the_rules(needs):
    needs("promtool")
    subprocess.run(["promtool", "test", "rules", MONITORING / "fleet-rules_test.yml"], check=True)


@pytest.mark.fleet
@pytest.mark.network
def test_every_panel_has_data_and_the_rules_notice_trouble(hub, tmp_path, needs):
    needs("prometheus", "curl")
    nats = Nats(hub)
    collector = Collector(hub, "--broker", nats.url, "--state-dir", tmp_path / "central")
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(MONITORING / "fleet-rules.yml")],
        "scrape_configs": [
            {
                "job_name": "cloudidsd-collect",
                "static_configs": [{"targets": [f"127.0.0.1:{collector.port}"]}],
            }
        ],
    }
    (file := tmp_path / "prometheus.yml").write_text(json.dumps(config))
    prometheus = servers.start(
        hub, 9090, "prometheus", f"--config.file={file}", f"--storage.tsdb.path={tmp_path}/s"
    )
    report = Envelope(
        incidents=[incident()], heartbeat=Heartbeat(time=START, interval=0.1, problem="no interface")
    )
    with hub.enter():
        Broker(NatsSettings(url=nats.url)).call(
            lambda client: client.jetstream().publish(subject_of("web-1"), msgspec.json.encode(report)), 30
        )

    for panel in json.loads((MONITORING / "fleet-dashboard.json").read_text())["panels"]:
        query = filled_in(panel["targets"][0]["expr"], step=1, rate_interval=4)
        least = 1 if panel["title"] in ("Under attack?", "Sensors in trouble") else 0
        wait_until(lambda: max(values(hub, query), default=-1) >= least, query)  # noqa: B023
    for rule in ("FleetUnderAttack", "SensorSilent", "FleetSensorUnhealthy"):
        wait_until(lambda: values(hub, f'ALERTS{{alertname="Cloudidsd{rule}", sensor="web-1"}}'), rule)  # noqa: B023
    nats.kill()
    collector.wait_for_metric(0, "collector_up", "broker")
    lost = 'ALERTS{alertname="CloudidsdNoCollector"} and on () cloudidsd_collector_up{part="broker"} == 0'
    wait_until(lambda: values(hub, lost), "the rule for a lost broker")
    prometheus.kill()
    collector.stop()
