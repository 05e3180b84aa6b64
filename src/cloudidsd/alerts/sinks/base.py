"""What a sink is. A new type needs settings in `alerts.settings`, a subclass, and a line in `SINK_TYPES`."""

import socket
from abc import ABC, abstractmethod
from collections.abc import Sequence

from cloudidsd.alerts.notice import Notice


class SinkError(Exception):
    """A delivery failed. The message is safe to log; that of any other exception may hold a secret."""


class Sink(ABC):
    """Built from its settings, without I/O. Queueing, retries and the deadline are done for it."""

    batch_size = 100
    """The most notices in one `send`."""
    pause_seconds = 0.0
    """After a first burst, the least time between sends. What arrives meanwhile is sent together."""
    refresh_seconds: float | None = None
    """If set, `send` is called at least this often, if need be with no notices."""

    @abstractmethod
    def send(self, notices: Sequence[Notice]) -> None:
        """Deliver them all, or raise. They come again after a failure."""

    def check(self) -> None:  # noqa: B027
        """Raise if the receiver cannot be reached, and deliver nothing."""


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
