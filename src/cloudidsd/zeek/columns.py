"""Arrow's columns into the fields of rows."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from cloudidsd.decode.fields import u8
from cloudidsd.errors import InputError
from cloudidsd.jit import Array, checked_kernel, widened
from cloudidsd.protocols import text
from cloudidsd.protocols.proxies import read_address

_LARGEST = 1 << 56  # so that sums of counts cannot overflow
_BACKSLASH, _X, _STAND_IN = b"\\x?"

Column: TypeAlias = pa.Array | pa.ChunkedArray


def numbers(column: Column, unset: int = 0) -> Array:
    values: Array = _filled(column, 0).to_numpy()
    values = (np.minimum(values, _LARGEST) if column.type == pa.uint64() else values).astype(np.int64)
    if unset and column.null_count:
        values[mask(column.is_null())] = unset
    return values


def mask(column: Column) -> Array:
    values: Array = np.asarray(_filled(column, False))
    return values


def by_value(column: Column, meaning: Callable[[str], int]) -> Array:
    """For a column with few distinct values."""
    coded = _filled(column, b"").dictionary_encode()
    meanings = np.array([meaning(each.decode("latin-1")) for each in coded.dictionary.to_pylist()], np.int64)
    values: Array = meanings[coded.indices.to_numpy()]
    return values


def addresses(column: Column, *, is_required: bool = True) -> Array:
    """A row of high and low half for each. Unless one `is_required`, both are 0 for any other text."""
    halves = np.zeros((len(column), 2), np.int64)
    row = _read_addresses(*_buffers(column), halves)
    if is_required and row != text.NOWHERE:
        word = column[row].as_py()[:60].decode("latin-1")
        raise InputError(f"a Zeek log has {word!r} in place of an address")
    return halves


def copy_text(column: Column, field: Array, *, is_name: bool = False) -> None:
    """Into a blank field of bytes, without Zeek's escapes. A name is in lower case, and has no last dot."""
    if column.null_count < len(column):
        _copy_text(*_buffers(column), field[:, None].view(np.uint8), is_name)


def digests(column: Column, seed: int) -> Array:
    """0 where it is unset or empty."""
    found = np.zeros(len(column), np.int64)
    _digest(*_buffers(column), seed, found)
    return found


def _filled(column: Column, unset: object) -> pa.Array:
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column.fill_null(unset) if column.null_count else column


def _buffers(column: Column) -> tuple[Array, Array]:
    column = _filled(column, b"")
    _, offsets, data = column.buffers()
    bounds = np.frombuffer(offsets, np.int32)[column.offset : column.offset + len(column) + 1]
    # Copies, because a read-only array would need kernels of its own.
    return bounds - bounds[0], np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]].copy()


@checked_kernel
def _read_addresses(bounds: Array, data: Array, halves: Array) -> int:
    """Returns a row that holds no address, or NOWHERE."""
    fault = text.NOWHERE
    for row in range(len(halves)):
        is_address, high, low = read_address(data, widened(bounds[row]), widened(bounds[row + 1]))
        if is_address:
            halves[row, 0], halves[row, 1] = high, low
        else:
            fault = row
    return fault


@checked_kernel
def _copy_text(bounds: Array, data: Array, fields: Array, is_name: bool) -> None:
    for row in range(len(bounds) - 1):
        at, end, size = widened(bounds[row]), widened(bounds[row + 1]), 0
        while at < end and size < fields.shape[1]:
            byte, at = u8(data, at), at + 1
            if byte == _BACKSLASH and at < end:
                code, after = text.number(data, at + 1, min(at + 3, end), 16)
                if u8(data, at) == _X and after == at + 3:
                    byte, at = code, after
                elif u8(data, at) == _BACKSLASH:
                    at += 1
            if is_name and 0x41 <= byte <= 0x5A:
                byte += 0x20
            fields[row, size] = byte or _STAND_IN
            size += 1
        if is_name and size and fields[row, size - 1] == text.DOT:
            fields[row, size - 1] = 0


@checked_kernel
def _digest(bounds: Array, data: Array, seed: int, found: Array) -> None:
    for row in range(len(found)):
        if bounds[row] < bounds[row + 1]:
            found[row] = text.digest(seed, data, widened(bounds[row]), widened(bounds[row + 1]))
