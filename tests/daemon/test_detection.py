"""Real attacks on a test host that runs the daemon."""

import json
import signal
import stat
import subprocess
import time
from pathlib import Path

import pytest

from lab import servers
from tests.daemon.running import Daemon, meta, nmap, parties, seconds

pytestmark = pytest.mark.network


@pytest.fixture(autouse=True)
def tools(needs):
    needs("nmap")


def first_packet(capture, source):
    command = ["tcpdump", "-n", "-tt", "-c1", "-r", capture, f"tcp and src {source}"]
    return float(subprocess.run(command, capture_output=True, check=True).stdout.split()[0])


def test_attacks_are_reported_in_time_and_as_in_a_replay(network, sensor, peer, needs, cloudidsd):
    needs("hping3", "nginx", "curl", "tcpdump")
    scanner, flooder = network.host("scanner"), network.host("flooder")
    servers.nginx(sensor)
    daemon = Daemon(sensor, "-i", "eth0")
    recording = sensor.folder / "recording.pcap"
    command = ["tcpdump", "-n", "-i", "eth0", "-s", 256, "-B", 32768, "-U", "--immediate-mode", "-w", "-"]
    with recording.open("wb") as output:
        tcpdump = sensor.spawn(*command, stdout=output, stderr=subprocess.PIPE)
    assert b"listening" in tcpdump.stderr.readline()

    def browse():
        for page in ("index.html", "api", "small", "medium", "large") * 6:
            peer.run("curl", "-sf", f"http://{sensor.ipv4}/{page}", f"http://[{sensor.ipv6}]/{page}")

    browse()
    flood = ["hping3", "-n", "-q", "-S", "-p", 80, "-i", "u500", "-c", 4000, sensor.ipv4]
    scan = ["nmap", "-n", "-Pn", "-sS", "--host-timeout=30s", sensor.ipv4]
    found = {}
    for kind, attacker, attack in (("port_scan", scanner, scan), ("syn_flood", flooder, flood)):
        process = attacker.spawn(*attack)
        alert = daemon.wait_for_alert(kind)
        found[kind] = attacker, alert, time.time()
        process.wait(120)
    browse()
    assert daemon.metric("packets_dropped_total") == 0
    daemon.stop()
    tcpdump.terminate()
    tcpdump.communicate()

    for kind, (attacker, alert, seen_at) in found.items():
        began = first_packet(recording, attacker.ipv4)
        delay = seconds(alert["timestamp"]) - began
        print(f"{kind}: {delay:.2f} s of packet time, in eve.json after {seen_at - began:.2f} s")
        assert 0 <= delay < 2
        assert meta(alert, "direction") == "inbound"
    expected = {("port_scan", scanner.ipv4, sensor.ipv4), ("syn_flood", flooder.ipv4, sensor.ipv4)}
    assert set(map(parties, daemon.alerts())) == expected
    replayed = [json.loads(line) for line in cloudidsd("replay", "--json", recording).stdout.splitlines()]
    assert sorted(map(parties, replayed)) == sorted(expected)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_stopping_writes_out_what_is_still_in_the_ring(sensor, peer, number, cloudidsd):
    daemon = Daemon(sensor, "-i", "eth0")
    daemon.process.send_signal(signal.SIGSTOP)
    nmap(peer, sensor)
    daemon.process.send_signal(number)
    daemon.stop(signal.SIGCONT)
    last = daemon.alerts()[-1]
    assert (meta(last, "kind"), meta(last, "state")) == ("port_scan", "closed")
    assert (
        meta(last, "incident_id") in cloudidsd("alerts", "list", "--state-dir", daemon.state, "--json").stdout
    )


def test_by_default_it_calls_nobody_and_shows_its_files_to_nobody(sensor, peer):
    sensor.ip(f"route add default via {peer.ipv4}")
    daemon = Daemon(sensor, umask=0)
    assert "watching 'eth0'" in daemon.log
    nmap(peer, sensor)
    daemon.wait_for_alert("port_scan")
    assert sensor.run("ss", "-Hlntu").stdout.split()[4::6] == ["127.0.0.1:9464"]
    written = [daemon.state, *daemon.state.rglob("*")]
    assert len(written) > 3 and not [path for path in written if path.stat().st_mode & stat.S_IRWXO]
    daemon.stop()
    counters = json.loads(sensor.run("nstat", "--json", "--ignore", "--noupdate", "--zeros").stdout)["kernel"]
    calls = ("TcpActiveOpens", "UdpOutDatagrams", "Udp6OutDatagrams", "IpOutNoRoutes")
    assert [counters[name] for name in calls] == [0] * len(calls)


def test_suppressions_and_silences_take_effect(network, sensor, peer, cloudidsd):
    silenced, loud = network.host("silenced"), network.host("loud")
    daemon = Daemon(sensor, "-i", "eth0", config=f'[[suppress]]\nattacker = "{peer.ipv4}"')
    done = cloudidsd("alerts", "silence", "--attacker", silenced.ipv4, "--state-dir", daemon.state)
    assert done.returncode == 0, done.stderr
    daemon.wait_for("2 suppressions")
    for attacker in (peer, silenced, loud):
        nmap(attacker, sensor)
    daemon.wait_for_alert("port_scan")
    daemon.stop()
    assert {alert["src_ip"] for alert in daemon.alerts()} == {loud.ipv4}


@pytest.mark.parametrize("step", [-86_400, 86_400])
def test_a_clock_that_steps_hides_nothing(sensor, peer, step):
    stepped = sensor.folder / "stepped"
    sabotage = f"""
import os
from cloudidsd.capture.frames import Frames
from cloudidsd.pipeline import Pipeline
feed = Pipeline.feed_in_parts
def shifted(self, frames):
    if os.path.exists({str(stepped)!r}):
        frames.index["time"] += {step} * 10**9
        frames = Frames(frames.data, frames.index, frames.clock + {step} * 10**9 * (frames.clock > 0))
    return feed(self, frames)
Pipeline.feed_in_parts = shifted
"""
    daemon = Daemon(sensor, "-i", "eth0", sabotage=sabotage)
    peer.run("nmap", "-n", "-Pn", "-sS", "-p80", sensor.ipv4)
    daemon.wait(lambda: daemon.metric("packets_total"), "a packet before the step")
    Path(stepped).touch()
    began = time.time()
    nmap(peer, sensor)
    alert = daemon.wait_for_alert("port_scan")
    assert began <= seconds(alert["timestamp"]) - step <= time.time()
