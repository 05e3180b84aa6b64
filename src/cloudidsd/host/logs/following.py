"""New lines of the journal, and of files that are rotated."""

import glob
import logging
import os
import stat
import subprocess
import time
import zlib
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

from cloudidsd.host.logs.formats import CHUNK, SSHD_LINE, Format, LineBuffer, Lines, format_of
from cloudidsd.host.logs.settings import LogSettings

log = logging.getLogger(__name__)

MAX_FILES = 512
_SURVEY_SECONDS, _RETRY_SECONDS = 0.5, 30.0
_GRACE_SECONDS = 600.0  # a server writes to its renamed log until it is told to open the new one
_HEAD = 256
_MACHINE_ID = Path("/etc/machine-id")


def _journalctl() -> list[str]:
    # Without --merge it keeps to one boot, and in a container the unit's /proc names the wrong one.
    command = "journalctl -f --lines=0 --merge -o json --output-fields=MESSAGE,SYSLOG_IDENTIFIER,_UID,_EXE"
    # Anybody may write to the journal under sshd's name. The user id is the kernel's word.
    matches = ["_UID=0", f"_MACHINE_ID={_MACHINE_ID.read_text().strip()}"]
    return [
        *command.split(),
        *matches,
        *(f"SYSLOG_IDENTIFIER=sshd{end}" for end in ("", "-session", "-auth")),
    ]


def matching(patterns: Sequence[str]) -> list[str]:
    return sorted({path for pattern in patterns for path in glob.glob(pattern)})  # noqa: PTH207


def describe_logs(settings: LogSettings) -> str:
    names = ["sshd's journal entries"] * settings.journal + list(map(repr, matching(settings.files)))
    return ", ".join(names) or "no log"


class _File:
    def __init__(self, path: str) -> None:
        self.path, self.descriptor = path, os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        self.used_at = time.monotonic()
        self._begin()

    def _begin(self) -> None:
        self._offset, self._buffer = 0, LineBuffer()
        self._format: Format | None = None
        self.head = os.pread(self.descriptor, _HEAD, 0)

    def skip_to_end(self) -> None:
        if size := os.fstat(self.descriptor).st_size:
            self._offset = size
            self._buffer = LineBuffer(is_mid_line=os.pread(self.descriptor, 1, size - 1) != b"\n")

    def read(self) -> Lines | None:
        """None if there is nothing new."""
        size = os.fstat(self.descriptor).st_size
        if size == self._offset:
            return None
        head = os.pread(self.descriptor, _HEAD, 0)
        if size < self._offset or not head.startswith(self.head):  # it was copied and then cut short
            known = self._format
            self._begin()
            self._format = known
        self.head = head
        if self._format is None:
            if (found := format_of(os.pread(self.descriptor, CHUNK, 0))) is None:
                return None
            if found is Format.OTHER:
                log.warning("%r is in no format that can be read", self.path)
            self._format = found
        if self._format is Format.OTHER:
            self._offset = size
            return None
        data = os.pread(self.descriptor, CHUNK, self._offset)
        self._offset, self.used_at = self._offset + len(data), time.monotonic()
        text = self._buffer.take(data)
        if self._format is Format.SYSLOG:  # the other programs' lines are none of the daemon's business
            text = b"".join(line[0] for line in SSHD_LINE.finditer(text))
        return Lines(self._format, zlib.crc32(os.fsencode(self.path)), text)


class Files:
    """A file that is there at the start is read from its end, and one that comes later from its beginning."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = patterns
        self._files: dict[tuple[int, int], _File] = {}
        self._heads: deque[bytes] = deque(maxlen=2 * MAX_FILES)
        self._refused: set[str] = set()
        self._survey(is_first=True)

    def read(self) -> Iterator[Lines]:
        if time.monotonic() - self._surveyed_at >= _SURVEY_SECONDS:
            self._survey(is_first=False)
        for file in self._files.values():
            head, lines = file.head, file.read()
            if head and not file.head.startswith(head):
                self._heads.append(head)
            if lines:
                yield lines

    def close(self) -> None:
        for file in self._files.values():
            os.close(file.descriptor)

    def _survey(self, *, is_first: bool) -> None:
        self._surveyed_at, present, refused = time.monotonic(), set(), set()
        for path in matching(self._patterns):
            try:
                status = Path(path).stat()
                present.add(identity := (status.st_dev, status.st_ino))
                if stat.S_ISREG(status.st_mode) and identity not in self._files:
                    self._open(path, is_first or path in self._refused)
            except OSError as error:
                refused.add(path)
                if path not in self._refused:
                    log.warning("cannot follow %r: %s", path, error.strerror)
        self._refused = refused
        for identity, file in list(self._files.items()):
            if identity in present:
                file.used_at = self._surveyed_at
            elif self._surveyed_at - file.used_at > _GRACE_SECONDS:
                os.close(self._files.pop(identity).descriptor)

    def _open(self, path: str, is_old: bool) -> None:
        if len(self._files) == MAX_FILES:
            raise OSError(0, f"{MAX_FILES} files are open already")
        file = _File(path)
        status = os.fstat(file.descriptor)
        if self._files.setdefault((status.st_dev, status.st_ino), file) is not file:
            os.close(file.descriptor)  # it was rotated at this very moment
            return
        others = [each.head for each in self._files.values() if each is not file]
        is_copy = any(head and file.head.startswith(head) for head in (*self._heads, *others))
        if is_old or is_copy or time.time() - status.st_mtime > _GRACE_SECONDS:
            file.skip_to_end()
        log.info("following %r", path)


class Journal:
    """sshd's entries, from journalctl."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._next_start, self._has_complained = 0.0, False

    def read(self) -> Iterator[Lines]:
        if not self._process and time.monotonic() >= self._next_start:
            self._start()
        if not (self._process and self._process.stdout):
            return
        try:
            data = os.read(self._process.stdout.fileno(), CHUNK)
        except BlockingIOError:
            return
        if data:
            yield Lines(Format.JOURNAL, 0, self._buffer.take(data))
        else:
            self._complain("journalctl has ended")
            self.close()

    def close(self) -> None:
        if process := self._process:
            with process:
                process.kill()
        self._process = None

    def _start(self) -> None:
        self._next_start, self._buffer = time.monotonic() + _RETRY_SECONDS, LineBuffer()
        try:
            self._process = subprocess.Popen(_journalctl(), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
        except OSError as error:
            self._complain(f"cannot run journalctl: {error.strerror}")
        else:
            assert self._process.stdout
            os.set_blocking(self._process.stdout.fileno(), False)

    def _complain(self, problem: str) -> None:
        if not self._has_complained:
            log.warning("%s; without a journal, set logs.journal = false", problem)
        self._has_complained = True
