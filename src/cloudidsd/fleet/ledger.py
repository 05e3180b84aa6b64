"""A collector's work in the central log: storing what arrives, and the chores between."""

import logging
import math
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from cloudidsd.errors import InputError
from cloudidsd.fleet import roster
from cloudidsd.fleet.correlator import WINDOW, Correlator, note_sightings
from cloudidsd.fleet.scans import FLEET
from cloudidsd.fleet.schema import FLEET_TABLES, VERSION_TABLE
from cloudidsd.fleet.settings import CollectSettings
from cloudidsd.fleet.stories import FleetTeller, store_reported
from cloudidsd.incidents.incident import Change, Priority
from cloudidsd.incidents.site import Suppression
from cloudidsd.incidents.tally import LEAST_PAGING, pages_of
from cloudidsd.sinks.nats.messages import Envelope
from cloudidsd.sinks.settings import AlertSettings
from cloudidsd.sinks.worker import DeliveryWorker, draft_alerts, stop_workers
from cloudidsd.storage.calendar import oldest_kept
from cloudidsd.storage.database import Database, migrate
from cloudidsd.storage.evidence import EvidenceFolder
from cloudidsd.storage.incidents import _OPEN_WORTH, PAGE_ROWS, CentralLog
from cloudidsd.storage.layout import StateDirectory
from cloudidsd.storage.outbox import Outbox
from cloudidsd.storage.retention import Retention
from cloudidsd.storage.schema import CENTRAL_LOG
from cloudidsd.storage.settings import StorageSettings
from cloudidsd.storage.silences import active_silences
from cloudidsd.storage.sqlite import PATIENCE_SECONDS, KeptOpen, Sqlite
from cloudidsd.units import DAY, HOUR
from cloudidsd.views.text import printable

log = logging.getLogger(__name__)

TURN_SECONDS, SURVEY_SECONDS, EXPIRY_SECONDS = 1.0, 2.0, 60.0


class Setup(NamedTuple):
    """What a collector takes from the configuration."""

    collect: CollectSettings
    state: StateDirectory | None = None
    """For SQLite."""
    storage: StorageSettings = StorageSettings()
    alerts: AlertSettings = AlertSettings()
    suppressions: tuple[Suppression, ...] = ()


class Survey(NamedTuple):
    """The whole fleet, as the log shows it."""

    sensors: Sequence[roster.Member]
    open_incidents: dict[tuple[str, str], int]
    """By sensor and priority."""
    paging: set[tuple[str, str]]
    """Each sensor with the pages that fire for it."""
    taken_at: int


class Ledger:
    """Every method raises StorageError while the database fails, and connects again at the next call."""

    def __init__(self, setup: Setup, cleanup: ExitStack) -> None:
        self.survey: Survey | None = None
        self.opened = dict.fromkeys(map(str, Priority), 0)
        self._setup = setup
        self._next_turn = self._next_survey = self._next_expiry = -math.inf
        self._next_farewell = time.monotonic() + EXPIRY_SECONDS
        if setup.state:
            cleanup.enter_context(setup.state.locked())
            self._sqlite = KeptOpen(setup.state.central_log, CENTRAL_LOG, PATIENCE_SECONDS)
            self._retention = Retention(EvidenceFolder(setup.state), lambda _: None)
        else:
            from cloudidsd.fleet.postgres import KeptFleetLog

            self._postgres = KeptFleetLog(setup.collect.database, upgrade=True)
        cleanup.callback(self._sqlite.close if setup.state else self._postgres.close)
        fleet = setup.alerts.fleet_sinks()
        self.workers = [
            DeliveryWorker(*sink) for sink in setup.alerts.active_sinks().items() if sink[0] not in fleet
        ]
        for worker in self.workers:
            worker.outbox = Outbox(f"{worker.name}@{socket.gethostname()}")  # collectors share the table
            worker.start()
        cleanup.callback(self._stop_workers)

    def store(self, envelopes: Sequence[tuple[str, Envelope]]) -> None:
        """Takes each with its sensor. All or nothing."""
        now = time.time_ns()
        incidents = [(sensor, each) for sensor, envelope in envelopes for each in envelope.incidents]
        # In one order, so that two collectors with the same rows cannot deadlock.
        incidents.sort(key=lambda pair: (pair[1].id, pair[0]))
        reports = [(sensor, each.heartbeat, each.sightings) for sensor, each in envelopes if each.heartbeat]
        reports.sort(key=lambda report: report[1].time)
        with self.database() as database, database.transaction():
            store_reported(database, incidents)
            sightings = [(sensor, beat.time, each) for sensor, beat, seen in reports for each in seen]
            note_sightings(database, sightings, now)
            roster.note_heartbeats(database, {sensor: beat for sensor, beat, _ in reports}, now)

    def do_chores(self, *, caught_up: bool) -> None:
        """Cheap when nothing is due. Until `caught_up`, a sensor's word may still be in the stream."""
        now = time.monotonic()
        if now < self._next_turn and (self._setup.state or self._postgres.log):
            return
        with self.database() as database:
            has_more = self._take_turn(database)
            if now >= self._next_survey:
                self.survey, self._next_survey = _survey(database), now + SURVEY_SECONDS
            if now >= self._next_expiry and not self._expire(database):
                self._next_expiry = now + EXPIRY_SECONDS
            if isinstance(database, Sqlite):
                self._retention.keep_size(database, self._setup.storage)
            if caught_up and now >= self._next_farewell:
                self._next_farewell = now + EXPIRY_SECONDS
                self._forget_the_gone(database)
        self._next_turn = now if has_more else now + TURN_SECONDS

    @contextmanager
    def database(self) -> Iterator[Database]:
        if self._setup.state:
            with self._sqlite.use() as sqlite:
                migrate(sqlite, FLEET_TABLES, VERSION_TABLE)
                yield sqlite
        else:
            with self._postgres.use() as central:
                yield central.database

    def _take_turn(self, database: Database) -> bool:
        """Fleet incidents and their alerts are committed together. Returns whether more is waiting."""
        for worker in self.workers:
            worker.outbox.load(database)
        with database.transaction():
            database.execute("UPDATE turns SET taken_at = ?", [time.time_ns()])
            rules = [*self._setup.suppressions, *(silence.rule for silence in active_silences(database))]
            correlator = Correlator(database, self._setup.collect, rules, time.time_ns())
            news = [update for update in correlator.run() if update.change is not Change.GREW]
            teller = FleetTeller(database, time.time_ns())
            news += teller.run()
            drafts = draft_alerts(self.workers, news, FLEET)
            receipts = {outbox: outbox.save(database, messages) for outbox, messages in drafts.items()}
        for worker in self.workers:
            worker.outbox.saved(receipts[worker.outbox])
            worker.outbox.release(drafts[worker.outbox], saved=True)
            worker.wake()
        for update in news:
            self.opened[update.incident.priority] += update.change is Change.OPENED
        return correlator.has_more or teller.has_more

    def _expire(self, database: Database) -> bool:
        """Returns whether more is waiting."""
        central, now = CentralLog(database), time.time_ns()
        database.execute("INSERT INTO days VALUES (?) ON CONFLICT (day) DO NOTHING", [now // DAY])
        days = {day for (day,) in database.execute("SELECT day FROM days")}
        cutoff = oldest_kept(days, now // DAY, self._setup.storage.keep_days)
        database.execute("DELETE FROM sightings WHERE stored_at < ? AND judged = 1", [now - WINDOW])
        database.execute("DELETE FROM outbox WHERE stored_at < ?", [cutoff])
        central.remove(expired := central.expired(cutoff))
        return len(expired) == PAGE_ROWS

    def _forget_the_gone(self, database: Database) -> None:
        cutoff = time.time_ns() - int(self._setup.collect.forget_hours * HOUR)
        for (name,) in database.execute("SELECT name FROM sensors WHERE heard_at < ?", [cutoff]):
            roster.forget(database, name)
            log.warning("forgot the sensor %s, which has stayed silent", printable(name))

    def _stop_workers(self) -> None:
        stop_workers(self.workers, flush=True)
        if self._setup.state or self._postgres.log:
            with suppress(InputError), self.database() as database, database.transaction():
                for worker in self.workers:
                    worker.outbox.save(database, [])


def _survey(database: Database) -> Survey:
    now, priorities = time.time_ns(), list(map(str, Priority))
    # Only an open incident has the highest worth, and that is indexed.
    rows = database.execute(
        "SELECT sensor, priority, COUNT(*) FROM incidents WHERE worth = ? GROUP BY 1, 2", [_OPEN_WORTH]
    )
    counts = {(sensor, priorities[rank]): count for sensor, rank, count in rows}
    paging = {
        (sensor, page)
        for incident, sensor, *_ in CentralLog(database).urgent(now - LEAST_PAGING)
        for page in pages_of(incident)
        if not incident.dismissed
    }
    return Survey(roster.members(database), counts, paging, now)
