"""An operator stops a page: with a daemon, without one, and on a fleet's log."""

import threading
import time
from contextlib import ExitStack

import pytest
from typer.testing import CliRunner

from cloudidsd.cli import app
from cloudidsd.errors import InputError
from cloudidsd.fleet.ledger import Ledger, Setup
from cloudidsd.fleet.settings import CollectSettings
from cloudidsd.incidents.findings import Findings
from cloudidsd.incidents.incident import State
from cloudidsd.recording.recorder import Recorder
from cloudidsd.sinks.nats.messages import Envelope
from cloudidsd.storage.experience import read_experience
from cloudidsd.storage.layout import StateDirectory
from tests.daemon.running import Daemon, meta, nmap
from tests.findings import incident, opened
from tests.fleet.test_ledger import report
from tests.recording.state import announced, lives, sinks, stored

each_way = pytest.mark.parametrize("command", ["close {}", "mark {} false", "silence {}"])


def alerts(command, key, state, *options):
    arguments = ["alerts", *command.format(key).split(), "--state-dir", *map(str, (state, *options))]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@each_way
@pytest.mark.network
def test_a_running_daemon_ends_it_everywhere(sensor, peer, needs, command):
    needs("nmap")
    daemon = Daemon(sensor, "-i", "eth0")
    nmap(peer, sensor)
    key = meta(daemon.wait_for_alert("port_scan"), "incident_id")
    daemon.wait(lambda: daemon.metric("connections_total") >= 1000, "the whole scan")
    time.sleep(1)  # for its last reports
    assert daemon.metric("open_incidents") == 1
    assert f"Closed {key}" in alerts(command, key, daemon.state)
    assert stored(daemon.state)[key].state is State.CLOSED and daemon.metric("open_incidents") == 0
    daemon.wait(lambda: (key, "closed") in announced(daemon.state), "the last line")
    daemon.wait(lambda: not list(daemon.state.glob("*.close")), "the request to go")
    if "false" in command:
        assert int(key, 16) in read_experience(StateDirectory(daemon.state)).incident
    daemon.stop()
    assert announced(daemon.state) == [(key, "open"), (key, "closed")]


@each_way
def test_without_a_daemon_the_command_ends_it_and_tells_the_sinks_once(tmp_path, receiver, command):
    with Recorder(tmp_path) as recorder:
        recorder.record(Findings([opened(incident())], []))
    config = tmp_path / "config.toml"
    config.write_text(f'[alerts.sinks.hook]\ntype = "webhook"\nurl = "{receiver.url}"\n')
    for _ in range(2):
        alerts(command, incident().id, tmp_path, "--config", config)
        assert stored(tmp_path)[incident().id].state is State.CLOSED
        assert announced(tmp_path) == lives([incident()])
        assert [alert["topic"] for alert in receiver.alerts()] == ["closed"]


def test_a_daemon_that_does_not_answer_is_named_and_the_wish_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr("cloudidsd.cli.ending.PATIENCE_SECONDS", 0.2)
    with Recorder(tmp_path) as recorder:
        recorder.record(Findings([opened(incident())], []))
    with recorder.state.locked(), pytest.raises(InputError, match="still open: the daemon has not answered"):
        alerts("close {}", incident().id, tmp_path)
    assert (tmp_path / f"{incident().id}.close").exists()


@each_way
def test_a_fleet_ends_its_own_incidents_and_says_where_to_end_a_sensors(tmp_path, command):
    with ExitStack() as cleanup:
        ledger = Ledger(Setup(CollectSettings(), StateDirectory(tmp_path), alerts=sinks()), cleanup)
        ledger.store([report(1), report(2), report(3), ("vm1", Envelope(incidents=[incident()]))])
        ledger.do_chores(caught_up=True)
        (scan,) = stored(tmp_path).keys() - {incident().id}
        with pytest.raises(InputError, match=f"`cloudidsd alerts {command.format(incident().id)}` on vm1"):
            alerts(command, incident().id, tmp_path)
        stop = threading.Event()

        def collect():
            while not stop.wait(0.05):
                ledger.do_chores(caught_up=True)

        (collector := threading.Thread(target=collect)).start()
        cleanup.callback(collector.join)
        cleanup.callback(stop.set)
        alerts(command, scan, tmp_path)
    assert {key: each.state for key, each in stored(tmp_path).items()} == {
        scan: "closed",
        incident().id: "open",
    }
