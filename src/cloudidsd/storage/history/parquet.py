"""A table's rows as a Parquet file, and back."""

import os
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cloudidsd.storage.database import CorruptError, StorageError
from cloudidsd.storage.history.columns import (
    Column,
    Rows,
    Words,
    arrow_array,
    chosen,
    count,
    joined,
    values_of,
)
from cloudidsd.storage.history.folder import Part
from cloudidsd.storage.history.tables import ADDRESS, SCHEMA, TEXT, TIME
from cloudidsd.storage.layout import make_private_folder, open_private

FORMAT = 1
GROUP_ROWS = 16_384
"""The least that a question about one peer reads of a file."""
_MICROSECOND = 1000


def write_part(part: Part, rows: Rows, words: Words, notes: Mapping[str, str]) -> None:
    """In one step, and durably. It replaces any file of that name."""
    columns = SCHEMA[part.table].columns
    texts = [name for name, kind in columns.items() if kind == TEXT]
    schema = pa.schema(
        pa.field(name, pa.dictionary(pa.int32(), kind) if kind == TEXT else kind, nullable=False)
        for name, kind in columns.items()
    )
    options = {
        "use_dictionary": texts,
        "column_encoding": {
            name: "PLAIN" if kind == ADDRESS or name == "id" else "DELTA_BINARY_PACKED"
            for name, kind in columns.items()
            if name not in texts
        },
        "write_statistics": ["peer", "name", "first_seen", "last_seen"],
        "compression": "zstd",
        "write_page_checksum": True,
        "write_batch_size": GROUP_ROWS,
        "store_schema": False,
    }
    make_private_folder(part.path.parent)
    unfinished = part.path.with_name(".part")
    try:
        with open(unfinished, "wb", opener=open_private) as file:
            with pq.ParquetWriter(file, schema, **options) as writer:
                for start in range(0, count(rows), GROUP_ROWS):
                    group = chosen(rows, slice(start, start + GROUP_ROWS))
                    arrays = [_array(group, name, kind, words) for name, kind in columns.items()]
                    writer.write_batch(pa.RecordBatch.from_arrays(arrays, schema=schema))
                writer.add_key_value_metadata({**notes, "format": str(FORMAT)})
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(part.path)
    finally:
        unfinished.unlink(missing_ok=True)


def _array(rows: Rows, name: str, kind: pa.DataType, words: Words) -> pa.Array:
    if kind == ADDRESS:
        halves = np.empty((count(rows), 2), ">u8")
        halves[:, 0], halves[:, 1] = rows[f"{name}_high"], rows[f"{name}_low"]
        return arrow_array(kind, halves)
    column = rows[name]
    if kind != TEXT:
        return arrow_array(kind, column // _MICROSECOND if kind == TIME else column)
    if (least := column.min()) == column.max():
        numbers, indices = [least], np.zeros(len(column), np.int32)
    else:
        is_used = np.bincount(column) > 0
        numbers, indices = (
            np.flatnonzero(is_used).tolist(),
            (np.cumsum(is_used, dtype=np.int32) - 1).take(column),
        )
    texts = [words.texts[number].encode() for number in numbers]
    offsets = np.cumsum([0, *map(len, texts)], dtype=np.int32)
    distinct = pa.Array.from_buffers(TEXT, len(texts), [None, *map(pa.py_buffer, (offsets, b"".join(texts)))])
    return pa.DictionaryArray.from_arrays(arrow_array(pa.int32(), indices), distinct, safe=False)


class PartReader:
    """It goes on seeing the file as it was when it was opened."""

    def __init__(self, part: Part, words: Words) -> None:
        self.part, self._words = part, words
        self._columns = SCHEMA[part.table].columns
        texts = [name for name, kind in self._columns.items() if kind == TEXT]
        with self._explained():
            self._file = pq.ParquetFile(
                pa.OSFile(os.fsencode(part.path)),
                read_dictionary=texts,
                page_checksum_verification=True,
                pre_buffer=False,
            )
            self._metadata = self._file.metadata
            self.notes = {key.decode(): note.decode() for key, note in self._metadata.metadata.items()}
            if (found := int(self.notes["format"])) > FORMAT:
                raise StorageError(f"{part.path} has format {found}, and this cloudidsd reads {FORMAT}")
        self.journals = self.notes.get("journals", "").split()
        """The latest that were packed into it."""
        self.rows: int = self._metadata.num_rows
        self.groups = range(self._metadata.num_row_groups)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except StorageError:
            raise
        except (pa.ArrowException, OSError, ValueError, LookupError, AttributeError) as error:
            if isinstance(error, MemoryError) or getattr(error, "errno", None):
                raise
            raise CorruptError(f"{self.part.path}: is damaged") from error

    def groups_with(self, first: int, end: int) -> range:
        """Those whose peers span any of these addresses. The table must be in order of peers."""
        with self._explained():
            start = bisect_left(self.groups, first, key=lambda group: self._peer(group, "max_raw"))
            stop = start
            while stop < len(self.groups) and self.first_peer(stop) < end:
                stop += 1
        return range(start, stop)

    def first_peer(self, group: int) -> int:
        with self._explained():
            return self._peer(group, "min_raw")

    def _peer(self, group: int, bound: str) -> int:
        return int.from_bytes(getattr(self._statistics(group, "peer"), bound))

    def last_seen(self, group: int) -> int:
        with self._explained():
            return int(self._statistics(group, "last_seen").max_raw) * _MICROSECOND

    def has_names(self, group: int) -> bool:
        with self._explained():
            return bool(self._statistics(group, "name").max_raw)

    def _statistics(self, group: int, name: str) -> pq.Statistics:
        return self._metadata.row_group(group).column(list(self._columns).index(name)).statistics

    def read(self, group: int, names: Iterable[str] | None = None, at: Column | None = None) -> Rows:
        """`at` are the positions of the rows that are wanted."""
        return self._decoded(self._arrays(group, names or self._columns), at)

    def read_peers(self, group: int, spans: Sequence[tuple[int, int]], names: Iterable[str]) -> Rows:
        """The rows whose peers are in these spans, each from a first address to the one after its last."""
        arrays = self._arrays(group, ["peer"])
        peers = values_of(arrays["peer"], "S16")
        at = np.concatenate(
            [
                np.arange(
                    peers.searchsorted(first.to_bytes(16)),
                    peers.searchsorted((end - 1).to_bytes(16), "right"),
                )
                for first, end in spans
            ]
        )
        if not len(at):
            return {}
        arrays |= self._arrays(group, (name for name in names if name != "peer"))
        return self._decoded(arrays, None if len(at) == len(peers) else at)

    def read_all(self) -> Rows:
        return joined([self.read(group) for group in self.groups])

    def _arrays(self, group: int, names: Iterable[str]) -> dict[str, pa.Array]:
        with self._explained():
            table = self._file.read_row_group(group, names := list(names), use_threads=False)
            return {name: column.chunk(0) for name, column in zip(names, table.columns, strict=True)}

    def _decoded(self, arrays: Mapping[str, pa.Array], at: Column | None) -> Rows:
        rows, which = Rows(), slice(None) if at is None else at
        with self._explained():
            for name, array in arrays.items():
                if (kind := self._columns[name]) is ADDRESS:
                    halves = values_of(array, "V16")[which].view(">u8").astype(np.uint64)
                    rows[f"{name}_high"], rows[f"{name}_low"] = halves[::2], halves[1::2]
                elif kind is TEXT:
                    rows[name] = self._numbers(array.dictionary, values_of(array.indices, "i4")[which])
                else:
                    values = values_of(array, f"i{kind.byte_width}")[which]
                    rows[name] = values * _MICROSECOND if kind is TIME else values
        return rows

    def _numbers(self, texts: pa.Array, places: Column) -> Column:
        if len(texts) <= len(places):
            return self._words.numbers(texts.to_pylist()).take(places)
        return self._words.numbers(texts[place].as_py() for place in places.tolist())
