"""From the fields of an access log's line to an exchange, by the same rules as for packets."""

import numpy as np

from cloudidsd.arrays import viewed
from cloudidsd.decode.trust import is_among
from cloudidsd.jit import Array, Record, checked_helper, checked_kernel, widened
from cloudidsd.protocols import exchanges as x
from cloudidsd.protocols import forms, http, proxies, text
from cloudidsd.protocols.dialogues import ROW

TEXTS = ("peer", "forwarded", "user", "method", "target", "agent", "location")
PEER, FORWARDED, USER, METHOD, TARGET, AGENT, LOCATION = range(len(TEXTS))
FIELDS = np.dtype(
    [
        ("spans", "i4", (len(TEXTS), 2)),  # where each text begins and ends
        ("time", "i8"),
        ("reply_bytes", "i8"),
        ("status", "i2"),
        ("src_port", "u2"),
        ("dst_port", "u2"),
        ("authentication", "u1"),
        *((flag, "?") for flag in ("has_referrer", "has_cookie", "sets_cookie", "is_html", "is_proxied")),
    ],
    align=True,
)
_QUESTION = ord("?")


def rows_of(data: Array, fields: Array, trusted: Array, seed: int) -> Array:
    """Leaves out the lines whose client is no address."""
    rows = np.zeros(len(fields), x.EXCHANGE)
    return rows[: _fill(data, fields, trusted, seed, viewed(rows, ROW))]


@checked_kernel
def _fill(data: Array, lines: Array, trusted: Array, seed: int, rows: Array) -> int:
    count = 0
    for number in range(len(lines)):
        line, row = lines[number], rows[count]
        is_address, row.src_high, row.src_low = proxies.read_address(data, *span(line, PEER))
        if not is_address:
            continue
        count += 1
        row.kind, row.service, row.time, row.status = x.REQUEST, x.HTTP, line.time, line.status
        row.src_port, row.dst_port, row.proven, row.is_proxied = (
            line.src_port,
            line.dst_port,
            True,
            line.is_proxied,
        )
        row.request_bytes, row.reply_bytes, row.dst_bytes = -1, line.reply_bytes, max(line.reply_bytes, 0)
        row.has_referrer, row.has_cookie, row.sets_cookie = (
            line.has_referrer,
            line.has_cookie,
            line.sets_cookie,
        )
        row.is_html, row.authentication = line.is_html, line.authentication
        at, end = span(line, LOCATION)
        if at < end:
            row.redirect = text.digest(seed, data, at, text.find(data, at, end, _QUESTION))
        _look_behind_proxy(row, data, line, trusted)
        _copy(data, line, METHOD, row.method[:])
        _copy(data, line, AGENT, row.agent[:])
        at, end = span(line, USER)
        if at < end:
            row.account_digest = text.digest(seed, data, at, end)
            if line.status < 400:
                text.copy(data, at, end, row.account[:])
        at, end = span(line, TARGET)
        path, path_end = http.path_in(data, at, end)
        text.copy(data, at if at < end and data[at] == text.SLASH else path, path_end, row.path[:])
        query = text.find(data, path_end, end, _QUESTION) + 1
        if query < end:
            row.query = text.digest(seed, data, query, end)
            account, credential = forms.credentials(seed, data, query, end)
            if credential:
                row.authentication, row.account_digest, row.credential = x.PASSWORD_FIELD, account, credential
                text.copy(data, 0, 0, row.account[:])
    return count


@checked_helper
def span(line: Record, field: int) -> tuple[int, int]:
    return widened(line.spans[field, 0]), widened(line.spans[field, 1])


@checked_helper
def set_span(line: Record, field: int, at: int, end: int) -> None:
    line.spans[field, 0], line.spans[field, 1] = at, end


@checked_helper
def _copy(data: Array, line: Record, field: int, target: Array) -> None:
    at, end = span(line, field)
    text.copy(data, at, end, target)


@checked_helper
def _look_behind_proxy(row: Record, data: Array, line: Record, trusted: Array) -> None:
    at, end = span(line, FORWARDED)
    if at < end and is_among(row.src_high, row.src_low, trusted):
        is_address, high, low = proxies.forwarded_for(data, at, end, trusted)
        if is_address:
            row.proxy_high, row.proxy_low, row.is_proxied = row.src_high, row.src_low, True
            row.src_high, row.src_low, row.src_port = high, low, 0
