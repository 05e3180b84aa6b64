"""A fleet's log from the first release opens whole, on SQLite and on PostgreSQL."""

from contextlib import ExitStack

import pytest

from cloudidsd.fleet import roster
from cloudidsd.fleet.correlator import PATIENCE, Correlator
from cloudidsd.fleet.ledger import Ledger, Setup
from cloudidsd.fleet.schema import FLEET_TABLES, VERSION_TABLE
from cloudidsd.fleet.settings import CollectSettings
from cloudidsd.incidents.incident import Change
from cloudidsd.storage.database import schema_version
from cloudidsd.storage.incidents import CentralLog
from cloudidsd.storage.layout import StateDirectory
from cloudidsd.units import DAY, SECOND
from tests.conftest import ROOT
from tests.findings import START
from tests.fleet.test_ledger import SCANNER, report
from tests.released.entries import assert_holds


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=[pytest.mark.fleet, pytest.mark.network])])
def upgraded(request, released, released_contents):
    """Today's ledger on that log, and the entries that the release stored."""
    with ExitStack() as cleanup:
        url, state = "", StateDirectory(released / "fleet")
        if request.param == "postgres":
            server = request.getfixturevalue("postgres")
            url, state = server.new_database(), None
            dump = (ROOT / "tests/released/757f136-fleet.sql").read_text()
            server.host.run("psql", "--no-psqlrc", "--set", "ON_ERROR_STOP=1", url, input=dump)
            cleanup.enter_context(server.host.enter())
        yield Ledger(Setup(CollectSettings(database=url), state), cleanup), released_contents[request.param]


def test_the_tables_migrate_and_lose_nothing(upgraded):
    ledger, entries = upgraded
    with ledger.database() as database:
        assert schema_version(database, FLEET_TABLES, VERSION_TABLE) == len(FLEET_TABLES) >= 2
        assert_holds(CentralLog(database), entries)
        assert sorted(each.name for each in roster.members(database)) == ["vm1", "vm2", "vm3"]
        days = {at // DAY for (at,) in database.execute("SELECT stored_at FROM incidents")}
        assert {day for (day,) in database.execute("SELECT day FROM days")} == days


def test_old_sightings_still_count_and_the_fleet_incident_closes(upgraded):
    ledger, entries = upgraded
    (old,) = (incident for incident, sensor, *_ in entries if sensor == "fleet")

    def correlate(now):
        with ledger.database() as database, database.transaction():
            return Correlator(database, CollectSettings(), (), now).run()

    ledger.store([report(3, at=START + 2 * SECOND, source="203.0.113.77")])
    (new,) = correlate(old["updated_at"])
    assert (new.change, new.incident.attacker, new.incident.targets) == (Change.OPENED, "203.0.113.77", 3)
    ended = {each.incident.attacker: each for each in correlate(old["updated_at"] + 2 * PATIENCE)}
    assert (ended[SCANNER].change, ended[SCANNER].incident.id) == (Change.CLOSED, old["id"])
