"""Moves messages from the stream into the central log. A message is acknowledged only after its commit."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from cloudidsd.errors import InputError
from cloudidsd.fleet.ledger import Ledger, Setup
from cloudidsd.fleet.stream import Msg, Stream
from cloudidsd.sinks.base import SinkError
from cloudidsd.sinks.nats.messages import LONGEST_TEXT, Envelope, LaterFormatError, read_envelope, sensor_of
from cloudidsd.storage.database import StorageError
from cloudidsd.views.text import printable

log = logging.getLogger(__name__)

PARTS = ("broker", "database")
OUTCOMES = ("stored", "malformed", "later_format")
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 0.25, 4.0
_COMPLAINT_SECONDS = 60.0


class Collector:
    def __init__(self, setup: Setup, cleanup: ExitStack) -> None:
        try:
            self.stream = Stream(setup.collect)
        except SinkError as error:
            raise InputError(f"collect.broker: {error}") from None
        cleanup.callback(self.stream.close)
        self.ledger = Ledger(setup, cleanup)
        self.faults = dict.fromkeys(PARTS, "not connected yet")
        self.messages = dict.fromkeys(OUTCOMES, 0)
        self.updates = 0
        self.turned_at = time.monotonic()
        self._quiet_until: dict[str, float] = {}

    def run(self, stop: threading.Event, on_round: Callable[[], None]) -> None:
        """Outlasts any fault of the broker or the database. InputError ends it: waiting would not help."""
        pause = FIRST_RETRY_SECONDS
        batch: list[Msg] = []
        while not stop.is_set():
            if not batch:
                batch = self._next_batch()
            if batch and self._take(batch):
                batch = []
            self.turned_at = time.monotonic()
            on_round()
            if self.faults:
                stop.wait(pause)
            pause = min(2 * pause, LONGEST_RETRY_SECONDS) if self.faults else FIRST_RETRY_SECONDS

    def _next_batch(self) -> list[Msg]:
        batch: list[Msg] = []
        with self._watching("database"):
            self.ledger.do_chores(caught_up=self.stream.caught_up and "broker" not in self.faults)
        # While the database fails, the stream keeps the messages, and another collector may take them.
        if "database" not in self.faults:
            with self._watching("broker"):
                batch = self.stream.fetch()
        return batch

    def _take(self, batch: list[Msg]) -> bool:
        envelopes: list[tuple[str, Envelope]] = []
        done, for_later = [], []
        for message in batch:
            try:
                envelopes.append((sensor_of(message.subject), read_envelope(message.data)))
            except LaterFormatError as error:
                self._complain("later_format", f"left a message on {message.subject} waiting: {error}")
                for_later.append(message)
                continue
            except ValueError as error:
                self._complain("malformed", f"dropped a message on {message.subject}: {error}")
            done.append(message)
        with self._watching("database"):
            self.ledger.store(envelopes)
        if "database" in self.faults:
            return False
        self.messages["stored"] += len(envelopes)
        self.updates += sum(len(envelope.incidents) for _, envelope in envelopes)
        with self._watching("broker"):
            self.stream.settle(done, for_later)
        return True

    @contextmanager
    def _watching(self, part: str) -> Iterator[None]:
        try:
            yield
        except (SinkError, StorageError) as error:
            if str(error) != self.faults.get(part):
                log.error("%s: %s; trying again", part, error)
            self.faults = self.faults | {part: str(error)}  # replaced whole: the metrics' thread reads it
        else:
            if part in self.faults:
                self.faults = {name: fault for name, fault in self.faults.items() if name != part}
                log.info("the %s is connected", part)

    def _complain(self, outcome: str, words: str) -> None:
        self.messages[outcome] += 1
        if time.monotonic() >= self._quiet_until.get(outcome, 0):
            self._quiet_until[outcome] = time.monotonic() + _COMPLAINT_SECONDS
            log.error("%s", printable(words[:LONGEST_TEXT]))
