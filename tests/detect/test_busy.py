"""Busy systems: ordinary work wakes nobody, and hides no attack. No bundle was trained on these seeds."""

from ipaddress import ip_network

import numpy as np
import pytest

from cloudidsd.detect.guessing import watchlist
from cloudidsd.incidents import table
from cloudidsd.incidents.incident import Priority
from cloudidsd.incidents.site import Site
from cloudidsd.replaying import replay_frames
from lab.busy import clips
from lab.busy.failures import FAILURES
from lab.busy.measure import trial
from tests.detect.test_lifecycle import updates_of
from tests.detect.test_twins import STACK_OPTIONS
from tests.traffic import ATTACKER, PAGE_LOAD, SERVER, START, Traffic, default_bundle, ip, tcp, udp

SEED = 900
HOME = Site(home_networks=(ip_network(SERVER),))
RANGE = "198.18.7.0/24"


@pytest.mark.parametrize("failure", FAILURES)
def test_an_ordinary_failure_is_at_most_low(failure):
    found = trial(clips.failing(failure, SEED), default_bundle())
    assert found.packets > 10
    assert [each.explanation for each, _ in found.false if each.priority is not Priority.LOW] == []


@pytest.mark.parametrize(
    ("attack", "background"),
    [
        ("syn_scan.outbound", "gateway"),
        ("worm.outbound", "gateway"),
        ("udp_scan.outbound", "control_host"),
        ("reflection_one_port", "quiet"),
        ("icmp_flood", "push_server"),
        ("carpet_flood", "web_server"),
        ("subnet_guessing", "quiet"),
        ("botnet_guessing", "web_server"),
        ("hourly_guessing", "gateway"),
        ("ssh_guessing.outbound", "control_host"),
        ("syn_trickle", "internet_host"),
        ("reflection", "dns_server"),
        ("udp_stream_flood", "dns_server"),
        ("empty_connections", "gateway"),
        ("slow_request.outbound", "web_server"),
        ("udp_sweep.outbound", "peer_node"),
    ],
)
def test_an_attack_is_one_incident_with_its_own_parties_and_count(attack, background):
    (outcome,) = trial(clips.mixed(attack, background, SEED, packets=50_000), default_bundle()).outcomes
    assert (outcome.fault, outcome.has_priority) == ("", True)


@pytest.mark.parametrize("open_incidents", [4, table.MAX_OPEN])
def test_every_break_in_of_a_crowd_is_high(open_incidents, monkeypatch):
    monkeypatch.setattr(table, "MAX_OPEN", open_incidents)
    found = trial(clips.crowded(SEED, guessers=150, break_ins=6), default_bundle())
    assert [outcome.has_priority for outcome in found.outcomes] == [True] * 6
    assert found.false == []


def test_guessers_that_are_forgotten_are_counted(monkeypatch):
    monkeypatch.setattr(watchlist, "MAX_GUESSERS", 5)
    counters = replay_frames(clips.crowded(SEED, 40, 1).frames(), default_bundle(), HOME).statistics
    assert counters.shed["guessers"] > 20
    assert counters.table_use["guessers"] == 1


def test_a_scan_takes_in_none_of_its_sources_other_work():
    traffic = Traffic()
    for number in range(600):
        traffic.dialogue(PAGE_LOAD, SERVER, f"192.0.2.{1 + number % 200}", 443, at=number / 20)
        traffic.dialogue("> S, < RA", SERVER, "192.0.2.250", 5432, at=number / 20 + 0.01)
    traffic.scan(range(1, 401), SERVER, ATTACKER, at=20, rate=200, open_ports={22})
    (scan,) = traffic.replay(HOME).incidents
    assert (scan.kind, scan.target, scan.targets, scan.answered_ports) == ("port_scan", ATTACKER, 1, (22,))
    assert (scan.connections, scan.ports) == (400, 400)
    assert (scan.first_seen - START) / 1e9 == pytest.approx(20, abs=0.1)


@pytest.mark.parametrize(("first_port", "priority"), [(20_000, "low"), (1, "high")])
def test_a_programs_slow_tries_at_one_host_page_only_if_they_reach_known_ports(first_port, priority):
    traffic = Traffic()
    for number in range(300):
        options = {"at": number / 20, "syn_options": STACK_OPTIONS}
        traffic.dialogue("> S, < RA", SERVER, ATTACKER, first_port + number, **options)
    assert [each.priority for each in traffic.replay(HOME).incidents] == [priority]


def test_a_scan_that_begins_like_a_mishap_pages_as_soon_as_it_is_none():
    ports = [*range(20_000, 20_060), *range(1, 500)]
    updates, _ = updates_of(
        Traffic().scan(ports, SERVER, ATTACKER, rate=300, syn_options=STACK_OPTIONS), HOME
    )
    low, high = (update.incident for update in updates[:2])
    assert (low.priority, high.priority) == ("low", "high")
    assert high.updated_at - low.updated_at < 0.3e9


@pytest.mark.parametrize(
    ("ports", "rate", "priority"), [("random", 400, "low"), ("random", 4000, "high"), (80, 400, "high")]
)
def test_a_crowds_syns_at_any_port_page_only_at_a_harmful_rate(ports, rate, priority):
    ports = {"dst_port": ports} if ports == "random" else {}
    incidents = Traffic().syn_flood(10 * rate, rate=rate, **ports).replay(HOME).incidents
    assert [each.priority for each in incidents] == [priority]


def test_a_flood_over_a_range_names_the_range():
    reply = ip(ATTACKER, SERVER, udp(123, 40_000, 468))
    traffic = Traffic().flood(reply, 20_000, rate=5000, src="32.0.0.0/3", dst=RANGE, dst_port="random")
    (flood,) = traffic.replay(Site(home_networks=(ip_network(RANGE),))).incidents
    assert (flood.kind, flood.packets, flood.details["target_network"]) == ("amplification", 20_000, RANGE)
    assert RANGE in flood.explanation


@pytest.mark.parametrize("probes_a_second", [1, 5])
def test_the_stray_probes_at_every_address_of_a_range_are_no_flood(probes_a_second):
    rate = 254 * probes_a_second
    probe, ports = (
        ip(ATTACKER, SERVER, tcp(1, 23, "S")),
        np.random.default_rng(0).integers(1, 65_536, 30 * rate),
    )
    ports[::3] = np.resize([23, 22, 80, 445, 3389, 443, 8080], len(ports[::3]))
    fields = {"src": "32.0.0.0/3", "dst": RANGE, "src_port": "random", "dst_port": ports}
    found = Traffic().flood(probe, len(ports), rate=rate, **fields).replay()
    assert [each.explanation for each in found.incidents] == []
