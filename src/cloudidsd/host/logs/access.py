"""The common and combined formats of nginx and Apache.

    [HOST[:PORT]] CLIENT - USER [TIME] "REQUEST" STATUS BYTES ["REFERRER" "AGENT" ["FORWARDED FOR"]]

A client writes USER and all that is quoted, but both servers escape its quotes and newlines. So the first
`] "` ends the true time, and each later quote without a backslash is the server's.
"""

import numpy as np

from cloudidsd.decode.clock import END_OF_TIME
from cloudidsd.host.logs import requests as r
from cloudidsd.jit import Array, Record, checked_helper, checked_kernel, checked_routine
from cloudidsd.protocols import exchanges as x
from cloudidsd.protocols import text
from cloudidsd.protocols.text import COLON, LF, NOWHERE, QUOTE, SPACE
from cloudidsd.units import SECOND

_MONTHS = text.words(*b"jan feb mar apr may jun jul aug sep oct nov dec".split())
_TIME_SIZE = len("04/Jan/2027:13:38:43 +0000")
_SHORTEST_LINE = _TIME_SIZE + len(':: - - [] "" 200 0')
_DASH, _BACKSLASH, _OPEN, _CLOSE = b"-\\[]"
_DAYS_BEFORE_1970 = 719_468  # from the 1st of March of the year 0


def split(lines: bytes) -> tuple[Array, Array, int]:
    """The bytes, the fields of each line that can be read, and how many cannot."""
    data, fields = np.frombuffer(lines, np.uint8), np.zeros(len(lines) // _SHORTEST_LINE + 1, r.FIELDS)
    count, unreadable = _split(data, fields)
    return data, fields[:count], unreadable


@checked_kernel
def _split(data: Array, fields: Array) -> tuple[int, int]:
    at = count = unreadable = 0
    while at < len(data):
        newline = text.find(data, at, len(data), LF)
        start, end = text.trim(data, at, newline)
        if end - start >= _SHORTEST_LINE and _read_line(data, start, end, fields[count]):
            count += 1
        else:
            unreadable += start < end
        at = newline + 1
    return count, unreadable


@checked_routine
def _read_line(data: Array, at: int, end: int, line: Record) -> bool:
    gap, line.dst_port = text.find(data, at, end, SPACE), 0
    if not _is_dash(data, gap + 1, end):  # a virtual host comes first
        colon = gap
        while colon > at and text.is_digit(data, colon - 1):
            colon -= 1
        if colon > at and data[colon - 1] == COLON:
            line.dst_port = max(text.number(data, colon, gap, 10)[0], 0) & 0xFFFF
        at, gap = gap + 1, text.find(data, gap + 1, end, SPACE)
        if not _is_dash(data, gap + 1, end):
            return False
    quote = text.find(data, gap, end, QUOTE)
    while quote < end and not (data[quote - 1] == SPACE and data[quote - 2] == _CLOSE):
        quote = text.find(data, quote + 1, end, QUOTE)
    user, time = gap + 3, quote - 2 - _TIME_SIZE
    if quote == end or time - 2 < user or data[time - 1] != _OPEN:
        return False
    line.time = _read_time(data, time)
    has_user = not (time - 2 == user + 1 and data[user] == _DASH)
    line.authentication = x.BASIC if has_user else x.ANONYMOUS
    _set(line, r.PEER, at, gap)
    _set(line, r.USER, user, time - 2 if has_user else user)

    request, request_end = _quoted(data, quote, end)
    method_end = text.find(data, request, request_end, SPACE)
    target = min(method_end + 1, request_end)
    _set(line, r.METHOD, request, method_end if method_end < request_end else request)
    _set(line, r.TARGET, target, text.find(data, target, request_end, SPACE))
    status, at = text.number(data, request_end + 2, end, 10)
    line.status, line.reply_bytes = status, max(text.number(data, at + 1, end, 10)[0], 0)

    referrer, referrer_end = _quoted(data, text.find(data, at, end, QUOTE), end)
    line.has_referrer = referrer_end - referrer > 1
    agent, agent_end = _quoted(data, referrer_end + 2, end)
    _set(line, r.AGENT, agent, agent_end)
    _set(line, r.FORWARDED, *_quoted(data, agent_end + 2, end))
    return bool(0 <= status < 1000 and line.time != NOWHERE)


@checked_helper
def _is_dash(data: Array, at: int, end: int) -> bool:
    return bool(at + 1 < end and data[at] == _DASH and data[at + 1] == SPACE)


@checked_helper
def _set(line: Record, field: int, at: int, end: int) -> None:
    line.spans[field, 0], line.spans[field, 1] = at, end


@checked_routine
def _quoted(data: Array, at: int, end: int) -> tuple[int, int]:
    """What is between the quote here and its mate. Nothing, if either is missing."""
    if at >= end or data[at] != QUOTE:
        return end, end
    stop = at + 1
    while stop < end and data[stop] != QUOTE:
        stop += 2 if data[stop] == _BACKSLASH else 1
    return (at + 1, stop) if stop < end else (end, end)


@checked_helper
def _digits(data: Array, at: int, size: int) -> int:
    value, after = text.number(data, at, at + size, 10)
    return value if after == at + size else NOWHERE


@checked_routine
def _read_time(data: Array, at: int) -> int:
    day, month, year = (
        _digits(data, at, 2),
        text.match(data, at + 3, at + 6, _MONTHS)[0],
        _digits(data, at + 7, 4),
    )
    hour, minute, second = _digits(data, at + 12, 2), _digits(data, at + 15, 2), _digits(data, at + 18, 2)
    zone = _digits(data, at + 22, 4)
    if min(day, month, year, hour, minute, second, zone) == NOWHERE:
        return NOWHERE
    # With March first, a leap day comes last.
    year, month = year - (month < 2), (month + 10) % 12
    days = (
        year * 365
        + year // 4
        - year // 100
        + year // 400
        + (153 * month + 2) // 5
        + day
        - 1
        - _DAYS_BEFORE_1970
    )
    ahead = (zone // 100 * 60 + zone % 100) * (-1 if data[at + 21] == _DASH else 1)
    seconds = ((days * 24 + hour) * 60 + minute - ahead) * 60 + second
    return seconds * SECOND if 0 <= seconds < END_OF_TIME // SECOND else NOWHERE
