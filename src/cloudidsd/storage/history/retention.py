"""The cap on the history's size, kept so that forged traffic pushes out little but itself."""

import itertools
from contextlib import suppress
from pathlib import Path

import numpy as np

from cloudidsd.storage.database import CorruptError
from cloudidsd.storage.history.columns import HOST, PEER, Rows, Words, chosen, count, joined
from cloudidsd.storage.history.folder import CONNECTIONS, LOGINS, PORTS, REPLAYED, TABLES, TOTALS, Part, parts
from cloudidsd.storage.history.parquet import PartReader, write_part
from cloudidsd.storage.history.tables import SCHEMA

_WEEK = 7
_RECENT_DAY_SHARE, _OLD_DAY_SHARE = 1 / 32, 1 / 256
"""Of the cap: what a flooded day keeps when room is short, in the latest week and before it."""
_SINGLES_SHARE = 1 / 4
_TABLES_SHARE = 7 / 8
"""The rest is for the journals."""
_THINNED_TO = 1 / 8
_WORTH_THINNING_ROWS = 256


def keep_size(folder: Path, cap: int) -> None:
    sizes = {part: part.size for part in parts(folder, *TABLES)}

    def is_over() -> bool:
        return sum(sizes.values()) > cap * _TABLES_SHARE

    def remove(part: Part) -> None:
        part.path.unlink(missing_ok=True)
        del sizes[part]

    if not is_over():
        return
    latest_week = sorted({part.day for part in sizes})[-_WEEK:]
    forgeable = [part for part in sizes if part.is_forgeable or part.table == REPLAYED]
    for day, alike in itertools.groupby(forgeable, lambda part: part.day):
        left, allowance = list(alike), cap * (_RECENT_DAY_SHARE if day in latest_week else _OLD_DAY_SHARE)
        if sum(sizes[part] for part in left) < cap * _RECENT_DAY_SHARE / 2:  # it never had a flood
            continue
        while is_over() and sum(sizes[part] for part in left) > allowance:
            largest = max(left, key=lambda part: (part.table == CONNECTIONS, sizes[part]))
            if largest.table not in (CONNECTIONS, REPLAYED) and _thin(largest):
                sizes[largest] = largest.size
            else:
                left.remove(largest)
                remove(largest)
    for part in [part for part in sizes if part.table == CONNECTIONS]:
        singles = sum(size for each, size in sizes.items() if each.table == CONNECTIONS)
        if is_over() and singles > cap * _SINGLES_SHARE:
            remove(part)
    # The small tables have one file for a whole day, which would else be that day's first to go.
    for part in sorted(sizes, key=lambda part: (part.day, part.table in (LOGINS, PORTS))):
        if is_over():
            remove(part)


def _thin(part: Part) -> bool:
    """The busiest rows keep their peers, and the rest are added up under `::`. False if that cannot help."""
    words = Words()
    with suppress(CorruptError):
        reader = PartReader(part, words)
        rows = reader.read_all()
        weights = ("bytes_out", "connections") if part.table == TOTALS else ("failed", "succeeded")
        order = np.lexsort([-rows[name] for name in weights])
        kept, rest = np.split(order, [int(len(order) * _THINNED_TO)])
        thinned = SCHEMA[part.table].arranged(joined([chosen(rows, kept), _anonymous(chosen(rows, rest))]))
        if count(rows) >= max(_WORTH_THINNING_ROWS, 2 * count(thinned)):
            write_part(part, thinned, words, reader.notes)
            return True
    return False


def _anonymous(rows: Rows) -> Rows:
    return rows | {name: np.zeros_like(rows[name]) for name in (*PEER, *HOST, "port", "name") if name in rows}
