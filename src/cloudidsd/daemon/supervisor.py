"""The main thread: starts the parts, answers signals, and vouches for the capture thread to systemd."""

import contextlib
import dataclasses
import logging
import queue
import signal
import time
from collections.abc import Callable
from contextlib import ExitStack

import msgspec

from cloudidsd.behaviour.habits import YOUNG_NOTICE
from cloudidsd.capture.filters import compile_filter
from cloudidsd.capture.live import LiveCapture, Watch, describe
from cloudidsd.capture.ring import compile_kernels
from cloudidsd.daemon import allocator
from cloudidsd.daemon.bundles import Choice, choose_bundle, learned_stamp
from cloudidsd.daemon.extras import Extras
from cloudidsd.daemon.first_start import restart, watch_compilation
from cloudidsd.daemon.lists import ListKeeper
from cloudidsd.daemon.notify import notify, watchdog_period
from cloudidsd.daemon.overload import OverloadLog
from cloudidsd.daemon.pulse import Pulse
from cloudidsd.daemon.reloads import Answer, AnswerFile
from cloudidsd.daemon.sensor import STALLED_AFTER, Sensor
from cloudidsd.daemon.settings import METRICS_OFF, Config
from cloudidsd.errors import InputError
from cloudidsd.host.addresses import machine_of
from cloudidsd.host.logs.receiver import Receiver
from cloudidsd.host.programs.attribution import Attribution
from cloudidsd.incidents.site import Site
from cloudidsd.metrics.endpoint import Endpoint
from cloudidsd.metrics.sensor import SensorCollector, SensorStatus
from cloudidsd.pipeline import Pipeline
from cloudidsd.recording.recorder import Recorder
from cloudidsd.storage.database import StorageError
from cloudidsd.storage.incidents import open_central_log
from cloudidsd.storage.layout import StateDirectory
from cloudidsd.storage.recollection import recollect
from cloudidsd.storage.settings import MEGABYTE
from cloudidsd.views.text import printable

log = logging.getLogger(__name__)

ROUND = 1.0
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
FIXED_AT_START = (("capture", "buffer_megabytes"), ("capture", "max_connections"), ("metrics", "listen"))


def run_daemon(read_config: Callable[[], Config], state: StateDirectory) -> bool:
    """Runs until a signal or a fault ends it. Returns whether all went well."""
    signals: queue.SimpleQueue[int] = queue.SimpleQueue()

    def remember(number: int, _: object) -> None:
        signals.put(number)

    signal.signal(signal.SIGHUP, remember)
    compilation = watch_compilation()
    allocator.expect_tables()
    with ExitStack() as cleanup:
        daemon = _Daemon(read_config, state, cleanup)
        if not compilation.calls_for_restart:
            # Until here there was nothing to write out, and a compilation could be broken off.
            for number in STOP_SIGNALS:
                signal.signal(number, remember)
            return daemon.serve(signals, cleanup)
    return restart()


def _watch(config: Config) -> Watch:
    capture = config.capture
    return Watch(capture.interfaces, compile_filter(capture.filter), capture.promiscuous)


class _Daemon:
    def __init__(self, read_config: Callable[[], Config], state: StateDirectory, cleanup: ExitStack) -> None:
        self._read_config, self._state = read_config, state
        self._config = self._first_config = config = read_config()
        self._watch = _watch(config)
        self._capture = cleanup.enter_context(
            LiveCapture(self._watch, config.capture.buffer_megabytes * MEGABYTE)
        )
        self._programs = cleanup.enter_context(contextlib.closing(Attribution()))
        self._recorder = cleanup.enter_context(
            Recorder(
                state.path,
                storage=config.storage,
                alerts=config.alerts,
                live=True,
                annotate=self._programs.annotate,
                max_connections=config.capture.max_connections,
            )
        )
        self._answers = cleanup.enter_context(contextlib.closing(AnswerFile(state)))
        self._learned = learned_stamp(state)
        self._choice = self._choose(config)
        self._lists = cleanup.enter_context(
            contextlib.closing(ListKeeper(config.lists, state, config.site.owners))
        )
        self._site = self._present_site(config)
        self._logs = cleanup.enter_context(contextlib.closing(Receiver(config.logs)))
        self._extras = Extras(self._recorder, lambda: self._site, self._status)
        cleanup.callback(self._extras.close)
        if config.response.mode != "block":
            self._extras.lift_earlier_blocks()
        self._extras.reconfigure(config)
        self._pipeline = Pipeline(
            self._choice.bundle,
            site=self._site,
            max_connections=config.capture.max_connections,
            keep_evidence=True,
            habits=self._recorder.habits,
        )
        with contextlib.suppress(StorageError), open_central_log(state) as central:  # the recorder reports it
            self._pipeline.recall(recollect(central, time.time_ns()))
        self._pipeline.warm_up()
        compile_kernels()
        self._overload = OverloadLog()
        self._reload_failed = self._stalled = False
        self._obstacle = ""
        self._logs.parser.warm_up()
        consumers = self._recorder.record, self._extras.record
        self._sensor = Sensor(self._capture, self._pipeline, consumers, lambda: self._logs.take(self._site))

    def serve(self, signals: queue.SimpleQueue[int], cleanup: ExitStack) -> bool:
        allocator.expect_batches()
        allocator.release_start_up()
        # Whoever finds the metrics answering may count on capture having begun.
        self._capture.start()
        self._follow_links()
        if (address := self._config.metrics.listen) != METRICS_OFF:
            metrics = SensorCollector(self._status, self._recorder)
            cleanup.callback(Endpoint(address, [metrics, self._extras], metrics.health).close)
        pulse = cleanup.enter_context(contextlib.closing(Pulse(self._recorder)))
        pulse.beat(self._status())
        self._sensor.start()
        self._lists.start()
        self._logs.start()
        try:
            log.info("%s; state in %s", self._summary(), printable(str(self._state.path)))
            if not self._pipeline.statistics().hosts["mature"]:
                log.info("%s", YOUNG_NOTICE)
            notify("READY=1")
            asked_to_stop = self._supervise(signals, pulse)
        finally:
            notify("STOPPING=1")
            finished = self._sensor.stop()
        statistics = self._pipeline.statistics()
        self._overload.observe(time.monotonic(), self._capture.dropped, statistics.shed, last=True)
        counts = (statistics.packets, self._capture.dropped, sum(statistics.incidents.values()))
        log.info("stopped: %d packets, %d dropped, %d incidents", *counts)
        return asked_to_stop and finished

    def _supervise(self, signals: queue.SimpleQueue[int], pulse: Pulse) -> bool:
        pause = min(ROUND, watchdog_period() / 4)
        while self._sensor.alive and self._recorder.alive and self._extras.alive:
            self._vouch()
            pulse.beat(status := self._status())
            self._overload.observe(time.monotonic(), status.dropped, status.statistics.shed)
            self._follow_changes()
            self._follow_links()
            with contextlib.suppress(queue.Empty):
                if signals.get(timeout=pause) in STOP_SIGNALS:
                    return True
                self._reload()
        log.critical("a thread has died; exiting, so as not to look alive while blind")
        return False

    def _vouch(self) -> None:
        seconds = self._sensor.stalled_seconds
        if seconds < ROUND:
            notify("WATCHDOG=1", f"STATUS={self._summary()}")
        if seconds > STALLED_AFTER and not self._stalled:
            log.error("the capture thread has made no progress for %d s", seconds)
        self._stalled = seconds > STALLED_AFTER

    def _follow_changes(self) -> None:
        """Takes up what needs no signal: a promoted bundle, a silence or dismissal, a new address or list."""
        choice, learned = self._choice, learned_stamp(self._state)
        try:
            if learned != self._learned and not self._config.model:
                choice = self._choose(self._config)
            self._retune(choice, self._present_site(self._config))
            self._learned, self._obstacle = learned, ""
        except InputError as error:
            if str(error) != self._obstacle:
                self._obstacle = str(error)
                log.error("a new bundle, silence or address must wait: %s", printable(self._obstacle))

    def _follow_links(self) -> None:
        self._programs.watcher.aim(
            self._capture.topology, self._capture.coverage, self._config.programs.enabled
        )

    def _reload(self) -> None:
        notify("RELOADING=1")
        begun_at, refusal = time.monotonic(), None
        try:
            self._apply(self._read_config())
        except Exception as error:
            self._reload_failed = True
            unforeseen = not isinstance(error, InputError)
            refusal = printable(str(error))
            log.error("reload refused, the old configuration goes on: %s", refusal, exc_info=unforeseen)
        else:
            self._reload_failed = False
            log.info("reloaded; %s", self._summary())
        notify("READY=1")
        self._answers.write(Answer(begun_at, refusal))

    def _apply(self, config: Config) -> None:
        """All of it, or nothing."""
        watch, choice = _watch(config), self._choose(config)
        with ExitStack() as undo:
            self._sensor.between_batches(lambda: self._capture.change(watch))
            undo.callback(self._sensor.between_batches, lambda: self._capture.change(self._watch))
            undo.callback(self._retune, self._choice, self._site)
            self._retune(choice, self._present_site(config))
            self._recorder.reconfigure(config.storage, config.alerts)
            undo.callback(self._recorder.reconfigure, self._config.storage, self._config.alerts)
            self._extras.reconfigure(config)
            undo.pop_all()
        self._config, self._watch = config, watch
        self._lists.reconfigure(config.lists, config.site.owners)
        self._logs.reconfigure(config.logs)
        for table, key in FIXED_AT_START:
            if getattr(getattr(config, table), key) != getattr(getattr(self._first_config, table), key):
                log.warning("%s.%s takes effect at the next restart", table, key)

    def _retune(self, choice: Choice, site: Site) -> None:
        if choice is not self._choice or site != self._site:
            self._sensor.between_batches(lambda: self._pipeline.reconfigure(choice.bundle, site))
            if choice.digest != self._choice.digest:
                log.info("now running bundle %r", choice.bundle.name)
            if site.suppressions != self._site.suppressions:
                log.info("now applying %d suppressions", len(site.suppressions))
            self._choice, self._site = choice, site

    def _choose(self, config: Config) -> Choice:
        choice = choose_bundle(config.model, self._state)
        if choice.refusal:
            log.error("%s", printable(choice.refusal))
        if choice.news:
            log.info("%s", choice.news)
        return choice

    def _present_site(self, config: Config) -> Site:
        suppressions = tuple(entry.suppression() for entry in config.suppress) + self._recorder.silences
        site = config.site.site(self._capture.coverage.home, suppressions)
        site = config.response.guard(site, machine_of(self._capture.topology))
        closed, false_alarms = self._recorder.upkeep.dismissals
        minimums = msgspec.structs.asdict(config.detection)
        return dataclasses.replace(
            site,
            closed=closed,
            false_alarms=false_alarms,
            excused=self._recorder.upkeep.excused,
            minimums=minimums,
            lists=self._lists.lists,
            owners=self._lists.owners if config.site.owners else None,
        )

    def _summary(self) -> str:
        return f"watching {describe(self._capture.coverage)} with bundle {self._choice.bundle.name!r}"

    def _status(self) -> SensorStatus:
        return SensorStatus(
            statistics=self._pipeline.statistics(),
            interfaces=self._capture.coverage.up,
            dropped=self._capture.dropped,
            ring_use=self._capture.ring_use,
            bundle=self._choice.bundle.name,
            bundle_digest=self._choice.digest,
            bundle_fallback=bool(self._choice.refusal),
            stalled_seconds=self._sensor.stalled_seconds,
            reload_failed=self._reload_failed,
            list_entries={each.name: len(each) for each in self._lists.lists},
            list_problems=self._lists.problems,
            programs=self._programs.outcomes,
            program_seconds=self._programs.seconds,
            owner_problems=self._lists.owners.problems,
            reads_logs=self._logs.is_connected,
            log_lines=self._logs.parser.lines,
            unreadable_log_lines=self._logs.parser.unreadable,
        )
