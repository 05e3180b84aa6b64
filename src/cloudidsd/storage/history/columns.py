"""Rows in memory, as one array for each column, and how they are chosen, sorted and added up."""

from collections.abc import Iterable, Sequence
from ipaddress import IPv6Address
from typing import Any, TypeAlias

import numpy as np

Column: TypeAlias = np.ndarray[Any, Any]
Rows: TypeAlias = dict[str, Column]
"""An address is two unsigned columns, NAME_high and NAME_low. Text is a number from `Words`."""

PEER, HOST = ("peer_high", "peer_low"), ("host_high", "host_low")
SUMS = ("connections", "failed", "bytes_in", "bytes_out", "succeeded", "keys_refused")
_KEY_BITS = 64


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
    return {name: column[which] for name, column in rows.items()}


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
        digits = column.astype(np.uint64) - least.astype(np.uint64)
        if used + bits > _KEY_BITS and bits > _KEY_BITS // 4:
            digits, bits = _ranks(digits)
        if used + bits > _KEY_BITS:
            key, used = _ranks(key)
        key, used = (key << np.uint64(bits) | digits if used else digits), used + bits
    assert key is not None
    return key


def _ranks(values: Column) -> tuple[Column, int]:
    distinct, ranks = np.unique(values, return_inverse=True)
    return ranks.view(np.uint64), (len(distinct) - 1).bit_length()


def starts_of_runs(key: Column) -> Column:
    return np.flatnonzero(np.concatenate([[True], key[1:] != key[:-1]])[: len(key)])


def added_up(rows: Rows, keys: Sequence[str], stretch: int = 0) -> Rows:
    """One row for each value of the keys, and each `stretch` of time, in their order.

    A column that is no key, sum or time keeps its value from the latest row.
    """
    if not count(rows):
        return rows
    key = sort_key([*(rows[name] for name in keys), *([rows["last_seen"] // stretch] if stretch else [])])
    order = np.argsort(key)
    starts = starts_of_runs(key[order])
    if len(starts) == len(order):
        return chosen(rows, order)
    folds = {"first_seen": np.minimum, "last_seen": np.maximum, "last_success": np.maximum} | dict.fromkeys(
        SUMS, np.add
    )
    found = {name: fold.reduceat(rows[name][order], starts) for name, fold in folds.items() if name in rows}
    samples = order[starts]
    if rows.keys() - found.keys() - set(keys):
        latest = np.repeat(found["last_seen"], np.diff(starts, append=len(order)))
        candidates = np.flatnonzero(rows["last_seen"][order] == latest)
        samples = order[candidates[np.searchsorted(candidates, starts)]]
    return {name: found[name] if name in found else column[samples] for name, column in rows.items()}


def address_of(high: int, low: int) -> str:
    if not high and low >> 32 == 0xFFFF:
        return f"{low >> 24 & 255}.{low >> 16 & 255}.{low >> 8 & 255}.{low & 255}"
    return str(IPv6Address(high << 64 | low))
