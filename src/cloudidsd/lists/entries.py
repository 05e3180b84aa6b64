"""Lines that hold one entry each, read at the speed that a million of them need."""

import numpy as np

from cloudidsd.decode.fields import u8
from cloudidsd.decode.ip import is_ipv4
from cloudidsd.jit import Array, Record, checked_helper, checked_kernel, checked_routine
from cloudidsd.protocols import domains, text
from cloudidsd.protocols.proxies import read_address
from cloudidsd.protocols.text import COLON, DOT, LF, NOWHERE, SLASH, SPACE
from cloudidsd.tables import mix

BLANK, RANGE, ENDPOINT, DOMAIN, OTHER = range(5)
LINE = np.dtype([("sort", "i8"), ("first", "i8", (2,)), ("last", "i8", (2,)), ("digest", "i8")])
"""`first` and `last` are a range's addresses, in halves."""

_COMMENTS = text.words(b"#", b";", b"!", b"//")
_SINKHOLES = text.words(*(each + gap for each in (b"0.0.0.0", b"127.0.0.1", b"::") for gap in (b" ", b"\t")))
_WILDCARDS = text.words(b"*.", b"||", b".")
_DASH, _UNDERSCORE, _CARET, _BRACKET = b"-_^]"
_SEED = 0x2545F4914F6CDD1D
_LONGEST_NAME = 253


def read_lines(block: bytes) -> Array:
    """A row for each line. The block must end with a line feed."""
    lines = np.zeros(block.count(b"\n"), LINE)
    _read_lines(np.frombuffer(bytearray(block), np.uint8), lines)
    return lines


@checked_helper
def endpoint_digest(high: int, low: int, port: int) -> int:
    return mix(_SEED + port, high, low)


@checked_kernel
def _read_lines(data: Array, lines: Array) -> None:
    start = 0
    for number in range(len(lines)):
        stop = text.find(data, start, len(data), LF)
        at, end = text.trim(data, start, stop)
        start, line = stop + 1, lines[number]
        if at == end or text.begins(data, at, end, _COMMENTS):
            continue
        at = text.trim(data, text.match(data, at, end, _SINKHOLES)[1], end)[0]  # as in a hosts file
        after = at
        while after < end and u8(data, after) > SPACE:
            after += 1
        rest = text.trim(data, after, end)[0]
        is_alone = rest == end or text.begins(data, rest, end, _COMMENTS)
        line.sort = _read_word(data, at, after, line) if is_alone else OTHER


@checked_routine
def _read_word(data: Array, at: int, end: int, line: Record) -> int:
    cut = min(text.find(data, at, end, SLASH), text.find(data, at, end, _DASH))
    is_address, high, low = read_address(data, at, cut)
    if not is_address or at == cut:
        return _read_domain(data, at, end, line)
    line.first[0], line.first[1], line.last[0], line.last[1] = high, low, high, low
    if cut == end:
        colon = text.find(data, text.find(data, at, end, _BRACKET), end, COLON)
        if is_ipv4(high, low) and text.is_digit(data, at):
            colon = text.find(data, at, end, COLON)
        if colon == end:
            return RANGE
        line.digest = endpoint_digest(high, low, text.number(data, colon + 1, end, 10)[0])
        return ENDPOINT
    if u8(data, cut) == _DASH:
        is_address, line.last[0], line.last[1] = read_address(data, cut + 1, end)
        return RANGE if is_address and is_ipv4(high, low) == is_ipv4(line.last[0], line.last[1]) else OTHER
    prefix, after = text.number(data, cut + 1, end, 10)
    free = (128 if text.find(data, at, cut, COLON) < cut else 32) - prefix
    if prefix == NOWHERE or after < end or free < 0:
        return OTHER
    for half in range(2):
        bits = free - (0 if half else 64)
        mask = -1 if bits >= 64 else ~(-1 << max(bits, 0))
        line.first[half], line.last[half] = line.first[half] & ~mask, line.last[half] | mask
    return RANGE


@checked_routine
def _read_domain(data: Array, at: int, end: int, line: Record) -> int:
    at = text.match(data, at, end, _WILDCARDS)[1]
    if end > at and u8(data, end - 1) in (DOT, _CARET):
        end -= 1
    label = at
    for position in range(at, end):
        byte = u8(data, position)
        if byte == DOT and position > label:
            label = position + 1
        elif not (
            text.is_letter(data, position) or text.is_digit(data, position) or byte in (_DASH, _UNDERSCORE)
        ):
            return OTHER
    if not at < label < end - 1 or end - at > _LONGEST_NAME or not text.is_letter(data, label):
        return OTHER
    line.digest = domains.digest_of(data, at, end)
    return DOMAIN
