"""A limit on the time that looking for programs may take."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from cloudidsd.host.programs.namer import Names


class Budget:
    """`share` of one core, of which up to `reserve` seconds are saved up. The namer's time counts too."""

    def __init__(self, names: Names, share: float, reserve: float) -> None:
        self.spent = 0.0
        self._names, self._share, self._reserve = names, share, reserve
        self._left, self._counted_at = reserve, time.monotonic()

    @property
    def left(self) -> float:
        self.grant(0.0)
        return self._left

    def grant(self, seconds: float) -> None:
        now = time.monotonic()
        self._left = min(self._left + seconds + (now - self._counted_at) * self._share, self._reserve)
        self._counted_at = now

    @contextmanager
    def charged(self) -> Iterator[None]:
        before = time.thread_time() + self._names.waited
        try:
            yield
        finally:
            cost = time.thread_time() + self._names.waited - before
            self.spent += cost
            self.grant(-cost)
