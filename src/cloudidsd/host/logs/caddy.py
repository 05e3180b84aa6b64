"""Caddy's access log, which has a JSON object on each line."""

import numpy as np

from cloudidsd.host.logs import dates, members
from cloudidsd.host.logs import requests as r
from cloudidsd.jit import Array, Record, checked_helper, checked_kernel, checked_routine, widened
from cloudidsd.protocols import exchanges as x
from cloudidsd.protocols import text
from cloudidsd.protocols.text import COMMA, LF, NOWHERE, QUOTE

# The objects that are read, and the members of each. Caddy blanks secret headers, and keeps their names.
_NAMES = (
    b"ts logger request user_id status size resp_headers".split(),
    b"remote_ip client_ip remote_port method uri headers".split(),
    b"user-agent referer cookie authorization x-forwarded-for".split(),
    b"content-type location set-cookie www-authenticate".split(),
)
_ENTRY, _REQUEST, _ASKED, _ANSWERED = range(len(_NAMES))
_MEMBERS = text.words(*(name + b'"' for names in _NAMES for name in names))
_FIRST_MEMBERS = np.cumsum([0, *map(len, _NAMES)])
(
    _TS, _LOGGER, _TO_REQUEST, _USER, _STATUS, _SIZE, _TO_ANSWERED,
    _REMOTE, _CLIENT, _PORT, _METHOD, _URI, _TO_ASKED,
    _AGENT, _REFERRER, _COOKIE, _AUTHORIZATION, _FORWARDED,
    _CONTENT_TYPE, _LOCATION, _SET_COOKIE, _CHALLENGE,
) = range(len(_MEMBERS))  # fmt: skip
_ACCESS, _HTML, _BASIC = text.words(b"http.log.access"), text.words(b"text/html"), text.words(b"basic")
_SHORTEST_LINE = len('{"ts":0,"logger":"http.log.access","request":{}}')
_READ, _FOREIGN, _DAMAGED = range(3)


def split(lines: bytes) -> tuple[Array, Array, int]:
    """As `access.split`."""
    data, fields = np.frombuffer(lines, np.uint8).copy(), np.zeros(len(lines) // _SHORTEST_LINE + 1, r.FIELDS)
    count, unreadable = _split(data, np.zeros((len(_MEMBERS), 2), np.int64), fields)
    data.flags.writeable = False  # as `access.split`'s, so that one kernel takes both
    return data, fields[:count], unreadable


@checked_kernel
def _split(data: Array, values: Array, fields: Array) -> tuple[int, int]:
    at = count = unreadable = 0
    while at < len(data):
        newline = text.find(data, at, len(data), LF)
        start, end = text.trim(data, at, newline)
        if start < end:
            result = _read_line(data, values, fields[count]) if _find(data, start, end, values) else _DAMAGED
            count, unreadable = count + (result == _READ), unreadable + (result == _DAMAGED)
        at = newline + 1
    return count, unreadable


@checked_routine
def _find(data: Array, at: int, end: int, values: Array) -> bool:
    """Notes where each member's value begins and ends, or 0. Returns whether the line is one whole object."""
    for member in range(len(values)):
        values[member, 0] = values[member, 1] = 0
    within, is_first, at = _ENTRY, True, at + 1 if data[at] == members.OPEN else end
    while at <= end:
        name, at = members.next_member(data, at, end, is_first)
        if name == NOWHERE:
            if within == _ENTRY:
                return at == end
            within, is_first = _REQUEST if within == _ASKED else _ENTRY, False
            continue
        first = widened(_FIRST_MEMBERS[within])
        member = text.match(data, name, end, _MEMBERS[first : _FIRST_MEMBERS[within + 1]])[0]
        member += first * (member != NOWHERE)
        is_first = member in (_TO_REQUEST, _TO_ASKED, _TO_ANSWERED) and members.is_at(
            data, at, end, members.OPEN
        )
        after = at + 1 if is_first else members.after_value(data, at, end)
        if is_first:
            within = _REQUEST if member == _TO_REQUEST else _ASKED if member == _TO_ASKED else _ANSWERED
        if member != NOWHERE:
            values[member, 0], values[member, 1] = at, after
        at = after
    return False


@checked_routine
def _read_line(data: Array, values: Array, line: Record) -> int:
    if not (values[_TO_REQUEST, 0] and _begins(data, values, _LOGGER, _ACCESS)):
        return _FOREIGN
    at, end = text.trim(data, values[_TS, 0], values[_TS, 1])
    line.time = (
        dates.iso(data, at + 1, end - 1) if members.is_at(data, at, end, QUOTE) else dates.unix(data, at, end)
    )
    status, line.reply_bytes = _number(data, values, _STATUS), _number(data, values, _SIZE)
    line.status = status or 200  # nothing was written, which Go sends as 200
    for field, member in (
        (r.USER, _USER),
        (r.METHOD, _METHOD),
        (r.TARGET, _URI),
        (r.AGENT, _AGENT),
        (r.LOCATION, _LOCATION),
    ):
        r.set_span(line, field, *_text(data, values, member))
    r.set_span(line, r.FORWARDED, *_all_texts(data, values, _FORWARDED))
    _read_peer(data, values, line)
    line.has_referrer, line.has_cookie = values[_REFERRER, 0] > 0, values[_COOKIE, 0] > 0
    line.sets_cookie, line.is_html = values[_SET_COOKIE, 0] > 0, _begins(data, values, _CONTENT_TYPE, _HTML)
    line.authentication = x.ANONYMOUS
    if values[_AUTHORIZATION, 0]:
        user, user_end = r.span(line, r.USER)
        line.authentication = x.BASIC if user < user_end or _asks_for_basic(data, values) else x.TOKEN
    return _READ if line.time != NOWHERE and 0 <= status < 1000 and line.reply_bytes >= 0 else _DAMAGED


@checked_helper
def _read_peer(data: Array, values: Array, line: Record) -> None:
    """The client is by Caddy's own list of trusted proxies."""
    (remote, remote_end), (client, client_end) = _text(data, values, _REMOTE), _text(data, values, _CLIENT)
    if client == client_end:
        client, client_end = remote, remote_end
    r.set_span(line, r.PEER, client, client_end)
    line.is_proxied = client_end - client != remote_end - remote
    for place in range(0 if line.is_proxied or client == remote else client_end - client):
        line.is_proxied |= data[client + place] != data[remote + place]
    at, end = _text(data, values, _PORT)
    line.src_port = 0 if line.is_proxied else max(text.number(data, at, end, 10)[0], 0)


@checked_helper
def _asks_for_basic(data: Array, values: Array) -> bool:
    at, end = _all_texts(data, values, _CHALLENGE)
    while at < end and not text.begins(data, members.after_space(data, at, end), end, _BASIC):
        at = text.find(data, at, end, COMMA) + 1
    return at < end


@checked_helper
def _begins(data: Array, values: Array, member: int, word: Array) -> bool:
    at, end = _text(data, values, member)
    return text.begins(data, at, end, word)


@checked_routine
def _number(data: Array, values: Array, member: int) -> int:
    at, end = text.trim(data, values[member, 0], values[member, 1])
    number, after = text.number(data, at, end, 10)
    return 0 if at == end else number if after == end else NOWHERE


@checked_routine
def _text(data: Array, values: Array, member: int) -> tuple[int, int]:
    """A string, or the first of a list. It is unescaped where it lies, so ask only once."""
    at, end = widened(values[member, 0]), widened(values[member, 1])
    at = max(at, members.first_item(data, at, end))
    return at + 1, members.unescape(data, at, end, at + 1)[0]


@checked_routine
def _all_texts(data: Array, values: Array, member: int) -> tuple[int, int]:
    """Those of a list, with commas between them."""
    start, end = widened(values[member, 0]), widened(values[member, 1])
    item, to = members.first_item(data, start, end), start
    while item != NOWHERE:
        data[to] = COMMA
        to, after = members.unescape(data, item, end, to + 1)
        item = members.next_item(data, after, end)
    return min(start + 1, to), to
