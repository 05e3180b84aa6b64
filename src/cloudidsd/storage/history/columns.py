"""Rows in memory, as one array for each column, and how they are chosen, sorted and added up."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

Column: TypeAlias = np.ndarray[Any, Any]
Rows: TypeAlias = dict[str, Column]
"""An address is two unsigned columns, NAME_high and NAME_low. Text is a number from `Words`."""

PEER, HOST = ("peer_high", "peer_low"), ("host_high", "host_low")
SUMS = ("connections", "failed", "bytes_in", "bytes_out", "succeeded", "keys_refused")
_FOLDS: dict[str, np.ufunc] = {"first_seen": np.minimum, "last_seen": np.maximum, "last_success": np.maximum}
_FOLDS |= dict.fromkeys(SUMS, np.add)
_KEY_BITS, _DIGIT_BITS = 64, 16


class Words:
    """Gives each text a number. The empty one has 0."""

    def __init__(self) -> None:
        self.texts = [""]
        self._numbers = {"": 0}

    def number(self, text: str) -> int:
        if (number := self._numbers.setdefault(text, len(self.texts))) == len(self.texts):
            self.texts.append(text)
        return number

    def numbers(self, texts: Iterable[str]) -> Column:
        return np.fromiter(map(self.number, texts), np.int32)


def count(rows: Rows) -> int:
    return len(next(iter(rows.values()), ()))


def chosen(rows: Rows, which: Column | slice) -> Rows:
    """By positions, a mask or a slice."""
    if not isinstance(which, slice) and which.dtype == bool:
        which = slice(None) if which.all() else np.flatnonzero(which)
    if isinstance(which, slice):
        return {name: column[which] for name, column in rows.items()}
    return {name: column.take(which) for name, column in rows.items()}


def only(rows: Rows, names: Iterable[str]) -> Rows:
    return {name: rows[name] for name in names}


def joined(pieces: Sequence[Rows]) -> Rows:
    if len(pieces) == 1:
        return pieces[0]
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def sort_key(columns: Iterable[Column]) -> Column:
    """One number for each row, which sorts and compares as these columns do together.

    One sort of it is several times quicker than `np.lexsort`.
    """
    key, used = None, 0
    for column in columns:
        if key is None:
            key = np.zeros(len(column), np.uint64)
        if not len(column) or not (bits := (int(column.max()) - int(least := column.min())).bit_length()):
            continue
        digits = column.astype(np.uint64)
        digits -= least.astype(np.uint64)
        if bits > _KEY_BITS // 2 or (used + bits > _KEY_BITS and bits > _DIGIT_BITS):
            digits, bits = _ranks(digits)
        if used + bits > _KEY_BITS:
            key, used = _ranks(key)
        key <<= np.uint64(bits)
        key |= digits
        used += bits
    assert key is not None
    return key


def _ranks(values: Column) -> tuple[Column, int]:
    encoded = arrow_array(pa.uint64(), values).dictionary_encode()
    distinct = values_of(encoded.dictionary, np.uint64)
    ranks = np.empty(len(distinct), np.uint64)
    ranks[order_of(distinct)] = np.arange(len(distinct), dtype=np.uint64)
    return ranks.take(values_of(encoded.indices, np.int32)), (len(distinct) - 1).bit_length()


def order_of(key: Column) -> Column:
    """A stable radix sort. NumPy has one only for short numbers, and its others take twice as long."""
    order = None
    for shift in range(0, int(key.max(initial=0)).bit_length(), _DIGIT_BITS):
        digits = (key >> np.uint64(shift)).astype(np.uint16)
        moves = (digits if order is None else digits.take(order)).argsort(kind="stable")
        order = moves if order is None else order.take(moves)
    return np.arange(len(key)) if order is None else order


def starts_of_runs(key: Column) -> Column:
    return np.flatnonzero(np.concatenate([[True], key[1:] != key[:-1]])[: len(key)])


def added_up(rows: Rows, keys: Sequence[str], stretch: int = 0) -> Rows:
    """One row for each value of the keys, and each `stretch` of time, in their order.

    A column that is no key, sum or time keeps its value from the latest row.
    """
    if not count(rows):
        return rows
    key = sort_key([*(rows[name] for name in keys), *([rows["last_seen"] // stretch] if stretch else [])])
    order = order_of(key)
    starts = starts_of_runs(key.take(order))
    found = chosen(rows, order.take(starts))
    if len(starts) == len(order):
        return found
    is_repeat = np.ones(len(order), bool)
    is_repeat[starts] = False
    places = np.flatnonzero(is_repeat)
    repeats, owners = order.take(places), places - np.arange(1, len(places) + 1)
    for name in _FOLDS.keys() & rows.keys():
        _FOLDS[name].at(found[name], owners, rows[name].take(repeats))
    if others := rows.keys() - _FOLDS.keys() - set(keys):
        is_latest = rows["last_seen"].take(repeats) == found["last_seen"].take(owners)
        for name in others:
            found[name][owners[is_latest]] = rows[name].take(repeats[is_latest])
    return found


def arrow_array(kind: pa.DataType, values: Column) -> pa.Array:
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(np.ascontiguousarray(values))])


def values_of(array: pa.Array, layout: type | str) -> Column:
    """Arrow's own conversions import pandas where it is installed, which costs more than all else."""
    return np.frombuffer(array.buffers()[1], layout, len(array), array.offset * np.dtype(layout).itemsize)
