"""The HTTP server for /metrics and /health."""

import logging
import socket
import socketserver
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any

import msgspec
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector

from cloudidsd.errors import InputError
from cloudidsd.metrics.address import parse_address

log = logging.getLogger(__name__)

MAX_CLIENTS = 16
_CLIENT_SECONDS = 10.0
_Answer = tuple[HTTPStatus, str, bytes]


class Endpoint:
    def __init__(
        self, address: str, collectors: Iterable[Collector], health: Callable[[], tuple[list[str], list[str]]]
    ) -> None:
        """`health` returns the problems, which make the answer 503, and the warnings."""
        self._health = health
        self._registry = CollectorRegistry()
        for collector in collectors:
            self._registry.register(collector)
        ProcessCollector(registry=self._registry)
        try:
            self._server = _Server(parse_address(address), self._answer)
        except (OSError, UnicodeError) as error:
            reason = getattr(error, "strerror", None) or "not a host name"
            raise InputError(
                f"cannot serve metrics on {address!r}: {reason}; choose another with --metrics"
            ) from None
        self.port: int = self._server.socket.getsockname()[1]
        # No polling: `close` wakes the thread by shutting its socket.
        self._thread = threading.Thread(target=self._server.serve_until_closed, name="metrics", daemon=True)
        self._thread.start()

    def close(self) -> None:
        if not self._server.closed:
            self._server.closed = True
            self._server.socket.shutdown(socket.SHUT_RDWR)
            self._thread.join()
            self._server.server_close()

    def _answer(self, path: str, accept: str) -> _Answer:
        if path == "/metrics":
            encode, content_type = choose_encoder(accept)
            return HTTPStatus.OK, content_type, encode(self._registry)
        if path in ("/health", "/healthz"):
            found, lesser = self._health()
            report = {"healthy": not found, "problems": found, "warnings": lesser}
            code = HTTPStatus.SERVICE_UNAVAILABLE if found else HTTPStatus.OK
            return code, "application/json", msgspec.json.encode(report) + b"\n"
        return HTTPStatus.NOT_FOUND, "text/plain", b"See /metrics and /health\n"


class _Server(socketserver.ThreadingTCPServer):
    """Holds few clients at a time. The oldest makes way, so that idle ones cannot lock Prometheus out."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, address: tuple[str, int], answer: Callable[[str, str], _Answer]) -> None:
        self.answer = answer
        self.closed = False
        self._clients: list[socket.socket] = []
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        super().__init__(address, _Handler)

    def serve_until_closed(self) -> None:
        while not self.closed:
            self.handle_request()

    def process_request(self, request: Any, client_address: Any) -> None:
        self._clients = [client for client in self._clients if client.fileno() >= 0] + [request]
        if len(self._clients) > MAX_CLIENTS:
            with suppress(OSError):
                self._clients.pop(0).shutdown(socket.SHUT_RDWR)
        super().process_request(request, client_address)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # those are clients that went away
            log.exception("a request for metrics failed")


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = _CLIENT_SECONDS

    def do_GET(self) -> None:
        code, content_type, body = self.server.answer(
            self.path.partition("?")[0], self.headers.get("Accept", "")
        )
        self.send_response_only(code)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET  # noqa: N815

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not logged."""
