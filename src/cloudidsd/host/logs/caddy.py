"""Caddy's access log, which has a JSON object on each line."""

from datetime import datetime
from itertools import compress
from typing import Annotated, cast

import msgspec
import numpy as np

from cloudidsd.decode.clock import END_OF_TIME
from cloudidsd.host.logs import requests as r
from cloudidsd.jit import Array
from cloudidsd.protocols import exchanges as x
from cloudidsd.units import SECOND

_Values = tuple[str, ...] | None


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


def split(lines: bytes) -> tuple[Array, Array, int]:
    """As `access.split`. It goes by columns, which takes half as long as going by lines."""
    entries, unreadable = _decoded(lines)
    entries = [each for each in entries if each.request and each.logger.startswith("http.log.access")]
    seconds = np.array([each.ts if type(each.ts) is float else each.ts.timestamp() for each in entries])  # type: ignore[union-attr]
    if not (is_dated := (seconds >= 0) & (seconds < END_OF_TIME / SECOND)).all():
        unreadable += len(entries) - int(is_dated.sum())
        entries, seconds = list(compress(entries, is_dated)), seconds[is_dated]
    requests = cast(list[_Request], [each.request for each in entries])
    asked, answered = [each.headers for each in requests], [each.resp_headers for each in entries]
    fields = np.zeros(len(entries), r.FIELDS)
    fields["time"], fields["reply_bytes"] = seconds * SECOND, [each.size for each in entries]
    fields["status"] = [each.status or 200 for each in entries]  # nothing was written, which Go sends as 200
    fields["redirect"] = [
        hash(each.location[0].partition("?")[0]) if each.location else 0 for each in answered
    ]
    fields["is_proxied"] = [each.client_ip not in ("", each.remote_ip) for each in requests]
    ports = [each.remote_port for each in requests]
    fields["src_port"] = [int(port) & 0xFFFF if len(port) <= 5 and port.isdecimal() else 0 for port in ports]
    fields["src_port"] *= ~fields["is_proxied"]
    for place in [place for place, each in enumerate(asked) if each.authorization is not None]:
        fields["authentication"][place] = _scheme(entries[place])
    fields["has_referrer"] = [each.referer is not None for each in asked]
    fields["has_cookie"] = [each.cookie is not None for each in asked]
    fields["sets_cookie"] = [each.set_cookie is not None for each in answered]
    fields["is_html"] = [
        each.content_type[0][:9] == "text/html" if each.content_type else 0 for each in answered
    ]
    texts = [  # in the order of `r.TEXTS`
        *[each.client_ip or each.remote_ip for each in requests],
        *[",".join(each.x_forwarded_for) if each.x_forwarded_for else "" for each in asked],
        *[each.user_id for each in entries],
        *[each.method for each in requests],
        *[each.uri for each in requests],
        *[each.user_agent[0] if each.user_agent else "" for each in asked],
    ]
    data = "".join(texts).encode()
    sizes = np.fromiter(map(len, texts if data.isascii() else map(str.encode, texts)), np.int64, len(texts))
    ends = sizes.cumsum()
    fields["spans"] = np.stack([ends - sizes, ends]).reshape(2, len(r.TEXTS), -1).T
    return np.frombuffer(data, np.uint8), fields, unreadable


def _decoded(lines: bytes) -> tuple[list[_Entry], int]:
    """With how many lines cannot be read."""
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
