"""The collector as a process: its configuration, signals, metrics and word to systemd."""

import logging
import signal
import threading
from contextlib import ExitStack
from pathlib import Path

from cloudidsd.daemon.notify import notify
from cloudidsd.daemon.settings import METRICS_OFF, Config
from cloudidsd.errors import InputError
from cloudidsd.fleet.ledger import Setup
from cloudidsd.metrics.endpoint import Endpoint
from cloudidsd.storage.layout import StateDirectory

log = logging.getLogger(__name__)


def run_collector(config: Config, state_dir: Path | None) -> None:
    if bool(config.collect.database) == bool(state_dir):
        raise InputError(
            "keep the central log in one place: --database for PostgreSQL, or --state-dir for SQLite"
        )
    from cloudidsd.fleet.collector import Collector
    from cloudidsd.fleet.metrics import CollectorMetrics

    suppressions = tuple(entry.suppression() for entry in config.suppress)
    state = StateDirectory(state_dir) if state_dir else None
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        # In a thread, since the code that the handler interrupts may hold the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    signal.signal(
        signal.SIGHUP, lambda *_: log.warning("a collector reads its configuration only when it starts")
    )
    with ExitStack() as cleanup:
        collector = Collector(
            Setup(config.collect, state, config.storage, config.alerts, suppressions), cleanup
        )
        if config.collect.listen != METRICS_OFF:
            metrics = CollectorMetrics(collector)
            cleanup.callback(Endpoint(config.collect.listen, [metrics], metrics.health).close)
        notify("READY=1")
        collector.run(stop, on_round=lambda: notify("WATCHDOG=1"))
        log.info("stopped: %d messages stored", collector.messages["stored"])
