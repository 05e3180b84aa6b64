"""The common and combined formats of nginx and Apache.

    [HOST[:PORT]] CLIENT - USER [TIME] "REQUEST" STATUS BYTES ["REFERRER" "AGENT" ["FORWARDED FOR"]]

A client writes USER and all that is quoted, but both servers escape its quotes and newlines. So the first
`] "` ends the true time, and each later quote without a backslash is the server's.
"""

import numpy as np

from cloudidsd.host.logs import dates
from cloudidsd.host.logs import requests as r
from cloudidsd.jit import Array, Record, checked_helper, checked_kernel, checked_routine
from cloudidsd.protocols import exchanges as x
from cloudidsd.protocols import text
from cloudidsd.protocols.text import COLON, LF, NOWHERE, QUOTE, SPACE

_SHORTEST_LINE = dates.COMMON_SIZE + len(':: - - [] "" 200 0')
_DASH, _BACKSLASH, _OPEN, _CLOSE = b"-\\[]"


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
    user, time = gap + 3, quote - 2 - dates.COMMON_SIZE
    if quote == end or time - 2 < user or data[time - 1] != _OPEN:
        return False
    line.time = dates.common(data, time)
    has_user = not (time - 2 == user + 1 and data[user] == _DASH)
    line.authentication = x.BASIC if has_user else x.ANONYMOUS
    r.set_span(line, r.PEER, at, gap)
    r.set_span(line, r.USER, user, time - 2 if has_user else user)

    request, request_end = _quoted(data, quote, end)
    method_end = text.find(data, request, request_end, SPACE)
    target = min(method_end + 1, request_end)
    r.set_span(line, r.METHOD, request, method_end if method_end < request_end else request)
    r.set_span(line, r.TARGET, target, text.find(data, target, request_end, SPACE))
    status, at = text.number(data, request_end + 2, end, 10)
    line.status, line.reply_bytes = status, max(text.number(data, at + 1, end, 10)[0], 0)

    referrer, referrer_end = _quoted(data, text.find(data, at, end, QUOTE), end)
    line.has_referrer = referrer_end - referrer > 1
    agent, agent_end = _quoted(data, referrer_end + 2, end)
    r.set_span(line, r.AGENT, agent, agent_end)
    r.set_span(line, r.FORWARDED, *_quoted(data, agent_end + 2, end))
    return bool(0 <= status < 1000 and line.time != NOWHERE)


@checked_helper
def _is_dash(data: Array, at: int, end: int) -> bool:
    return bool(at + 1 < end and data[at] == _DASH and data[at + 1] == SPACE)


@checked_routine
def _quoted(data: Array, at: int, end: int) -> tuple[int, int]:
    """What is between the quote here and its mate. Nothing, if either is missing."""
    if at >= end or data[at] != QUOTE:
        return end, end
    stop = at + 1
    while stop < end and data[stop] != QUOTE:
        stop += 2 if data[stop] == _BACKSLASH else 1
    return (at + 1, stop) if stop < end else (end, end)
