"""Which sort of log a file is, and its bytes as whole lines."""

import codecs
import re
from enum import IntEnum
from typing import NamedTuple

CHUNK = 256 << 10
LONGEST_LINE = 128 << 10
_LINES_TO_TELL = 10


class Format(IntEnum):
    ACCESS = 0
    CADDY = 1
    JOURNAL = 2
    SYSLOG = 3
    OTHER = 4


class Lines(NamedTuple):
    format: Format
    log: int
    """Tells one log from another."""
    text: bytes
    """It ends with a newline."""


STAMP = rb"(?:\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:?\d\d)?|[A-Z][a-z]{2} [ \d]?\d \d\d:\d\d:\d\d(?:\.\d+)?)"
SSHD_LINE = re.compile(rb"^(" + STAMP + rb") \S+ sshd(?:-session|-auth)?(?:\[\d+\])?: (.*)\n", re.MULTILINE)
_BEGINNINGS = {
    # Error logs quote paths with their newlines, so that a client can write any line into them.
    Format.OTHER: re.compile(rb"\d{4}/\d\d/\d\d \d\d:|\[[A-Z][a-z]{2} [A-Z][a-z]{2} "),
    Format.JOURNAL: re.compile(rb'\{.*"__REALTIME_TIMESTAMP"'),
    Format.CADDY: re.compile(rb'\{"level": ?"\w+", ?"ts":'),
    Format.SYSLOG: re.compile(STAMP + rb" \S+ "),
    Format.ACCESS: re.compile(rb'(?:\S+ )?[\da-fA-F:.]+ - .*? \[\d\d/\w{3}/\d{4}:[^\]]{14}\] "'),
}


def format_of(head: bytes) -> Format | None:
    """By a file's first lines alone, so that no later line can pass for another log's. None if too few."""
    lines = head.removeprefix(codecs.BOM_UTF8).split(b"\n", _LINES_TO_TELL)[:-1]
    for line in lines:
        if b"\r" in line.strip():  # no server ends its lines so
            return Format.OTHER
        for found, pattern in _BEGINNINGS.items():
            if pattern.match(line.lstrip(b"\0 \t")):
                return found
    return Format.OTHER if len(lines) == _LINES_TO_TELL or len(head) >= LONGEST_LINE else None


class LineBuffer:
    """A line that is too long is dropped whole, since a client may have written its tail."""

    def __init__(self, *, is_mid_line: bool = False) -> None:
        self._rest, self._is_dropping = b"", is_mid_line

    def take(self, data: bytes) -> bytes:
        if self._is_dropping:
            _, newline, data = data.partition(b"\n")
            self._is_dropping = not newline
        end = data.rfind(b"\n") + 1
        lines, self._rest = (self._rest + data[:end], data[end:]) if end else (b"", self._rest + data)
        if len(self._rest) > LONGEST_LINE:
            self._rest, self._is_dropping = b"", True
        # A file that is cut short under its writer goes on after a hole.
        return lines.lstrip(b"\0").removeprefix(codecs.BOM_UTF8)
