"""The daemon's end of the relay. A thread takes the lines, and the capture thread parses them."""

import contextlib
import logging
import queue
import socket
import threading
import time
from collections.abc import Iterator

from cloudidsd.errors import InputError
from cloudidsd.host.logs.formats import CHUNK, LONGEST_LINE, Format, Lines
from cloudidsd.host.logs.parser import LogParser
from cloudidsd.host.logs.relay import HEADER, LOG_READER
from cloudidsd.host.logs.settings import LogSettings
from cloudidsd.incidents.site import Site
from cloudidsd.jit import Array

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1.0
_WAITING = 64  # runs of lines. When they are full, the relay waits and its files keep the rest.
_TURN_SECONDS = 0.05  # of the capture thread, between two batches of packets


class Receiver:
    def __init__(self, settings: LogSettings) -> None:
        self.parser = LogParser()
        self.is_connected = False
        self._settings = settings
        self._connection: socket.socket | None = None
        self._waiting: queue.Queue[Lines] = queue.Queue(_WAITING)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="logs", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def reconfigure(self, settings: LogSettings) -> None:
        """The relay reads the configuration anew for each connection."""
        if settings != self._settings:
            self._settings = settings
            self._hang_up()

    def close(self) -> None:
        self._closing.set()
        self._hang_up()

    def take(self, site: Site) -> Iterator[Array]:
        """Exchanges. Their `time` is now, whatever a log's clock and time zone say."""
        deadline = time.monotonic() + _TURN_SECONDS
        while not self._waiting.empty() and time.monotonic() < deadline:
            now = time.time_ns()
            rows = self.parser.parse(self._waiting.get(), site, now)
            rows["time"] = rows["last"] = now
            yield rows

    def _hang_up(self) -> None:
        if connection := self._connection:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _run(self) -> None:
        while not self._closing.is_set():
            settings = self._settings
            if settings.journal or settings.files:
                with (
                    contextlib.suppress(InputError, OSError),
                    LOG_READER.connect(settings.socket) as self._connection,
                ):
                    self._receive(self._connection)
            if self.is_connected and settings is self._settings and not self._closing.is_set():
                log.warning("the reader of the logs has gone; see `journalctl -u cloudidsd-logs`")
            self.is_connected = False
            self._closing.wait(_RETRY_SECONDS)

    def _receive(self, connection: socket.socket) -> None:
        with connection.makefile("rb") as stream:
            while len(header := stream.read(HEADER.size)) == HEADER.size:
                format_, number, size = HEADER.unpack(header)
                if (
                    format_ >= Format.OTHER
                    or size > CHUNK + LONGEST_LINE
                    or len(text := stream.read(size)) < size
                ):
                    return
                if not self.is_connected:
                    self.is_connected = True
                    log.info("reading the host's logs")
                if text:
                    self._waiting.put(Lines(Format(format_), number, text))
