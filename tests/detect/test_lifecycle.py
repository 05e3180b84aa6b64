"""How an incident opens, grows, escalates and closes, and whom it wakes."""

from ipaddress import ip_network

import pytest
from scapy.utils import RawPcapReader

from cloudidsd.incidents.incident import Change
from cloudidsd.incidents.site import Site, Suppression
from cloudidsd.pipeline import Pipeline
from cloudidsd.units import SECOND
from tests.traffic import (
    ATTACKER,
    GOODBYE,
    HANDSHAKE,
    PAGE_LOAD,
    SERVER,
    START,
    Traffic,
    default_bundle,
    ip,
    udp,
)

OURS, THEIRS = (ip_network(SERVER),), (ip_network(ATTACKER),)
SSH_OPENING = (
    f"{HANDSHAKE}, < PA 41, > PA 23, < PA 1080, > PA 950, < PA 210, > PA 68, < PA 52, > PA 68, < PA 52"
)
WRONG_PASSWORD = "> PA 84, wait 2, < PA 52"
FAILED_LOGIN = f"{SSH_OPENING}, {WRONG_PASSWORD}, {WRONG_PASSWORD}, {WRONG_PASSWORD}, {GOODBYE}"


def updates_of(traffic, site=None, **options):
    pipeline = Pipeline(default_bundle(), site, **options)
    updates = [update for frames in traffic.frames() for update in pipeline.feed(frames).updates]
    return [*updates, *pipeline.finish().updates], pipeline.statistics()


def announced(traffic, site=None):
    return [update for update in updates_of(traffic, site)[0] if update.change != Change.GREW]


def guessing():
    traffic = Traffic()
    for number in range(20):
        traffic.dialogue(FAILED_LOGIN, ATTACKER, port=22, at=2 * number)
    return traffic


@pytest.mark.parametrize(
    ("site", "direction", "priority"),
    [
        (Site(), "unknown", "low"),
        (Site(OURS), "inbound", "low"),
        (Site(THEIRS), "outbound", "high"),
        (Site(OURS + THEIRS), "internal", "high"),
        (Site(OURS + THEIRS, proxies=THEIRS), "internal", "low"),
        (Site((ip_network("10.0.0.0/8"),)), "external", "low"),
    ],
)
def test_the_site_sets_direction_and_priority_and_nothing_else(site, direction, priority):
    (scan,) = Traffic().scan(range(1, 501)).replay(site).incidents
    assert (scan.direction, scan.priority, scan.via_proxy) == (direction, priority, bool(site.proxies))
    assert (scan.kind, scan.ports) == ("port_scan", 500)


def test_failed_guessing_stays_low():
    opened, closed = announced(guessing(), Site(OURS))
    assert (opened.change, closed.change) == (Change.OPENED, Change.CLOSED)
    assert (closed.incident.kind, closed.incident.priority) == ("brute_force", "low")
    assert closed.incident.connections == 20
    assert closed.incident.proven


@pytest.mark.parametrize(
    ("afterwards", "got_in"),
    [
        (f"> PA 84, < PA 36, > PA 120, < PA 60000, > A, {GOODBYE}", True),
        ("> PA 84, < PA 36" + ", wait 20, > PA 52, < PA 200" * 6, True),
        (f"wait 120, {GOODBYE}", False),
    ],
    ids=["large", "long", "left at the prompt"],
)
def test_a_guesser_who_gets_in_escalates(afterwards, got_in):
    updates = announced(guessing().dialogue(f"{SSH_OPENING}, {afterwards}", ATTACKER, port=22), Site(OURS))
    assert [update.change for update in updates[1:-1]] == [Change.ESCALATED] * got_in
    assert len({update.incident.id for update in updates}) == 1
    assert updates[-1].incident.priority == ("high" if got_in else "low")


def test_an_attacker_who_returns_gets_a_new_incident_with_new_counts():
    traffic = Traffic().scan(range(1, 501), at=0).scan(range(2001, 2301), at=3600)
    first, second = traffic.replay().incidents
    assert first.id != second.id
    assert (first.ports, second.ports) == (500, 300)
    assert first.updated_at < second.first_seen


def test_one_failure_after_a_scan_is_no_new_scan():
    assert len(Traffic().scan(range(1, 501), at=0).scan([7000], at=3600).replay().incidents) == 1


def test_suppressed_incidents_are_counted_and_not_announced():
    traffic = Traffic().scan(range(1, 501)).syn_flood(at=20)
    updates, statistics = updates_of(
        traffic, Site(suppressions=(Suppression(attacker=THEIRS[0], kind="port_scan"),))
    )
    assert {update.incident.kind for update in updates} == {"syn_flood"}
    assert (statistics.suppressed, sum(statistics.incidents.values())) == (1, 1)
    assert not any(statistics.open_incidents.values())


def test_an_attack_that_outlasts_its_silence_is_announced():
    silence = Suppression(kind="syn_flood", until=START + 5 * SECOND)
    opened, _ = announced(Traffic().syn_flood(20_000, rate=2000), Site(suppressions=(silence,)))
    assert opened.incident.opened_at >= silence.until


def test_evidence_has_the_attacks_headers_and_no_payload(tmp_path):
    traffic = Traffic().flood(ip(ATTACKER, SERVER, udp(5000, 9999, b"secret" * 80)), 5000, src_port="random")
    traffic.dialogue(PAGE_LOAD, at=0)
    updates, _ = updates_of(traffic, keep_evidence=True)
    path = tmp_path / "evidence.pcap"
    path.write_bytes([update.evidence for update in updates if update.evidence][-1])
    with RawPcapReader(str(path)) as reader:
        packets = [(len(data), data[9], about.wirelen) for data, about in reader]
    assert packets == [(28, 17, 508)] * 100


def updates_after_dismissal(site_for):
    """A flood of 10 s, and the site that the operator makes of its incident after 3 s."""
    pipeline, updates = Pipeline(default_bundle()), []
    for second, frames in enumerate(Traffic().syn_flood(20_000, rate=2000).frames(2000)):
        if second == 3:
            pipeline.reconfigure(default_bundle(), site_for(updates[0].incident))
        updates += pipeline.feed(frames).updates
    still_open = sum(pipeline.statistics().open_incidents.values())
    return [update for update in updates if update.change != Change.GREW], still_open


@pytest.mark.parametrize(
    "site_for",
    [
        lambda incident: Site(false_alarms=frozenset({incident.id})),
        lambda incident: Site(suppressions=(Suppression(kind=incident.kind),)),
    ],
    ids=["marked false", "silenced"],
)
def test_a_dismissed_incident_ends_at_once_and_stays_silent(site_for):
    (opened, closed), still_open = updates_after_dismissal(site_for)
    assert (closed.change, closed.incident.id, still_open) == (Change.CLOSED, opened.incident.id, 0)
    assert closed.incident.updated_at < START + 4 * SECOND


def test_an_attack_that_goes_on_after_it_was_closed_is_a_new_incident():
    (first, closed, second), _ = updates_after_dismissal(lambda each: Site(closed=frozenset({each.id})))
    assert (closed.change, second.change) == (Change.CLOSED, Change.OPENED)
    assert first.incident.id == closed.incident.id != second.incident.id


def test_an_attack_that_outlasts_the_silence_that_ended_it_gets_a_new_id():
    silence = Suppression(kind="syn_flood", until=START + 6 * SECOND)
    (first, _, second), _ = updates_after_dismissal(lambda _: Site(suppressions=(silence,)))
    assert (second.change, second.incident.state) == (Change.OPENED, "open")
    assert first.incident.id != second.incident.id


def test_an_escalation_is_counted_under_its_new_priority():
    traffic = guessing().dialogue(f"{SSH_OPENING}, > PA 84, < PA 60000, > A, {GOODBYE}", ATTACKER, port=22)
    _, statistics = updates_of(traffic, Site(OURS))
    assert {key: count for key, count in statistics.escalations.items() if count} == {
        ("brute_force", "high"): 1
    }
