import itertools
import random
from ipaddress import ip_address, ip_network

import pytest

from cloudidsd.errors import InputError
from cloudidsd.incidents.incident import Priority, State
from cloudidsd.storage.incidents import open_central_log
from cloudidsd.storage.layout import StateDirectory
from cloudidsd.storage.search import Mark, Search
from tests.findings import SECOND, START, incident, later


@pytest.fixture
def log(tmp_path):
    with open_central_log(StateDirectory(tmp_path), write=True) as log:
        yield log


def test_repeats_and_any_order_end_in_the_latest_state(log):
    first = incident(priority=Priority.LOW)
    grown = later(first, packets=9000)
    escalated = later(grown, priority=Priority.HIGH, state=State.ESCALATED)
    ended = incident(at=START - 3600 * SECOND, state=State.CLOSED)  # the clock was set back
    for sensor, order in enumerate(itertools.permutations([first, grown, escalated, ended, grown])):
        log.store((str(sensor), each) for each in order)
    assert [entry.incident for entry in log.search(Search())] == [ended] * 120


def test_a_mark_outlives_later_updates(log):
    log.store([("a", incident())])
    log.mark(log.find(incident().id), Mark.FALSE, "'); DROP TABLE incidents; --")
    log.store([("a", later(incident(), state=State.CLOSED))])
    entry = log.find(incident().id[:4].upper())
    assert entry.incident.state is State.CLOSED
    assert (entry.mark, entry.note) == (Mark.FALSE, "'); DROP TABLE incidents; --")


def test_an_incident_as_the_first_format_stored_it_still_opens(log):
    """A field that is added to Incident needs a default, or a migration."""
    body = """{"id":"00000000000000a1","state":"closed","kind":"port_scan","priority":"low",
        "direction":"inbound","attacker":"203.0.113.9","target":"192.0.2.10","attacker_port":4,"target_port":2,
        "protocol":6,"first_seen":1,"last_seen":2,"opened_at":2,"updated_at":3,"connections":9,"packets":9,
        "attackers":1,"targets":1,"ports":9,"confidence":0.9,"explanation":"why","drivers":{"count":9.0},
        "answered_ports":[22],"got_in":false,"proven":false,"via_proxy":false,"bundle":"default"}"""
    log.store([("a", incident())])
    log.database.execute("UPDATE incidents SET body = ?", [body])
    assert log.find(incident().id).incident.answered_ports == (22,)


def test_an_unclear_id_is_refused(log):
    log.store([("a", incident(id="ab00000000000001")), ("a", incident(id="ab00000000000002"))])
    log.store([("b", incident(id="ab00000000000002"))])
    for prefix, advice in {
        "ab": "more digits",
        "ab00000000000002": "--sensor",
        "c": "no incident",
        "%": "hex",
    }.items():
        with pytest.raises(InputError, match=advice):
            log.find(prefix)
    assert log.find("ab00000000000002", "b").sensor == "b"


def test_searches_agree_with_a_naive_filter(log, monkeypatch):
    monkeypatch.setattr("cloudidsd.storage.incidents.PAGE_ROWS", 7)
    rng = random.Random(1)
    addresses = ["10.0.0.255", "10.0.1.0", "200.1.1.1", "2001:db8::1", "fe80::1"]
    networks = [None] * 6 + [ip_network(n) for n in ("10.0.0.0/24", "0.0.0.0/0", "2001:db8::/32", "::/0")]
    stored = [
        (
            rng.choice("ab"),
            incident(
                number, at=START + rng.randrange(20) * SECOND, attacker=rng.choice(addresses),
                target=rng.choice(addresses), priority=rng.choice(list(Priority)),
                kind=rng.choice(["port_scan", "syn_flood"]), state=rng.choice(list(State)),
            ),
        )
        for number in range(200)
    ]  # fmt: skip
    log.store(stored)

    def inside(network, *parties):
        return not network or any(ip_address(party) in network for party in parties)

    for _ in range(200):
        search = Search(
            since=START + rng.randrange(10) * SECOND, until=START + rng.randrange(10, 20) * SECOND,
            address=rng.choice(networks), attacker=rng.choice(networks), target=rng.choice(networks),
            kinds=rng.choice([(), ("port_scan",)]), priority=rng.choice(list(Priority)),
            sensors=rng.choice([("a",), ("a", "b")]), only_open=rng.random() < 0.2,
        )  # fmt: skip
        expected = [
            each
            for sensor, each in stored
            if each.last_seen >= search.since and each.first_seen < search.until
            and inside(search.address, each.attacker, each.target)
            and inside(search.attacker, each.attacker) and inside(search.target, each.target)
            and each.kind in (search.kinds or [each.kind]) and each.priority.rank >= search.priority.rank
            and sensor in search.sensors and not (search.only_open and each.state is State.CLOSED)
        ]  # fmt: skip
        expected.sort(key=lambda each: (each.last_seen, each.id), reverse=True)
        limit = rng.choice([None, 7, 10])
        assert [entry.incident for entry in log.search(search, limit)] == expected[:limit]


def test_every_search_is_one_ordered_pass_over_the_search_index(log, monkeypatch):
    plans, execute = [], log.database.execute
    monkeypatch.setattr(
        log.database,
        "execute",
        lambda sql, values: plans.append(execute(f"EXPLAIN QUERY PLAN {sql}", values)) or [],
    )
    everything = {
        "address": ip_network("10.0.0.0/8"),
        "kinds": ("a",),
        "sensors": ("b",),
        "since": 1,
        "until": 2,
    }
    for field, value in (
        everything | {"priority": Priority.HIGH, "only_open": True, "mark": Mark.TRUE}
    ).items():
        list(log.search(Search(**{field: value}), 50))
        [step] = plans.pop()
        assert "incidents_search" in step[-1]
