"""The history's tables: their columns, and the rows that a journal's entries add to each."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from cloudidsd.incidents.wording import protocol_keyword
from cloudidsd.storage.history import journal as j
from cloudidsd.storage.history.columns import (
    HOST,
    PEER,
    Column,
    Rows,
    Words,
    added_up,
    chosen,
    order_of,
    sort_key,
    values_of,
)
from cloudidsd.storage.history.folder import CONNECTIONS, LOGINS, PORTS, REPLAYED, TOTALS
from cloudidsd.units import HOUR, MILLISECOND, MINUTE

INBOUND, OUTBOUND = DIRECTIONS = "inbound", "outbound"
REACHES = "none", "private", "public"
ADDRESS, TEXT, TIME, NUMBER = pa.binary(16), pa.string(), pa.timestamp("us", "UTC"), pa.int64()
_SERVICE = {"direction": TEXT, "proto": TEXT, "port": pa.int32(), "service": TEXT}
_ENDS = {"peer": ADDRESS, "host": ADDRESS, **_SERVICE}
_SEEN = {"first_seen": TIME, "last_seen": TIME}
_BYTES = {"bytes_in": NUMBER, "bytes_out": NUMBER}
_FLAG_OF = {TOTALS: j.ADDS, CONNECTIONS: j.WHOLE, LOGINS: j.LOGIN}


class Table(NamedTuple):
    columns: dict[str, pa.DataType]
    keys: tuple[str, ...]
    """Each file is in their order."""
    stretch: int = 0
    """Rows with the same keys whose `last_seen` is in the same stretch of time are added up."""

    @property
    def array_names(self) -> list[str]:
        halves = {"peer": PEER, "host": HOST}
        return [each for name in self.columns for each in halves.get(name, [name])]

    def arranged(self, rows: Rows) -> Rows:
        if self.stretch:
            return added_up(rows, self.keys, self.stretch)
        return chosen(rows, order_of(sort_key(rows[name] for name in self.keys)))


SCHEMA = {
    TOTALS: Table(
        {**_ENDS, "name": TEXT, **_SEEN, "connections": NUMBER, "failed": NUMBER, **_BYTES},
        (*PEER, *HOST, *_SERVICE, "name"),
        5 * MINUTE,
    ),
    CONNECTIONS: Table(
        {**_ENDS, "name": TEXT, "client_port": pa.int32(), "state": TEXT}
        | {"first_seen": TIME, "milliseconds": NUMBER, **_BYTES},
        PEER,
    ),
    LOGINS: Table(
        {**_ENDS, "reach": TEXT, "account": TEXT, "seen_in": TEXT, **_SEEN}
        | {"succeeded": NUMBER, "failed": NUMBER, "keys_refused": NUMBER},
        (*PEER, *HOST, *_SERVICE, "reach", "account", "seen_in"),
        5 * MINUTE,
    ),
    PORTS: Table(
        {"host": ADDRESS, "proto": TEXT, "port": pa.int32(), "service": TEXT, "reach": TEXT, "peer": ADDRESS}
        | {**_SEEN, "connections": NUMBER},
        (*HOST, "proto", "port", "service", "reach"),
        HOUR,
    ),
    REPLAYED: Table({"id": NUMBER}, ()),
}
TEXTS = {name for table in SCHEMA.values() for name, kind in table.columns.items() if kind == TEXT}


class Entries:
    """A journal's content."""

    def __init__(self, path: Path, words: Words) -> None:
        with path.open("rb") as file:
            self.header, self.all, texts = j.read_journal(file)
        self.all |= {half: self.all[half].view(np.uint64) for half in PEER + HOST}
        self.all["name"] = self.all["account"] = _numbered_texts(self.all.pop("text_size"), texts, words)
        self._words = words

    def belong_to(self, table: str, is_forgeable: bool) -> Column:
        """A table keeps what anyone could have forged in files of its own. Only `ports` has no need to."""
        if table == PORTS:
            wanted = looked_at = j.ADDS | j.ANSWERED_BY_US
        else:
            wanted, looked_at = _FLAG_OF[table], _FLAG_OF[table] | j.FORGEABLE
        found: Column = self.all["flags"] & looked_at == wanted | j.FORGEABLE * is_forgeable
        return found

    def rows(self, table: str, which: Column) -> Rows:
        """Not yet added up. `which` is a mask."""
        positions = slice(None) if which.all() else np.flatnonzero(which)
        return {name: self._column(table, name, positions) for name in SCHEMA[table].array_names}

    def _column(self, table: str, name: str, at: Column | slice) -> Column:
        def field(name: str) -> Column:
            return np.asarray(self.all[name][at])

        def has(flag: int) -> Column:
            return np.asarray(field("flags") & flag != 0).view(np.uint8)

        numbers = self._words.numbers
        match name:
            case "direction":
                column = numbers(DIRECTIONS).take(has(j.OUTBOUND))
            case "proto":
                column = numbers(map(protocol_keyword, range(256))).take(field("protocol"))
            case "service" | "state":
                column = numbers(getattr(self.header, f"{name}s")).take(field(name))
            case "reach":
                column = numbers(REACHES).take(has(j.ANSWERED_BY_US) << has(j.PUBLIC))
            case "seen_in":
                column = numbers(("traffic", "log"))[has(j.FROM_LOG)]
            case "milliseconds":
                column = (field("last_seen") - field("first_seen") + MILLISECOND // 2) // MILLISECOND
            case "succeeded":
                column = 1 - field("failed").astype(np.int64)
            case "failed" | "keys_refused" if table == LOGINS:
                column = field("failed").astype(np.int64) * (has(j.BY_KEY) == (name == "keys_refused"))
            case "port" | "client_port":
                column = field(name).astype(np.int32)
            case "connections" | "failed":
                column = field(name).astype(np.int64)
            case _:
                column = field(name)
        return np.asarray(column)


def _numbered_texts(sizes: Column, content: bytes, words: Words) -> Column:
    numbers, present = np.zeros(len(sizes), np.int32), np.flatnonzero(sizes)
    if len(present):
        offsets = np.concatenate([[0], np.cumsum(sizes[present])]).astype(np.int32)
        texts = pa.Array.from_buffers(
            pa.binary(), len(present), [None, *map(pa.py_buffer, (offsets, content))]
        )
        encoded = texts.dictionary_encode()
        distinct = words.numbers(
            each.decode(errors="backslashreplace") for each in encoded.dictionary.to_pylist()
        )
        numbers[present] = distinct[values_of(encoded.indices, np.int32)]
    return numbers
