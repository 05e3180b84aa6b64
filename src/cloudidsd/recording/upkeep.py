"""The writing thread's chores: the behaviour base, silences, dismissals, digests and the caps."""

import math
import time

from cloudidsd.incidents.site import Excuses, Suppression
from cloudidsd.recording.faults import Faults
from cloudidsd.recording.writer import Writer
from cloudidsd.storage.behaviour import BEHAVIOUR_BASE, BehaviourBase
from cloudidsd.storage.calendar import Calendar
from cloudidsd.storage.dismissals import Dismissals, take_dismissals
from cloudidsd.storage.experience import forget
from cloudidsd.storage.habits import read_excuses
from cloudidsd.storage.history.folder import expire as expire_history
from cloudidsd.storage.incidents import CentralLog, Entry
from cloudidsd.storage.layout import StateDirectory, replace_file
from cloudidsd.storage.retention import Retention
from cloudidsd.storage.sampler import Sample
from cloudidsd.storage.settings import MEGABYTE
from cloudidsd.storage.silences import active_silences
from cloudidsd.storage.sqlite import KeptOpen, Sqlite

DIGEST_CHECK_SECONDS = 60.0
EXPIRY_SECONDS = 3600.0


class Upkeep:
    def __init__(self, state: StateDirectory, writer: Writer, faults: Faults, patience: float) -> None:
        self.silences: tuple[Suppression, ...] = ()
        self.dismissals = Dismissals()
        self.excused: Excuses = {}
        self._marks_as_of: object = None
        self.behaviour_rows = (0, 0)
        self.digest_hour = 0
        self.behaviour = KeptOpen(state.behaviour, BEHAVIOUR_BASE, patience)
        self.retention = Retention(writer.evidence, self._forget)
        self._calendar = Calendar(state)
        self._state = state
        self._writer = writer
        self._faults = faults
        self._next_digest_check = self._next_expiry = -math.inf

    def add_sample(self, sample: Sample, *, again: bool = True) -> None:
        set_aside = self.behaviour.files_set_aside
        with self._faults.watching("behaviour"), self.behaviour.use() as database:
            base = BehaviourBase(database)
            base.add(sample, self._writer.settings)
            self.behaviour_rows = base.counts()
        if again and self.behaviour.files_set_aside > set_aside:
            self.add_sample(sample, again=False)

    def store_habits(self, habits: bytes) -> None:
        with self._faults.watching("behaviour"):
            replace_file(self._state.habits, habits)

    def do_everything_soon(self) -> None:
        self._next_digest_check = self._next_expiry = -math.inf

    def run(self) -> None:
        """Cheap when nothing is due."""
        if "central_log" in self._faults.current or not self._faults.worth_trying("upkeep"):
            return
        with self._faults.watching("upkeep"), self._writer.central_log.use() as database:
            silences = tuple(silence.rule for silence in active_silences(database))
            if silences != self.silences:
                self.silences = silences
            if (changes := database.outside_changes()) != self._marks_as_of:
                self.excused, self._marks_as_of = read_excuses(CentralLog(database)), changes
            self.dismissals = take_dismissals(self._state, CentralLog(database))
            if database.used_bytes() > self._writer.settings.log_megabytes * MEGABYTE:
                self._writer.drop_delivered(database)  # no incident shall make room for those
            self.retention.keep_size(database, self._writer.settings)
            now = time.monotonic()
            if now >= self._next_digest_check:
                self._next_digest_check = now + DIGEST_CHECK_SECONDS
                self._writer.queue_digests(database, self.digest_hour)
            if now >= self._next_expiry and self._expire(database):
                self._next_expiry = now + EXPIRY_SECONDS

    def _expire(self, database: Sqlite) -> bool:
        settings = self._writer.settings
        cutoff = self._calendar.cutoff(database, settings.keep_days)
        expire_history(
            self._state.history, max(cutoff, self._calendar.cutoff(database, settings.history_days))
        )
        self._writer.eve.expire(cutoff)
        with self._faults.watching("behaviour"), self.behaviour.use() as behaviour:
            base = BehaviourBase(behaviour)
            base.expire(cutoff)
            self.behaviour_rows = base.counts()
        return self.retention.keep_age(database, cutoff)

    def _forget(self, entries: list[Entry]) -> None:
        with self._faults.watching("behaviour"), self.behaviour.use() as database:
            forget(BehaviourBase(database), entries)
