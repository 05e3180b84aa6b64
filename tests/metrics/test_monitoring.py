"""The daemon under real attacks on a test host, watched by a real Prometheus and Alertmanager on another."""

import json
import math
import shutil
import signal
import threading
import time
from urllib.parse import urlencode

import pytest

from lab import servers
from lab.network import Network, wait_until
from tests.conftest import ROOT
from tests.daemon.running import COMMAND, Daemon, nmap
from tests.metrics.grafana import filled_in, panels_of
from tests.recording.state import announced
from tests.sinks.receiver import Receiver

pytestmark = pytest.mark.network
MONITORING = ROOT / "monitoring"


@pytest.fixture
def hosts(needs):
    needs("curl", "hping3", "nmap", "nginx")
    with Network() as network:
        sensor, monitor, attacker = map(network.host, ("sensor", "monitor", "attacker"))
        attacker.own("198.19.0.0/16")
        servers.nginx(sensor)
        yield sensor, monitor, attacker


def flood(attacker, target):
    """Half-open connections from one forged address, which answers nothing."""
    attacker.firewall("ip daddr 198.19.0.0/16 drop")
    return attacker.spawn(
        "hping3", "-n", "-q", "-S", "-p", 80, "-a", "198.19.0.9", "-i", "u300", "-c", 20_000, target.ipv4
    )


def start_monitoring(monitor, sensor):
    """From the shipped files, with the test hosts' addresses and shorter intervals."""
    shutil.copy(MONITORING / "rules.yml", monitor.folder)
    config = (MONITORING / "prometheus.yml").read_text().replace("10.0.0.5", sensor.ipv4).replace("15s", "1s")
    (monitor.folder / "prometheus.yml").write_text(config)
    (monitor.folder / "manager.yml").write_text("route: {receiver: nobody}\nreceivers: [{name: nobody}]\n")
    servers.start(
        monitor, 9093, "prometheus-alertmanager", f"--config.file={monitor.folder}/manager.yml",
        f"--storage.path={monitor.folder}/manager", "--cluster.listen-address=",
    )  # fmt: skip
    servers.start(
        monitor, 9090, "prometheus", f"--config.file={monitor.folder}/prometheus.yml",
        f"--storage.tsdb.path={monitor.folder}/series", "--rules.alert.resend-delay=1s",
    )  # fmt: skip
    rules = (MONITORING / "metrics.nft").read_text().replace("10.0.0.2", monitor.ipv4)
    for _ in range(2):
        sensor.run("nft", "-f", "-", input=rules)


def get(host, url):
    return host.run("curl", "-sSg", "--fail-with-body", "--max-time", 30, url, check=False).stdout


def values(monitor, expression):
    """What the expression gave in the last two minutes, without NaN."""
    now = time.time()
    query = urlencode({"query": expression, "start": now - 120, "end": now, "step": 1})
    answer = get(monitor, f"http://127.0.0.1:9090/api/v1/query_range?{query}")
    series = json.loads(answer).get("data", {}).get("result", []) if answer.startswith("{") else []
    return [float(value) for one in series for _, value in one["values"] if not math.isnan(float(value))]


def firing(monitor):
    alerts = json.loads(get(monitor, "http://127.0.0.1:9093/api/v2/alerts"))
    return {alert["labels"]["alertname"]: alert for alert in alerts}


def dashboard_queries():
    """Each query by its panel's title, with the variables filled in as Grafana would for "All"."""
    board = json.loads((MONITORING / "dashboard.json").read_text())
    return [
        (panel["title"], filled_in(target["expr"], step=1, rate_interval=4))
        for panel in panels_of(board)
        for target in panel.get("targets", ())
    ]


def test_an_attack_reaches_the_dashboard_and_alertmanager(hosts, needs, cloudidsd):
    needs("prometheus", "promtool", "prometheus-alertmanager", "nft", "tshark")
    sensor, monitor, attacker = hosts
    start_monitoring(monitor, sensor)
    sink = f'[alerts.sinks.manager]\ntype = "alertmanager"\nurl = "http://{monitor.ipv4}:9093"\n'
    daemon = Daemon(sensor, "-i", sensor.interface, "--metrics", f"{sensor.ipv4}:9464", config=sink)
    wait_until(lambda: values(monitor, "rate(cloudidsd_packets_total[4s])"), "two scrapes")
    assert attacker.run("curl", "-s", "-m", 1, f"http://{sensor.ipv4}:9464/metrics", check=False).returncode
    panels = dict(dashboard_queries())
    assert set(values(monitor, panels["Under attack?"])) == {0}
    assert firing(monitor) == {}

    flood(attacker, sensor)
    wait_until(lambda: firing(monitor).keys() >= {"CloudidsdUnderAttack", "CloudidsdIncident"}, "both alerts")
    assert max(values(monitor, panels["Under attack?"])) == 1
    assert values(monitor, panels["Sensors in trouble"])[-1] == 0
    for title, expression in dashboard_queries():
        wait_until(lambda: values(monitor, expression), f"data for {title}: {expression}")  # noqa: B023
    monitor.run("promtool", "check", "metrics", input=get(monitor, f"http://{sensor.ipv4}:9464/metrics"))
    alert = firing(monitor)["CloudidsdIncident"]
    assert (alert["labels"]["kind"], alert["annotations"]["target"]) == ("syn_flood", f"{sensor.ipv4}:80")
    assert (
        cloudidsd("alerts", "show", alert["labels"]["incident_id"], "--state-dir", daemon.state).returncode
        == 0
    )
    assert sensor.run(COMMAND, "alerts", "test", "--config", daemon.config).stdout.count("delivered") == 2
    assert "CloudidsdTest" in firing(monitor)

    daemon.stop()
    down = f'timestamp(ALERTS{{alertname="CloudidsdSensorDown"}}) > {time.time()}'
    evidence = daemon.state / "evidence" / f"{alert['labels']['incident_id']}.pcap"
    assert "[SYN]" in monitor.run("tshark", "-n", "-r", evidence).stdout
    wait_until(lambda: values(monitor, down), "the rule for a dead sensor")
    wait_until(lambda: values(monitor, panels["Sensors in trouble"])[-1] == 1, "the dashboard to show it")


def test_a_webhook_that_is_down_over_a_crash_and_a_restart_gets_every_alert(hosts):
    sensor, monitor, attacker = hosts
    with monitor.enter():
        receiver = Receiver(monitor.ipv4, listening=False)
    sink = f'[alerts.sinks.hook]\ntype = "webhook"\nurl = "{receiver.url}/SECRET"\npriority = "low"\n'

    def start():
        return Daemon(sensor, "-i", sensor.interface, config=sink)

    daemon = start()
    nmap(attacker, sensor)
    daemon.wait_for("sink hook: Connection refused")
    daemon.process.send_signal(signal.SIGKILL)
    daemon.process.wait()
    daemon = start()
    flooder = flood(attacker, sensor)
    daemon.wait_for_alert("syn_flood")
    flooder.terminate()
    daemon.stop()
    assert "SECRET" not in daemon.log

    daemon = start()
    daemon.wait_for("sink hook: Connection refused")
    with receiver:
        receiver.server_activate()
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        daemon.wait_for("sink hook works again")
        daemon.stop()
        receiver.shutdown()
    events = [alert["event"]["alert"]["metadata"] for alert in receiver.alerts()]
    assert {event["kind"][0] for event in events} >= {"port_scan", "syn_flood"}
    assert [(event["incident_id"][0], event["state"][0]) for event in events] == announced(daemon.state)
