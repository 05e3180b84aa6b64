"""Traffic aimed at the sensor: it stays bounded, says so, and still reports a real scan in the middle."""

import tracemalloc

import numpy as np
import pytest

from cloudidsd.incidents.admission import BURST
from cloudidsd.incidents.incident import Change
from cloudidsd.incidents.site import PRIVATE_NETWORKS, Site
from cloudidsd.pipeline import Pipeline
from cloudidsd.units import SECOND
from tests.traffic import (
    ATTACKER,
    CLIENT,
    HANDSHAKE,
    PAGE_LOAD,
    SERVER,
    START,
    Segment,
    Traffic,
    default_bundle,
    fragments,
    icmp,
    ip,
    tcp,
    udp,
    vxlan,
)

AS_RUN = Site(tunnel_sources=PRIVATE_NETWORKS)
SCANNER, BYSTANDER, FORGED = "203.0.113.7", "192.0.2.99", "32.0.0.0/3"
SERVER6 = "2001:db8:1::1"
SYN = ip(ATTACKER, SERVER, tcp(1024, 80, "S"))
COUNT, RATE, SCAN_AT = 250_000, 50_000, 2
INNER = len(vxlan(ATTACKER, SERVER, SYN)) - len(SYN)


def forged_sources(each):
    return 0x20000000 + np.arange(COUNT) // each


def forged_scans(each):
    return {"src": forged_sources(each), "dst_port": 1 + np.arange(COUNT) % each}


# A packet, what varies in its copies, and the tables that must own up to shedding.
LOADS = {
    "endless sources": (SYN, {"src": FORGED, "src_port": "random"}, {"connections", "sources"}),
    "endless IPv6 sources": (ip("2001:db8::1", SERVER6, udp(1024, 80)), {"src": "random"}, {"sources"}),
    "endless targets": (SYN, {"src": FORGED, "dst": "64.0.0.0/3"}, {"targets", "snapshots"}),
    "sources that come back": (SYN, {"src": forged_sources(3), "src_port": "random"}, {"sources"}),
    "sources that try four ports": (SYN, forged_scans(4), {"sources", "contacts"}),
    "forged scans": (SYN, forged_scans(20), {"contacts"}),
    "forged scans of many hosts": (SYN, forged_scans(20) | {"dst": forged_sources(20) << 1}, {"incidents"}),
    "unfinished fragments": (
        ip(ATTACKER, SERVER, udp(1, 2), more=True),
        {"src": FORGED, "ident": "random"},
        {"fragments"},
    ),
    "land attacks on endless targets": (
        ip(SERVER, SERVER, tcp(80, 80, "S")),
        {"src": forged_sources(1), "dst": forged_sources(1)},
        {"incidents"},
    ),
    "unasked ICMP errors": (ip(ATTACKER, SERVER, icmp(3, 3, SYN)), {"src": FORGED}, {"sources"}),
    "forged tunnels": (vxlan("10.0.0.1", SERVER, SYN), {"src": FORGED, "inner": INNER}, {"sources"}),
}


def run(traffic, site=AS_RUN):
    """The updates and the statistics, with a table small enough to fill."""
    pipeline = Pipeline(default_bundle(), site, max_connections=8192)
    updates = [update for frames in traffic.frames() for update in pipeline.feed(frames).updates]
    return updates + pipeline.finish().updates, pipeline.statistics()


def opened(updates):
    return [update.incident for update in updates if update.change == Change.OPENED]


def closed(updates):
    return [update.incident for update in updates if update.change == Change.CLOSED]


@pytest.mark.parametrize("load", LOADS)
def test_a_real_scan_in_the_middle_is_reported(load):
    packet, fields, shedding = LOADS[load]
    traffic = Traffic().flood(packet, COUNT, at=0, rate=RATE, **fields)
    updates, statistics = run(traffic.scan(range(1, 1001), SCANNER, at=SCAN_AT, rate=100))
    (scan,) = (each for each in closed(updates) if each.attacker == SCANNER and each.kind == "port_scan")
    assert (scan.target, scan.attackers) == (SERVER, 1)
    assert scan.opened_at - START <= (SCAN_AT + 2) * SECOND
    assert len(opened(updates)) == len(closed(updates)) <= 4 * BURST + 20
    assert len(updates) <= 10 * len(opened(updates))
    assert shedding <= {table for table, count in statistics.shed.items() if count}
    assert all(0 <= share <= 1 for share in statistics.table_use.values())


def test_a_hundred_thousand_forged_scans_open_few_incidents_and_a_real_one_still_opens():
    number = np.arange(100_000 * 14)
    fields = {"src": 0x20000000 + number // 14, "dst": 0x40000000 + number // 14, "dst_port": 1 + number % 14}
    traffic = Traffic().flood(SYN, len(number), at=0, rate=RATE, **fields)
    updates, statistics = run(traffic.scan(range(1, 1001), SCANNER, at=15))
    assert 1 < len(opened(updates)) <= 2 * BURST + 30
    assert [each.kind for each in closed(updates) if each.attacker == SCANNER] == ["port_scan"]
    assert statistics.shed["incidents"] > 10_000


def test_memory_levels_off_under_endless_forged_attacks():
    pipeline = Pipeline(default_bundle(), max_connections=8192, keep_evidence=True)
    number, sizes = np.arange(14 * 1500), []
    for turn in range(8):
        parties = turn * len(number) + number // 14
        fields = {"src": 0x20000000 + parties, "dst": 0x40000000 + parties, "dst_port": 1 + number % 14}
        for frames in Traffic().flood(SYN, len(number), at=turn, rate=len(number), **fields).frames():
            pipeline.feed(frames)
        if turn == 3:
            tracemalloc.start()
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    # 3,000 more attackers at even 100 bytes each would show.
    assert sizes[-1] - sizes[-3] < 300_000


def test_a_huge_scan_is_one_incident():
    number = np.arange(400_000)
    fields = {"dst": 0xC6120000 + number % 4000, "dst_port": 1 + number // 4000}
    (incident,) = closed(run(Traffic().flood(SYN, len(number), rate=RATE, **fields))[0])
    assert (incident.attacker, incident.connections) == (ATTACKER, pytest.approx(len(number), rel=0.02))


def test_ordinary_traffic_is_not_called_overload():
    traffic = Traffic()
    for number in range(2100):
        traffic.add(*fragments(CLIENT, SERVER, udp(40_000, 2049, 2000), 1480, number), at=number)
        traffic.add(ip(SERVER, CLIENT, udp(2049, 40_000)))
        traffic.dialogue(PAGE_LOAD, SERVER, f"198.18.{number // 200}.{1 + number % 200}", 443)
    updates, statistics = run(traffic)
    assert statistics.table_use["fragments"] == 1
    assert (updates, sum(statistics.shed.values())) == ([], 0)


@pytest.mark.parametrize(
    "packet",
    [
        *(ip(ATTACKER, SERVER, udp(1024, port, 100)) for port in (4789, 6081, 4754)),
        ip(ATTACKER, SERVER, udp(1024, 4789, b"\x08")),
        ip(ATTACKER, SERVER, Segment(47, bytes(100))),
        ip(ATTACKER, SERVER, Segment(4, bytes(100))),
        ip(ATTACKER, SERVER, Segment(6, bytes(10))),
    ],
    ids=["vxlan", "geneve", "gre in udp", "short vxlan", "gre", "ip in ip", "broken tcp"],
)
@pytest.mark.parametrize("site", [AS_RUN, Site()], ids=["closed", "opened"])
def test_a_flood_of_what_cannot_be_read_is_a_flood(packet, site):
    (incident,) = closed(run(Traffic().flood(packet, 50_000), site)[0])
    assert (incident.attacker, incident.target, incident.kind[-5:]) == (ATTACKER, SERVER, "flood")


def test_a_flood_cannot_hide_in_a_strangers_tunnel():
    hidden = vxlan(ATTACKER, SERVER, SYN)
    traffic = Traffic().flood(hidden, 50_000, inner=INNER, src=FORGED, dst="64.0.0.0/3")
    (incident,) = closed(run(traffic)[0])
    assert (incident.kind, incident.attacker, incident.target) == ("udp_flood", ATTACKER, SERVER)


def framing(sender):
    """A scan and many held connections that the bystander never made."""
    traffic, options = Traffic(), {"wrap": lambda packet: vxlan(sender, SERVER, packet)}
    traffic.scan(range(1, 1001), BYSTANDER, **options)
    for _ in range(200):
        traffic.dialogue(f"{HANDSHAKE}, wait 30, < R", BYSTANDER, at=2, **options)
    return traffic


def test_a_strangers_tunnel_frames_nobody():
    assert BYSTANDER not in {each.attacker for each in closed(run(framing(ATTACKER))[0])}


def test_what_a_trusted_tunnel_says_is_reported_but_never_proven():
    incidents = closed(run(framing("10.0.0.1"))[0])
    assert {(each.attacker, each.proven) for each in incidents} == {(BYSTANDER, False)}


def test_a_scan_cannot_hide_behind_blind_acks():
    traffic = Traffic()
    for port in range(1, 1001):
        traffic.dialogue("> S, > A, < RA, < R", SCANNER, port=port, at=port / 200)
    assert [(each.kind, each.attacker) for each in closed(run(traffic)[0])] == [("port_scan", SCANNER)]
