"""Packets in another's name must get nobody blocked, banned or blamed."""

import struct
from ipaddress import ip_network

import numpy as np
import pytest

from cloudidsd.capture.files import read_captures
from cloudidsd.decode.addresses import address_text
from cloudidsd.features.extractor import connection_records
from cloudidsd.features.snapshots import join
from cloudidsd.incidents.site import Machine, Site
from cloudidsd.units import SECOND
from cloudidsd.views.eve import severity
from tests.conftest import ROOT
from tests.traffic import (
    ATTACKER,
    CLIENT,
    GOODBYE,
    HANDSHAKE,
    PAGE_LOAD,
    SERVER,
    Traffic,
    icmp,
    ip,
    tcp,
    udp,
    vxlan,
)

HOME = Site(home_networks=(ip_network(SERVER),))
PORTS = np.arange(32_768, 61_000)
REQUEST = f"{HANDSHAKE}, > PA 300, < PA 1400, > A"
SSH_LOGIN = (
    f"{HANDSHAKE}, < PA 41, > PA 23, < PA 1080, > PA 950, < PA 210, > PA 68, < PA 52, > PA 400, < PA 36"
)


def crowd(script, count, gap, port=80, client=CLIENT):
    traffic = Traffic()
    for number in range(count):
        traffic.dialogue(script, client, port=port, at=number * gap)
    return traffic


def lab_recording():
    traffic, first = Traffic(), None
    for frames in read_captures([ROOT / "pcaps/ordinary.pcap.gz"]):
        first = first or frames.index["time"][0]
        for time, offset, captured, *_ in frames.index.tolist():
            frame = frames.data[offset : offset + captured].tobytes()
            if frame[12:14] == b"\x08\x00":
                (length,) = struct.unpack_from("!H", frame, 16)
                traffic.add(frame[14:].ljust(length, b"\0"), at=(time - first) / SECOND)
    return traffic


HARMLESS = {
    "keep-alive": lambda: crowd(f"{REQUEST}, wait 40, > PA 300, < PA 900, > A", 60, 0.05),
    "preconnects": lambda: crowd(f"{HANDSHAKE}, wait 15, {GOODBYE}", 40, 0.1),
    "page loads": lambda: crowd(PAGE_LOAD, 400, 0.01),
    "slow replies": lambda: crowd(
        f"{HANDSHAKE}, > PA 300, < A, wait 0.2, < PA 900, > A, {GOODBYE}", 400, 0.005
    ),
    "ssh sessions": lambda: crowd(f"{SSH_LOGIN}, wait 20, < PA 30000, > A, {GOODBYE}", 40, 0.3, port=22),
    "lab recording": lab_recording,
}


def forge(traffic, random):
    """A forger who has guessed every address and port, but no sequence number."""
    connections = join(list(connection_records(traffic.frames()))).subjects
    connections = connections[connections["protocol"] == 6]
    styles = [
        (
            str(random.choice(["A", "A", "PA", "FA", "RA", "R", "F", "S", "SA", "UA", "-"])),
            int(random.choice([0, 0, 1, 20, 900])),
            int(random.choice([0, 0, 500])),
            random.choice(["client", "client", "server", "tunnel", "session"]),
        )
        for _ in range(random.integers(1, 4))
    ]
    for each in connections[:400]:
        ends = [
            (address_text(each[f"{end}_high"], each[f"{end}_low"]), int(each[f"{end}_port"]))
            for end in ("src", "dst")
        ]
        for flags, size, window, sender in styles * 3:
            (src, src_port), (dst, dst_port) = ends[::-1] if sender == "server" else ends
            at = (each["start"] - traffic.start + random.uniform(0, 1.1) * each["duration"]) / SECOND
            seq, ack = random.integers(2**32, size=2).tolist()
            if sender == "session":  # the client's side alone, from a port of its own
                script = f"> S, > A, > PA {size + 1}, wait 1, > PA 9, > {flags}"
                traffic.dialogue(
                    script, src, dst, dst_port, at=at, client_port=int(random.integers(1024, 30_000))
                )
                continue
            packet = ip(src, dst, tcp(src_port, dst_port, flags, size, seq=seq, ack=ack, window=window))
            complaint = ip(src, dst, icmp(3, 3, packet[:28]))
            traffic.add(
                vxlan("10.0.0.1", dst, packet) if sender == "tunnel" else packet,
                *[complaint] * (size == 1),
                at=at,
            )
    return traffic


@pytest.mark.parametrize("name", HARMLESS)
def test_blind_packets_of_any_sort_prove_nothing(name):
    assert HARMLESS[name]().replay(HOME).incidents == []
    for seed in range(12):
        replay = forge(HARMLESS[name](), np.random.default_rng(seed)).replay(HOME)
        assert [each.explanation for each in replay.incidents if each.proven] == [], seed
        assert not replay.statistics.skipped["reader_fault"], seed


def test_a_blind_pass_of_shut_windows_stalls_no_connection():
    traffic = crowd(f"{REQUEST}, wait 30, > A", 40, 0.01)
    shut = ip(CLIENT, SERVER, tcp(1, 80, "A", window=0))
    traffic.flood(shut, len(PORTS), at=5, src_port=PORTS, seq="random")
    assert [(each.kind, each.proven) for each in traffic.replay(HOME).incidents] == [("ack_flood", False)]


def test_forged_sessions_do_not_borrow_the_proof_of_real_ones():
    traffic = crowd(PAGE_LOAD, 500, 0.01)
    for number in range(100):
        traffic.dialogue("> S, > A, > PA 200" + ", wait 2, > PA 20" * 5, at=6 + number / 100)
    assert [(each.kind, each.proven) for each in traffic.replay(HOME).incidents] == [("slow_http", False)]


def test_forged_resets_do_not_hide_a_session_or_end_it():
    traffic = Traffic().dialogue(f"{REQUEST}, wait 2, < PA 600, {GOODBYE}", client_port=40_000)
    traffic.add(*(ip(CLIENT, SERVER, tcp(40_000, 80, flags, seq=7, ack=7)) for flags in ("R", "FA")), at=1)
    (row,) = traffic.rows()
    assert (row["conn_state"], row["orig_bytes"], row["resp_bytes"]) == ("SF", "300", "2000")


def test_a_connection_of_which_the_capture_loses_too_much_is_taken_up_anew():
    script = f"{REQUEST}, > PA 9000000 lost, < PA 9000000 lost, > PA 10, < PA 10, > PA 10, {GOODBYE}"
    assert [row["conn_state"] for row in Traffic().dialogue(script).rows()] == ["S1", "SF"]


@pytest.mark.parametrize(
    ("address", "site", "reason"),
    [
        (ATTACKER, HOME, ""),
        ("35.191.10.1", HOME, "platform"),
        ("10.1.2.3", HOME, "private"),
        (ATTACKER, Site(HOME.home_networks, allowed=(ip_network(ATTACKER),)), "allowed"),
        (ATTACKER, Site(HOME.home_networks, machine=Machine(gateways=(ip_network(ATTACKER),))), "gateway"),
    ],
)
def test_whoever_is_never_blocked_never_gets_the_severity_that_bans(address, site, reason):
    (incident,) = crowd(f"{HANDSHAKE}, wait 30, > A", 1500, 0.002, client=address).replay(site).incidents
    assert (incident.proven, incident.protected, severity(incident)) == (True, reason, 2 if reason else 1)


@pytest.mark.parametrize("client_rate", [0, 5, 100])
def test_a_forged_flood_names_nobody(client_rate):
    traffic = crowd("> S, wait 1, > S again", 4 * client_rate, 1 / max(client_rate, 1))
    (flood,) = traffic.syn_flood(20_000, at=0, rate=5000).replay(HOME).incidents
    assert (flood.attacker, flood.direction) == ("0.0.0.0", "inbound")
    assert flood.attackers > 19_000


def test_a_flood_from_a_few_sources_names_one_of_them():
    traffic = Traffic().flood(
        ip(ATTACKER, SERVER, udp(1, 9, 500)), 9000, src="203.0.113.0/30", src_port="random"
    )
    (flood,) = traffic.replay(HOME).incidents
    assert flood.attacker.startswith("203.0.113.")
