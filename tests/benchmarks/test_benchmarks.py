import subprocess
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scapy.layers.dns import DNS
from scapy.layers.inet import IP, TCP
from scapy.layers.inet6 import IPv6
from scapy.layers.vxlan import VXLAN
from scapy.utils import rdpcap

from benchmarks import loads, page, programs, public
from benchmarks.measure import MEGABYTE, Bench, BenchmarkError, measure
from cloudidsd.capture.files import read_captures
from cloudidsd.protocols.exchanges import SERVICES, TLS
from cloudidsd.protocols.traffic import read_frames
from cloudidsd.replaying import replay_frames
from tests.conftest import ROOT
from tests.traffic import default_bundle

LOADS = {load.name: load for load in loads.COMPARED}


@pytest.fixture
def bench(tmp_path, needs):
    needs("time")
    return Bench(loads.Library(tmp_path, 0, 0.01), tmp_path, tmp_path, tmp_path, 1, 0.01, [], [])


@pytest.mark.parametrize("name", LOADS)
def test_a_load_holds_the_attacks_that_it_declares(bench, name):
    found = replay_frames(read_captures([bench.library.capture(LOADS[name]).path]), default_bundle())
    kinds, declared = [incident.kind for incident in found.incidents], LOADS[name].attacks
    assert set(kinds) == {"port_scan", "brute_force"} if declared is None else tuple(kinds) == declared


def test_a_run_with_the_wrong_incidents_gives_no_figure(bench):
    with pytest.raises(BenchmarkError, match=r"reported \['syn_flood'\]"):
        programs.replay(bench, bench.library.capture(replace(loads.FLOOD, attacks=())))


@pytest.mark.parametrize("pcapng", [False, True])
@pytest.mark.parametrize(("name", "layer"), [("web", TCP), ("dns", DNS), ("ipv6", IPv6), ("vxlan", VXLAN)])
def test_another_decoder_reads_the_loads(tmp_path, name, layer, pcapng):
    capture = loads.Library(tmp_path, 0, 1).capture(replace(LOADS[name], packets=100, pcapng=pcapng))
    frames = rdpcap(str(capture.path))
    assert len(frames) == capture.packets > 50
    assert [frame.time for frame in frames] == sorted(frame.time for frame in frames)
    for frame in frames:
        assert layer in frame
        if IP in frame:
            written = frame[IP].chksum
            del frame[IP].chksum
            assert (frame[IP].len, written) == (len(frame[IP]), IP(bytes(frame[IP])).chksum)


def test_web_connections_run_their_course(bench, cloudidsd):
    head, *rows = cloudidsd(
        "extract", "--format", "zeek", bench.library.capture(loads.WEB).path
    ).stdout.splitlines()
    column = head.split("\t").index("conn_state")
    assert {row.split("\t")[column] for row in rows} == {"SF"}


@pytest.mark.parametrize(
    ("name", "services"), [("web", {"ssl"}), ("http", {"http"}), ("gateway", {"ssl", "http", "ssh", "dns"})]
)
def test_the_payloads_are_those_of_real_protocols(bench, name, services):
    readings = list(read_frames(read_captures([bench.library.capture(LOADS[name]).path])))
    records = np.concatenate([reading.records for reading in readings])
    assert {SERVICES[service] for service in records["service"]} == services
    assert all(records["ja4"][records["service"] == TLS])


def test_captures_side_by_side_share_no_connection(bench, tmp_path):
    one = bench.library.capture(LOADS["gateway"]).path
    public.side_by_side([one], 3, 0, three := tmp_path / "three.pcap")
    alone, together = (
        Counter(state for each in read_frames(read_captures([path])) for state in each.records["state"])
        for path in (one, three)
    )
    assert together == {state: 3 * count for state, count in alone.items()}


def test_a_load_follows_from_its_seed(tmp_path):
    first, again, other = (
        loads.Library(tmp_path / folder, seed, 0.001).capture(loads.WEB).path.read_bytes()
        for folder, seed in (("a", 1), ("b", 1), ("c", 2))
    )
    assert first == again != other


def test_the_peak_is_the_programs_own(needs):
    needs("time")
    assert measure("true").resident < 20 * MEGABYTE
    assert measure(sys.executable, "-c", "b'x' * 100_000_000").resident > 100 * MEGABYTE
    with pytest.raises(BenchmarkError, match="exited with 1: no luck"):
        measure(sys.executable, "-c", "raise SystemExit('no luck')")


def test_only_the_named_figures_are_rewritten(tmp_path):
    path = tmp_path / "page.md"
    path.write_text("<!-- a -->\nold\n<!-- /a -->\ntext\n<!-- b -->\nold\n<!-- /b -->\n")
    page.rewrite(path, "b", "new")
    assert path.read_text() == "<!-- a -->\nold\n<!-- /a -->\ntext\n<!-- b -->\nnew\n<!-- /b -->\n"
    with pytest.raises(BenchmarkError, match="no place"):
        page.rewrite(path, "c", "new")


def test_the_command_prints_a_table(tmp_path, needs):
    needs("time", "tcpdump")
    options = "--parts peers --loads flood --peers tcpdump --runs 1 --scale 0.01 --cache"
    command = [sys.executable, "-m", "benchmarks", *options.split(), tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert "| Load | Packets | Incidents | cloudidsd | tcpdump |" in done.stdout
    assert "| SYN flood | 20,000 | 1 |" in done.stdout
