"""Which parts of storage are failing, and when to try them again."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from cloudidsd.storage.database import CorruptError, StorageError
from cloudidsd.views.text import printable

log = logging.getLogger(__name__)

PARTS = ("central_log", "eve", "evidence", "behaviour", "upkeep", "history", "history_packing")
RETRY_SECONDS = 2.0


class Faults:
    def __init__(self, *, endure: bool) -> None:
        """A daemon endures faults. A replay stops at one, unless a fresh database mends it."""
        self._endure = endure
        self._retry_at: dict[str, float] = {}
        self.current: dict[str, str] = {}
        self.counts = dict.fromkeys(PARTS, 0)

    def worth_trying(self, part: str) -> bool:
        return time.monotonic() >= self._retry_at.get(part, 0)

    def try_all_again(self) -> None:
        self._retry_at.clear()

    @contextmanager
    def watching(self, part: str, passing_on: tuple[type[Exception], ...] = ()) -> Iterator[None]:
        """Ends the block at a fault of the disk or database, and logs when a part fails and recovers."""
        try:
            yield
        except passing_on:
            raise
        except (StorageError, OSError) as error:
            message = printable(
                f"{error.filename or part}: {error.strerror}" if isinstance(error, OSError) else str(error)
            )
            if not self._endure and not isinstance(error, CorruptError):
                raise StorageError(message) from error
            if part not in self.current:
                log.error("%s; detection goes on, and writing will be tried again", message)
            self.current = self.current | {part: message}  # replaced whole: other threads read it
            self.counts[part] += 1
            self._retry_at[part] = 0 if isinstance(error, CorruptError) else time.monotonic() + RETRY_SECONDS
        else:
            if part in self.current:
                self.current = {name: fault for name, fault in self.current.items() if name != part}
                log.info("storage works again (%s)", part.replace("_", " "))
