"""Stories across sensors, on SQLite and on PostgreSQL."""

import time

import pytest

from cloudidsd.fleet.ledger import _survey
from cloudidsd.fleet.stories import FleetTeller
from cloudidsd.incidents.incident import Change, Direction
from cloudidsd.sinks.nats.messages import Envelope
from cloudidsd.units import HOUR
from tests.fleet.test_ledger import entries
from tests.intrusion import HIGH, INTRUDER, LOW, OTHER_VM, STRANGER, VM, Sensor, attack, sign
from tests.recording.test_stories import known_kinds  # noqa: F401


@pytest.fixture
def at():
    return {"start": time.time_ns() - HOUR}


def collect(ledger, **sensors):
    """Everything again each time, as after a lost acknowledgement."""
    ledger.store([(n, Envelope(incidents=[u.incident])) for n, each in sensors.items() for u in each.updates])
    with ledger.database() as database, database.transaction():
        return [(each.change, each.incident.id) for each in FleetTeller(database, time.time_ns()).run()]


def stories(ledger, *incidents):
    found = {each.incident.id: each.incident.link for each in entries(ledger)}
    return [found[each.id] and found[each.id].story for each in incidents]


def test_a_story_follows_the_intruder_to_the_next_host(make_ledger, at):
    ledger, entry = make_ledger(), attack("brute_force", got_in=True, **at)
    sweep = attack("host_sweep", 5, VM, OTHER_VM, direction=Direction.OUTBOUND, priority=HIGH, **at)
    move, noise = (
        attack("brute_force", 9, VM, OTHER_VM, got_in=True, **at),
        attack("port_scan", 1, STRANGER, **at),
    )
    web, db = Sensor().open(entry, noise, sweep), Sensor().open(move)
    assert collect(ledger, web=web, db=db) == []  # each sensor has paged for its own
    upload = sign("uploads", 20, OTHER_VM, "192.0.2.99", **at)
    probe = attack("port_scan", 21, INTRUDER, "10.0.1.12", **at)
    assert collect(ledger, web=web, db=db.close(move).open(upload), mail=Sensor().open(probe)) == []
    assert stories(ledger, entry, sweep, move, upload, probe, noise) == [entry.id] * 5 + [None]


def test_the_collector_raises_what_no_sensor_could_and_pages_once(make_ledger, at):
    ledger, guess = make_ledger(), attack("brute_force", **at)
    call, listen = (sign(kind, 5, OTHER_VM, INTRUDER, LOW, **at) for kind in ("calls", "listens"))
    web, db = Sensor().open(guess), Sensor().open(call)
    assert collect(ledger, web=web, db=db) == [(Change.ESCALATED, call.id)]
    assert collect(ledger, web=web, db=db.open(listen)) == []
    with ledger.database() as database:
        assert _survey(database).paging == {("db", call.id)}
    assert collect(ledger, web=web.close(guess), db=db.close(call, listen)) == [(Change.CLOSED, call.id)]
    assert collect(ledger, web=web, db=db) == []
    assert stories(ledger, guess, call, listen) == [call.id] * 3
    assert [
        each.incident.explanation.count("has also attacked") for each in entries(ledger, priority=HIGH)
    ] == [1, 1]
