"""The process that may read the logs. It passes their new lines to the daemon, and takes no word from it."""

import contextlib
import logging
import select
import socket
import struct
from collections.abc import Callable

from cloudidsd.errors import InputError
from cloudidsd.host.helper import Helper
from cloudidsd.host.logs.following import Files, Journal
from cloudidsd.host.logs.settings import LogSettings

log = logging.getLogger(__name__)

HEADER = struct.Struct("<BII")
"""Before each run of lines: its format, its log and its size."""
LOG_READER = Helper("logs", "reader of the logs")
_POLL_SECONDS = 0.1


def serve(
    read_settings: Callable[[], LogSettings], daemon_account: str, on_ready: Callable[[], None]
) -> None:
    """For ever. Each daemon that connects is served by the configuration of that moment."""
    LOG_READER.serve(read_settings().socket, daemon_account, on_ready, lambda to: _pass_on(to, read_settings))


def _pass_on(connection: socket.socket, read_settings: Callable[[], LogSettings]) -> None:
    with contextlib.ExitStack() as cleanup, connection:
        try:
            settings = read_settings()
            sources: list[Files | Journal] = [Files(settings.files), *[Journal()] * settings.journal]
            for source in sources:
                cleanup.callback(source.close)
            connection.sendall(HEADER.pack(0, 0, 0))
            is_idle = False
            # The daemon sends nothing, so the socket is readable only once it has gone.
            while not select.select([connection], [], [], _POLL_SECONDS * is_idle)[0]:
                is_idle = True
                for format_, number, text in (lines for source in sources for lines in source.read()):
                    connection.sendall(HEADER.pack(format_, number, len(text)) + text)
                    is_idle = False
        except ConnectionError:
            pass
        except (InputError, OSError) as error:
            log.error("%r", str(error))
