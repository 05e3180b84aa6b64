"""The members of JSON objects, found where they lie. Decoding a line costs more than analysing it.

Each function takes a position in a line that stops at `end`. Damage leads to a position past `end`.
"""

from cloudidsd.decode.fields import u8
from cloudidsd.jit import Array, checked_helper, checked_routine
from cloudidsd.protocols import text
from cloudidsd.protocols.text import COLON, COMMA, NOWHERE, QUOTE, SPACE

OPEN, CLOSE, OPEN_LIST, CLOSE_LIST, _BACKSLASH, _UNICODE = b"{}[]\\u"
_CONTROLS = tuple(zip(b"bfnrt", b"\b\f\n\r\t", strict=True))


@checked_helper
def is_at(data: Array, at: int, end: int, byte: int) -> bool:
    return at < end and u8(data, at) == byte


@checked_helper
def after_space(data: Array, at: int, end: int) -> int:
    while at < end and u8(data, at) <= SPACE:
        at += 1
    return at


@checked_routine
def next_member(data: Array, at: int, end: int, is_first: bool) -> tuple[int, int]:
    """After a brace or a value: where the next name and its value begin, or NOWHERE and the end."""
    at = after_space(data, at, end)
    if is_at(data, at, end, CLOSE):
        return NOWHERE, at + 1
    if not is_first:
        at = after_space(data, at + 1, end) if is_at(data, at, end, COMMA) else end
    colon = after_space(data, _after_string(data, at, end), end)
    if not is_at(data, colon, end, COLON):
        return NOWHERE, end + 1
    return at + 1, after_space(data, colon + 1, end)


@checked_helper
def first_item(data: Array, at: int, end: int) -> int:
    """Of the list of strings that begins here, or NOWHERE."""
    return _item_after(data, at, end, OPEN_LIST)


@checked_helper
def next_item(data: Array, at: int, end: int) -> int:
    """From after a string."""
    return _item_after(data, after_space(data, at, end), end, COMMA)


@checked_helper
def _item_after(data: Array, at: int, end: int, mark: int) -> int:
    item = after_space(data, at + 1, end)
    return item if is_at(data, at, end, mark) and is_at(data, item, end, QUOTE) else NOWHERE


@checked_routine
def after_value(data: Array, at: int, end: int) -> int:
    depth = 0
    while at < end:
        byte = u8(data, at)
        if not depth and byte in (COMMA, CLOSE):
            return at
        depth += (byte in (OPEN, OPEN_LIST)) - (byte in (CLOSE, CLOSE_LIST))
        at = _after_string(data, at, end) if byte == QUOTE else at + 1
        if not depth and byte in (QUOTE, CLOSE, CLOSE_LIST):
            return at
        if byte == QUOTE and at < end and text.is_letter(data, at):
            break  # the string was cut off, and another line joined to it
    return end + 1


@checked_helper
def _after_string(data: Array, at: int, end: int) -> int:
    quote = at if is_at(data, at, end, QUOTE) else end
    while quote < end:
        quote = escapes = text.find(data, quote + 1, end, QUOTE)
        while u8(data, escapes - 1) == _BACKSLASH:
            escapes -= 1
        if (quote - escapes) % 2 == 0:
            break
    return quote + 1


@checked_routine
def unescape(data: Array, at: int, end: int, to: int) -> tuple[int, int]:
    """Writes the string's text from `to`, at or before its first byte. Returns where both end."""
    after = _after_string(data, at, end)
    if after > end:
        return to, after
    at, stop = at + 1, after - 1
    if to == at:
        to = at = text.find(data, at, stop, _BACKSLASH)
    while at < stop:
        byte, at = u8(data, at), at + 1
        if byte == _BACKSLASH:
            byte, at = u8(data, at), at + 1
            if byte == _UNICODE:
                to, at = _write_character(data, at, stop, to)
                continue
            for letter, control in _CONTROLS:
                byte = control if byte == letter else byte
        data[to], to = byte, to + 1
    return to, after


@checked_helper
def _write_character(data: Array, at: int, end: int, to: int) -> tuple[int, int]:
    """From its four hex digits to UTF-8."""
    point, at = text.number(data, at, min(at + 4, end), 16)
    if (
        point >> 10 == 0xD800 >> 10
        and is_at(data, at, end, _BACKSLASH)
        and is_at(data, at + 1, end, _UNICODE)
    ):
        low, at = text.number(data, at + 2, min(at + 6, end), 16)
        point = 0x10000 + ((point & 0x3FF) << 10 | low & 0x3FF)
    more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000)
    data[to] = point >> 6 * more | (0xFF80 >> more if more else 0)
    for place in range(1, more + 1):
        data[to + place] = 0x80 | point >> 6 * (more - place) & 0x3F
    return to + more + 1, at
