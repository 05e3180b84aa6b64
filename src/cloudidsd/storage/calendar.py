"""The days on which a state directory was in use. Age is counted in these.

A clock that is far ahead looks just like a long pause. So neither of them ages what is stored.
"""

import time
from contextlib import suppress

import msgspec

from cloudidsd.storage.database import Database
from cloudidsd.storage.layout import StateDirectory, replace_file
from cloudidsd.units import DAY


def oldest_kept(days_of_use: set[int], today: int, keep_days: int) -> int:
    past = sorted(day for day in days_of_use if day < today)
    # The last day before a leap or a pause may have been cut short.
    kept = keep_days + (today - 1 not in days_of_use)
    return past[-kept] * DAY if len(past) >= kept else 0


class Calendar:
    def __init__(self, state: StateDirectory) -> None:
        self._path = state.calendar
        self._days: set[int] = set()

    def cutoff(self, central_log: Database, keep_days: int) -> int:
        """Notes today as a day of use. What was stored before the returned moment is too old."""
        today = time.time_ns() // DAY
        if today not in self._days:
            self._days = (self._days or self._read(central_log)) | {today}
            with suppress(OSError):  # a full disk must not stop the deleting that would make room
                replace_file(self._path, msgspec.json.encode(sorted(self._days)))
        return oldest_kept(self._days, today, keep_days)

    def _read(self, central_log: Database) -> set[int]:
        """Without the file, the days on which incidents were stored are the ones that are certain."""
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=set[int])
        except (OSError, ValueError):
            return {
                day for (day,) in central_log.execute(f"SELECT DISTINCT stored_at / {DAY} FROM incidents")
            }
