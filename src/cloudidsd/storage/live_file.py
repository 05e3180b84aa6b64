"""A small file by which a running daemon tells commands something."""

import fcntl
import os
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from cloudidsd.storage.layout import open_private

_Content = TypeVar("_Content")
_READINGS = 3  # one may meet a write half done


class LiveFile:
    """Locked while its daemon lives, so that nobody believes one that a dead daemon left.

    It is overwritten in place and never shrinks, so that a disk which has filled up still takes it.
    """

    def __init__(self, path: Path, size: int) -> None:
        self.path, self._size = path, size
        self._descriptor: int | None = None

    def write(self, content: msgspec.Struct) -> None:
        if self._descriptor is None:
            self.path.unlink(missing_ok=True)
            self._descriptor = open_private(self.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
            fcntl.flock(self._descriptor, fcntl.LOCK_EX)
        encoded = msgspec.json.encode(content).ljust(self._size)
        self._size = len(encoded)
        os.pwrite(self._descriptor, encoded, 0)

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)


def read_live(path: Path, form: type[_Content]) -> _Content | None:
    """None if no running daemon has the file. Raises OSError or ValueError if it cannot be read."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            for _ in range(_READINGS - 1):
                with suppress(ValueError):
                    return msgspec.json.decode(path.read_bytes(), type=form)
            return msgspec.json.decode(path.read_bytes(), type=form)
    return None
