from random import Random

import pytest
from scapy.layers.inet import ICMP, IP, TCP, UDP
from scapy.layers.l2 import Ether
from scapy.utils import rdpcap

from lab import derive, forge, pcap
from lab.labels import Attack
from lab.network import LabError

SCANNER, VICTIM = "198.19.0.9", "198.18.0.1"
OWN_MAC, OTHER_MAC = "02:00:00:00:00:01", "02:00:00:00:00:02"


def packet(time, ip):
    frame = bytes(Ether(src=OWN_MAC if ip.src == VICTIM else OTHER_MAC, dst=OTHER_MAC) / ip)
    return pcap.Packet(time, len(frame), frame)


def udp_scan(ports=3):
    """Probes a hundredth of a second apart, each refused only after the next has been sent."""
    probes = [IP(src=SCANNER, dst=VICTIM) / UDP(sport=999, dport=port + 1) for port in range(ports)]
    refusal = IP(src=VICTIM, dst=SCANNER) / ICMP(type=3, code=3)
    return sorted(
        [packet(100 + n / 100, probe) for n, probe in enumerate(probes)]
        + [packet(100.015 + n / 100, refusal / probe) for n, probe in enumerate(probes)]
    )


def test_spacing_out_keeps_each_answer_with_its_question():
    times = [packet.time for packet in derive.space_out(udp_scan(), lambda: 60)]
    assert times == pytest.approx([100, 100.015, 160, 160.015, 220, 220.015], abs=1e-6)


def test_pauses_add_up():
    moved = derive.insert_pauses([pcap.Packet(time, 0, b"") for time in (1, 3, 5)], [(2, 10), (4, 100)])
    assert [packet.time for packet in moved] == [1, 13, 115]


def test_a_scattered_file_reads_back_with_one_new_address(tmp_path):
    path = tmp_path / "scan.pcap.gz"
    pcap.write(path, derive.scatter(udp_scan(1), "198.19.0.0/16", "32.0.0.0/3", Random(1)))
    probe, refusal = (frame[IP] for frame in rdpcap(str(path)))
    assert probe.src == refusal.dst == refusal[ICMP].payload.src
    assert derive.within("32.0.0.0/3")(forge.packed(probe.src))
    assert probe.chksum == IP(bytes(IP(src=probe.src, dst=VICTIM) / UDP())).chksum


def test_a_mirror_shows_one_side():
    sides = [derive.one_side(udp_scan(), OWN_MAC, sent=sent) for sent in (True, False)]
    assert [{pcap.header(packet.frame).protocol for packet in side} for side in sides] == [{1}, {17}]


def test_a_label_starts_at_the_first_packet_of_its_attack():
    earlier = packet(50, IP(src=SCANNER, dst=VICTIM) / TCP())
    scan = Attack("port_scan", "198.19.0.0/16", VICTIM, "udp", flows=3)
    assert scan.confirm([earlier, *udp_scan(80)]) == (100, 100)


def test_dns_queries_are_a_twin_only_where_nothing_comes_from_the_victim():
    flood = Attack("udp_flood", SCANNER, VICTIM, "udp", 53)
    query = packet(1, IP(src=SCANNER, dst=VICTIM) / UDP(dport=53))
    assert [flood.expectation(packets) for packets in ([query], [query, *udp_scan()])] == ["twin", "alert"]


@pytest.mark.parametrize("claim", [{"flows": 4}, {"packets": 4}, {"rate": 50}, {"port": 80}])
def test_a_label_that_the_recording_does_not_bear_out_is_refused(claim):
    with pytest.raises(LabError):
        Attack("port_scan", SCANNER, VICTIM, "udp", **claim).confirm(udp_scan())
