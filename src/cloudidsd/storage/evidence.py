"""Each incident's first packet headers: a pcap file, and a row that says when it may go."""

import time
from collections.abc import Iterable

from cloudidsd.incidents.incident import Update
from cloudidsd.storage.database import Database
from cloudidsd.storage.layout import StateDirectory, evidence_name, make_private_folder, replace_files

_DISK_BLOCK = 4096
_PAGE_ROWS = 200


class EvidenceFolder:
    def __init__(self, state: StateDirectory) -> None:
        self._state = state
        self.bytes = 0
        """Exact after `trim`; between trims it may overstate."""

    def save(self, database: Database, updates: Iterable[Update]) -> None:
        captures, ranks = {}, {}
        for update in updates:
            ranks[update.incident.id] = update.incident.priority.rank
            if update.evidence:
                captures[update.incident.id] = update.evidence
        sizes = {key: -(-len(capture) // _DISK_BLOCK) * _DISK_BLOCK for key, capture in captures.items()}
        now = time.time_ns()
        # Rows first: a crash may leave a row without its file, but never a file that nothing will delete.
        with database.transaction():
            database.execute_many(
                """INSERT INTO evidence VALUES (?, ?, ?, ?)
                    ON CONFLICT (id) DO UPDATE SET priority = excluded.priority, bytes = excluded.bytes""",
                [(key, ranks.pop(key), now, size) for key, size in sizes.items()],
            )
            database.execute_many(
                "UPDATE evidence SET priority = ? WHERE id = ?", [(rank, key) for key, rank in ranks.items()]
            )
        self.bytes += sum(sizes.values())
        if captures:
            make_private_folder(self._state.evidence)
            replace_files(self._state.evidence, {evidence_name(key): each for key, each in captures.items()})

    def remove(self, database: Database, ids: list[str]) -> None:
        for key in ids:
            self._state.evidence_of(key).unlink(missing_ok=True)
        database.execute_many("DELETE FROM evidence WHERE id = ?", [[key] for key in ids])

    def trim(self, database: Database, max_bytes: int) -> None:
        """Keep within the cap: low priority goes first, and old before new."""
        self.bytes = _total_bytes(database)
        while self.bytes > max_bytes:
            doomed = []
            sql = "SELECT id, bytes FROM evidence ORDER BY priority, stored_at LIMIT ?"
            for key, size in database.execute(sql, [_PAGE_ROWS]):
                if self.bytes > max_bytes:
                    doomed.append(key)
                    self.bytes -= size
            self.remove(database, doomed)

    def expire(self, database: Database, before: int) -> None:
        """Delete old captures whose incident the log does not hold. The others go with their incident."""
        rows = database.execute(
            """SELECT id FROM evidence WHERE stored_at < ?
                AND NOT EXISTS (SELECT 1 FROM incidents WHERE incidents.id = evidence.id)""",
            [before],
        )
        self.remove(database, [row[0] for row in rows])

    def take_stock(self, database: Database) -> None:
        """Learn the folder's size. A new log adopts the files that its forerunner knew."""
        if not database.execute("SELECT 1 FROM evidence LIMIT 1"):
            self._adopt_files(database)
        self.bytes = _total_bytes(database)

    def _adopt_files(self, database: Database) -> None:
        rows = [(file.stem, file.stat()) for file in self._state.evidence.glob(f"{'[0-9a-f]' * 16}.pcap")]
        database.execute_many(
            "INSERT INTO evidence VALUES (?, 0, ?, ?) ON CONFLICT (id) DO NOTHING",
            [(key, status.st_mtime_ns, max(status.st_size, _DISK_BLOCK)) for key, status in rows],
        )


def _total_bytes(database: Database) -> int:
    return int(database.execute("SELECT COALESCE(SUM(bytes), 0) FROM evidence")[0][0])
