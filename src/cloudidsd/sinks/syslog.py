"""Syslog: a local socket, or a remote server over UDP or TCP (RFC 5424, one line a message)."""

import os
import socket
from collections.abc import Sequence
from urllib.parse import urlsplit

from cloudidsd.incidents.incident import Priority
from cloudidsd.sinks.base import Sink
from cloudidsd.sinks.notice import Notice
from cloudidsd.sinks.settings import SyslogSettings
from cloudidsd.views.text import iso_text

_LEVELS = {Priority.HIGH: 2, Priority.MEDIUM: 4, Priority.LOW: 5}  # critical, warning, notice
_INFO = 6
_DAEMON_FACILITY = 3 << 3
_PORT = 514


def syslog_level(notice: Notice) -> int:
    return _LEVELS[notice.priority] if notice.is_alarm else _INFO


def datagram_socket(family: int, address: str | tuple[object, ...], timeout: float) -> socket.socket:
    connection = socket.socket(family, socket.SOCK_DGRAM)
    try:
        connection.settimeout(timeout)
        connection.connect(address)
    except OSError:
        connection.close()
        raise
    return connection


class SyslogSink(Sink):
    def __init__(self, settings: SyslogSettings) -> None:
        self._url = urlsplit(settings.url)
        self._timeout = settings.timeout

    def send(self, notices: Sequence[Notice]) -> None:
        with self._connect() as connection:
            for notice in notices:
                connection.sendall(self._format(notice).encode())

    def check(self) -> None:
        self._connect().close()

    def _format(self, notice: Notice) -> str:
        priority = f"<{_DAEMON_FACILITY | syslog_level(notice)}>"
        if self._url.scheme == "unix":  # local daemons expect the older form
            return f"{priority}cloudidsd[{os.getpid()}]: {notice.line}"
        header = (
            f"{priority}1 {iso_text(notice.time)} {notice.sensor} cloudidsd {os.getpid()} {notice.topic} -"
        )
        return f"{header} {notice.line}\n"

    def _connect(self) -> socket.socket:
        if self._url.scheme == "unix":
            return datagram_socket(socket.AF_UNIX, self._url.path, self._timeout)
        host, port = self._url.hostname, self._url.port or _PORT
        if self._url.scheme == "tcp":
            return socket.create_connection((host, port), self._timeout)
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)[0]
        return datagram_socket(family, address, self._timeout)
