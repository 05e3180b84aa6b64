"""Posting JSON."""

import base64
import socket
import urllib.error
import urllib.request
from urllib.parse import unquote_to_bytes, urlsplit

import msgspec

from cloudidsd.alerts.sinks.base import SinkError


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would lead to a host that the configuration does not name, and turn the POST into a GET."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


class JsonPoster:
    def __init__(self, url: str, timeout: float, token: str = "") -> None:
        self._parts = parts = urlsplit(url)
        self._url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        self._timeout = timeout
        self._headers = {"Content-Type": "application/json", "User-Agent": "cloudidsd"}
        self._opener: urllib.request.OpenerDirector | None = None
        if token:
            self._headers["Authorization"] = f"Bearer {token}"
        elif parts.username:
            credentials = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
            self._headers["Authorization"] = f"Basic {base64.b64encode(credentials).decode()}"

    def post(self, document: object) -> None:
        self._opener = self._opener or urllib.request.build_opener(_NoRedirects)
        request = urllib.request.Request(self._url, msgspec.json.encode(document), self._headers)
        try:
            self._opener.open(request, timeout=self._timeout).close()
        except urllib.error.HTTPError as error:
            error.close()
            raise SinkError(f"HTTP status {error.code}") from None

    def connect(self) -> None:
        parts = self._parts
        proxy = urllib.request.getproxies().get(parts.scheme)
        if proxy and not urllib.request.proxy_bypass(parts.hostname or ""):
            parts = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
        port = parts.port or (443 if parts.scheme == "https" else 80)
        socket.create_connection((parts.hostname, port), self._timeout).close()
