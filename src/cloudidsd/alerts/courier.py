"""The thread that carries one outbox's messages to its sink."""

import logging
import math
import threading
import time

import msgspec

from cloudidsd.alerts.notice import Notice
from cloudidsd.alerts.settings import SinkSettings
from cloudidsd.alerts.sinks import TimedCaller, make_sink
from cloudidsd.storage.outbox import Message, Outbox

log = logging.getLogger(__name__)

FIRST_RETRY_SECONDS = 0.5
LONGEST_RETRY_SECONDS = 30.0
BURST = 10
"""How many sends may follow each other before the sink's pause applies."""


class Courier:
    def __init__(self, name: str, settings: SinkSettings) -> None:
        self.name = name
        self.settings = settings
        self.outbox = Outbox(name)
        self.delivered = 0
        self.failures = 0
        self.error: str | None = None
        """Why the latest attempt failed."""
        self._sink = make_sink(name, settings)
        self._caller = TimedCaller(settings.timeout)
        self._wake = threading.Event()
        self._stopping = False
        self._flush = False
        self._retry_seconds = FIRST_RETRY_SECONDS
        self._retry_at = -math.inf
        self._paid_until = -math.inf  # each send runs up a debt of one pause
        self._sent_at = time.monotonic()
        self._thread = threading.Thread(target=self._run, name=f"sink {name}", daemon=True)

    def start(self, forerunner: "Courier | None" = None) -> None:
        """A forerunner is the same sink before a reload, whose queue and counts carry on."""
        if forerunner:
            self.outbox = forerunner.outbox
            self.delivered, self.failures = forerunner.delivered, forerunner.failures
        self._thread.start()

    def wake(self) -> None:
        self._wake.set()

    def stop(self, *, flush: bool) -> None:
        """With `flush`, what is waiting is tried at once, until a first failure."""
        self._flush, self._stopping = flush, True
        self.wake()

    def join(self, deadline: float) -> None:
        self._thread.join(max(deadline - time.monotonic(), 0))
        self._flush = False

    @property
    def alive(self) -> bool:
        return self._stopping or self._thread.is_alive()

    def _run(self) -> None:
        while True:
            self._wake.clear()
            if self._stopping:
                break
            wait = self._next_send() - time.monotonic()
            if wait > 0:
                self._wake.wait(None if wait == math.inf else wait)
            else:
                self._attempt()
        while self._flush and len(self.outbox) and self._attempt():
            pass

    def _next_send(self) -> float:
        if len(self.outbox):
            return max(self._retry_at, self._paid_until - (BURST - 1) * self._sink.pause_seconds)
        return max(self._retry_at, self._sent_at + (self._sink.refresh_seconds or math.inf))

    def _attempt(self) -> bool:
        messages = self.outbox.peek(self._sink.batch_size)
        notices = [notice for message in messages if (notice := self._read(message))]
        worth_sending = notices or self._sink.refresh_seconds
        error = self._caller.call(lambda: self._sink.send(notices)) if worth_sending else None
        now = time.monotonic()
        if error:
            if error != self.error:
                log.warning("sink %s: %s; its alerts stay queued", self.name, error)
            self.failures += 1
            self._retry_at = now + self._retry_seconds
            self._retry_seconds = min(2 * self._retry_seconds, LONGEST_RETRY_SECONDS)
        else:
            if self.error:
                log.info("sink %s works again", self.name)
            self.outbox.acknowledge(messages)
            self.delivered += len(notices)
            self._retry_seconds, self._sent_at = FIRST_RETRY_SECONDS, now
            self._paid_until = max(self._paid_until, now) + self._sink.pause_seconds
        self.error = error
        return not error

    def _read(self, message: Message) -> Notice | None:
        try:
            return msgspec.json.decode(message.body, type=Notice)
        except ValueError as error:
            log.error("sink %s: dropped a damaged message from its queue: %s", self.name, error)
            self.outbox.acknowledge([message])
            self.outbox.dropped += 1
            return None
