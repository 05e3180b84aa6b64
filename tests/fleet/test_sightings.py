"""From packets at several sensors to a fleet incident, or to none."""

from contextlib import closing
from ipaddress import ip_network

import pytest

from cloudidsd.fleet import sightings as module
from cloudidsd.fleet.correlator import Correlator, note_sightings
from cloudidsd.fleet.schema import FLEET_TABLES, VERSION_TABLE
from cloudidsd.fleet.settings import CollectSettings
from cloudidsd.fleet.sightings import SightingTable
from cloudidsd.incidents.incident import Priority
from cloudidsd.incidents.site import Site, Suppression
from cloudidsd.pipeline import Pipeline
from cloudidsd.storage.database import migrate
from cloudidsd.storage.schema import CENTRAL_LOG
from cloudidsd.storage.sqlite import Sqlite
from cloudidsd.units import SECOND
from tests.traffic import ATTACKER, CLIENT, PAGE_LOAD, Traffic, default_bundle, icmp, ip, tcp, udp

SETTLE, REPORT = 120 * SECOND, 10 * SECOND
MSS = b"\x02\x04\x05\xb4"


def watch(traffic, host, table=None, **site):
    """A sensor's sightings, with the time of each report, and its own incidents."""
    site = Site(**{"home_networks": (ip_network(host),), **site})
    neighbour = "2001:db8::77" if ":" in host else "192.0.2.77"
    for second in range(0, int(traffic.now) + 200, 5):
        traffic.dialogue(PAGE_LOAD, neighbour, host, 443, at=second)
    pipeline = Pipeline(default_bundle(), site=site, max_connections=4096)
    table, reports, updates, due = SightingTable() if table is None else table, [], [], 0
    for frames in traffic.frames(10 if len(traffic.whole().index) < 5000 else 500):
        findings, now = pipeline.feed(frames), int(frames.index["time"][-1])
        updates += findings.updates
        table.observe(findings, site.home_networks)
        if now >= due:
            reports += [(now, each) for each in table.take(site, now, SETTLE, 1000)]
            due = now + REPORT
    return reports, updates


@pytest.fixture
def fleet(tmp_path):
    def run(scene, hosts=3, prefix="198.51.100.", **site):
        """Plays `scene(traffic, host)` at each host, and correlates after every report."""
        reports = []
        for number in range(1, hosts + 1):
            traffic, host = Traffic(), f"{prefix}{number}"
            scene(traffic, host)
            sightings, own = watch(traffic, host, **site)
            assert own == []
            reports += [(f"vm{number}", time, each) for time, each in sightings]
        with closing(Sqlite(tmp_path / "log.db", CENTRAL_LOG, write=True)) as database:
            migrate(database, FLEET_TABLES, VERSION_TABLE)
            found = []
            for report in sorted(reports, key=lambda report: report[1]):
                note_sightings(database, [report], report[1])
                found += Correlator(database, CollectSettings(), (), report[1]).run()
        return [update.incident for update in found]

    return run


def knock(traffic, host, port, at, source=CLIENT):
    """A real stack's SYN, refused."""
    own = 30_000 + len(traffic._singles)
    syn, reset = tcp(own, port, "S", seq=5, options=MSS), tcp(port, own, "RA", ack=6)
    traffic.add(ip(source, host, syn), ip(host, source, reset), at=at)


def light_scan(traffic, host):
    attacker = "2001:db8:bad::1" if ":" in host else ATTACKER
    traffic.scan([21, 22, 23, 445, 3389], attacker, host, at=3, open_ports=[22])


@pytest.mark.parametrize("prefix", ["198.51.100.", "2001:db8::"])
def test_five_ports_on_each_of_three_hosts_make_one_scan(fleet, prefix):
    (incident,) = fleet(light_scan, prefix=prefix)
    assert (incident.kind, incident.targets, incident.ports, incident.connections) == ("port_scan", 3, 5, 15)
    assert incident.priority is Priority.LOW and not incident.proven
    assert (
        "15 failed TCP probes on 3 hosts" in incident.explanation and "vm1, vm2, vm3" in incident.explanation
    )


def test_one_port_on_twelve_hosts_is_a_sweep(fleet):
    (incident,) = fleet(lambda traffic, host: knock(traffic, host, 6379, 3, ATTACKER), hosts=12)
    assert (incident.kind, incident.attacker, incident.targets, incident.target_port) == (
        *("host_sweep", ATTACKER, 12, 6379),
    )


def test_a_scanner_may_repeat_an_unanswered_probe(fleet):
    def scene(traffic, host):
        for number, port in enumerate([21, 23, 445, 3389] * 2):
            traffic.add(ip(ATTACKER, host, tcp(50_000 + number, port, "S", options=MSS)), at=3 + number / 4)

    assert len(fleet(scene)) == 1


def test_our_own_host_scanning_is_urgent(fleet):
    (incident,) = fleet(light_scan, home_networks=(ip_network("198.51.100.0/24"), ip_network(ATTACKER)))
    assert incident.priority is Priority.HIGH


PORTS = (5432, 6379, 9100, 9200)


def retrying(gap):
    def scene(traffic, host):
        for attempt in range(3):
            for port in PORTS:
                knock(traffic, host, port, 3 + attempt * gap + PORTS.index(port) / 100)

    return scene


def one_try_at_services_that_were_up(traffic, host):
    for number, port in enumerate(PORTS):
        traffic.dialogue(PAGE_LOAD, "192.0.2.99", host, port, at=number)
        knock(traffic, host, port, 600 + number)


def waiting_for_an_answer(traffic, host):
    for port in PORTS:
        for second in (0, 1, 3, 7, 15, 31, 63):
            traffic.add(ip(CLIENT, host, tcp(40_000, port, "S", options=MSS)), at=3 + second)


def traceroute(traffic, host):
    for number in range(6):
        probe = ip(CLIENT, host, udp(40_000 + number, 33_450 + number, 32))
        traffic.add(probe, ip(host, CLIENT, icmp(3, 3, probe[:28])), at=3 + number / 5)


def stale_connections(traffic, host):
    for number in range(5):
        traffic.dialogue("> PA 40, < R", CLIENT, host, 41_000 + number, at=3 + number)


def containers_with_one_address_calling_out(traffic, host):
    for number, port in enumerate(PORTS):
        knock(traffic, host.replace("198.51.100", "203.0.113"), port, 3 + number, "172.17.0.2")


def metrics_sent_one_way(traffic, host):
    for second in range(0, 100, 10):
        traffic.add(*(ip(CLIENT, host, udp(40_000, port, 80)) for port in PORTS), at=second)


@pytest.mark.parametrize(
    "scene",
    [
        *(pytest.param(retrying(gap), id=f"retrying every {gap} s") for gap in (1, 15, 60, 100)),
        one_try_at_services_that_were_up,
        waiting_for_an_answer,
        traceroute,
        stale_connections,
        containers_with_one_address_calling_out,
        metrics_sent_one_way,
    ],
)
def test_ordinary_failures_on_several_hosts_make_no_incident(fleet, scene):
    assert fleet(scene, hosts=4) == []


def test_a_suppression_on_the_sensors_holds_for_the_fleet(fleet):
    assert (
        fleet(light_scan, suppressions=(Suppression(attacker=ip_network(ATTACKER), kind="port_scan"),)) == []
    )


def test_a_scan_that_alerts_here_is_not_reported_as_a_light_one():
    traffic, host = Traffic(), "198.51.100.1"
    light_scan(traffic, host)
    reports, own = watch(traffic.scan(range(1000, 2000), ATTACKER, host, at=5), host)
    assert own and reports == []


def test_a_forged_flood_is_not_reported_and_does_not_flush_a_scanner():
    traffic, host, table = Traffic(), "198.51.100.1", SightingTable()
    light_scan(traffic, host)
    reports, own = watch(traffic.syn_flood(100_000, host, at=10, rate=5000), host, table)
    assert own and len(table) < 10 and ATTACKER in {each.source for _, each in reports}


def test_a_forged_trickle_stays_within_the_table(monkeypatch):
    monkeypatch.setattr(module, "MAX_SOURCES", 50)
    table = SightingTable()
    reports, _ = watch(Traffic().syn_flood(200, "198.51.100.1", rate=2), "198.51.100.1", table)
    assert len(table) == len(reports) == 50 and table.shed == 150


def test_a_balancer_that_checks_with_half_open_connections_is_no_scanner(fleet):
    def checks(traffic, host):
        for at in range(0, 300, 5):
            traffic.scan([22, 80, 443, 3306, 8080], CLIENT, host, at=at, open_ports=range(9000))

    assert fleet(checks) == []
