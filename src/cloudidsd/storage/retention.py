"""The caps on age and size."""

import time
from collections.abc import Callable

from cloudidsd.storage.evidence import EvidenceFolder
from cloudidsd.storage.incidents import CentralLog, Entry
from cloudidsd.storage.settings import MEGABYTE, StorageSettings
from cloudidsd.storage.sqlite import Sqlite

# Trimming goes this far below a cap, so that it is not needed again with the next incident.
_AFTER_TRIM = 0.95
_TRIM_ROWS = 200
_TURN_SECONDS = 0.25
# More than the writer adds between two turns, so that the cap holds however slow the machine is.
_LEAST_ROWS_A_TURN = 1000


class Retention:
    """Deletes in short turns, so that a lowered cap does not hold up alerts."""

    def __init__(self, evidence: EvidenceFolder, before_removal: Callable[[list[Entry]], None]) -> None:
        self.removed = 0
        self._evidence = evidence
        self._before_removal = before_removal

    def keep_size(self, database: Sqlite, settings: StorageSettings) -> None:
        cap = settings.log_megabytes * MEGABYTE
        if database.used_bytes() > cap:
            log = CentralLog(database)
            self._remove(
                database,
                lambda: log.least_worth(_TRIM_ROWS) if database.used_bytes() > _AFTER_TRIM * cap else [],
            )
        if self._evidence.bytes > (cap := settings.evidence_megabytes * MEGABYTE):
            self._evidence.trim(database, int(_AFTER_TRIM * cap))

    def keep_age(self, database: Sqlite, cutoff: int) -> bool:
        """Whether all that was stored before the cutoff has gone."""
        # What waited in a queue for so long belongs to a sink that has left the configuration.
        database.execute("DELETE FROM outbox WHERE stored_at < ?", [cutoff])
        self._evidence.expire(database, cutoff)
        return self._remove(database, lambda: CentralLog(database).expired(cutoff))

    def _remove(self, database: Sqlite, choose: Callable[[], list[Entry]]) -> bool:
        end_of_turn, removed_before = time.monotonic() + _TURN_SECONDS, self.removed
        while entries := choose():
            self._before_removal(entries)
            with database.transaction():
                self._evidence.remove(database, [entry.incident.id for entry in entries])
                CentralLog(database).remove(entries)
            self.removed += len(entries)
            if time.monotonic() > end_of_turn and self.removed - removed_before >= _LEAST_ROWS_A_TURN:
                break
        if self.removed > removed_before:
            database.release_free_pages()
        return not entries
