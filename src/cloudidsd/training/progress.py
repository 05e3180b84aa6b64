"""Lets long jobs say how far they are, without a callback among every estimator's parameters."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar

READING = "Reading"
Listener = Callable[[str, int, int | None], None]
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def advance(job: str, done: int = 0, total: int | None = None) -> None:
    if listener := _listener.get():
        listener(job, done, total)


@contextlib.contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
