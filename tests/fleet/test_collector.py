"""Whole fleets, with real servers that are killed in mid-stream."""

import itertools
import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from cloudidsd.incidents.incident import State
from cloudidsd.recording.recorder import Recorder
from cloudidsd.sinks.settings import AlertSettings, JournalSettings, NatsSettings
from cloudidsd.storage.incidents import CentralLog, open_central_log
from cloudidsd.storage.layout import StateDirectory
from cloudidsd.storage.search import Search
from lab.network import wait_until
from tests.daemon.running import COMMAND, Daemon, meta, scrape
from tests.findings import incident, whole_lives
from tests.fleet.hub import Collector, Nats

pytestmark = [pytest.mark.fleet, pytest.mark.network]

CATCHING_UP = 120


def local_log(folder):
    with open_central_log(StateDirectory(folder)) as log:
        return list(log.search(Search()))


def contents(entries):
    return sorted(((each.sensor, each.incident) for each in entries), key=lambda pair: (pair[0], pair[1].id))


def test_three_sensors_report_to_one_log_whatever_is_killed(fleet_network, hub, postgres, needs):
    needs("nmap", "promtool")
    nats, url = Nats(hub), postgres.new_database()
    collector = Collector(hub, "--broker", nats.url, "--database", url)
    attacker = fleet_network.host("attacker")
    attacker.own("198.19.0.0/16")
    hosts = {f"vm{number}": fleet_network.host(f"vm{number}") for number in range(3)}
    sink = f'[alerts.sinks.fleet]\ntype = "nats"\nurl = "{nats.url}"\nreport_seconds = 1\nsettle_seconds = 2'

    def start(name):
        return Daemon(hosts[name], "-i", "eth0", config=f'[alerts]\nsensor = "{name}"\n{sink}')

    daemons = list(map(start, hosts))  # in turn, so that only the first may have to compile
    collector.wait_for_metric(3, "fleet_sensors", "up")

    def scan(source, ports):
        options = ["-n", "-Pn", "-sS", "--max-retries=0", "--host-timeout=30s", "-e", "eth0", "-S", source]
        attacker.run("nmap", *options, "-p", ports, *(host.ipv4 for host in hosts.values()))

    def command(*arguments):
        return hub.run(COMMAND, *arguments, "--database", url).stdout

    scan("198.19.9.9", "21,23,445,3389,5900")
    for number, victim in enumerate([nats, collector, postgres], start=1):
        victim.kill()
        scan(f"198.19.0.{number}", "1-200")
        for daemon in daemons:
            daemon.wait(lambda: len(daemon.alerts()) == number, "the sensor's own incident")  # noqa: B023
        victim.start()

    collector.wait(lambda: len(postgres.entries(url)) >= 10, "every incident", timeout=CATCHING_UP)
    (spread,) = map(json.loads, command("alerts", "list", "--json", "--sensor", "fleet").splitlines())
    assert (spread["src_ip"], meta(spread, "kind"), meta(spread, "targets")) == (
        "198.19.9.9",
        "port_scan",
        "3",
    )
    assert "from 198.19.9.9" in collector.log
    assert "on vm2" in command("alerts", "list") and "198.19.9.9" in command("trust")
    assert "vm1" in command("alerts", "show", meta(spread, "incident_id"))
    assert all(name in command("report", "-o", "-") for name in hosts)

    collector.wait_for_metric(3, "fleet_sensors", "up")
    daemons[0].process.send_signal(signal.SIGSTOP)
    collector.wait_for_metric(1, "fleet_sensor_silent", "vm0")
    assert json.loads(command("sensors", "--json").splitlines()[0])["state"] == "silent"
    daemons[0].process.send_signal(signal.SIGCONT)
    collector.wait_for_metric(0, "fleet_sensor_silent", "vm0")
    assert scrape(hosts["vm1"])["lookout_sources",] >= 1
    page = hub.run("curl", "-s", f"http://127.0.0.1:{collector.port}/metrics").stdout
    hub.run("promtool", "check", "metrics", input=page)

    for daemon in daemons:
        daemon.stop()
    collector.wait_for_metric(3, "fleet_sensors", "stopped")
    own = contents(entry for daemon in daemons for entry in local_log(daemon.state))
    assert sorted((sensor, each.kind, each.attacker, each.state) for sensor, each in own) == [
        (name, "port_scan", f"198.19.0.{number}", State.CLOSED) for name in hosts for number in (1, 2, 3)
    ]
    wait_until(lambda: contents(e for e in postgres.entries(url) if e.sensor != "fleet") == own, "equal logs")
    assert len(postgres.entries(url)) == 10
    assert "Forgot vm0" in command("sensors", "--forget", "vm0") and "vm0" not in command("sensors")
    collector.stop()


def test_two_collectors_share_a_steady_stream_and_no_kill_loses_or_repeats(hub, postgres, tmp_path):
    nats, url = Nats(hub), postgres.new_database()
    collectors = [Collector(hub, "--broker", nats.url, "--database", url, wait=False) for _ in range(2)]
    for collector in collectors:
        collector.wait_for("the broker is connected")
    sinks = {"fleet": NatsSettings(url=nats.url), "journal": JournalSettings(enabled=False)}
    names, done, numbers = ["a", "b", "c"], threading.Event(), itertools.count()

    def stored():
        with postgres.connect(url) as database:
            return database.execute("SELECT COUNT(*) FROM incidents")[0][0]

    def let_it_flow():
        before = stored()
        wait_until(lambda: stored() > before + 100, "the stream to flow", CATCHING_UP)

    def produce(recorders):
        for _ in range(4000):  # fewer updates than a queue holds
            for recorder in recorders:
                recorder.record(whole_lives([incident(next(numbers))]))
            if done.wait(0.03):
                return

    with hub.enter(), ExitStack() as stack:
        settings = {name: AlertSettings(sensor=name, sinks=sinks) for name in names}
        recorders = [
            stack.enter_context(Recorder(tmp_path / n, alerts=settings[n], live=True)) for n in names
        ]
        producing = stack.enter_context(ThreadPoolExecutor()).submit(produce, recorders)
        stack.callback(done.set)
        let_it_flow()
        assert all(collector.metric("collector_updates_total") for collector in collectors)
        for victim in (collectors[0], nats, postgres, collectors[1]):
            victim.kill()
            victim.start()
            let_it_flow()
        done.set()
        producing.result()
        wait_until(
            lambda: not any(len(r.backlog) + len(r.writer.workers[0].outbox) for r in recorders), "queues"
        )

    own = contents(entry for name in names for entry in local_log(tmp_path / name))
    assert len(own) == next(numbers) > 500
    wait_until(lambda: contents(postgres.entries(url)) == own, "equal logs", CATCHING_UP)
    for collector in collectors:
        collector.wait_for_metric(0, "fleet_backlog")
        collector.stop()


def test_following_the_fleet_keeps_one_connection_and_outlasts_its_loss(hub, postgres, tmp_path):
    url, output = postgres.new_database(), tmp_path / "output"
    others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    others += " AND application_name = 'cloudidsd'"
    with postgres.connect(url) as database, output.open("w") as file:
        database.upgrade()
        follower = hub.spawn(COMMAND, "alerts", "list", "-f", "--json", "--database", url, stdout=file)

        def session_that_shows(number):
            CentralLog(database).store([("vm", incident(number))])
            wait_until(lambda: incident(number).id in output.read_text(), "the incident")
            return database.execute(f"SELECT pid {others}")

        first = session_that_shows(1)
        assert session_that_shows(2) == first != []
        database.execute(f"SELECT pg_terminate_backend(pid) {others}")
        assert session_that_shows(3) != first
        follower.kill()
