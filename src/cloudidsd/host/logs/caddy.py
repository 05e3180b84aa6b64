"""Caddy's access log, which has a JSON object on each line."""

import contextlib
from datetime import datetime
from typing import Annotated

import msgspec
import numpy as np

from cloudidsd.decode.clock import END_OF_TIME
from cloudidsd.host.logs import requests as r
from cloudidsd.jit import Array
from cloudidsd.protocols import exchanges as x
from cloudidsd.units import SECOND

_Values = list[str] | None


class _Headers(msgspec.Struct, gc=False, rename=lambda name: name.title().replace("_", "-")):
    """Caddy blanks the values that are secret, and keeps their names."""

    user_agent: _Values = None
    referer: _Values = None
    cookie: _Values = None
    authorization: _Values = None
    x_forwarded_for: _Values = None
    content_type: _Values = None
    location: _Values = None
    set_cookie: _Values = None
    www_authenticate: _Values = None


class _Request(msgspec.Struct, gc=False):
    remote_ip: str = ""
    client_ip: str = ""
    """By Caddy's own list of trusted proxies."""
    remote_port: str = ""
    method: str = ""
    uri: str = ""
    headers: _Headers = msgspec.field(default_factory=_Headers)


class _Entry(msgspec.Struct, gc=False):
    ts: float | datetime
    logger: str = ""
    request: _Request | None = None
    user_id: str = ""
    status: Annotated[int, msgspec.Meta(ge=0, lt=1000)] = 0
    size: Annotated[int, msgspec.Meta(ge=0, lt=1 << 62)] = 0
    resp_headers: _Headers = msgspec.field(default_factory=_Headers)


_DECODER = msgspec.json.Decoder(_Entry)
_NUMBERS = [name for name in r.FIELDS.names or () if name != "spans"]


def split(lines: bytes) -> tuple[Array, Array, int]:
    """As `access.split`."""
    texts: list[str] = []
    numbers, (entries, unreadable) = [], _decoded(lines)
    for entry in entries:
        if not ((request := entry.request) and entry.logger.startswith("http.log.access")):
            continue
        seconds = entry.ts if isinstance(entry.ts, float) else entry.ts.timestamp()
        if not 0 <= seconds < END_OF_TIME / SECOND:
            unreadable += 1
            continue
        asked, answered = request.headers, entry.resp_headers
        client = request.client_ip or request.remote_ip
        is_proxied, port = client != request.remote_ip, request.remote_port
        forwarded = ",".join(asked.x_forwarded_for) if asked.x_forwarded_for else ""
        agent = asked.user_agent[0] if asked.user_agent else ""
        texts += (client, forwarded, entry.user_id, request.method, request.uri, agent)
        numbers.append(
            (
                int(seconds * SECOND),
                entry.size,
                hash(answered.location[0].partition("?")[0]) if answered.location else 0,
                entry.status or 200,  # nothing was written, which Go sends as 200
                int(port) & 0xFFFF if port.isdecimal() and len(port) <= 5 and not is_proxied else 0,
                0,
                x.ANONYMOUS if asked.authorization is None else _scheme(entry),
                asked.referer is not None,
                asked.cookie is not None,
                answered.set_cookie is not None,
                bool(answered.content_type and answered.content_type[0].startswith("text/html")),
                is_proxied,
            )
        )
    fields = np.zeros(len(numbers), r.FIELDS)
    fields[_NUMBERS] = np.array(numbers, [(name, r.FIELDS[name]) for name in _NUMBERS])
    data = "".join(texts).encode()
    lengths = map(len, texts if data.isascii() else map(str.encode, texts))
    sizes = np.fromiter(lengths, np.int64, len(texts)).reshape(-1, len(r.TEXTS))
    fields["spans"][..., 1] = sizes.cumsum().reshape(sizes.shape)
    fields["spans"][..., 0] = fields["spans"][..., 1] - sizes
    return np.frombuffer(data, np.uint8), fields, unreadable


def _decoded(lines: bytes) -> tuple[list[_Entry], int]:
    """With how many lines cannot be read."""
    with contextlib.suppress(ValueError, RecursionError):
        return _DECODER.decode_lines(lines), 0
    entries, unreadable = [], 0
    for line in lines.split(b"\n"):
        try:
            entries.append(_DECODER.decode(line))
        except (ValueError, RecursionError):
            unreadable += bool(line.strip())
    return entries, unreadable


def _scheme(entry: _Entry) -> int:
    challenges = entry.resp_headers.www_authenticate or ()
    return x.BASIC if entry.user_id or any(each.startswith("Basic") for each in challenges) else x.TOKEN
