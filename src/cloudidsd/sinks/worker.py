"""The thread that carries one outbox's messages to its sink.

An outage keeps the whole queue waiting. A refusal does not: the batch is halved until the refused message
stands alone, and that one is set aside, to be tried again when nothing else waits.
"""

import logging
import math
import threading
import time
from collections.abc import Sequence

import msgspec

from cloudidsd.incidents.incident import Update
from cloudidsd.sinks.base import BusyError, RefusedError, SinkError
from cloudidsd.sinks.factory import TimedCaller, make_sink
from cloudidsd.sinks.notice import Notice, notices_of
from cloudidsd.sinks.settings import SinkSettings
from cloudidsd.storage.outbox import MAX_MESSAGES, Drafts, Message, Outbox

log = logging.getLogger(__name__)

FIRST_RETRY_SECONDS = 0.5
LONGEST_RETRY_SECONDS = 30.0
LONGEST_BUSY_SECONDS = 900.0
"""The most that a `Retry-After` can hold alerts back."""
FLUSH_SECONDS = 3.0
BURST = 10
"""How many sends may follow each other before the sink's pause applies."""


class DeliveryWorker:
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
        self._busy_until = -math.inf
        self._paid_until = -math.inf  # each send runs up a debt of one pause
        self._refresh_at = time.monotonic() + (self._sink.refresh_seconds or math.inf)
        self._batch_size = self._sink.batch_size
        self._successes = 0
        self._set_aside: dict[int, int] = {}
        """By position, in the order of their next tries: the successes before each was first refused."""
        self._set_aside_until = -math.inf
        self._thread = threading.Thread(target=self._run, name=f"sink {name}", daemon=True)

    def start(self, forerunner: "DeliveryWorker | None" = None) -> None:
        """A forerunner is the same sink before a reload, whose queue and counts carry on."""
        if forerunner:
            self.outbox = forerunner.outbox
            self.delivered, self.failures = forerunner.delivered, forerunner.failures
            self._sink.take_over(forerunner._sink)
        self._thread.start()

    def wake(self) -> None:
        self._wake.set()

    def stop(self, *, flush: bool) -> None:
        """With `flush`, what is waiting is tried at once, until an outage."""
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
            now, send_at = time.monotonic(), self._next_send()
            refresh_at = max(self._refresh_at, self._busy_until)
            if refresh_at <= now:
                self._refresh()
            elif send_at <= now:
                self._attempt()
            else:
                self._wake.wait(min(send_at - now, refresh_at - now, threading.TIMEOUT_MAX))
        while self._flush and self._fresh(1) and self._busy_until <= time.monotonic() and self._attempt():
            pass

    def _fresh(self, count: int) -> list[Message]:
        return self.outbox.peek(count, skipping=self._set_aside)

    def _next_send(self) -> float:
        if not len(self.outbox):
            return math.inf
        paced = self._paid_until - (BURST - 1) * self._sink.pause_seconds
        earliest = max(self._retry_at, self._busy_until, paced)
        return earliest if self._fresh(1) else max(earliest, self._set_aside_until)

    def _refresh(self) -> None:
        self._refresh_at = time.monotonic() + (self._sink.refresh_seconds or math.inf)
        if error := self._caller.call(lambda: self._sink.send([])):
            self._note_failure(error)
        elif not len(self.outbox):
            self._note_success()

    def _attempt(self) -> bool:
        """False in an outage."""
        chosen = self._fresh(self._batch_size) or self._next_set_aside()
        batch = self._read(chosen)
        if batch and self._sink.whole_incidents:
            subjects = {notice.subject for notice in batch.values()}
            waiting = self._read(self.outbox.peek(MAX_MESSAGES))
            batch = {message: notice for message, notice in waiting.items() if notice.subject in subjects}
        if not batch:
            return True
        taken: list[int | None] = []
        error = self._caller.call(lambda: taken.append(self._sink.send(list(batch.values()))))
        if not error:
            self._acknowledge(list(batch)[: taken[0]])
        elif not isinstance(error, RefusedError):
            self._note_failure(error)
            self._retry_at = self._back_off()
            return False
        elif len(chosen) > 1:
            self.failures += 1
            self._batch_size = len(chosen) // 2
        else:
            self._refuse(batch, error)
        return True

    def _next_set_aside(self) -> list[Message]:
        waiting = {message.position: message for message in self.outbox.peek(MAX_MESSAGES)}
        self._set_aside = {key: count for key, count in self._set_aside.items() if key in waiting}
        return [waiting[position] for position in list(self._set_aside)[:1]]

    def _acknowledge(self, messages: list[Message]) -> None:
        self.outbox.acknowledge(messages)
        self.delivered += len(messages)
        self._successes += 1
        if any(message.position in self._set_aside for message in messages):
            self._set_aside.clear()  # the fault was the service's
            self._batch_size = self._sink.batch_size
        self._retry_seconds, self._set_aside_until = FIRST_RETRY_SECONDS, -math.inf
        if self._batch_size < self._sink.batch_size and self._fresh(1):
            self._batch_size = min(2 * self._batch_size, self._sink.batch_size)
        else:  # the parts of a split batch count as one send
            self._batch_size = self._sink.batch_size
            self._paid_until = max(self._paid_until, time.monotonic()) + self._sink.pause_seconds
        self._note_success()

    def _refuse(self, batch: dict[Message, Notice], error: RefusedError) -> None:
        since = max([self._set_aside.pop(message.position, self._successes) for message in batch])
        if self._successes - since >= error.give_up_after:
            for notice in batch.values():
                log.error(
                    "sink %s: gave up on %s, which was refused (%s): %s",
                    *(self.name, notice.id, error, notice.title),
                )
            self.failures += 1
            self.outbox.give_up(list(batch))
            self._note_success()  # the service answers
        else:
            self._note_failure(error)
            self._set_aside |= {message.position: since for message in batch}
            self._set_aside_until = self._back_off()
            self._retry_at = time.monotonic() + FIRST_RETRY_SECONDS  # with a bad key, all will be refused

    def _back_off(self) -> float:
        seconds = self._retry_seconds
        self._retry_seconds = min(2 * seconds, LONGEST_RETRY_SECONDS)
        return time.monotonic() + seconds

    def _note_failure(self, error: SinkError) -> None:
        if str(error) != self.error:
            log.warning("sink %s: %s; its alerts stay queued", self.name, error)
        if isinstance(error, BusyError):
            self._busy_until = time.monotonic() + min(error.seconds, LONGEST_BUSY_SECONDS)
        self.failures += 1
        self.error = str(error)

    def _note_success(self) -> None:
        if self.error:
            log.info("sink %s works again", self.name)
        self.error = None

    def _read(self, messages: list[Message]) -> dict[Message, Notice]:
        """Those that are to be sent. The rest leave the queue."""
        notices = {}
        for message in messages:
            try:
                notice = msgspec.json.decode(message.body, type=Notice)
            except ValueError as error:
                log.error("sink %s: dropped a damaged message from its queue: %s", self.name, error)
                self.outbox.give_up([message])
                continue
            if self._sink.wants(notice):
                notices[message] = notice
            else:
                self.outbox.acknowledge([message])
        return notices


def draft_alerts(workers: Sequence[DeliveryWorker], updates: Sequence[Update], sensor: str) -> Drafts:
    """For each worker's outbox, the updates whose priority is high enough for its sink."""
    drafts: Drafts = {worker.outbox: [] for worker in workers}
    for update in updates if workers else ():
        for urgency, notice in notices_of(update, sensor):
            if takers := [each.outbox for each in workers if urgency.rank >= each.settings.priority.rank]:
                body = msgspec.json.encode(notice)
                for outbox in takers:
                    drafts[outbox].append(outbox.draft(notice.priority, body))
    return drafts


def stop_workers(workers: Sequence[DeliveryWorker], *, flush: bool) -> None:
    deadline = time.monotonic() + (FLUSH_SECONDS if flush else 0)
    for worker in workers:
        worker.stop(flush=flush)
    for worker in workers:
        worker.join(deadline)
