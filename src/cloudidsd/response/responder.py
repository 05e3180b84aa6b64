"""The daemon's side of blocking: takes findings without waiting, and acts in a thread of its own."""

import logging
import threading
from collections.abc import Callable, Iterator

from prometheus_client.core import Metric

from cloudidsd.errors import InputError
from cloudidsd.incidents.findings import Findings
from cloudidsd.incidents.incident import Incident, State
from cloudidsd.incidents.site import Site
from cloudidsd.metrics.sensor import counter, gauge
from cloudidsd.response.blocker import Blocker
from cloudidsd.response.settings import ResponseSettings
from cloudidsd.response.trust import is_accountable
from cloudidsd.storage.layout import StateDirectory

log = logging.getLogger(__name__)

ROUND_SECONDS = 10.0
REST_SECONDS = 0.5
"""Between reviews, so that a storm of incidents is taken in batches."""
MAX_WAITING = 1024


class Responder:
    def __init__(self, settings: ResponseSettings, state: StateDirectory, site: Callable[[], Site]) -> None:
        """Raises InputError if it lacks a program or a right."""
        self.error: str | None = None
        self._blocker = Blocker(settings, state)
        self._site = site
        self._waiting: dict[str, Incident] = {}
        self._waiting_lock, self._blocker_lock = threading.Lock(), threading.Lock()
        self._wake, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="response", daemon=True)
        self._thread.start()

    @property
    def alive(self) -> bool:
        return self._thread.is_alive()

    def record(self, findings: Findings) -> None:
        if self._blocker.settings.mode == "off":
            return
        for verdicts in findings.verdicts:
            self._blocker.sessions.observe(verdicts.snapshots)
        for update in findings.updates:
            incident = update.incident
            if not (incident.proven and is_accountable(incident)):
                continue
            if incident.state is not State.CLOSED:
                with self._waiting_lock:
                    if len(self._waiting) < MAX_WAITING:  # else its next growth brings it back
                        self._waiting[incident.attacker] = incident
            self._wake.set()  # a close may come from a mark of false, which lifts the block

    def reconfigure(self, settings: ResponseSettings) -> None:
        with self._blocker_lock:
            self._blocker.configure(settings)
        self._wake.set()

    def close(self) -> None:
        """Blocks stay until they expire, so that a restart lets nobody back in."""
        self._closing.set()
        self._wake.set()
        self._thread.join()

    def collect(self) -> Iterator[Metric]:
        blocker = self._blocker
        mode = blocker.settings.mode
        yield gauge("response_up", "0 if the latest review of blocks failed.", {mode: not self.error}, "mode")
        yield gauge(
            "blocked_sources", "Blocks in force; in a dry run, those that would be.", blocker.in_force
        )
        yield counter("blocks", "Blocks imposed; in a dry run, those that would be.", blocker.blocked)
        yield counter("blocks_spared", "Incidents whose source a safeguard spared.", blocker.spared, "reason")

    def _run(self) -> None:
        while not self._closing.is_set():
            self._wake.wait(ROUND_SECONDS)
            if self._closing.is_set():
                return
            self._wake.clear()
            with self._waiting_lock:
                incidents, self._waiting = list(self._waiting.values()), {}
            with self._blocker_lock:
                self._review(incidents)
            self._closing.wait(REST_SECONDS)

    def _review(self, incidents: list[Incident]) -> None:
        try:
            if self._blocker.settings.mode != "off":
                self._blocker.review(incidents, self._site())
        except Exception as error:  # detection must outlive any fault here
            if repr(error) != self.error:
                unforeseen = not isinstance(error, InputError)
                log.error("%s; nobody is blocked until that is mended", error, exc_info=unforeseen)
            self.error = repr(error)
        else:
            if self.error:
                log.info("blocking works again")
            self.error = None
