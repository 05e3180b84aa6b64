"""Capture files as one stream of frames."""

import errno
import io
import logging
import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from cloudidsd.capture.frames import FRAME, MAX_BATCH, Frames
from cloudidsd.capture.headers import FAULTS, Layout
from cloudidsd.capture.records import AT_HEADER, MAX_BLOCK, NEEDS_BYTES, index_records
from cloudidsd.capture.streams import Stream
from cloudidsd.errors import InputError
from cloudidsd.jit import Array

log = logging.getLogger(__name__)

CapturePath = str | os.PathLike[str]
STANDARD_INPUT = "-"
CHUNK = 1 << 20
"""Bytes read at once: they are still in the processor's cache when they are decoded."""


def read_captures(
    paths: Iterable[CapturePath],
    *,
    on_progress: Callable[[int], None] | None = None,
    batch_size: int = MAX_BATCH,
) -> Iterator[Frames]:
    """The frames of pcap and pcapng files, plain or compressed, in the order given. `-` is standard input.

    `on_progress` gets the size of each piece that is read; the pieces add up to `total_size(paths)`.
    A missing file raises InputError at once, and one that is no capture when its turn comes.
    """
    names = [os.fspath(path) for path in paths]
    total_size(names)
    return _read_all(names, on_progress or (lambda size: None), min(batch_size, MAX_BATCH))


def total_size(paths: Iterable[CapturePath]) -> int | None:
    """The bytes in all the files, or None if one is a pipe. Raises InputError if one cannot be read."""
    sizes = [_size(os.fspath(path)) for path in paths]
    return None if None in sizes else sum(filter(None, sizes))


def _size(name: str) -> int | None:
    if name == STANDARD_INPUT:
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("no capture is piped to standard input")
        status = os.fstat(sys.stdin.fileno())
    else:
        try:
            status = Path(name).stat()
        except OSError as error:
            raise _unreadable(name, error.strerror) from error
        if stat.S_ISDIR(status.st_mode):
            raise _unreadable(name, os.strerror(errno.EISDIR))
        if not os.access(name, os.R_OK):
            raise _unreadable(name, os.strerror(errno.EACCES))
    return status.st_size if stat.S_ISREG(status.st_mode) else None


def _label(name: str) -> str:
    return "standard input" if name == STANDARD_INPUT else repr(name)


def _unreadable(name: str, reason: str | None) -> InputError:
    return InputError(f"cannot read {_label(name)}: {reason}")


def _read_all(names: list[str], on_progress: Callable[[int], None], batch_size: int) -> Iterator[Frames]:
    buffer = np.empty(MAX_BLOCK + CHUNK, np.uint8)  # only the pages that are used become resident
    index = np.empty(batch_size, FRAME)
    for name in names:
        piped = name == STANDARD_INPUT
        try:
            with io.FileIO(sys.stdin.fileno() if piped else name, closefd=not piped) as file:
                yield from _read_one(Stream(file, on_progress), _label(name), buffer, index)
        except OSError as error:
            raise _unreadable(name, error.strerror) from error
        except InputError as error:
            raise InputError(f"{_label(name)} {error}") from error


def _read_one(stream: Stream, label: str, buffer: Array, index: Array) -> Iterator[Frames]:
    layout, view = Layout(), buffer.data
    kept = packets = 0
    while fresh := stream.fill(view[kept : kept + CHUNK]):
        data, at = buffer[: kept + fresh], 0
        while True:
            stop = AT_HEADER
            if layout.known:
                count, at, stop = index_records(
                    data, at, layout.record_header, layout.order == ">", layout.interfaces, index
                )
                if count:
                    packets += count
                    yield Frames(data, index[:count], has_more=fresh == CHUNK)
            if stop in FAULTS:
                raise InputError(f"{FAULTS[stop]}, after packet {packets:,}")
            if stop == AT_HEADER:
                size = layout.read_header(view[at : len(data)])
                at += size
                if not size:
                    break
            if stop == NEEDS_BYTES:
                break
        kept = len(data) - at
        if at:
            buffer[:kept] = data[at:]
    if not layout.known:
        raise InputError("ends before its header does" if kept or stream.cut_off else "is empty")
    if kept or stream.cut_off:
        log.warning("%s is cut off after packet %s; read up to there", label, f"{packets:,}")
