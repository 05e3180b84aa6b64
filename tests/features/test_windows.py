"""The window kernels, from packets to rows, against the naive version."""

import random

import pytest

from cloudidsd.features.catalog import COLUMN, KDD_FEATURES
from cloudidsd.features.extractor import connection_records
from cloudidsd.features.snapshots import join
from cloudidsd.units import SECOND
from tests.features import naive
from tests.traffic import CLIENT, GOODBYE, HANDSHAKE, SERVER, START, Traffic, ip, udp

SERVICES = {
    "tcp": {22: "ssh", 80: "http", 25: "smtp", 1000: "private", 1001: "private", 9999: "other"},
    "udp": {53: "domain_u", 1000: "private", 9999: "other"},
}
FAILURES = {
    "> S": ("unanswered", "S0"),
    "> S, > S again": ("unanswered", "S0"),
    "> S, < RA": ("refused", "REJ"),
    "> S, < SA": ("half_open", "S1"),
    "> S, < SA, > R": ("half_open", "RSTO"),
}
ENDINGS = {GOODBYE: "SF", "< FA, > FA, < A": "SF", "> RA": "RSTO", "< RA": "RSTR"}
# The chance of each length of pause, in seconds: from a flood to a slow scan.
PACES = {
    "flood": {0.002: 1},
    "bursts": {0.02: 30, 1: 3, 70: 1},
    "minutes": {0.3: 3, 20: 5, 200: 1},
    "hours": {1: 3, 600: 5, 9000: 1},
}
ROUNDING = 0.00501


def made_up(seed, pace, count):
    """Traffic, and its connections as the naive version takes them."""
    choose, traffic, connections, start = random.Random(seed), Traffic(), [], 0
    pattern = choose.choice(["10.0.{}.{}", "2001:db8:{}::{}"])
    sources = [pattern.format(9, host) for host in range(1, choose.choice([2, 4, 12]))]
    targets = [pattern.format(1 + host % 2, host) for host in range(1, choose.choice([2, 3, 7]))]
    used = set()
    while len(connections) < count:
        (pause,) = choose.choices(list(PACES[pace]), list(PACES[pace].values()))
        start += 1000 * (1 + int(choose.random() * pause * 1e6)) if connections else 0
        src, dst, protocol = (
            choose.choice(sources),
            choose.choice(targets),
            choose.choice(["tcp"] * 3 + ["udp"]),
        )
        port, service = choose.choice(list(SERVICES[protocol].items()))
        src_port = next(each for each in range(40_000, 50_000) if (src, each, dst, port) not in used)
        used.add((src, src_port, dst, port))
        ends, at = (start, src, src_port, dst, port, protocol, service), start / SECOND
        if protocol == "udp":
            query, is_answered = (
                ip(src, dst, udp(src_port, port, choose.randrange(99))),
                choose.random() < 0.5,
            )
            traffic.add(query, *[ip(dst, src, udp(port, src_port))] * is_answered, at=at)
            outcome = "answered" if is_answered else "unanswered"
            connections.append(naive.Connection(*ends, outcome, wire_bytes=len(query)))
            continue
        if choose.random() < 0.5:
            script = choose.choice(list(FAILURES))
            size = script.count(">") * (60 if ":" in src else 40)
            connections.append(naive.Connection(*ends, *FAILURES[script], script.count(">"), size))
        else:
            sent, received = choose.choice([(0, 0), (100, 300), (100, 300), (900, 300), (100, 20_000)])
            ending = choose.choice(list(ENDINGS))
            script = f"{HANDSHAKE}, > PA {sent}, < PA {received}, {ending}"
            facts = (ENDINGS[ending], script.count(">"), 0, sent, received, ending[0] == "<")
            connections.append(naive.Connection(*ends, "answered", *facts))
        traffic.dialogue(script, src, dst, port, client_port=src_port, at=at)
    # So that the last of them is reported in its time, and not by the end of input.
    return traffic.add(ip(CLIENT, SERVER, udp(1, 2)), at=traffic.now + 1), connections


def differences(traffic, connections, expected):
    records = join(list(connection_records(traffic.frames())))
    by_start = dict(zip((records.subjects["start"] - START).tolist(), records.features.tolist(), strict=True))
    assert len(by_start) == len(connections) + 1
    return [
        (number, name, by_start[connection.start][COLUMN[name]], value)
        for number, (connection, features) in enumerate(zip(connections, expected, strict=True))
        for name, value in features.items()
        if name in COLUMN and abs(by_start[connection.start][COLUMN[name]] - value) > ROUNDING
    ]


@pytest.mark.parametrize("pace", PACES)
@pytest.mark.parametrize("seed", range(6))
def test_kdds_windows(seed, pace):
    traffic, connections = made_up(seed, pace, 900 if pace == "flood" else 400)
    expected = [naive.kdd(connections[: number + 1]) for number in range(len(connections))]
    assert set(expected[0]) == {feature.name for feature in KDD_FEATURES[9:]}
    assert differences(traffic, connections, expected)[:5] == []


@pytest.mark.parametrize("pace", PACES)
@pytest.mark.parametrize("seed", range(6))
def test_source_channel_and_target_windows(seed, pace):
    traffic, connections = made_up(seed, pace, 200)
    expected = list(naive.windowed(connections))
    assert len(set().union(*expected) & set(COLUMN)) >= 80
    assert differences(traffic, connections, expected)[:5] == []


def last_row(traffic):
    return max(traffic.rows("csv"), key=lambda row: float(row["start"]))


def test_the_time_window_stops_at_511_and_the_host_window_at_255():
    row = last_row(Traffic().syn_flood(2000))
    assert [row[name] for name in ("count", "srv_count", "dst_host_count")] == ["511", "511", "255"]


def test_a_late_answer_is_taken_back_as_a_failure():
    traffic = Traffic()
    for port in range(1000, 1020):
        traffic.dialogue(f"> S, wait 0.7, < SA, > A, > PA 10, {GOODBYE}", port=port, at=port / 100)
    row = last_row(traffic.dialogue(f"{HANDSHAKE}, {GOODBYE}", at=12))
    names = ("source_connections_2m", "source_misses_2m", "target_failed_2m", "target_sources_2m")
    assert [row[name] for name in (*names, "dst_host_serror_rate")] == ["21", "0", "0", "0", "0.00"]


def test_an_open_session_is_no_error_until_it_ends_as_one():
    traffic = Traffic().dialogue(f"{HANDSHAKE}, > PA 10, wait 10, < R", at=0)
    for at in (5, 15):
        traffic.dialogue(f"{HANDSHAKE}, {GOODBYE}", at=at)
    rows = sorted(traffic.rows("csv"), key=lambda row: row["start"])
    rates = [(row["dst_host_serror_rate"], row["dst_host_rerror_rate"]) for row in rows]
    assert rates == [("0.00", "1.00"), ("0.00", "0.00"), ("0.00", "0.33")]


def test_the_gauges_of_open_sessions_rise_and_return_to_nothing():
    traffic = Traffic()
    for number, ending in enumerate([GOODBYE, "< R", "> FA", "wait 1"] * 10):
        traffic.dialogue(f"{HANDSHAKE}, wait 20, {ending}", at=number / 100)
    for at in (10, 1000):
        traffic.dialogue(f"{HANDSHAKE}, > PA 10, < PA 10, {GOODBYE}", at=at)
    during, after = sorted(traffic.rows("csv"), key=lambda row: row["start"])[-2:]
    gauges = ("channel_open", "channel_silent", "target_open", "target_silent")
    assert [[row[name] for name in gauges] for row in (during, after)] == [["40"] * 4, ["0"] * 4]
