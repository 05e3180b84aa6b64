"""`python -m lab.protocols secrets` does the same with real servers and a live daemon."""

import base64
import json

from prometheus_client import CollectorRegistry, generate_latest

from cloudidsd.metrics.sensor import SensorCollector, SensorStatus
from cloudidsd.recording.recorder import Recorder
from tests.conftest import ROOT
from tests.protocols.samples import CONVERSATIONS, MARKER, WRONG, form, reply, request, traces_in
from tests.traffic import Traffic


def attacks():
    traffic = Traffic()
    for place, steps in enumerate(steps for each in CONVERSATIONS.values() for steps in each):
        for number in range(12):
            varied = [
                step.replace(b"wrong", b"%05d" % number) if isinstance(step, bytes) else step
                for step in steps
            ]
            traffic.talk(*varied[: -2 if number < 11 else None], client=f"203.0.113.{1 + place}", at=number)
    for number in range(150):
        guess, probe = form(b"user=a&password=%s%d" % (WRONG, number)), request(b"/%d?%s" % (number, MARKER))
        traffic.talk(guess, reply(401), client="203.0.113.100", at=number / 10)
        traffic.talk(probe, reply(404), client="203.0.113.101", at=number / 10)
    return traffic


def test_the_process_that_reads_payloads_may_only_capture():
    unit = (ROOT / "systemd/cloudidsd.service").read_text().splitlines()
    grants = (
        "User",
        "Group",
        "Supplementary",
        "Ambient",
        "Capability",
        "Read",
        "Bind",
        "DeviceAllow",
        "NoNew",
    )
    assert [line for line in unit if line.startswith(grants)] == [
        *("User=cloudidsd", "Group=cloudidsd", "AmbientCapabilities=CAP_NET_RAW"),
        *("CapabilityBoundingSet=CAP_NET_RAW", "NoNewPrivileges=yes"),
    ]


def test_the_search_finds_a_secret_however_it_is_written():
    forms = [MARKER.upper(), MARKER.hex().encode(), *(base64.b64encode(b"x" * n + MARKER) for n in range(3))]
    assert all(map(traces_in, forms))


def test_no_secret_reaches_a_file_a_log_a_metric_or_an_alert(cloudidsd, tmp_path):
    traffic, state = attacks(), tmp_path / "state"
    replayed = cloudidsd("replay", traffic.write(tmp_path / "secrets.pcap"), "--state-dir", state)
    assert (state / "eve.json").exists(), replayed.stderr
    cloudidsd("report", "--state-dir", state, "-o", state / "report.html")
    with Recorder(tmp_path / "scraped") as recorder:
        status = SensorStatus(statistics=traffic.replay().statistics, interfaces={}, bundle="default")
        (registry := CollectorRegistry()).register(SensorCollector(lambda: status, recorder))
        written = {
            "metrics": generate_latest(registry),
            "output": (replayed.stdout + replayed.stderr).encode(),
        }
    written |= {path.name: path.read_bytes() for path in state.rglob("*") if path.is_file()}
    assert not [name for name, content in written.items() if traces_in(content)]

    alerts = list(map(json.loads, written["eve.json"].splitlines()))
    assert len({alert["src_ip"] for alert in alerts}) >= 6 and b"alice" in written["eve.json"]
    assert "report.html" in written and any(name.endswith(".pcap") for name in written)
