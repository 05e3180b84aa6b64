from ipaddress import ip_network

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cloudidsd.incidents.site import Site, within
from cloudidsd.pipeline import Pipeline
from cloudidsd.recording.recorder import Recorder
from cloudidsd.replaying import replay_frames
from cloudidsd.storage.history.columns import sort_key
from cloudidsd.storage.history.peers import peer_history
from cloudidsd.storage.layout import StateDirectory
from cloudidsd.zeek.files import find_logs
from cloudidsd.zeek.reading import ZeekReader
from tests.storage.history.stores import HOME, connections, lines, store, totals
from tests.traffic import (
    ATTACKER,
    CLIENT,
    GOODBYE,
    HANDSHAKE,
    PAGE_LOAD,
    SERVER,
    Traffic,
    default_bundle,
    icmp,
    ip,
    tcp,
    udp,
)
from tests.zeek import logs

LONG = f"{HANDSHAKE}, {'> PA 100, < PA 1000, wait 20, ' * 40} {GOODBYE}"


def varied():
    traffic = Traffic()
    for number in range(30):
        traffic.dialogue(PAGE_LOAD, f"192.0.2.{number % 7}", port=(80, 443)[number % 2], at=number * 25)
    traffic.dialogue(LONG, ATTACKER, port=22, at=1).dialogue(LONG, SERVER, ATTACKER, port=4444, at=2)
    traffic.dialogue(PAGE_LOAD, "2001:db8:f::9", "2001:db8::1", at=3)
    traffic.dialogue(PAGE_LOAD, "ffee::9", "2001:db8::1", at=3)
    traffic.dialogue(PAGE_LOAD, "10.0.0.1", "10.0.0.2", at=4).dialogue(PAGE_LOAD, CLIENT, ATTACKER, at=5)
    traffic.dialogue("< PA 500, > PA 20, < PA 70", port=443, at=6).scan(range(1, 40), at=7, open_ports=[22])
    traffic.add(
        ip(CLIENT, SERVER, tcp(80, 40_000, "SA")), *[ip(CLIENT, SERVER, udp(53, 40_001, 90))] * 2, at=8
    )
    traffic.add(ip(CLIENT, SERVER, icmp(8, 0, 56)), ip(SERVER, CLIENT, icmp(0, 0, 56)), at=9)
    # Heard from the server's side alone for minutes, until an answer turns it round
    traffic.add(*[ip("192.0.2.99", SERVER, udp(123, 40_002, 48))] * 40, at=10, gap=4)
    return traffic.add(ip(SERVER, "192.0.2.99", udp(40_002, 123, 7)), at=171)


def extracted(traffic):
    sums = {}
    for row in traffic.rows("zeek"):
        ends = row["orig_h"], row["resp_h"]
        sizes = [int(row[name].replace("-", "0")) for name in ("orig_bytes", "resp_bytes")]
        ours = [within(end, HOME.home_networks) for end in ends]
        for side, direction in enumerate(("inbound", "outbound")):
            if ours[1 - side] or not any(ours):
                key = ends[side], direction, row["proto"], int(row["resp_p"]) * (row["proto"] != "icmp")
                sums[key] = sums.get(key, 0) + np.array([1, sizes[side], sizes[1 - side]])
    return {key: tuple(each.tolist()) for key, each in sums.items()}


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    store(varied(), directory := tmp_path_factory.mktemp("state"))
    return directory


def test_totals_equal_those_of_extract(state):
    assert totals(state) == extracted(varied())
    assert [each["failed"] for each in lines(state, "history", "192.0.2.99")] == [0]


def test_a_network_holds_its_own_addresses_and_no_others(state):
    assert {key[0] for key in totals(state, "192.0.2.4/31")} == {"192.0.2.4", "192.0.2.5"}
    assert {key[0] for key in totals(state, "::/0")} == {"2001:db8:f::9", "ffee::9"}
    assert totals(state, f"::ffff:{ATTACKER}") == totals(state, f"{ATTACKER}:22") != {}


def test_a_long_connection_counts_once_and_its_bytes_when_they_moved(state):
    (whole,) = peer_history(StateDirectory(state), ip_network(ATTACKER), connections=50).latest[-2:-1]
    assert (whole.port, whole.bytes_in, whole.bytes_out, whole.milliseconds // 1000) == (
        4444,
        40_000,
        4000,
        800,
    )
    (late,) = [
        e for e in lines(state, "history", ATTACKER, "--since", "2023-11-14T22:25") if e["port"] == 4444
    ]
    assert late["connections"] == 0
    assert 5000 <= late["bytes_in"] <= 8000  # the last 102 s, and at most a minute before them
    assert lines(state, "history", ATTACKER, "--since", "1h") == []


def test_the_same_traffic_counts_once_however_it_is_replayed(tmp_path):
    traffic, whole = varied(), varied().whole()
    replay_frames(traffic.frames(len(whole.index) // 2)[:1], default_bundle(), HOME, tmp_path)
    traffic.dialogue(PAGE_LOAD, "192.0.2.200", at=900)
    store(traffic, tmp_path)
    once, expected = totals(tmp_path), extracted(traffic)
    assert {key: each[0] for key, each in once.items()} == {key: each[0] for key, each in expected.items()}
    store(traffic, tmp_path)
    assert totals(tmp_path) == once


def test_evicted_connections_keep_their_bytes(tmp_path):
    traffic = Traffic()
    for number in range(1500):
        script = f"{HANDSHAKE}, > PA 10, < PA 20, wait 70, > PA 1, < PA 2"
        traffic.dialogue(script, f"192.0.2.{number % 5}", at=number / 10)
    pipeline = Pipeline(default_bundle(), HOME, max_connections=1024)
    with Recorder(tmp_path, max_connections=1024) as recorder:
        for frames in traffic.frames():
            recorder.record(pipeline.feed(frames))
        recorder.record(pipeline.finish())
    statistics = pipeline.statistics()
    assert statistics.shed["connections"] > 100
    assert np.sum(list(totals(tmp_path).values()), axis=0).tolist() == [
        statistics.connections,
        16_500,
        33_000,
    ]


def test_real_connections_are_exact_amid_a_flood(tmp_path):
    traffic = Traffic().syn_flood(30_000, at=0, rate=30_000)
    for number in range(100):
        traffic.dialogue(PAGE_LOAD, at=number / 100)
    store(traffic, tmp_path)
    assert totals(tmp_path, CLIENT) == {(CLIENT, "inbound", "tcp", 80): (100, 30_000, 230_000)}
    assert 10_000 <= connections(tmp_path, "32.0.0.0/3") < 12_000


def test_what_forged_packets_draw_from_us_is_kept_apart_from_real_sessions(tmp_path):
    traffic, forged = Traffic().dialogue(PAGE_LOAD), "32.0.0.1"
    traffic.add(ip(SERVER, CLIENT, udp(40_000, 123, 48)), ip(CLIENT, SERVER, udp(123, 40_000, 48)))
    traffic.add(ip(forged, SERVER, udp(53, 5000, 9)), ip(SERVER, forged, udp(5000, 53, 9)))
    traffic.add(closed := ip(forged, SERVER, udp(9, 9, 9)), ip(SERVER, forged, icmp(3, 3, closed)))
    traffic.add(ip(forged, SERVER, tcp(999, 80, "S")), ip(SERVER, forged, tcp(80, 999, "SA", seq=5, ack=1)))
    store(traffic.add(ip(forged, SERVER, tcp(999, 80, "A", seq=1, ack=77))), tmp_path)
    assert connections(tmp_path, forged) == 4
    for file in tmp_path.glob("history/totals/*-forgeable.parquet"):
        file.unlink()
    assert (connections(tmp_path, forged), connections(tmp_path, CLIENT)) == (0, 2)


def test_zeek_logs_give_a_history_with_names(tmp_path):
    lookup = logs.dns(0, "www.example.org", [logs.SERVER])
    folder = logs.write(
        tmp_path / "logs", dns=[lookup], conn=[logs.conn(n + 1, uid=f"C{n}") for n in range(3)]
    )
    replay_frames(ZeekReader(find_logs([folder])), default_bundle(), Site(), tmp_path)
    assert totals(tmp_path, "Example.org.") == {(logs.SERVER, "outbound", "tcp", 443): (3, 12_000, 1500)}
    assert totals(tmp_path, "ample.org") == {}


@settings(max_examples=50, deadline=None)
@given(st.lists(st.tuples(*[st.integers(0, 2**bits - 1) for bits in (64, 1, 64, 40, 16, 30)]), max_size=30))
def test_one_key_sorts_as_all_columns_do(rows):
    rows += [(*row[:-1], 0) for row in rows]
    key = sort_key(np.array(rows, np.uint64).reshape(-1, 6).T).tolist()
    assert [row for _, row in sorted(zip(key, rows, strict=True))] == sorted(rows)
    assert len(set(key)) == len(set(rows))
