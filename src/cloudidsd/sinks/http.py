"""Posting JSON, and what an HTTP error means for a delivery."""

import base64
import math
import socket
import urllib.error
import urllib.request
from collections.abc import Mapping
from datetime import UTC, datetime
from email.message import Message
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from http.client import HTTPResponse
from typing import BinaryIO
from urllib.parse import unquote_to_bytes, urlsplit

import msgspec

from cloudidsd.sinks.base import BusyError, RefusedError, SinkError

_GIVE_UP_AFTER: dict[int, float] = {
    HTTPStatus.BAD_REQUEST: 1,
    HTTPStatus.FORBIDDEN: 1,  # also how a web firewall turns down a body
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE: 0,
    HTTPStatus.REQUEST_URI_TOO_LONG: 1,
    HTTPStatus.UNPROCESSABLE_ENTITY: 1,
    HTTPStatus.INTERNAL_SERVER_ERROR: math.inf,  # one message may trip it, but so may anything else
}


def error_of(status: int, headers: Mapping[str, str] | Message) -> SinkError:
    reason = f"HTTP status {status}"
    if (seconds := _seconds_to_wait(headers)) is not None:
        return BusyError(reason, seconds)
    if status in _GIVE_UP_AFTER:
        return RefusedError(reason, give_up_after=_GIVE_UP_AFTER[status])
    return SinkError(reason)


def _seconds_to_wait(headers: Mapping[str, str] | Message) -> float | None:
    value = headers.get("Retry-After", "").strip()
    if value.replace(".", "", 1).isdecimal():
        return float(value)
    if not (until := _date(value)):
        return None
    # The date is on the server's clock, which need not agree with ours.
    return (until - (_date(headers.get("Date", "")) or datetime.now(UTC))).total_seconds()


def _date(text: str) -> datetime | None:
    try:
        date = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return date.replace(tzinfo=date.tzinfo or UTC)


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would lead to a host that the configuration does not name, and turn the POST into a GET."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


class JsonPoster:
    def __init__(self, url: str, timeout: float, token: str = "", scheme: str = "Bearer") -> None:
        self._parts = parts = urlsplit(url)
        self._url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        self._timeout = timeout
        self._headers = {"Content-Type": "application/json", "User-Agent": "cloudidsd"}
        self._opener: urllib.request.OpenerDirector | None = None
        if token:
            self._headers["Authorization"] = f"{scheme} {token}"
        elif parts.username:
            credentials = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
            self._headers["Authorization"] = f"Basic {base64.b64encode(credentials).decode()}"

    def post(self, document: object) -> None:
        self._open(self._url, msgspec.json.encode(document)).close()

    def get(self, query: str) -> bytes:
        with self._open(f"{self._url}{'&' if self._parts.query else '?'}{query}") as answer:
            return answer.read()

    def download(self, file: BinaryIO, limit: int) -> None:
        with self._open(self._url) as answer:
            while piece := answer.read(1 << 16):
                if file.write(piece) and file.tell() > limit:
                    raise SinkError(f"it is larger than the limit of {limit >> 20} MiB")
            if answer.length:
                raise SinkError("the answer was cut off")

    def _open(self, url: str, body: bytes | None = None) -> HTTPResponse:
        self._opener = self._opener or urllib.request.build_opener(_NoRedirects)
        request = urllib.request.Request(url, body, self._headers)
        try:
            answer: HTTPResponse = self._opener.open(request, timeout=self._timeout)
        except urllib.error.HTTPError as error:
            error.close()
            raise error_of(error.code, error.headers) from None
        return answer

    def connect(self) -> None:
        parts = self._parts
        proxy = urllib.request.getproxies().get(parts.scheme)
        if proxy and not urllib.request.proxy_bypass(parts.hostname or ""):
            parts = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
        port = parts.port or (443 if parts.scheme == "https" else 80)
        socket.create_connection((parts.hostname, port), self._timeout).close()
