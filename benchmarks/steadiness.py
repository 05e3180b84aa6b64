"""How fast the machine was while a part ran. A host's other guests slow it, and no counter shows them."""

import statistics
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_STEPS, _PAUSE = 20_000, 0.5


@contextmanager
def timing_a_loop() -> Iterator[list[float]]:
    """Yields the CPU seconds of each time round. It takes under a hundredth of a core."""
    times, is_over = [_loop()], threading.Event()

    def keep_timing() -> None:
        while not is_over.wait(_PAUSE):
            times.append(_loop())

    thread = threading.Thread(target=keep_timing, daemon=True)
    thread.start()
    try:
        yield times
    finally:
        is_over.set()
        thread.join()
        times.append(_loop())


def _loop() -> float:
    began = time.thread_time()
    sum(step * step for step in range(_STEPS))
    return time.thread_time() - began


def in_words(times: list[float]) -> str:
    low, *_, high = statistics.quantiles(times, n=10, method="inclusive")
    return f"a fixed loop mostly took {low / _STEPS * 1e9:.0f} to {high / _STEPS * 1e9:.0f} ns a step"
