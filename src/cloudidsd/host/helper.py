"""A process that has a right which the daemon lacks, and the socket between the two."""

import contextlib
import fcntl
import logging
import os
import pwd
import socket
import struct
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from cloudidsd.errors import InputError

log = logging.getLogger(__name__)

_CREDENTIALS = struct.Struct("iII")
_CONNECT_SECONDS = 1.0


def _peer_user(connection: socket.socket) -> int:
    _, user, _ = _CREDENTIALS.unpack(
        connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    )
    return int(user)


@dataclass(frozen=True, slots=True)
class Helper:
    command: str
    role: str

    def serve(
        self,
        address: str,
        daemon_account: str,
        on_ready: Callable[[], None],
        attend: Callable[[socket.socket], None],
    ) -> None:
        """For ever. Root, our own user and the daemon's are attended to, each in a thread."""
        path, users = Path(address), {0, os.geteuid()}
        with contextlib.suppress(KeyError):
            users.add(pwd.getpwnam(daemon_account).pw_uid)
        path.parent.mkdir(mode=0o755, exist_ok=True)
        with path.with_name(f"{path.name}.lock").open("a") as lock, socket.socket(socket.AF_UNIX) as listener:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"another `cloudidsd {self.command}` already serves {address!r}") from None
            if path.is_socket():
                path.unlink()
            listener.bind(address)
            path.chmod(0o666)
            listener.listen()
            log.info("waiting for the daemon at %r", address)
            on_ready()
            while True:
                connection, _ = listener.accept()
                if _peer_user(connection) in users:
                    threading.Thread(target=attend, args=(connection,), daemon=True).start()
                else:
                    connection.close()

    def connect(self, address: str) -> socket.socket:
        """Raises InputError if no helper is there, or if anybody could have put one there."""
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.settimeout(_CONNECT_SECONDS)
            connection.connect(address)
            connection.settimeout(None)
            if _peer_user(connection) in (0, os.geteuid(), Path(address).parent.stat().st_uid):
                return connection
            problem = "its owner does not own its folder"
        except OSError as error:
            problem = error.strerror or str(error)
        connection.close()
        raise InputError(f"no {self.role} answers at {address!r}: {problem}")
