"""The capture thread: frames in, findings out, with the kernel's ring as its only buffer."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future

from cloudidsd.capture.live import LiveCapture
from cloudidsd.errors import InputError
from cloudidsd.incidents.findings import Findings
from cloudidsd.jit import Array
from cloudidsd.pipeline import Pipeline

log = logging.getLogger(__name__)

STALLED_AFTER = 10.0
STOP_TIMEOUT = 30.0

Consumer = Callable[[Findings], None]
"""Called on the capture thread at least once for every batch, so it must neither wait nor raise."""
_Change = tuple[Callable[[], None], Future[None]]


class Sensor:
    def __init__(
        self,
        capture: LiveCapture,
        pipeline: Pipeline,
        consumers: Sequence[Consumer],
        logged: Callable[[], Iterable[Array]] = tuple,
    ) -> None:
        """`logged` gives the exchanges that the host's logs have told of since it was last called."""
        self._capture, self._pipeline, self._consumers = capture, pipeline, consumers
        self._logged = logged
        self._changes: queue.SimpleQueue[_Change] = queue.SimpleQueue()
        self._came_round = time.monotonic()
        self._finished = False
        self._thread = threading.Thread(target=self._run, name="capture", daemon=True)

    @property
    def alive(self) -> bool:
        return self._thread.is_alive()

    @property
    def stalled_seconds(self) -> float:
        return time.monotonic() - self._came_round

    def start(self) -> None:
        self._thread.start()

    def between_batches(self, change: Callable[[], None]) -> None:
        """Runs `change` on the capture thread, and raises the InputError that it raises."""
        done: Future[None] = Future()
        self._changes.put((change, done))
        try:
            done.result(STALLED_AFTER)
        except TimeoutError:
            if done.cancel():
                raise InputError("the capture thread does not answer") from None
            done.result()

    def stop(self) -> bool:
        """Analyses what was received and closes every incident. Returns whether that was done."""
        self._capture.stop()
        self._thread.join(STOP_TIMEOUT)
        return self._finished

    def _run(self) -> None:
        try:
            for frames in self._capture:
                for findings in self._pipeline.feed_in_parts(frames):
                    self._hand_out(findings)
                for exchanges in self._logged():
                    self._hand_out(self._pipeline.feed_logged(exchanges=exchanges, moves_clock=False))
                self._came_round = time.monotonic()
                while not self._changes.empty():
                    _do(*self._changes.get())
            for findings in self._pipeline.finish_in_parts():
                self._hand_out(findings)
            self._finished = True
        except Exception:
            log.critical("the capture thread failed", exc_info=True)

    def _hand_out(self, findings: Findings) -> None:
        for consumer in self._consumers:
            consumer(findings)


def _do(change: Callable[[], None], done: Future[None]) -> None:
    if done.set_running_or_notify_cancel():
        try:
            change()
        except Exception as error:
            done.set_exception(error)
        else:
            done.set_result(None)
