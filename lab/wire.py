"""A link with delay and loss between two tap devices, for kernels without netem."""

import fcntl
import os
import random
import select
import struct
import threading
import time
from collections import deque
from contextlib import suppress

TUNSETIFF = 0x400454CA
TAP_WITHOUT_PREFIX = 0x1002
LARGEST_FRAME = 2048
QUEUE_LIMIT = 20_000
IDLE_WAIT = 0.25


def open_tap(name: str) -> int:
    """Makes a tap device in the calling thread's namespace. It lasts until the descriptor is closed."""
    tap = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
    fcntl.ioctl(tap, TUNSETIFF, struct.pack("16sH22x", name.encode(), TAP_WITHOUT_PREFIX))
    return tap


class Wire:
    """Carries frames both ways, in order, on a thread of its own."""

    def __init__(self, near: int, far: int, delay: float, loss: float, seed: int) -> None:
        self._other_end = {near: far, far: near}
        self._delay, self._loss, self._random = delay, loss, random.Random(seed)
        self._in_flight: deque[tuple[float, int, bytes]] = deque()
        self._open = True
        self._thread = threading.Thread(target=self._carry, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._open = False
        self._thread.join()
        for tap in self._other_end:
            os.close(tap)

    def _carry(self) -> None:
        poller = select.poll()
        for tap in self._other_end:
            poller.register(tap, select.POLLIN)
        while self._open:
            wait = self._in_flight[0][0] - time.monotonic() if self._in_flight else IDLE_WAIT
            for tap, _ in poller.poll(max(wait, 0) * 1000):
                self._take(tap)
            while self._in_flight and self._in_flight[0][0] <= time.monotonic():
                _, tap, frame = self._in_flight.popleft()
                with suppress(OSError):  # The link is down.
                    os.write(tap, frame)

    def _take(self, tap: int) -> None:
        with suppress(OSError):  # Nothing more to read.
            while len(self._in_flight) < QUEUE_LIMIT:
                frame = os.read(tap, LARGEST_FRAME)
                if self._random.random() >= self._loss:
                    self._in_flight.append((time.monotonic() + self._delay, self._other_end[tap], frame))
