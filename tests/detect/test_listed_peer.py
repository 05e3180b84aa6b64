import json

import pytest
from typer.testing import CliRunner

import cloudidsd
from cloudidsd.cli import app
from tests.traffic import HANDSHAKE, PAGE_LOAD, Traffic, ip, udp
from tests.zeek.logs import HOST, conn, dns, row, write

LISTED = "203.0.113.7"


@pytest.fixture
def listing(tmp_path):
    (path := tmp_path / "feed.txt").write_text("203.0.113.0/24\nevil.example\n")
    return path


@pytest.fixture
def found(tmp_path, listing):
    def found(traffic=None, **logs):
        source = traffic.write(tmp_path / "a.pcap") if traffic else write(tmp_path / "logs", **logs)
        return [each for each in cloudidsd.replay(source, lists=[listing]) if each.kind == "listed_peer"]

    return found


def test_calls_to_a_listed_address_are_one_incident(tmp_path, listing):
    traffic = Traffic().dialogue(PAGE_LOAD, HOST, "198.51.100.1")
    for number in range(3):
        traffic.dialogue(PAGE_LOAD, HOST, LISTED, 443, at=number * 7)
    capture = str(traffic.write(tmp_path / "a.pcap"))
    event = json.loads(CliRunner().invoke(app, ["replay", "--json", "--list", str(listing), capture]).stdout)
    metadata = event["alert"]["metadata"]
    assert (event["src_ip"], event["dest_ip"], event["dest_port"]) == (HOST, LISTED, 443)
    assert (metadata["priority"], metadata["list"], metadata["connections"]) == (
        ["medium"],
        ["feed.txt"],
        ["3"],
    )
    assert cloudidsd.replay(capture) == []


def test_what_was_not_completed_is_no_traffic(found):
    traffic = Traffic().dialogue("> S, < RA", HOST, LISTED).dialogue("> S", HOST, LISTED)
    traffic.dialogue("> S, < RA", LISTED, HOST).dialogue(f"{HANDSHAKE}, < PA 40, > R", LISTED, HOST, 22)
    traffic.add(ip(LISTED, HOST, udp(5000, 123, 48)), ip(HOST, LISTED, udp(123, 5000, 48)))
    assert found(traffic) == []


def test_listed_visitors_are_one_low_incident_outside_stories(found):
    traffic = Traffic()
    for number in range(1, 30):
        traffic.dialogue(PAGE_LOAD, f"203.0.113.{number}", HOST, at=number)
    (incident,) = found(traffic)
    assert (incident.attacker, incident.targets, incident.priority, incident.link) == (HOST, 29, "low", None)


def test_a_login_from_a_listed_address_is_a_sign(found):
    (incident,) = found(ssh=[row(1, src=LISTED, dst=HOST, port=22, auth_success=True, auth_attempts=1)])
    assert (incident.attacker, incident.target, incident.priority) == (HOST, LISTED, "medium")


def test_a_listed_domain_is_low_when_looked_up_and_medium_when_called(found):
    sunk = dns(0, "evil.example", ["0.0.0.0"]), dns(1, "a.evil.example", rcode=3)
    assert found(dns=sunk) == []
    lookups = [dns(2 + n, "cdn.evil.example", ["192.0.2.5"]) for n in range(3)]
    (incident,) = found(dns=lookups)
    assert (incident.priority, incident.details["domain"]) == ("low", "evil.example")
    (incident,) = found(dns=lookups, conn=[conn(6, dst="192.0.2.5")])
    assert (incident.priority, incident.target, incident.target_port) == ("medium", "192.0.2.5", 443)
