import re
import subprocess
import sys
from pathlib import Path

import pytest

from cloudidsd.training.manifest import read_manifest
from lab import manifest, pcap, record
from lab.catalog import Scenario
from lab.labels import Attack
from lab.network import LabError
from lab.scenarios import SCENARIOS
from lab.stage import Take

ROOT = Path(__file__).parents[2]


@pytest.mark.network
def test_recording_writes_a_labelled_file_once(tmp_path, needs):
    needs("tcpdump", "nmap", "nginx", "sshd")
    command = [sys.executable, "-m", "lab", "record", tmp_path, "--set", "sample", "--only", "port_scan"]
    subprocess.run(command, cwd=ROOT, check=True, timeout=300)
    (row,) = manifest.rows_of(read_manifest(tmp_path / "manifest.tsv"))
    packets = pcap.read(tmp_path / row.file)
    assert (row.kind, row.attacker, row.victim) == ("port_scan", "198.18.0.2", "198.18.0.1")
    assert len({ip.target_port for packet in packets if (ip := pcap.header(packet.frame))}) >= 1000

    subprocess.run(command, cwd=ROOT, check=True, timeout=300)
    assert manifest.rows_of(read_manifest(tmp_path / "manifest.tsv")) == [row]


@pytest.mark.network
def test_a_tool_that_sent_nothing_leaves_no_file(tmp_path, needs, monkeypatch):
    needs("tcpdump")

    def boast(stage):
        stage.label(Attack("syn_flood", stage.peer().ipv4, stage.watched.ipv4, "tcp"))

    monkeypatch.setitem(SCENARIOS, "boast", Scenario("boast", boast, hostile=True))
    with pytest.raises(LabError, match="only 0 packets"):
        record.record_take(tmp_path, Take("boast", "train", 0))
    assert not list(tmp_path.iterdir())


def test_the_manual_names_every_scenario():
    names = re.findall(r"`([a-z_]+)(\*?)`", (ROOT / "docs/lab.md").read_text())
    named = re.compile("|".join(name + ".+" * len(star) for name, star in names))
    assert [name for name in SCENARIOS if not named.fullmatch(name)] == []
