"""The process that may read the logs. It passes their new lines to the daemon, and takes no word from it."""

import contextlib
import fcntl
import logging
import os
import pwd
import select
import socket
import struct
import threading
from collections.abc import Callable
from pathlib import Path

from cloudidsd.errors import InputError
from cloudidsd.host.logs.following import Files, Journal
from cloudidsd.host.logs.settings import LogSettings

log = logging.getLogger(__name__)

HEADER = struct.Struct("<BII")
"""Before each run of lines: its format, its log and its size."""
_CREDENTIALS = struct.Struct("iII")
_POLL_SECONDS = 0.1


def peer_user(connection: socket.socket) -> int:
    _, user, _ = _CREDENTIALS.unpack(
        connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    )
    return int(user)


def serve(
    read_settings: Callable[[], LogSettings], daemon_account: str, on_ready: Callable[[], None]
) -> None:
    """For ever. Each daemon that connects is served by the configuration of that moment."""
    path, users = Path(read_settings().socket), {0, os.geteuid()}
    with contextlib.suppress(KeyError):
        users.add(pwd.getpwnam(daemon_account).pw_uid)
    path.parent.mkdir(mode=0o755, exist_ok=True)
    with path.with_name(f"{path.name}.lock").open("a") as lock, socket.socket(socket.AF_UNIX) as listener:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another `cloudidsd logs` already serves {str(path)!r}") from None
        if path.is_socket():
            path.unlink()
        listener.bind(str(path))
        path.chmod(0o666)
        listener.listen()
        log.info("waiting for the daemon at %r", str(path))
        on_ready()
        while True:
            connection, _ = listener.accept()
            if peer_user(connection) in users:
                threading.Thread(target=_pass_on, args=(connection, read_settings), daemon=True).start()
            else:
                connection.close()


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
