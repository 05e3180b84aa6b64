"""The daemon with its reader of logs, and a real nginx over HTTPS."""

import socket
import subprocess
import sys

import pytest

from lab.network import wait_until
from lab.web.tools import site
from tests.daemon.running import COMMAND, Daemon, meta, parties, scrape
from tests.detect.test_web import WORDLIST

MARKER = "marker9f3a"


@pytest.mark.network
def test_a_probe_over_https_is_found_across_a_rotation_and_no_secret_is_kept(sensor, peer, needs):
    needs("nginx", "curl", "setpriv")
    log, meeting = site(sensor, 443, tls=True), sensor.folder / "socket"
    daemon = Daemon(
        sensor, "-i", "eth0", config=f'[logs]\njournal = false\nfiles = ["{log}"]\nsocket = "{meeting}"'
    )
    reader = sensor.spawn(COMMAND, "logs", "--config", daemon.config, stderr=subprocess.PIPE)
    daemon.wait_for("reading the host's logs")

    def ask(paths):
        secrets = "-b", f"id={MARKER}", "-u", f"{MARKER}:{MARKER}", "-e", f"http://a.test/?{MARKER}"
        peer.run("curl", "-ks", *secrets, *(f"https://{sensor.ipv4}{path}?{MARKER}" for path in paths))

    ask(WORDLIST[:5])
    log.rename(log.with_suffix(".old"))
    log.touch()
    ask(WORDLIST[5:])
    alert = daemon.wait_for_alert("web_probe")
    assert parties(alert) == ("web_probe", peer.ipv4, sensor.ipv4) and meta(alert, "direction") == "inbound"
    daemon.wait_for_metric("log_lines_total", len(WORDLIST))

    # Another user gets not a byte, while the daemon's own is greeted.
    listen = f"import socket; s = socket.socket(1); s.connect({str(meeting)!r}); print(len(s.recv(99)))"
    assert sensor.run("setpriv", "--reuid=65534", sys._base_executable, "-I", "-c", listen).stdout == "0\n"
    with socket.socket(socket.AF_UNIX) as ours:
        ours.connect(str(meeting))
        assert ours.recv(99)

    reader.terminate()
    wait_until(lambda: not daemon.metric("log_reader_up"), "the gauge to fall")
    said = repr(scrape(sensor)).encode() + reader.communicate()[1]
    daemon.stop()
    stored = [path.read_bytes() for path in daemon.state.rglob("*") if path.is_file()]
    assert not any(MARKER.encode() in content for content in (*stored, said, daemon.log.encode()))
