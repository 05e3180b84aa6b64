"""What an operator is told about each kind of attack."""

from ipaddress import ip_network

import pytest

from cloudidsd.incidents.site import Site
from cloudidsd.units import SECOND
from tests.traffic import (
    ATTACKER,
    CLIENT,
    HANDSHAKE,
    PAGE_LOAD,
    SERVER,
    START,
    Traffic,
    fragments,
    icmp,
    ip,
    tcp,
    udp,
)

HOME = Site(home_networks=(ip_network(SERVER),))


def only_incident(traffic, site=HOME):
    (incident,) = traffic.replay(site).incidents
    return incident


def seconds(time):
    return (time - START) / SECOND


def test_a_scan_of_every_port_is_one_incident_that_lists_the_open_ones():
    ports = [22, 443, *range(1000, 21_000)]
    scan = only_incident(Traffic().scan(ports, rate=2000, open_ports={22, 443, 8080}))
    assert (scan.kind, scan.attacker, scan.target) == ("port_scan", ATTACKER, SERVER)
    assert (scan.ports, scan.connections) == (len(ports), len(ports))
    assert scan.answered_ports == (22, 443, 8080)
    assert "20,002 TCP ports" in scan.explanation
    assert seconds(scan.opened_at) < 1
    assert any(name.startswith(("source_", "vertical_")) for name in scan.drivers)


def test_a_scan_over_hours_is_one_incident():
    scan = only_incident(Traffic().scan(range(1, 101), rate=1 / 300))
    assert scan.kind == "port_scan"
    assert scan.ports >= 95
    assert seconds(scan.first_seen) == 0


def test_a_sweep_names_its_hosts():
    traffic = Traffic().add(*(ip(SERVER, f"10.9.8.{host}", icmp(8, payload=8)) for host in range(1, 255)))
    sweep = only_incident(traffic)
    assert (sweep.kind, sweep.attacker, sweep.targets) == ("host_sweep", SERVER, 254)


def test_a_forged_flood_is_one_incident_with_its_own_counts():
    traffic = Traffic().scan(range(1, 1001), at=5).syn_flood(20_000, at=10, rate=5000)
    scan, flood = traffic.replay(HOME).incidents
    assert (scan.kind, flood.kind, flood.target, flood.target_port) == ("port_scan", "syn_flood", SERVER, 80)
    assert (flood.packets, flood.connections) == (20_000, 20_000)
    assert flood.attackers > 19_900
    assert seconds(flood.first_seen) == pytest.approx(10, abs=0.01)
    assert seconds(flood.last_seen) == pytest.approx(14, abs=0.01)
    assert seconds(flood.opened_at) < 11
    assert not flood.proven


def test_a_lone_probe_during_a_scan_is_no_flood():
    traffic = Traffic().scan(range(1, 3001)).add(ip(CLIENT, SERVER, tcp(4000, 80, "S")), at=1.0999)
    assert only_incident(traffic).kind == "port_scan"


def test_a_few_failures_after_a_scan_are_no_flood():
    traffic = Traffic().scan(range(1, 1001)).syn_flood(40, at=20)
    assert only_incident(traffic).kind == "port_scan"


@pytest.mark.parametrize("rate", [400, 20_000])
def test_a_flood_of_pings_that_are_answered_is_found_on_a_busy_server(rate):
    traffic = Traffic()
    for number in range(1000):
        traffic.dialogue(PAGE_LOAD, f"192.0.2.{number % 200}", at=number / 200)
    traffic.flood(ip(ATTACKER, SERVER, icmp(8, payload=56)), 3 * rate, at=1, rate=rate)
    traffic.flood(ip(SERVER, ATTACKER, icmp(0, payload=56)), 3 * rate, at=1.00001, rate=rate)
    flood = only_incident(traffic)
    assert (flood.kind, flood.attacker) == ("icmp_flood", ATTACKER)


def test_a_scan_during_a_flood_is_reported_too():
    traffic = Traffic().syn_flood(100_000, at=0, rate=20_000).scan(range(1, 201), at=2, rate=200)
    flood, scan = traffic.replay(HOME).incidents
    assert (flood.kind, scan.kind, scan.attacker) == ("syn_flood", "port_scan", ATTACKER)
    assert flood.attacker != ATTACKER


@pytest.mark.parametrize(
    ("scan_at", "flood_at"), [(0, 1.5), (2, 0), (5, 0)], ids=["before", "during", "after"]
)
def test_one_source_that_scans_and_floods_is_reported_for_both(scan_at, flood_at):
    traffic = Traffic().scan(range(1, 1001), at=scan_at)
    traffic.flood(ip(ATTACKER, SERVER, tcp(1, 80, "S")), 40_000, at=flood_at, src_port="random", seq="random")
    opened = {incident.kind: seconds(incident.opened_at) for incident in traffic.replay(HOME).incidents}
    assert opened == pytest.approx({"port_scan": scan_at + 0.5, "syn_flood": flood_at + 0.5}, abs=0.5)


def udp_flood(traffic, at):
    return traffic.flood(ip(CLIENT, SERVER, udp(1, 4000, 100)), 10_000, at=at, src_port="random")


def test_another_flood_after_a_pause_is_another_incident():
    first, second = udp_flood(Traffic().syn_flood(20_000), at=30).replay().incidents
    assert (first.kind, first.packets) == ("syn_flood", 20_000)
    assert (second.kind, second.packets, second.attacker) == ("udp_flood", 10_000, CLIENT)


def test_a_flood_that_pulses_is_one_incident():
    assert only_incident(Traffic().syn_flood(20_000).syn_flood(20_000, at=60)).packets == 40_000


def test_two_floods_at_once_are_one_incident_that_tells_of_both():
    flood = only_incident(udp_flood(Traffic().syn_flood(20_000), at=0.5))
    assert (flood.kind, flood.packets, flood.target_port) == ("syn_flood", 30_000, 80)
    assert flood.explanation.startswith("20,000 TCP packets")
    assert f"Also, 10,000 UDP packets from {CLIENT} reached {SERVER} port 4000" in flood.explanation


def test_a_failure_after_a_flood_does_not_prolong_it():
    flood = only_incident(Traffic().syn_flood(20_000).dialogue("> S", CLIENT, at=30))
    assert seconds(flood.last_seen) < 3


@pytest.mark.parametrize(
    ("kind", "packet", "varied"),
    [
        ("udp_flood", ip(ATTACKER, SERVER, udp(5000, 9999, 512)), {"src_port": "random"}),
        ("icmp_flood", ip(ATTACKER, SERVER, icmp(8, payload=56)), {}),
        ("ack_flood", ip(ATTACKER, SERVER, tcp(1, 80, "A")), {"src_port": "random", "seq": "random"}),
        (
            "amplification",
            ip(ATTACKER, SERVER, udp(123, 1, 440)),
            {"src": "32.0.0.0/20", "dst_port": "random"},
        ),
        ("fragment_flood", ip(ATTACKER, SERVER, udp(1, 2, 1000), offset=1480), {"ident": range(20_000)}),
    ],
)
def test_floods_are_named_within_a_second(kind, packet, varied):
    flood = only_incident(Traffic().flood(packet, 20_000, **varied))
    assert (flood.kind, flood.target, flood.priority) == (kind, SERVER, "high")
    assert flood.packets == pytest.approx(20_000, rel=0.01)
    assert seconds(flood.opened_at) < 1


def test_a_victims_replies_do_not_make_it_an_attacker():
    traffic = Traffic()
    for number in range(3000):
        reflector = f"32.1.{number % 20}.{number % 250}"
        traffic.add(ip(reflector, SERVER, tcp(443, 2000 + number, "SA", seq=number)), gap=0.0005)
        traffic.add(ip(SERVER, reflector, tcp(2000 + number, 443, "R")), gap=0.0001)
    assert only_incident(traffic).target == SERVER


def test_slow_http_is_reported_while_its_connections_are_open():
    traffic = Traffic()
    trickle = f"{HANDSHAKE}, > PA 200, < A" + ", wait 10, > PA 20, < A" * 6
    for number in range(300):
        traffic.dialogue(trickle, ATTACKER, at=number / 100)
    attack = only_incident(traffic)
    assert (attack.kind, attack.attacker, attack.connections) == ("slow_http", ATTACKER, 300)
    assert seconds(attack.opened_at) < 20
    assert attack.proven


@pytest.mark.parametrize(
    "packets",
    [
        [ip(SERVER, SERVER, tcp(139, 139, "S"))],
        [ip(ATTACKER, SERVER, udp(1, 2, 28), more=True), ip(ATTACKER, SERVER, udp(1, 2), offset=24)],
        [ip(ATTACKER, SERVER, icmp(8, payload=1000), offset=65_000)],
    ],
    ids=["land", "teardrop", "ping of death"],
)
def test_one_malformed_packet_is_enough(packets):
    incident = only_incident(Traffic().add(*packets))
    assert (incident.kind, incident.target, incident.priority) == ("malformed", SERVER, "medium")


def test_ordinary_traffic_raises_nothing():
    traffic = Traffic()
    for number in range(3000):
        traffic.dialogue(PAGE_LOAD, f"192.0.2.{number % 200}", at=number / 1000)
    traffic.add(*fragments(CLIENT, SERVER, udp(4000, 2049, 8000), 1480))
    assert traffic.replay(HOME).incidents == []


def test_an_incidents_ports_and_examples_are_of_real_connections():
    traffic = Traffic()
    for number in range(600):
        traffic.dialogue(
            "> S, < RA", ATTACKER, f"198.51.100.{1 + number % 3}", 1000 + number, at=number / 100
        )
    scan = only_incident(traffic)
    real = {(row["orig_h"], int(row["orig_p"]), row["resp_h"], int(row["resp_p"])) for row in traffic.rows()}
    examples = [(each.src_ip, each.src_port, each.dest_ip, each.dest_port) for each in scan.examples]
    assert len(set(examples)) == 3 and set(examples) <= real
    assert (scan.attacker, scan.attacker_port, scan.target, scan.target_port) == examples[0]
    assert scan.details == {"misses": 600, "refused_share": 1.0}
