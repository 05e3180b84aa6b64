"""The daemon under signals, faults and overload."""

import contextlib
import os
import re
import socket
import threading
import time
from pathlib import Path

import pytest

from cloudidsd.model.bundle import load_bundle
from cloudidsd.model.promoted import promoted_path
from tests.daemon.running import COMMAND, PORT, Daemon, datagrams, meta, nmap, scrape, total

pytestmark = pytest.mark.network
ONLY_OURS = f'[capture]\ninterfaces = ["eth0"]\nfilter = "udp dst port {PORT}"\n'


def when_told(flag, action):
    """Makes the pipeline do something before each batch, while a file exists."""
    return f"""
import os, time
from cloudidsd.pipeline import Pipeline
feed = Pipeline.feed_in_parts
def faulty(self, frames):
    if os.path.exists({str(flag)!r}):
        {action}
    return feed(self, frames)
Pipeline.feed_in_parts = faulty
"""


def test_reloads_good_and_bad_lose_no_packet(sensor, peer):
    daemon = Daemon(sensor, config=ONLY_OURS)
    load_bundle().replace(name="other").save(other := sensor.folder / "other.bundle")
    enough, sent = threading.Event(), []

    def send():
        while not enough.wait(0.005) and len(sent) < 50_000:
            datagrams(peer, sensor.ipv4, 5)
            sent.append(5)

    sender = threading.Thread(target=send)
    sender.start()
    try:
        daemon.reload(f'model = "{other}"\n' + ONLY_OURS.replace('"eth0"', '"eth0", "lo"'))
        assert "reloaded; watching 'eth0', 'lo' with bundle 'other'" in daemon.log
        refused = {
            "[capture]\ninterfases = []": "unknown key `interfases`",
            '[capture]\ninterfaces = ["eth9"]': "no interface is named 'eth9'",
            '[capture]\nfilter = "prot 1"': "syntax error",
            f'model = "{daemon.config}"\n[capture]\ninterfaces = ["lo"]': "bundle",
        }
        for config, cause in refused.items():
            answer = daemon.reload(config)
            assert "refused" in answer and cause in answer
        assert ("bundle_info", "other") in [key[:2] for key in scrape(sensor)]
        daemon.reload(ONLY_OURS + "buffer_megabytes = 8")
        assert "capture.buffer_megabytes takes effect at the next restart" in daemon.log
    finally:
        enough.set()
        sender.join()
    daemon.stop()
    assert f"stopped: {sum(sent)} packets, 0 dropped" in daemon.log


def test_a_rotated_log_is_followed_by_a_new_one(network, sensor, peer, needs):
    needs("nmap")
    daemon = Daemon(sensor, "-i", "eth0")
    nmap(peer, sensor)
    first = daemon.wait_for_alert("port_scan")
    (daemon.state / "eve.json").rename(daemon.state / "rotated")
    daemon.reload()
    daemon.stop()
    last = daemon.alerts()[-1]
    assert (meta(last, "incident_id"), meta(last, "state")) == (meta(first, "incident_id"), "closed")


def test_behind_a_slow_classifier_every_packet_is_processed_or_reported(sensor, peer):
    flag = sensor.folder / "slow"
    sabotage = when_told(flag, f"while os.path.exists({str(flag)!r}): time.sleep(0.05)")
    daemon = Daemon(sensor, config=ONLY_OURS + "buffer_megabytes = 1", sabotage=sabotage)
    flag.touch()
    datagrams(peer, sensor.ipv4, 1)
    daemon.wait(lambda: daemon.metric("ring_use_ratio"), "the stall")
    datagrams(peer, sensor.ipv4, 29_999)
    flag.unlink()

    def accounted():
        samples = scrape(sensor)
        return total(samples, "packets_total") + total(samples, "packets_dropped_total") == 30_000

    daemon.wait(accounted, "every packet")
    dropped = daemon.metric("packets_dropped_total")
    daemon.wait_for("overloaded: ")
    daemon.stop()
    logged = re.findall(r"overloaded: (\d+) packets dropped", daemon.log.replace(",", ""))
    assert sum(map(int, logged)) == dropped > 0


def test_frames_cut_at_any_offset_are_counted_and_capture_goes_on(sensor, peer):
    from scapy.layers.inet import IP, TCP
    from scapy.layers.l2 import Ether

    odd_sender = "02:00:00:00:01:01"
    daemon = Daemon(sensor, "-i", "eth0", "--filter", f"ether src {odd_sender}")
    link = Ether(src=odd_sender, dst=sensor.mac)
    frame = bytes(link / IP(src=peer.ipv4, dst=sensor.ipv4) / TCP(options=[("MSS", 1460)]))
    ends = range(len(link), len(frame) + 1)
    with peer.enter(), socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as raw:
        for end in ends:
            raw.sendto(frame[:end], ("eth0", 0))
    daemon.wait_for_metric("packets_total", len(ends))
    assert daemon.metric("packets_skipped_total") > 0
    daemon.wait(lambda: daemon.metric("connections_total"), "the whole frame")
    daemon.stop()


def test_a_link_that_goes_and_comes_back_shows_in_the_gauge(network, sensor, peer):
    daemon = Daemon(sensor, config=ONLY_OURS)
    assert daemon.metric("interface_up") == 1
    sensor.ip("link delete eth0")
    daemon.wait_for_metric("interface_up", 0)
    daemon.wait_for("interface 'eth0' is down or gone")
    daemon.reload()
    assert "reloaded; watching 'eth0' (down)" in daemon.log
    network.switch.ip(f"link add again up master bridge0 type veth peer eth0 netns {sensor.namespace}")
    sensor.ip(f"link set eth0 address {sensor.mac} up", f"address add {sensor.ipv4}/24 dev eth0")
    daemon.wait_for_metric("interface_up", 1)
    daemon.wait(lambda: not peer.run("ping", "-nc1", "-W1", sensor.ipv4, check=False).returncode, "the link")
    datagrams(peer, sensor.ipv4, 100)
    daemon.wait_for_metric("packets_total", 100)


def test_one_syn_and_then_silence_is_classified(sensor, peer, needs):
    needs("hping3", "nft")
    sensor.firewall("tcp dport 81 drop")
    daemon = Daemon(sensor, "-i", "eth0", "--filter", "tcp")
    peer.run("hping3", "-n", "-S", "-p", 81, "-c", 1, sensor.ipv4, check=False)
    daemon.wait(lambda: daemon.metric("verdicts_total"), "a verdict")
    assert daemon.metric("packets_total") == 1


def test_a_dead_capture_thread_ends_the_process_with_an_error(sensor):
    flag = sensor.folder / "die"
    daemon = Daemon(sensor, "-i", "eth0", sabotage=when_told(flag, "raise RuntimeError('planted')"))
    flag.touch()
    assert daemon.process.wait(60) == 1
    assert "the capture thread failed" in daemon.log and "planted" in daemon.log


def test_the_watchdog_is_fed_only_while_the_pipeline_moves(sensor):
    flag, address = sensor.folder / "hang", str(sensor.folder / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address)
        systemd.settimeout(60)
        environment = os.environ | {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "400000"}
        sabotage = when_told(flag, "time.sleep(600)")
        daemon = Daemon(sensor, "-i", "eth0", sabotage=sabotage, env=environment)
        assert systemd.recv(999) == b"READY=1"
        assert systemd.recv(999).startswith(b"WATCHDOG=1\nSTATUS=watching 'eth0'")
        flag.touch()
        systemd.settimeout(1.5)
        deadline = time.monotonic() + 60
        with contextlib.suppress(TimeoutError):
            while systemd.recv(999):
                assert time.monotonic() < deadline, "it goes on vouching for a hung thread"
    assert daemon.process.poll() is None


def test_a_second_daemon_on_one_state_directory_is_refused(sensor, peer):
    daemon = Daemon(sensor, config=ONLY_OURS)
    second = sensor.run(COMMAND, "run", "--state-dir", daemon.state, "--config", daemon.config, check=False)
    assert second.returncode == 2 and "another cloudidsd is writing" in second.stderr
    datagrams(peer, sensor.ipv4, 3)
    daemon.wait_for_metric("packets_total", 3)


def test_a_learned_bundle_is_taken_up_and_a_bad_one_falls_back_loudly(sensor):
    learned = promoted_path(sensor.folder / "state")
    learned.parent.mkdir(parents=True)
    learned.write_text("no bundle")
    daemon = Daemon(sensor, "-i", "eth0")
    assert "the learned bundle is refused, so the default one runs" in daemon.log
    assert daemon.metric("bundle_fallback") == 1
    load_bundle().replace(name="ours").save(learned)
    daemon.wait_for("now running bundle 'ours'")
    daemon.wait_for_metric("bundle_fallback", 0)
    load_bundle("lvq-dt").replace(name="older", provenance={"base": "default"}).save(learned)
    daemon.wait_for("now running bundle 'older'")
    assert daemon.log.count("'older' was learned on another version of 'default'") == 1
    learned.unlink()
    daemon.wait_for("now running bundle 'default'")


def test_a_start_that_compiled_runs_again_once_under_the_same_id(sensor):
    sabotage = """
import sys, numba
from cloudidsd.pipeline import Pipeline
print("started", file=sys.stderr)
warm_up = Pipeline.warm_up
Pipeline.warm_up = lambda self: (numba.njit(lambda: 1)(), warm_up(self))
"""
    daemon = Daemon(sensor, "-i", "eth0", sabotage=sabotage)
    assert daemon.log.count("started\n") == 2
    daemon.stop()


def test_the_daemon_holds_neither_arrow_nor_the_code_that_only_its_start_ran(sensor):
    daemon = Daemon(sensor, "-i", "eth0")
    mappings = Path(f"/proc/{daemon.process.pid}/smaps").read_text()
    daemon.stop()
    assert "pyarrow" not in mappings
    code = re.findall(r"r-xp .*/_pydantic_core.*\n(?:.*\n)*?Rss: *(\d+)", mappings)
    assert code and sum(map(int, code)) < 500


def test_bad_starts_end_with_one_line(sensor):
    without_right = ["setpriv", "--bounding-set=-net_raw", COMMAND]
    for command, arguments, cause in (
        ([COMMAND], ["-i", "eth9"], "no interface is named 'eth9'"),
        ([COMMAND], ["--home-net", "10.0.0.0/33"], "'10.0.0.0/33'"),
        ([COMMAND], ["--metrics", "nowhere"], "nowhere"),
        (without_right, [], "CAP_NET_RAW"),
    ):
        done = sensor.run(*command, "run", "--state-dir", sensor.folder / "state", *arguments, check=False)
        assert done.returncode == 2 and cause in done.stderr and done.stderr.count("\n") == 1, done.stderr
