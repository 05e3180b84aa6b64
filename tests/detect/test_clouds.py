"""Neighbours, mirrors and gateway load balancers."""

from ipaddress import ip_address, ip_network

import pytest

from cloudidsd.capture.coverage import cover
from cloudidsd.capture.netlink import Link, Route, Topology
from cloudidsd.daemon.settings import SiteSettings
from tests.traffic import ATTACKER, SERVER, Traffic, fragments, ip, tcp, udp, vxlan

VM, NEIGHBOUR, SENSOR, BALANCER = "10.0.1.5", "10.0.1.6", "10.0.9.9", "10.0.9.1"


def site_of(own, **keys):
    return SiteSettings(**keys).site(tuple(map(ip_network, own)), ())


def geneve(src, dst, packet):
    return ip(src, dst, udp(50_000, 6081, b"\0\0\x08\0\0\0\0\0" + packet))


@pytest.mark.parametrize(
    ("site", "attacker", "target", "expected"),
    [
        (site_of([VM]), NEIGHBOUR, VM, "inbound medium"),
        (site_of([VM]), "100.64.0.9", VM, "inbound medium"),
        (site_of([VM], proxies=(NEIGHBOUR,)), NEIGHBOUR, VM, "inbound low"),
        (site_of([VM]), ATTACKER, VM, "inbound low"),
        (site_of([SENSOR]), VM, SERVER, "outbound high"),
        (site_of([]), VM, NEIGHBOUR, "internal high"),
        (site_of([SENSOR]), ATTACKER, VM, "inbound low"),
        (site_of([SENSOR], home_networks=("10.7.0.0/16",)), VM, SERVER, "external medium"),
    ],
)
def test_a_scan_from_inside_the_private_network_is_never_low(site, attacker, target, expected):
    (scan,) = Traffic().scan(range(1, 201), attacker, target).replay(site).incidents
    assert f"{scan.direction} {scan.priority}" == expected


def test_home_takes_in_the_addresses_that_are_local_routes():
    links = (
        Link(1, "lo", loopback=True, addresses=(ip_address("127.0.0.1"),)),
        Link(2, "eth0", addresses=(ip_address(VM),)),
    )
    local = {
        "127.0.0.0/8": 1,
        "192.0.2.7/32": 1,
        "0.0.0.0/0": 1,
        f"{VM}/32": 2,
        "34.1.2.3/32": 2,
        "10.8.0.0/24": 2,
    }
    routes = tuple(Route(ip_network(network), link, local=True) for network, link in local.items())
    home = cover(Topology(links, routes), ["eth0"]).home
    assert set(map(str, home)) == {f"{VM}/32", "34.1.2.3/32", "10.8.0.0/24", "192.0.2.7/32"}


@pytest.mark.parametrize(
    "copies",
    [
        lambda packet: [geneve(BALANCER, SENSOR, packet), geneve(SENSOR, BALANCER, packet)],
        lambda packet: [vxlan(VM, SENSOR, packet), vxlan(NEIGHBOUR, SENSOR, packet)],
        lambda packet: [
            geneve(*ends, vxlan(VM, SENSOR, packet)) for ends in ((BALANCER, SENSOR), (SENSOR, BALANCER))
        ],
    ],
    ids=["gateway load balancer", "two mirrors", "a mirror through a balancer"],
)
def test_a_packet_that_two_tunnels_deliver_counts_once(copies):
    packets = [ip(ATTACKER, VM, tcp(4000, 80, "S"))] * 3 + [ip(ATTACKER, VM, udp(4000, 9, 50))] * 500
    packets += fragments(ATTACKER, VM, udp(4001, 9, 3000), 1480)
    doubled = Traffic().add(*(copy for packet in packets for copy in copies(packet)), gap=1e-4)
    assert sorted(int(row["orig_pkts"]) for row in doubled.rows()) == [1, 3, 500]


def test_a_second_tunnel_that_joins_late_brings_copies_of_what_the_first_delivered_alone():
    packets = [ip(ATTACKER, VM, udp(4000, 9, 50 + number)) for number in range(1000)]
    alone = (vxlan(VM, SENSOR, packet) for packet in packets)
    # Of these, the first was delivered too long ago to be a copy.
    again = (vxlan(NEIGHBOUR, SENSOR, packet) for packet in (packets[0], *packets[-20:]))
    assert [int(row["orig_pkts"]) for row in Traffic().add(*alone, *again, gap=1e-3).rows()] == [1001]
