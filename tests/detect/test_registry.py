"""A new detection is one file, and nothing else names it."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cloudidsd.detect.registry import KINDS
from tests.traffic import CLIENT, PAGE_LOAD, SERVER, Traffic

METRICS = """
from prometheus_client import CollectorRegistry, generate_latest
from cloudidsd.capture.files import read_captures
from cloudidsd.metrics.sensor import SensorCollector, SensorStatus
from cloudidsd.model.bundle import load_bundle
from cloudidsd.recording.recorder import Recorder
from cloudidsd.replaying import replay_frames

statistics = replay_frames(read_captures(["chat.pcap"]), load_bundle("default")).statistics
with Recorder("scraped") as recorder:
    status = SensorStatus(statistics=statistics, interfaces={}, bundle="default")
    (registry := CollectorRegistry()).register(SensorCollector(lambda: status, recorder))
    print(generate_latest(registry).decode())
"""


@pytest.fixture
def with_chat(tmp_path):
    """Runs Python as if chat.py lay in cloudidsd/detect, where a test must not write."""
    (folder := tmp_path / "detect").mkdir()
    shutil.copy(Path(__file__).with_name("chat.py"), folder)
    start = f"import cloudidsd.detect; cloudidsd.detect.__path__.append({str(folder)!r})\n"

    def run(*arguments, code="from cloudidsd.cli import main; main()"):
        return subprocess.check_output(
            [sys.executable, "-c", start + code, *arguments], cwd=tmp_path, text=True
        )

    return run


def test_a_detection_in_one_file_reaches_the_log_eve_the_metrics_and_the_report(with_chat, tmp_path):
    traffic = Traffic()
    for number in range(3000):  # far more than there are snapshots
        traffic.dialogue(PAGE_LOAD, port=6667 if number % 3 else 80, at=number / 1000)
    traffic.write(tmp_path / "chat.pcap")
    with_chat("replay", "chat.pcap", "--state-dir", "state")

    (stored,) = map(
        json.loads,
        with_chat("alerts", "list", "--state-dir", "state", "--kind", "policy", "--json").splitlines(),
    )
    opened, closed = map(json.loads, (tmp_path / "state/eve.json").read_text().splitlines())
    assert stored == closed and (opened["src_ip"], opened["dest_ip"], opened["dest_port"]) == (
        CLIENT,
        SERVER,
        6667,
    )
    expected = {
        "category": ["policy"],
        "priority": ["high"],
        "connections": ["2000"],
        "last_reply_bytes": ["2300"],
    }
    assert closed["alert"]["metadata"].items() >= expected.items()
    assert 'cloudidsd_incidents_total{kind="irc_chat",priority="high"} 1.0' in with_chat(code=METRICS)
    with_chat("report", "--state-dir", "state", "-o", "report.html")
    page = (tmp_path / "report.html").read_text()
    assert f"Chat over IRC from {CLIENT}" in page and f"{CLIENT} held 2,000 sessions with {SERVER}" in page


def test_no_two_kinds_share_a_signature():
    assert len({kind.signature_id for kind in KINDS.values()}) == len(KINDS)
