"""Log files, plain or compressed, as one stream of exchanges in the order of time."""

import io
import logging
import os
import re
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from cloudidsd.arrays import joined
from cloudidsd.capture.streams import Stream
from cloudidsd.errors import InputError
from cloudidsd.host.logs.formats import CHUNK, Format, LineBuffer, Lines, format_of
from cloudidsd.host.logs.parser import LogParser
from cloudidsd.incidents.site import Site
from cloudidsd.incidents.wording import counted
from cloudidsd.jit import Array

log = logging.getLogger(__name__)

_FORMATS = (
    "the common or combined format of nginx and Apache, Caddy's JSON, sshd's lines in a syslog file, or "
    "`journalctl -o json`, in UTF-8 and with LF or CRLF"
)


def read_logs(paths: Sequence[str | os.PathLike[str]], site: Site, parser: LogParser) -> Iterator[Array]:
    """Each batch is in order, and comes after the one before. A late line counts as of the line before it."""
    names = list(dict.fromkeys(os.fspath(path) for path in paths))
    # The rotated files of one log have one name but for their numbers, dates and compression.
    logs = [re.sub(r"(?:[-._]\d[-\dT.]*|\.(?:gz|xz|zst|lz4))+$", "", name) for name in names]
    readers = [_read(name, logs.index(each), site, parser) for name, each in zip(names, logs, strict=True)]
    waiting = {reader: rows for reader in readers if (rows := next(reader, None)) is not None}
    while waiting:
        horizon, parts = min(int(rows["time"][-1]) for rows in waiting.values()), []
        for reader, rows in list(waiting.items()):
            if cut := int(np.searchsorted(rows["time"], horizon, "right")):
                parts.append(rows[:cut])
                waiting[reader] = rows[cut:] if cut < len(rows) else next(reader, rows[:0])
                if not len(waiting[reader]):
                    del waiting[reader]
        merged = joined(parts)
        yield merged.take(np.argsort(merged["time"], kind="stable")) if len(parts) > 1 else merged


def _read(name: str, number: int, site: Site, parser: LogParser) -> Iterator[Array]:
    label, latest, found, unreadable = "standard input" if name == "-" else repr(name), 0, 0, 0
    try:
        with io.FileIO(sys.stdin.fileno() if name == "-" else name, closefd=name != "-") as file:
            written_by = os.fstat(file.fileno()).st_mtime_ns if Path(name).is_file() else time.time_ns()
            for lines in _lines(stream := Stream(file, lambda size: None), number):
                before, rows = parser.unreadable, parser.parse(lines, site, written_by)
                found, unreadable = found + len(rows), unreadable + parser.unreadable - before
                if len(rows):
                    rows["time"] = np.maximum(np.maximum.accumulate(rows["time"]), latest)
                    latest = int(rows["time"][-1])
                    yield rows
    except OSError as error:
        raise InputError(f"cannot read {label}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{label} {error}") from error
    if stream.cut_off:
        log.warning("%s is cut off", label)
    if unreadable:
        log.warning("%s: %s could not be read", label, counted(unreadable, "line"))
    elif not found:
        log.warning("%s tells of no request and no SSH login", label)


def _lines(stream: Stream, number: int) -> Iterator[Lines]:
    space, buffer, head, found = memoryview(bytearray(CHUNK)), LineBuffer(), b"", None
    data = b"\n"
    while True:
        size = stream.fill(space)
        data = bytes(space[:size]) or (b"" if data.endswith(b"\n") else b"\n")
        if found is None:
            found = format_of(data := (head := head + data))
        if found is Format.OTHER or (found is None and not size and head.strip()):
            raise InputError(f"is no log that can be read; those are {_FORMATS}")
        if found is not None:
            yield Lines(found, number, buffer.take(data))
        if not size:
            return
