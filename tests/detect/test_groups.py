"""Multicast and broadcast, which nothing ever answers."""

import pytest

from cloudidsd.decode.packets import ICMPV6
from cloudidsd.replaying import replay_frames
from tests.traffic import PAGE_LOAD, Segment, Traffic, batches, default_bundle, icmp, ip, udp

HOST, HOST6, LINK, SUBNET_BROADCAST = "10.0.0.5", "fe80::1", "10.0.0.0/22", "10.0.3.255"
IGMP, MLD_REPORT = 2, 143
CHATTER = {
    "mDNS": (ip(HOST, "224.0.0.251", udp(5353, 5353, 200)), {}),
    "mDNS over IPv6": (ip(HOST6, "ff02::fb", udp(5353, 5353, 200)), {}),
    "SSDP's notices": (ip(HOST, "239.255.255.250", udp(1900, 1900, 300)), {}),
    "LLMNR": (ip(HOST, "224.0.0.252", udp(1, 5355, 30)), {"src_port": "random"}),
    "IGMP": (ip(HOST, "224.0.0.22", Segment(IGMP, bytes(16))), {}),
    "MLD": (ip(HOST6, "ff02::16", icmp(MLD_REPORT, 0, 24, protocol=ICMPV6)), {}),
    "discovery by broadcast": (ip(HOST, "255.255.255.255", udp(17500, 17500, 150)), {}),
    "discovery in a subnet": (ip(HOST, SUBNET_BROADCAST, udp(17500, 17500, 150)), {}),
}


def incidents(name, rate, seconds, *, to_every_card=True):
    packet, fields = CHATTER[name]
    count = rate * seconds
    frames = Traffic().dialogue(PAGE_LOAD).flood(packet, count, rate=rate, src=LINK, **fields).whole()
    if to_every_card:
        for offset in frames.index["offset"][-count:]:
            frames.data[offset : offset + 6] = 0xFF
    return replay_frames(batches(frames), default_bundle(), None).incidents


@pytest.mark.parametrize("name", CHATTER)
def test_the_chatter_of_a_large_link_is_no_flood(name):
    assert incidents(name, 400, 60) == []


@pytest.mark.parametrize("name", CHATTER)
def test_a_storm_of_the_same_is_a_flood_and_no_reflection(name):
    (storm,) = incidents(name, 10_000, 3)
    assert storm.kind in ("udp_flood", "icmp_flood", "ip_flood")
    assert "every host that listens" in storm.explanation


def test_a_host_whose_address_ends_in_255_is_no_group():
    (flood,) = incidents("discovery in a subnet", 400, 60, to_every_card=False)
    assert (flood.kind, flood.target) == ("udp_flood", SUBNET_BROADCAST)
