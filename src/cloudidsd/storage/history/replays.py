"""What earlier replays have stored, so that the same traffic counts once."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from cloudidsd.storage.database import CorruptError
from cloudidsd.storage.history.columns import Column, Words, count
from cloudidsd.storage.history.folder import REPLAYED, Part, parts
from cloudidsd.storage.history.parquet import PartReader, write_part
from cloudidsd.storage.history.tables import Entries


def remember(entries: Entries, which: Column, part: Part) -> None:
    if entries.header.replay and which.any():
        times = entries.all["first_seen"][which]
        notes = {"replay": entries.header.replay, "from": str(times.min()), "to": str(times.max())}
        write_part(part, {"id": entries.all["id"][which]}, Words(), notes)


def are_new(entries: Entries, folder: Path) -> Column:
    is_new, times = np.ones(count(entries.all), bool), entries.all["first_seen"]
    if not (entries.header.replay and len(times)):
        return is_new
    first, last, order = times.min(), times.max(), None
    for part in parts(folder, REPLAYED):
        with suppress(CorruptError, FileNotFoundError):
            reader = PartReader(part, Words())
            overlaps = int(reader.notes["from"]) <= last and first <= int(reader.notes["to"])
            if overlaps and reader.notes["replay"] != entries.header.replay:
                order = np.argsort(entries.all["id"]) if order is None else order
                known, ids = np.sort(reader.read_all()["id"]), entries.all["id"][order]
                is_new[order] &= known.take(known.searchsorted(ids), mode="clip") != ids
    return is_new
