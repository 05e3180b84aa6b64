"""Journals to the tables: `python -m cloudidsd.storage.history.packing FOLDER BYTES JOURNAL...`

It is a process of its own, so that Arrow and the sorting take no memory of the daemon's, and no turn
of its threads. Each file notes the journals that it holds, so packing can be broken off and begun again.
"""

import fcntl
import os
import sys
from pathlib import Path

import numpy as np

from cloudidsd.errors import InputError
from cloudidsd.storage.database import CorruptError
from cloudidsd.storage.history.columns import (
    PEER,
    Column,
    Rows,
    Words,
    count,
    joined,
    order_of,
    sort_key,
    starts_of_runs,
)
from cloudidsd.storage.history.folder import (
    CONNECTIONS,
    JOURNAL,
    LOGINS,
    PORTS,
    REPLAYED,
    TOTALS,
    Part,
    new_part,
    parts,
)
from cloudidsd.storage.history.parquet import PartReader, write_part
from cloudidsd.storage.history.replays import are_new, remember
from cloudidsd.storage.history.retention import keep_size
from cloudidsd.storage.history.tables import SCHEMA, Entries
from cloudidsd.storage.sqlite import set_aside
from cloudidsd.units import MINUTE, SECOND

SINGLES_A_SECOND = {False: 1000, True: 100}
"""How many single connections are kept, by whether anyone could have forged them."""
_LEAST_SINGLES = 10_000
_GROWS_UNTIL_ROWS = 150_000
_FLOOD_ROWS = 20_000
"""More forgeable rows at once get a file of their own, so that thinning it spares the calm hours."""
_SHARE_OF_CAP = 1 / 32
_JOURNALS_NOTED = 64


def pack(journal: Part, cap: int) -> None:
    folder, words = journal.path.parent.parent, Words()
    entries = Entries(journal.path, words)
    is_new = are_new(entries, folder)
    for table in (TOTALS, LOGINS, PORTS, CONNECTIONS):
        for forgeable in (False, True):
            which = entries.belong_to(table, forgeable) & is_new
            if table == CONNECTIONS and which.any():
                which = _affordable(entries, which, SINGLES_A_SECOND[forgeable])
            if which.any():
                part = new_part(folder, table, journal.path.stem, is_forgeable=forgeable)
                _add(part, entries.rows(table, which), words, journal.name, cap)
    remember(entries, is_new, new_part(folder, REPLAYED, journal.path.stem))
    journal.path.unlink()


def _affordable(entries: Entries, which: Column, rate: int) -> Column:
    """Of too many connections each peer keeps equally many, so the busiest lose theirs first."""
    positions = np.flatnonzero(which)
    minutes = entries.all["last_seen"][positions] // MINUTE
    room = max(_LEAST_SINGLES, rate * MINUTE // SECOND * len(np.unique(minutes[starts_of_runs(minutes)])))
    if len(positions) <= room:
        return which
    key = sort_key(entries.all[half][positions] for half in PEER)
    order = order_of(key)
    starts = starts_of_runs(key[order])
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order)) - np.repeat(starts, np.diff(starts, append=len(order)))
    most = np.searchsorted(np.cumsum(np.bincount(ranks)), room, "right")
    kept = np.zeros(len(which), bool)
    kept[positions[ranks < most]] = True
    if spare := room - np.count_nonzero(ranks < most):
        rest = positions[ranks == most]
        kept[rest[np.arange(spare) * len(rest) // spare]] = True
    return kept


def _add(part: Part, rows: Rows, words: Words, journal: str, cap: int) -> None:
    """Into the day's latest file of the same sort, while that is small."""
    table, journals = SCHEMA[part.table], list[str]()
    rows = table.arranged(rows)
    siblings = parts(part.path.parent.parent, part.table)
    alike = [each for each in siblings if (each.day, each.is_forgeable) == (part.day, part.is_forgeable)]
    for latest in [each for each in alike if each.name <= part.name][-1:]:
        try:
            reader = PartReader(latest, words)
            if journal in reader.journals:
                return
            is_flood = part.is_forgeable and count(rows) > _FLOOD_ROWS
            if reader.rows < _GROWS_UNTIL_ROWS and latest.size < cap * _SHARE_OF_CAP and not is_flood:
                rows = table.arranged(joined([reader.read_all(), rows]))
                part, journals = latest, reader.journals
        except CorruptError as error:
            print(f"{error}; set aside as {set_aside(latest.path).name}")
    write_part(part, rows, words, {"journals": " ".join([*journals, journal][-_JOURNALS_NOTED:])})


def main(folder: Path, cap: int, names: list[str]) -> None:
    # A daemon that was killed may have left its packer at work.
    fcntl.flock(os.open(folder, os.O_RDONLY | os.O_DIRECTORY), fcntl.LOCK_EX)
    try:
        for journal in parts(folder, JOURNAL):
            if journal.name in names:
                pack(journal, cap)
    finally:
        keep_size(folder, cap)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
    except InputError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(f"{error.filename or sys.argv[1]}: {error.strerror or error}")
