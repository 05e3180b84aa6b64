"""eve.json: whole lines only, each written once, rotated by size."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cloudidsd.storage.layout import open_private
from cloudidsd.storage.settings import MEGABYTE, StorageSettings

_SEARCH_STEP = 1 << 16


class EveFile:
    """The file is opened for each write, so whoever rotates or deletes it need not tell us."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def append(
        self, lines: Sequence[bytes], settings: StorageSettings, *, maybe_written: bool = False
    ) -> None:
        """All the lines or none. `maybe_written` leaves out those that the file already ends with."""
        with open(self._path, "a+b", buffering=0, opener=open_private) as file:
            descriptor = file.fileno()
            size = _cut_to_whole_lines(descriptor)
            if maybe_written:
                length = min(sum(map(len, lines)), size)
                present = set(os.pread(descriptor, length, size - length).splitlines(keepends=True))
                lines = [line for line in lines if line not in present]
            data = memoryview(b"".join(lines))
            # A file that may hold some of these lines stays in place, for the next start to find them.
            if size and size + len(data) > settings.eve_megabytes * MEGABYTE and not maybe_written:
                self._rotate(settings.eve_files)
                self.append(lines, settings)
                return
            try:
                while data:
                    data = data[os.write(descriptor, data) :]
                os.fdatasync(descriptor)
            except OSError:
                with suppress(OSError):
                    os.ftruncate(descriptor, size)
                raise

    def rotated(self) -> dict[int, Path]:
        files = self._path.parent.glob(f"{self._path.name}.*")
        numbers = ((file.name.removeprefix(f"{self._path.name}."), file) for file in files)
        return {int(number): file for number, file in numbers if number.isdecimal()}

    def expire(self, before: int) -> None:
        for file in self.rotated().values():
            if file.stat().st_mtime_ns < before:
                file.unlink()

    def _rotate(self, keep: int) -> None:
        for number, file in sorted({0: self._path, **self.rotated()}.items(), reverse=True):
            if number >= keep:
                file.unlink()
            else:
                file.rename(f"{self._path}.{number + 1}")


def _cut_to_whole_lines(descriptor: int) -> int:
    """Remove the half line that a crash may have left. Returns the new size."""
    end = size = os.fstat(descriptor).st_size
    while end and os.pread(descriptor, 1, end - 1) != b"\n":
        start = max(end - _SEARCH_STEP, 0)
        end = start + os.pread(descriptor, end - start, start).rfind(b"\n") + 1
    if end < size:
        os.ftruncate(descriptor, end)
    return end
