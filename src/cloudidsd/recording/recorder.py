"""Where the pipeline's findings go: storage, eve.json and the sinks.

record() -> Backlog -> Writer: commit to the central log -> Outbox -> eve.json
   |                   (one thread)                      -> Outbox -> DeliveryWorker (a thread each) -> Sink
   +-> BehaviourSampler -> Upkeep: behaviour base, caps, silences, digests
   +-> Historian (a thread of its own): the history of connections
"""

import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing
from pathlib import Path

from prometheus_client import Histogram

from cloudidsd.connections.tracker import MAX_CONNECTIONS
from cloudidsd.errors import InputError
from cloudidsd.incidents.findings import Findings
from cloudidsd.incidents.incident import Change, Update
from cloudidsd.incidents.site import Suppression
from cloudidsd.incidents.wording import counted
from cloudidsd.recording.backlog import Backlog
from cloudidsd.recording.faults import Faults
from cloudidsd.recording.historian import Historian
from cloudidsd.recording.upkeep import Upkeep
from cloudidsd.recording.writer import BATCH_UPDATES, Writer
from cloudidsd.sinks.notice import Notice
from cloudidsd.sinks.settings import AlertSettings
from cloudidsd.sinks.worker import DeliveryWorker, stop_workers
from cloudidsd.storage.habits import take_over_habits
from cloudidsd.storage.layout import StateDirectory
from cloudidsd.storage.outbox import MAX_MESSAGES
from cloudidsd.storage.sampler import BehaviourSampler
from cloudidsd.storage.settings import StorageSettings
from cloudidsd.storage.sqlite import PATIENCE_SECONDS
from cloudidsd.units import SECOND

log = logging.getLogger(__name__)

TICK_SECONDS = 1.0
SAMPLE_SECONDS = 60.0
LIVE_PATIENCE_SECONDS = 2.0
"""How long an alert may wait for a database that another program has locked."""
DELAY_METRIC = "cloudidsd_time_to_alert_seconds"
DELAY_BUCKETS = (0.25, 0.5, 1.0, 2.0, 5.0, 15.0, 60.0, 600.0, 3600.0)
_OVERLOAD_LOG_SECONDS = 60.0


class Recorder(AbstractContextManager["Recorder"]):
    """With `live`, `record` never waits and never fails. Without, it waits, drops nothing, and raises
    InputError if it cannot store; nothing is sent to any sink but eve.json.
    """

    def __init__(
        self,
        directory: Path,
        storage: StorageSettings = StorageSettings(),  # noqa: B008
        alerts: AlertSettings = AlertSettings(),  # noqa: B008
        *,
        live: bool = False,
        annotate: Callable[[Update], Update] = lambda update: update,
        max_connections: int = MAX_CONNECTIONS,
    ) -> None:
        self.state = StateDirectory(Path(directory))
        self.faults = Faults(endure=live)
        self.backlog = Backlog() if live else Backlog(4 * BATCH_UPDATES)  # a replay can wait
        patience = LIVE_PATIENCE_SECONDS if live else PATIENCE_SECONDS
        self.writer = Writer(self.state, alerts.sensor_name(), self.faults, patience)
        self.upkeep = Upkeep(self.state, self.writer, self.faults, patience)
        self.historian = Historian(self.state, self.faults, max_connections, live=live)
        meaning = "From an incident's first packet until it is stored and announced."
        self.time_to_alert = Histogram(DELAY_METRIC, meaning, buckets=DELAY_BUCKETS, registry=None)
        self.turned_at = time.monotonic()
        """When the writing thread last came round."""
        self._live, self._annotate = live, annotate
        self._sensor_setting = alerts.sensor
        self._sampler = BehaviourSampler()
        self._changed = threading.Condition()
        self._workers: list[DeliveryWorker] = []
        self._new_settings: tuple[StorageSettings, int, list[DeliveryWorker]] | None = None
        self._posted = deque[tuple[str, Notice]](maxlen=MAX_MESSAGES)
        self._unsaved_habits = deque[bytes](maxlen=1)
        self._arrivals: dict[str, float] = {}
        self._next_sample = self.turned_at + SAMPLE_SECONDS
        self._next_overload_check = 0.0
        self._drops_logged = Counter[str]()
        self._closing = self._is_pressing = self._is_writing = False
        self._failure: BaseException | None = None
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)

        self.reconfigure(storage, alerts)
        with ExitStack() as stack:
            stack.enter_context(self.state.locked())
            self.habits = take_over_habits(self.state)
            """As they were stored. The pipeline takes them over."""
            stack.callback(self.writer.central_log.close)
            stack.callback(self.upkeep.behaviour.close)
            stack.callback(lambda: stop_workers(self.writer.workers, flush=False))
            self._turn([])  # here, so that a format from a later release stops the start
            self.historian.start()
            stack.callback(self.historian.close)
            self._resources = stack.pop_all()
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def silences(self) -> tuple[Suppression, ...]:
        """Those of `alerts silence`. It is the same object until they change."""
        return self.upkeep.silences

    @property
    def alive(self) -> bool:
        is_writing = self._thread.is_alive() and self.historian.alive
        return is_writing and all(worker.alive for worker in self.writer.workers)

    def record(self, findings: Findings) -> None:
        for verdicts in findings.verdicts:
            self._sampler.offer(verdicts)
        if findings.habits:
            self._unsaved_habits.append(findings.habits)
        if findings.updates or not self._live:
            self._queue(findings.updates)
        self.historian.record(findings)

    def _queue(self, updates: list[Update]) -> None:
        with self._changed:
            for update in updates:
                while not (self._live or self.backlog.has_room_for(update)):
                    self._is_pressing = True
                    self._changed.notify_all()
                    self._await_turn()
                if update.change is Change.OPENED and self.backlog.has_room_for(update):
                    self._arrivals[update.incident.id] = time.monotonic()
                self.backlog.add(update)
            # A replay's updates wait for the tick, since a commit costs as much as dozens of them.
            if self._live:
                self._is_pressing = True
                self._changed.notify_all()
            else:
                self._await_turn()

    def _await_turn(self) -> None:
        """Two busy threads would hand the GIL to and fro at each system call and each kernel."""
        self._changed.wait_for(lambda: self._failure or not (self._is_pressing or self._is_writing))
        if self._failure:
            raise self._failure

    def post(self, sink: str, notice: Notice) -> None:
        """From any thread: put a notice into one sink's queue, within a second."""
        self._posted.append((sink, notice))

    def reconfigure(self, storage: StorageSettings, alerts: AlertSettings) -> None:
        """A sink keeps its queue as long as it keeps its name."""
        if alerts.sensor != self._sensor_setting:
            raise InputError("alerts.sensor can only change with a restart")
        self.historian.reconfigure(storage)
        unchanged = {(worker.name, worker.settings): worker for worker in self._workers}
        wanted = alerts.active_sinks() if self._live else {}
        self._workers = [unchanged.get(sink) or DeliveryWorker(*sink) for sink in wanted.items()]
        with self._changed:
            self._new_settings = (storage, alerts.digest_hour, self._workers)
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            if self._closing:
                return
            self._closing = True
            self._changed.notify_all()
        self._thread.join()
        self._resources.close()
        if self._failure:
            raise self._failure

    def _run(self) -> None:
        try:
            while (updates := self._next_batch()) is not None:
                self._turn(updates)
            self._finish()
        except BaseException as error:
            with self._changed:
                self._failure = error
                self._changed.notify_all()

    def _next_batch(self) -> list[Update] | None:
        with self._changed:
            self._is_writing = False
            self._changed.notify_all()
            self._changed.wait_for(
                lambda: self._is_pressing or self._closing or self._new_settings, TICK_SECONDS
            )
            updates = self.backlog.peek(BATCH_UPDATES)
            self.backlog.remove(updates)
            self._is_pressing, self._is_writing = bool(self._live and len(self.backlog)), bool(updates)
            return None if self._closing and not updates else updates

    def _turn(self, updates: list[Update]) -> None:
        self._apply_settings()
        while self._posted:
            self.writer.post(*self._posted.popleft())
        self.writer.write([self._annotate(update) for update in updates])
        self._time_alerts(updates)
        false_alarms = self.upkeep.dismissals.false_alarms
        self.upkeep.run()
        if self._unsaved_habits:
            self.upkeep.store_habits(self._unsaved_habits.pop())
        self.turned_at = now = time.monotonic()
        # `learn` may follow a mark at once, and needs the incident's rows.
        if self._live and (now >= self._next_sample or self.upkeep.dismissals.false_alarms - false_alarms):
            self._next_sample = now + SAMPLE_SECONDS
            self.upkeep.add_sample(self._sampler.take())
        if now >= self._next_overload_check:
            self._log_overload(now)

    def _finish(self) -> None:
        self.faults.try_all_again()
        self._turn([])
        self.upkeep.add_sample(self._sampler.take())
        stop_workers(self.writer.workers, flush=True)
        self.faults.try_all_again()
        self.writer.write()
        self._log_overload(time.monotonic())
        if lost := len(self.writer.unsaved):
            log.error("%s could not be stored", counted(lost, "incident update"))

    def _apply_settings(self) -> None:
        with self._changed:
            settings, self._new_settings = self._new_settings, None
        if not settings:
            return
        self.writer.settings, self.upkeep.digest_hour, workers = settings
        running = {worker.name: worker for worker in self.writer.workers}
        for worker in running.values():
            if worker not in workers:
                worker.stop(flush=False)
        for worker in workers:
            if worker is not (forerunner := running.get(worker.name)):
                worker.start(forerunner)
        self.writer.workers = workers
        self.faults.try_all_again()
        self.upkeep.do_everything_soon()

    def _time_alerts(self, updates: list[Update]) -> None:
        for update in updates:
            if update.change is Change.OPENED and (arrival := self._arrivals.pop(update.incident.id, None)):
                detection = max(update.incident.opened_at - update.incident.first_seen, 0) / SECOND
                self.time_to_alert.observe(detection + time.monotonic() - arrival)

    def _log_overload(self, now: float) -> None:
        dropped = Counter({f"sink {outbox.sink}": outbox.overflowed for outbox in self.writer.outboxes()})
        dropped["storage"] = self.backlog.dropped + self.writer.unsaved.dropped
        for queue, count in (dropped - self._drops_logged).items():
            log.warning(
                "the queue for %s is full: %s dropped, lowest priority first", queue, counted(count, "alert")
            )
            self._next_overload_check = now + _OVERLOAD_LOG_SECONDS
        self._drops_logged = dropped


def close_left_open(state: StateDirectory, storage: StorageSettings, alerts: AlertSettings) -> None:
    """Under the state's lock: close and announce what a dead daemon left open, and delete nothing."""
    writer = Writer(state, alerts.sensor_name(), Faults(endure=False), PATIENCE_SECONDS)
    writer.settings = storage
    writer.workers = [DeliveryWorker(*sink) for sink in alerts.active_sinks().items()]
    with closing(writer.central_log):
        for worker in writer.workers:
            worker.start()
        try:
            writer.write()
        finally:
            stop_workers(writer.workers, flush=True)
        writer.write()  # notes what was delivered; the rest stays queued for the daemon
