"""The behaviour base: a bounded sample of this site's normal and abnormal snapshots.

Samples arrive a minute at a time, each in order of merit. A full pool gives up the rows furthest down
their minute's order, so a minute of flood ends up with no more rows than a minute of calm. A minute's
share halves with each week of age.
"""

import math
import time
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from cloudidsd.detect.registry import verdict_names
from cloudidsd.features import catalog
from cloudidsd.features.snapshots import SUBJECT, Snapshots
from cloudidsd.incidents.findings import Verdicts
from cloudidsd.jit import Array
from cloudidsd.storage.database import Database, Migrations, decoding
from cloudidsd.storage.sampler import Sample
from cloudidsd.storage.settings import StorageSettings
from cloudidsd.units import DAY

BEHAVIOUR_BASE: Migrations = (
    (
        "CREATE TABLE layouts (id INTEGER PRIMARY KEY, description TEXT NOT NULL UNIQUE)",
        """CREATE TABLE snapshots (
            id INTEGER PRIMARY KEY,
            abnormal INTEGER NOT NULL,
            standing REAL NOT NULL,
            stored_at INTEGER NOT NULL,
            layout INTEGER NOT NULL,
            record BLOB NOT NULL
        )""",
        "CREATE INDEX snapshots_standing ON snapshots (abnormal, standing)",
    ),
)
HALF_LIFE = 7 * DAY
# A row's id is its time with a hash in these low bits: rows lie in time order, and a repeat is ignored.
_HASH_BITS = 24
_HASH_MASK = (1 << _HASH_BITS) - 1
_HASHED_FIELDS = ("time", "start", "src_low", "dst_low", "src_port", "dst_port")
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
_VERDICT_FIELDS = [("category", "i1"), ("confidence", "<f4"), ("incident", "<u8")]
_PAGE_ROWS = 2000
_ALL_TIME = (-(1 << 63), (1 << 63) - 1)


class _Layout(msgspec.Struct):
    """What a record's bytes mean, so that rows outlive changes to the catalog."""

    subject: list[tuple[str, str]]
    """Its single-valued fields, with their types."""
    features: dict[str, tuple[str, ...]]
    """Each column's name, with its values if it is categorical."""
    categories: tuple[str, ...] = ("normal", "dos", "probe", "r2l", "u2r", "anomaly")
    """What each verdict's number stands for. Layouts that do not say have these."""

    @classmethod
    def current(cls) -> "_Layout":
        subject = [(name, SUBJECT[name].str) for name in SUBJECT.names or () if not SUBJECT[name].shape]
        return cls(subject, {feature.name: feature.values for feature in catalog.FEATURES}, verdict_names())

    def dtype(self) -> np.dtype[np.void]:
        return np.dtype([*self.subject, *_VERDICT_FIELDS, ("features", "<f4", (len(self.features),))])


class BehaviourBase:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, sample: Sample, settings: StorageSettings) -> None:
        with self._database.transaction():
            pools = [(sample.normal, settings.normal_rows), (sample.abnormal, settings.abnormal_rows)]
            for abnormal, (verdicts, capacity) in enumerate(pools):
                if verdicts:
                    self._add_to_pool(abnormal, verdicts, capacity)

    def _add_to_pool(self, abnormal: int, verdicts: Verdicts, capacity: int) -> None:
        now, execute = time.time_ns(), self._database.execute
        standing = now / HALF_LIFE - np.log2(np.arange(1, len(verdicts.category) + 1))
        nth_best = "SELECT standing FROM snapshots WHERE abnormal = ? ORDER BY standing DESC LIMIT 1 OFFSET ?"
        [[bar]] = execute(nth_best, [abnormal, capacity - 1]) or [[-math.inf]]
        rows = np.flatnonzero(standing > bar)

        ids = _row_ids(verdicts.snapshots.subjects)[rows]
        order = np.argsort(ids)
        layout = _Layout.current()
        records = _records(verdicts, layout)[rows[order]]
        self._database.execute_many(
            f"INSERT OR IGNORE INTO snapshots VALUES (?, {abnormal}, ?, {now}, {self._id_of(layout)}, ?)",
            zip(ids[order].tolist(), standing[rows[order]].tolist(), records.tolist(), strict=True),
        )
        execute(
            """DELETE FROM snapshots WHERE id IN
                (SELECT id FROM snapshots WHERE abnormal = ? ORDER BY standing DESC LIMIT -1 OFFSET ?)""",
            [abnormal, capacity],
        )

    def _id_of(self, layout: _Layout) -> int:
        description = [msgspec.json.encode(layout).decode()]
        self._database.execute("INSERT OR IGNORE INTO layouts (description) VALUES (?)", description)
        return int(self._database.execute("SELECT id FROM layouts WHERE description = ?", description)[0][0])

    def counts(self) -> tuple[int, int]:
        """How many normal rows there are, and how many others."""
        sql = "SELECT COUNT(*) FROM snapshots WHERE abnormal = ?"
        return self._database.execute(sql, [0])[0][0], self._database.execute(sql, [1])[0][0]

    def expire(self, before: int) -> None:
        self._database.execute("DELETE FROM snapshots WHERE stored_at < ?", [before])

    def remove(self, subjects: Array) -> None:
        self._database.execute_many("DELETE FROM snapshots WHERE id = ?", zip(_row_ids(subjects).tolist()))

    def read(self, names: Sequence[str], span: tuple[int, int] = _ALL_TIME, *, gap: float = 0) -> Verdicts:
        """The rows of that span of packet time, oldest first, with `gap` for a feature that a row lacks."""
        current = _Layout.current()
        wanted = msgspec.structs.replace(current, features={name: current.features[name] for name in names})
        parts = [np.zeros(0, wanted.dtype())]
        for key, description in self._database.execute("SELECT id, description FROM layouts"):
            with decoding(self._database):
                layout = msgspec.json.decode(description, type=_Layout)
                parts += [_converted(page, layout, wanted, gap) for page in self._pages(key, layout, span)]
        records = np.concatenate(parts)
        records = records[np.argsort(records["time"], kind="stable")]
        subjects = np.zeros(len(records), SUBJECT)
        for name, _ in current.subject:
            subjects[name] = records[name]
        snapshots = Snapshots(subjects, np.ascontiguousarray(records["features"]))
        return Verdicts(snapshots, *(records[name].copy() for name, _ in _VERDICT_FIELDS))

    def _pages(self, key: int, layout: _Layout, span: tuple[int, int]) -> Iterator[Array]:
        after, last = span[0] & ~_HASH_MASK, span[1] | _HASH_MASK
        sql = "SELECT id, record FROM snapshots WHERE id BETWEEN ? AND ? AND layout = ? ORDER BY id LIMIT ?"
        while rows := self._database.execute(sql, [after, last, key, _PAGE_ROWS]):
            yield np.frombuffer(b"".join(record for _, record in rows), layout.dtype())
            after = rows[-1][0] + 1


def _row_ids(subjects: Array) -> Array:
    mixed = np.zeros(len(subjects), np.uint64)
    for name in _HASHED_FIELDS:
        mixed = (mixed ^ mixed >> np.uint64(32) ^ subjects[name].astype(np.uint64)) * _GOLDEN_RATIO
    ids: Array = subjects["time"] & ~_HASH_MASK | (mixed >> np.uint64(64 - _HASH_BITS)).astype(np.int64)
    return ids


def _records(verdicts: Verdicts, layout: _Layout) -> Array:
    """One string of bytes for each row."""
    records = np.zeros(len(verdicts.category), layout.dtype())
    for name, _ in layout.subject:
        records[name] = verdicts.snapshots.subjects[name]
    for name, _ in _VERDICT_FIELDS:
        records[name] = getattr(verdicts, name)
    records["features"] = verdicts.snapshots.features
    return records.view((np.void, records.itemsize))


def _converted(stored: Array, layout: _Layout, wanted: _Layout, gap: float) -> Array:
    """Stored records in the wanted layout, but for those with a categorical value that no longer exists."""
    records = np.zeros(len(stored), wanted.dtype())
    for name, _ in {*layout.subject, *_VERDICT_FIELDS} & {*wanted.subject, *_VERDICT_FIELDS}:
        records[name] = stored[name]
    records["category"] = _recoded(stored["category"], layout.categories, wanted.categories)
    known = records["category"] >= 0
    columns = list(layout.features)
    for column, (name, values) in enumerate(wanted.features.items()):
        if name not in layout.features or bool(values) != bool(layout.features[name]):
            records["features"][:, column] = gap
            continue
        cells = stored["features"][:, columns.index(name)]
        if values != layout.features[name]:
            cells = _recoded(cells, layout.features[name], values)
            known &= cells >= 0
        records["features"][:, column] = cells
    kept: Array = records[known]
    return kept


def _recoded(codes: Array, stored: Sequence[str], wanted: Sequence[str]) -> Array:
    moved = np.array([wanted.index(name) if name in wanted else -1 for name in stored])
    return moved.take(codes.astype(np.intp), mode="clip")
