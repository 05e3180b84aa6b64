"""What a sink is. A new type needs settings in `sinks.settings`, a subclass, and a case in `factory`."""

import math
import socket
from abc import ABC, abstractmethod
from collections.abc import Sequence

from cloudidsd.sinks.notice import Notice


class SinkError(Exception):
    """A delivery failed. The message is safe to log; that of any other exception may hold a secret."""


class BusyError(SinkError):
    """The service has said how long to wait."""

    def __init__(self, reason: str, seconds: float) -> None:
        super().__init__(reason)
        self.seconds = seconds


class RefusedError(SinkError):
    """The fault may lie in what was sent, so other messages may yet get through."""

    def __init__(self, reason: str, *, give_up_after: float = 1) -> None:
        super().__init__(reason)
        self.give_up_after = give_up_after
        """How many other deliveries must succeed before a repeated refusal is final.

        As a rule one, because PagerDuty, Pushover and Telegram refuse a bad key as they do a bad message.
        """


class Sink(ABC):
    """Built from its settings, without I/O. Queueing, retries and the deadline are done for it."""

    batch_size = 100
    """The most notices in one `send`."""
    pause_seconds = 0.0
    """After a first burst, the least time between sends. What arrives meanwhile is sent together."""
    refresh_seconds: float | None = None
    """If set, `send` is called this often with no notices."""
    whole_incidents = False
    """Whether each notice brings along all that wait of its incident, so that no end overtakes its start."""

    def wants(self, notice: Notice) -> bool:
        return True

    @abstractmethod
    def send(self, notices: Sequence[Notice]) -> int | None:
        """Deliver them all, or the first few and say how many, or raise. They come again after a failure."""

    def take_over(self, forerunner: "Sink") -> None:  # noqa: B027
        """Carry on from the sink that had this name before a reload."""

    def check(self) -> None:  # noqa: B027
        """Raise if the receiver cannot be reached, and deliver nothing."""


def as_sink_error(error: Exception) -> SinkError:
    if isinstance(error, SinkError):
        return error
    if isinstance(error, OSError):
        return SinkError(describe(error))
    return RefusedError(describe(error), give_up_after=math.inf)  # a bug, which one message may trip


def describe(error: BaseException) -> str:
    """Why a delivery failed, in words that cannot hold a URL."""
    reason = getattr(error, "reason", None)
    if isinstance(reason, BaseException):
        return describe(reason)
    if isinstance(error, SinkError):
        return str(error)
    if isinstance(error, TimeoutError):
        return "timed out"
    if isinstance(error, socket.gaierror):
        return "cannot resolve the host's name"
    return (isinstance(error, OSError) and error.strerror) or type(error).__name__
