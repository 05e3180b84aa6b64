import gzip
import json
import re

import pytest
import typer

import cloudidsd as api
from cloudidsd.cli import app
from tests.conftest import ROOT

PCAPS = ROOT / "pcaps"


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("ordinary", []),
        ("syn-flood", ["syn_flood"]),
        ("port-scan", ["port_scan"]),
        ("ssh-guessing", ["brute_force"]),
        ("mixed", ["brute_force", "port_scan", "syn_flood"]),
    ],
)
def test_the_samples(name, kinds):
    assert sorted(incident.kind for incident in api.replay(PCAPS / f"{name}.pcap.gz")) == kinds


def test_the_demo_is_one_story_with_its_steps_in_order(cloudidsd):
    incidents = api.replay(PCAPS / "demo.pcap.gz", home_networks="198.18.0.1")
    noise, *steps = incidents
    assert [each.kind for each in steps] == [
        "port_scan",
        "brute_force",
        "reverse_shell",
        "dns_tunnel",
        "mining",
    ]
    assert (noise.link, {each.link.story for each in steps}) == (None, {steps[1].id})
    shown = cloudidsd("replay", PCAPS / "demo.pcap.gz", "--home-net", "198.18.0.1").stdout
    assert f"Story {steps[1].id[:10]}: 5 steps" in shown


def test_json_is_one_eve_line_for_each_incident_and_nothing_else(cloudidsd, tmp_path):
    stats = tmp_path / "stats.json"
    done = cloudidsd(
        "replay", "--json", "--stats", stats, "--home-net", "198.18.0.1", PCAPS / "mixed.pcap.gz"
    )
    alerts = [json.loads(line)["alert"]["metadata"] for line in done.stdout.splitlines()]
    assert done.returncode == 0
    assert [(alert["state"], alert["direction"]) for alert in alerts] == [(["closed"], ["inbound"])] * 3
    counters = json.loads(stats.read_text())
    assert counters["incidents"] == 3
    assert counters["packets"] >= counters["ip_packets"] > counters["connections"] > 1000


def test_standard_input_and_fail_on_alert(cloudidsd):
    capture = gzip.decompress((PCAPS / "port-scan.pcap.gz").read_bytes())
    done = cloudidsd("replay", "--fail-on-alert", "-", input=capture, text=False)
    assert (done.returncode, done.stdout.count(b"port_scan")) == (1, 1)


def test_a_quiet_capture_says_so_and_stores_nothing(cloudidsd, tmp_path):
    done = cloudidsd("replay", "--fail-on-alert", PCAPS / "ordinary.pcap.gz", cwd=tmp_path)
    assert (done.returncode, done.stdout[:15]) == (0, "No incidents in")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.pcap"], "missing.pcap"),
        ([ROOT / "README.md"], "README.md"),
        (["--model", "nonesuch", PCAPS / "mixed.pcap.gz"], "nonesuch"),
        (["--home-net", "10.0.0.0/99", PCAPS / "mixed.pcap.gz"], "10.0.0.0/99"),
        (["--stats", "no/such/folder/stats.json", PCAPS / "mixed.pcap.gz"], "stats.json"),
        (["--nonesuch", PCAPS / "mixed.pcap.gz"], "--nonesuch"),
    ],
)
def test_bad_input_gets_one_line(cloudidsd, arguments, cause):
    done = cloudidsd("replay", *arguments)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in line


def test_the_notebook_gets_the_columns_that_extract_writes(cloudidsd):
    header, *lines = cloudidsd("extract", PCAPS / "ordinary.pcap.gz").stdout.splitlines()
    written = dict(
        zip(header.split(","), zip(*(line.split(",") for line in lines), strict=True), strict=True)
    )
    columns = api.extract(PCAPS / "ordinary.pcap.gz")
    assert list(columns) == list(written)
    for name in ("src_ip", "dest_ip", "service", "flag"):
        assert tuple(columns[name]) == written[name]
    assert columns["dst_bytes"].tolist() == list(map(float, written["dst_bytes"]))


def test_help_lists_every_command_in_a_section(cloudidsd):
    sections = cloudidsd("--help").stdout.partition("Watching:")[2]
    assert re.findall(r"^(\w+):", sections, re.M) == ["Investigating", "Models", "Research"]
    assert sorted(re.findall(r"^  (\w+)", sections, re.M)) == sorted(typer.main.get_command(app).commands)
