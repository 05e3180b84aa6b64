"""Lines, words and numbers in packet bytes. Ranges are `data[at:end]`, and words match in either case."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from cloudidsd.decode.fields import big_endian, u8
from cloudidsd.jit import Array, Record, check_range, checked_helper, checked_routine, helper, widened
from cloudidsd.protocols.dialogues import LONGEST_MESSAGE
from cloudidsd.tables import mix

NOWHERE = -1
TAB, LF, CR, ESCAPE, SPACE, QUOTE, COMMA, DOT, SLASH, COLON, DELETE = b'\t\n\r\x1b ",./:\x7f'
STAND_IN = DELETE  # for NUL, which would end the field
_LONGEST_NUMBER = 15
_LOWER = np.frombuffer(bytes(range(256)).lower(), np.uint8).astype(np.int64)
_DIGITS = np.array([b"0123456789abcdef".find(byte) % 256 for byte in _LOWER.tolist()])


def words(*lower_case: bytes) -> Array:
    """A table for `match` and `search`. The first word that fits wins."""
    table = np.array(lower_case, f"S{max(map(len, lower_case)) + 1}")
    return table.view(np.uint8).reshape(len(lower_case), -1).copy()


@checked_helper
def lower(data: Array, at: int) -> int:
    return widened(_LOWER[u8(data, at)])


@checked_helper
def is_letter(data: Array, at: int) -> bool:
    return 0x61 <= lower(data, at) <= 0x7A


@checked_helper
def is_digit(data: Array, at: int) -> bool:
    return 0x30 <= u8(data, at) <= 0x39


@checked_routine
def match(data: Array, at: int, end: int, table: Array) -> tuple[int, int]:
    """Which word the range begins with, or NOWHERE, and where that ends."""
    if at < end:
        first = lower(data, at)
        for word in range(len(table)):
            if table[word, 0] == first:
                size = 1
                while table[word, size] and at + size < end and lower(data, at + size) == table[word, size]:
                    size += 1
                if not table[word, size]:
                    return word, at + size
    return NOWHERE, at


@checked_helper
def begins(data: Array, at: int, end: int, table: Array) -> bool:
    return match(data, at, end, table)[0] != NOWHERE


@checked_helper
def _initials(table: Array) -> int:
    """A bit for the low five bits of each, which are the same in both cases."""
    bits = 0
    for word in range(len(table)):
        bits |= 1 << (widened(table[word, 0]) & 31)
    return bits


@checked_routine
def search(data: Array, at: int, end: int, table: Array) -> tuple[int, int]:
    """The first word in the range, or NOWHERE, and where that ends."""
    initials = _initials(table)
    for start in range(at, end):
        if initials >> (u8(data, start) & 31) & 1:
            word, after = match(data, start, end, table)
            if word != NOWHERE:
                return word, after
    return NOWHERE, end


@checked_helper
def holds(data: Array, at: int, end: int, table: Array) -> bool:
    return search(data, at, end, table)[0] != NOWHERE


@checked_routine
def ends_with(data: Array, at: int, end: int, table: Array) -> tuple[int, int]:
    """Which word the range ends with, or NOWHERE, and where that begins."""
    initials = _initials(table)
    for start in range(max(at, end - table.shape[1] + 1), end):
        if initials >> (u8(data, start) & 31) & 1:
            word, after = match(data, start, end, table)
            if word != NOWHERE and after == end:
                return word, start
    return NOWHERE, end


@extending.intrinsic  # type: ignore[untyped-decorator]
def _distance_to(typing_context: Any, data: Any, at: Any, size: Any, byte: Any) -> Any:
    """By the C library's memchr, which takes many bytes at a time. It is `size` if the byte is not there."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word, pointer = ir.IntType(64), cgutils.voidptr_t
        kind = ir.FunctionType(pointer, [pointer, ir.IntType(32), word])
        start = builder.gep(context.make_array(data)(context, builder, arguments[0]).data, [arguments[1]])
        memchr = cgutils.get_or_insert_function(builder.module, kind, "memchr")
        found = builder.call(memchr, [start, arguments[3], arguments[2]])
        distance = builder.sub(builder.ptrtoint(found, word), builder.ptrtoint(start, word))
        return builder.select(cgutils.is_null(builder, found), arguments[2], distance)

    is_plain = data.layout == "C" and data.dtype == types.uint8
    return (types.int64(data, types.int64, types.int64, types.int32), generate) if is_plain else None


@checked_routine
def find(data: Array, at: int, end: int, byte: int) -> int:
    """Its first position, or `end`."""
    if at >= end:
        return end
    check_range(data, at, end - at)
    return at + int(_distance_to(data, at, end - at, byte))


@checked_helper
def trim(data: Array, at: int, end: int) -> tuple[int, int]:
    while at < end and u8(data, at) <= SPACE:
        at += 1
    while at < end and u8(data, end - 1) <= SPACE:
        end -= 1
    return at, end


@checked_helper
def may_grow(at: int, span: Record) -> bool:
    """Whether it is any use to wait for the rest of a message."""
    return bool(span.end == span.stop and span.end - at < LONGEST_MESSAGE)


@checked_routine
def line(data: Array, at: int, span: Record) -> tuple[int, int]:
    """Where a line's text ends, and where the next begins.

    Both are `at` if its rest is yet to come, and both are `span.end` if that never will.
    """
    end = find(data, at, span.end, LF)
    if end == span.end:
        return (at, at) if may_grow(at, span) else (end, end)
    return end - (1 if end > at and u8(data, end - 1) == CR else 0), end + 1


@checked_routine
def number(data: Array, at: int, end: int, base: int) -> tuple[int, int]:
    """The number that the range begins with, or NOWHERE, and where that ends."""
    value, start = 0, at
    while at < min(end, start + _LONGEST_NUMBER) and _DIGITS[u8(data, at)] < base:
        value, at = value * base + widened(_DIGITS[u8(data, at)]), at + 1
    return value if at > start else NOWHERE, at


@checked_helper
def move(data: Array, at: int, size: int, target: Array, to: int) -> None:
    if size > 0:
        check_range(data, at, size)
        check_range(target, to, size)
        _move(data[at:], target[to:], size, 0)


@helper
def _move(source: Array, target: Array, size: int, for_nul: int) -> None:
    for position in range(size):
        target[position] = source[position] or for_nul


@checked_routine
def copy(data: Array, at: int, end: int, field: Array) -> None:
    """As much as fits. The rest of the field is cleared."""
    size = max(min(end - at, len(field)), 0)
    if size:
        check_range(data, at, size)
        _move(data[at:], field, size, STAND_IN)
    while size < len(field) and field[size]:
        field[size] = 0
        size += 1


@checked_routine
def copy_name(data: Array, at: int, end: int, field: Array) -> None:
    """In lower case, and without a last dot."""
    copy(data, at, end - (1 if end > at and u8(data, end - 1) == DOT else 0), field)
    for position in range(min(end - at, len(field))):
        field[position] = lower(field, position)


@checked_helper
def length(field: Array) -> int:
    return find(field, 0, len(field), 0)


@checked_routine
def digest(seed: int, data: Array, at: int, end: int) -> int:
    """Never 0. Under a secret seed it tells equal texts from unequal ones, and nothing else."""
    size = end - at
    while at + 7 <= end:
        seed, at = mix(seed, big_endian(data, at, 7), 0), at + 7
    return mix(seed, big_endian(data, at, end - at) if at < end else 0, size) | 1


@checked_routine
def is_text(data: Array, at: int, end: int) -> bool:
    for position in range(at, end):
        byte = u8(data, position)
        if byte >= DELETE or (byte < SPACE and byte not in (TAB, LF, CR, ESCAPE)):
            return False
    return at < end
