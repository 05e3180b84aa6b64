"""Stores updates and then announces them. Everything here runs in the recorder's one writing thread."""

import time
from collections.abc import Sequence

import msgspec

from cloudidsd.incidents.incident import Change, Incident, State, Update
from cloudidsd.recording.backlog import Backlog
from cloudidsd.recording.faults import Faults
from cloudidsd.sinks.digest import take_digest
from cloudidsd.sinks.eve_file import EveFile
from cloudidsd.sinks.notice import Notice
from cloudidsd.sinks.worker import DeliveryWorker, draft_alerts
from cloudidsd.storage.database import CorruptError, Database
from cloudidsd.storage.evidence import EvidenceFolder
from cloudidsd.storage.incidents import CentralLog, version_of
from cloudidsd.storage.layout import StateDirectory
from cloudidsd.storage.outbox import MAX_MESSAGES, Drafts, Outbox
from cloudidsd.storage.schema import CENTRAL_LOG
from cloudidsd.storage.settings import StorageSettings
from cloudidsd.storage.sqlite import KeptOpen
from cloudidsd.views.eve import eve_line

BATCH_UPDATES = 500
EVE_SINK = "eve.json"
INTERRUPTED = " The sensor stopped while this was going on."


def interrupted(incident: Incident) -> Incident:
    """The end of an incident that its sensor left open."""
    words = incident.explanation + INTERRUPTED
    return msgspec.structs.replace(incident, state=State.CLOSED, explanation=words)


class Writer:
    """An incident and its messages are committed together, and only then can a sink see them.

    The one exception is a central log that cannot be written. An operator with a full disk still needs to
    hear of an attack, so its messages go out at once, and it waits in `unsaved` until the log works again.
    """

    def __init__(self, state: StateDirectory, sensor: str, faults: Faults, patience: float) -> None:
        self.sensor = sensor
        self.settings = StorageSettings()
        self.workers: list[DeliveryWorker] = []
        self.central_log = KeptOpen(state.central_log, CENTRAL_LOG, patience)
        self.evidence = EvidenceFolder(state)
        self.eve = EveFile(state.eve)
        self.eve_outbox = Outbox(EVE_SINK)
        self.eve_lines = 0
        self.unsaved = Backlog(sees_every_update=False)
        self._unsaved_evidence = Backlog(sees_every_update=False)
        self._faults = faults
        self._recovered = False
        self._eve_checked = False
        self._files_made = 0

    def write(self, updates: Sequence[Update] = ()) -> None:
        """Also catches up with whatever is left from earlier: call it regularly, with or without updates."""
        behind = len(self.unsaved) or self._faults.current or not self._recovered
        stored = False
        if updates or behind or not all(outbox.in_step for outbox in self.outboxes()):
            # A second try follows only where the first set a damaged file aside.
            stored = self._try_to_store(updates) or self._try_to_store(updates)
        if updates and not stored:
            self._release(self._drafts(updates, self.sensor), saved=False)
            for update in updates:
                self.unsaved.add(update)
        self._write_eve()

    def post(self, sink: str, notice: Notice) -> None:
        """Queue a notice that belongs to no incident. The next `write` stores it."""
        for worker in self.workers:
            if worker.name == sink:
                draft = worker.outbox.draft(notice.priority, msgspec.json.encode(notice))
                self._release({worker.outbox: [draft]}, saved=False)

    def queue_digests(self, database: Database, hour: int) -> None:
        for worker in self.workers:
            if worker.settings.digest:
                with database.transaction():
                    below = worker.settings.priority
                    notice = take_digest(database, worker.name, below, self.sensor, hour, time.time_ns())
                    drafts = [worker.outbox.draft(below, msgspec.json.encode(notice))] if notice else []
                    receipt = worker.outbox.save(database, drafts)
                worker.outbox.saved(receipt)
                self._release({worker.outbox: drafts}, saved=True)

    def drop_delivered(self, database: Database) -> None:
        """At once. Otherwise a delivered message stays in the log until the next `write`."""
        self._commit(database, (), self.sensor)

    def outboxes(self) -> list[Outbox]:
        return [self.eve_outbox, *(worker.outbox for worker in self.workers)]

    def _try_to_store(self, updates: Sequence[Update]) -> bool:
        if not self._faults.worth_trying("central_log"):
            return False
        with self._faults.watching("central_log"), self.central_log.use() as database:
            self._recover(database)
            while late := self.unsaved.peek(BATCH_UPDATES):
                CentralLog(database).store((self.sensor, update.incident) for update in late)
                self._save_evidence(database, late)
                self.unsaved.remove(late)
            self._commit(database, updates, self.sensor)
            return True
        return False

    def _recover(self, database: Database) -> None:
        """Take over from an earlier run, or from a database that is gone."""
        for outbox in self.outboxes():
            outbox.load(database)
        if self._files_made != self.central_log.files_made or not self._recovered:
            self.evidence.take_stock(database)
        if self._files_made != self.central_log.files_made:
            self._files_made = self.central_log.files_made
            for outbox in self.outboxes():
                outbox.save_again()
        if not self._recovered:
            endings: dict[str, list[Update]] = {}
            log, told = CentralLog(database), set[str]()
            for incident, sensor, *_ in log.still_open():
                pages = set(incident.link.pages if incident.link else ()) - told
                steps = log.story_of(incident) if pages else []
                outlasting = (
                    each.incident for each in steps if each.incident.id in pages and not each.is_open
                )
                ending = Update(Change.CLOSED, interrupted(incident), also_ended=tuple(outlasting))
                endings.setdefault(sensor, []).append(ending)
                told |= pages
            for sensor, updates in endings.items():
                self._commit(database, updates, sensor)
            self._recovered = True

    def _commit(self, database: Database, updates: Sequence[Update], sensor: str) -> None:
        log = CentralLog(database)
        with database.transaction():
            known = log.versions([update.incident.id for update in updates])
            news = [u for u in updates if version_of(u.incident) > known.get((sensor, u.incident.id), ())]
            log.store((sensor, update.incident) for update in news)
            drafts = self._drafts(news, sensor)
            receipts = {outbox: outbox.save(database, messages) for outbox, messages in drafts.items()}
        for outbox, receipt in receipts.items():
            outbox.saved(receipt)
        self._save_evidence(database, updates)
        self._release(drafts, saved=True)

    def _save_evidence(self, database: Database, updates: Sequence[Update]) -> None:
        for update in updates:
            if update.evidence or update.change is Change.ESCALATED:
                self._unsaved_evidence.add(update)
        while (waiting := self._unsaved_evidence.peek(BATCH_UPDATES)) and self._faults.worth_trying(
            "evidence"
        ):
            with self._faults.watching("evidence", passing_on=(CorruptError,)):
                self.evidence.save(database, waiting)
                self._unsaved_evidence.remove(waiting)
            if "evidence" in self._faults.current:
                break

    def _drafts(self, updates: Sequence[Update], sensor: str) -> Drafts:
        news = [update for update in updates if update.change is not Change.GREW]
        lines = [self.eve_outbox.draft(u.incident.priority, eve_line(u.incident, sensor)) for u in news]
        return {self.eve_outbox: lines} | draft_alerts(self.workers, news, sensor)

    def _release(self, drafts: Drafts, *, saved: bool) -> None:
        for outbox, messages in drafts.items():
            outbox.release(messages, saved=saved)
        for worker in self.workers:
            if len(worker.outbox):
                worker.wake()

    def _write_eve(self) -> None:
        if (len(self.eve_outbox) or not self._eve_checked) and self._faults.worth_trying("eve"):
            with self._faults.watching("eve"):
                messages = self.eve_outbox.peek(MAX_MESSAGES)
                # A crash may have come between writing a line and noting that it was written.
                self.eve.append(
                    [each.body for each in messages], self.settings, maybe_written=not self._eve_checked
                )
                self.eve_outbox.acknowledge(messages)
                self.eve_lines += len(messages)
                self._eve_checked = self._recovered
