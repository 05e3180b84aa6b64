"""The collector's work in the log. Every test runs on SQLite and on PostgreSQL."""

import random
import time
from ipaddress import ip_network

import msgspec
import pytest

from cloudidsd.fleet import roster
from cloudidsd.fleet.correlator import PATIENCE, REDRAW, WINDOW, Correlator
from cloudidsd.fleet.settings import CollectSettings
from cloudidsd.incidents.incident import Change, Direction, Priority, State
from cloudidsd.incidents.site import Suppression
from cloudidsd.sinks.nats.messages import Envelope, Heartbeat, Sighting
from cloudidsd.storage.incidents import CentralLog
from cloudidsd.storage.search import Mark, Search
from cloudidsd.storage.silences import add_silence
from cloudidsd.units import HOUR, SECOND
from cloudidsd.views.report import Source, render_report
from tests.findings import START, closed, incident

SCANNER = "203.0.113.66"


def report(number, misses=4, at=START, **fields):
    usual = {"source": SCANNER, "protocol": 6, "hosts": 1, "connections": misses, "packets": misses}
    usual |= {"first_seen": at, "last_seen": at, "target": f"192.0.2.{number}", "source_port": 40_000}
    sighting = Sighting(**usual | {"ports": (22,), "direction": Direction.INBOUND, "misses": misses} | fields)
    return f"vm{number}", Envelope(sightings=[sighting], heartbeat=Heartbeat(time=at, interval=10))


def entries(ledger, **search):
    with ledger.database() as database:
        return list(CentralLog(database).search(Search(**search)))


def correlate(ledger, after=0):
    with ledger.database() as database, database.transaction():
        return Correlator(database, CollectSettings(), (), time.time_ns() + after).run()


def test_any_order_and_any_repeats_give_the_same_log(make_ledger):
    ledger = make_ledger()
    lives = [(f"vm{number % 3}", incident(number // 2)) for number in range(60)]
    states = [(sensor, each) for sensor, first in lives for each in (first, closed(first).incident)] * 3
    random.Random(0).shuffle(states)
    for start in range(0, len(states), 50):
        ledger.store([(sensor, Envelope(incidents=[each])) for sensor, each in states[start : start + 50]])
    stored = entries(ledger)
    assert sorted((each.sensor, each.incident.id) for each in stored) == sorted((s, i.id) for s, i in lives)
    assert {each.incident.state for each in stored} == {State.CLOSED}


def test_triage_works_across_sensors(make_ledger):
    ledger = make_ledger()
    hostile = incident(2, attacker="2001:db8::9", explanation="100% <script> ? \0")
    ledger.store([("vm1", Envelope(incidents=[incident(1)])), ("vm2", Envelope(incidents=[hostile]))])
    assert [each.incident for each in entries(ledger, attacker=ip_network("2001:db8::/32"))] == [hostile]
    with ledger.database() as database:
        log = CentralLog(database)
        log.mark(log.find(hostile.id[:6]), Mark.FALSE, "50% sure?")
        log.mark(log.find(hostile.id, "vm2"), Mark.TRUE)
        assert log.find(hostile.id)[2:4] == (Mark.TRUE, "50% sure?")
        assert len(log.changed_since(0, Search())) == 2
        page = render_report(log, Search(), Source(), 10)
    assert "vm1" in page and "vm2" in page and "100% &lt;script&gt;" in page


def test_a_fleet_incident_opens_once_grows_escalates_and_closes(make_ledger):
    ledger, first = make_ledger(), [report(1), report(2), report(3)]
    ledger.store(first[:2] * 3)
    assert correlate(ledger) == []
    ledger.store(first)
    (opened,) = correlate(ledger)
    ledger.store(first)
    assert correlate(ledger, 2 * REDRAW) == []

    ledger.store([report(4, direction=Direction.INTERNAL)])
    (grown,) = correlate(ledger, 2 * REDRAW)
    assert (opened.change, grown.change) == (Change.OPENED, Change.ESCALATED)
    assert (grown.incident.targets, grown.incident.priority) == (4, Priority.HIGH)
    (ended,) = correlate(ledger, 2 * PATIENCE)
    ledger.store(first)
    assert correlate(ledger, 2 * PATIENCE) == []
    ((stored, sensor, *_),) = entries(ledger)
    assert (stored, stored.state, stored.id, sensor) == (
        ended.incident,
        State.CLOSED,
        opened.incident.id,
        "fleet",
    )


@pytest.mark.parametrize(
    "reports",
    [
        pytest.param([report(1, 11), report(2, 11)], id="two sensors"),
        pytest.param([report(number, 3) for number in range(3)], id="nine probes"),
        pytest.param([report(number, target="192.0.2.1") for number in range(3)], id="one host, mirrored"),
        pytest.param([report(number, at=START + number * WINDOW) for number in range(3)], id="hours apart"),
        pytest.param([report(1, 0, START + 1), report(1), report(2), report(3)], id="withdrawn"),
    ],
)
def test_too_little_makes_no_incident(make_ledger, reports):
    (ledger := make_ledger()).store(reports)
    assert correlate(ledger) == []


def test_a_scan_that_one_sensor_saw_whole_is_not_told_twice(make_ledger):
    whole = incident(kind="host_sweep", attacker=SCANNER, targets=40)
    (ledger := make_ledger()).store([("own", Envelope(incidents=[whole])), *map(report, range(3))])
    assert correlate(ledger) == []


def test_suppressions_and_silences_cover_fleet_incidents(make_ledger):
    ledger = make_ledger(suppressions=(Suppression(attacker=ip_network("203.0.113.1")),))
    with ledger.database() as database:
        add_silence(database, Suppression(ip_network("203.0.113.2"), until=time.time_ns() + HOUR), "")
    ledger.store([report(number, source=f"203.0.113.{last}") for number in range(3) for last in (1, 2, 3)])
    ledger.do_chores(caught_up=True)
    assert [each.incident.attacker for each in entries(ledger)] == ["203.0.113.3"]
    assert ledger.survey.open_incidents == {("fleet", "low"): 1}


@pytest.mark.parametrize("days_of_use", [100, 3], ids=["old", "the clock has leapt"])
def test_old_incidents_and_sightings_expire(make_ledger, days_of_use):
    ledger = make_ledger()
    ledger.store([report(1), ("vm1", Envelope(incidents=[closed(incident(1)).incident, incident(2)]))])
    with ledger.database() as database:
        for table in ("incidents", "sightings"):
            database.execute(f"UPDATE {table} SET stored_at = 1")
        database.execute_many("INSERT INTO days VALUES (?)", [[day] for day in range(days_of_use)])
        ledger.do_chores(caught_up=True)
        assert database.execute("SELECT * FROM sightings") == []
    kept = [incident(2).id] + [incident(1).id] * (days_of_use < 90)
    assert sorted(each.incident.id for each in entries(ledger)) == sorted(kept)


def test_a_sensor_falls_silent_and_is_forgotten_with_its_incidents_closed(make_ledger):
    ledger, beat = make_ledger(), Heartbeat(time=START, interval=10)
    ledger.store(
        [("vm1", Envelope(incidents=[incident()], heartbeat=beat)), ("vm2", Envelope(heartbeat=beat))]
    )
    ledger.store([("vm2", Envelope(heartbeat=msgspec.structs.replace(beat, time=START + 1, stopping=True)))])
    ledger.store([("vm2", Envelope(heartbeat=beat))])
    with ledger.database() as database:
        first, second = roster.members(database)
        assert [first.state(first.heard_at + seconds * SECOND) for seconds in (35, 45)] == ["up", "silent"]
        assert second.state(second.heard_at) == "stopped"
        database.execute("UPDATE sensors SET heard_at = 1 WHERE name = 'vm1'")
        ledger._next_farewell = 0
        ledger.do_chores(caught_up=False)
        assert len(roster.members(database)) == 2
        ledger._next_turn = 0
        ledger.do_chores(caught_up=True)
        assert roster.members(database) == [second]
    assert [each.incident.state for each in entries(ledger)] == [State.CLOSED]


def test_a_sensor_whose_clock_was_set_back_is_still_heard(make_ledger):
    with make_ledger().database() as database:
        roster.note_heartbeats(database, {"vm": Heartbeat(time=START, interval=10)}, START)
        roster.note_heartbeats(
            database, {"vm": Heartbeat(time=START - HOUR, interval=10)}, START + 30 * SECOND
        )
        assert roster.members(database)[0].state(START + 60 * SECOND) == "up"
