"""Delimited text as people save it, as column names and numbered rows."""

import contextlib
import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from cloudidsd.capture.streams import Stream
from cloudidsd.errors import InputError
from cloudidsd.training.progress import READING, advance

MAX_LINE = 65_536
MAX_LINES = 10_000_000
MAX_PREAMBLE = 1_000
_SEPARATORS = "\t;|, "  # the last two may also be a decimal mark and padding
_ATTRIBUTE = re.compile(r"\s*@attribute\s+(\S+)", re.IGNORECASE)
_COMMENTS = ("#", "%")

Rows = Iterator[tuple[int, list[str]]]
"""Line numbers and cells."""
Layout = Callable[[list[str]], Sequence[str]]
"""The column names, if a line with these plain cells starts the table. A header's are its own cells."""


def plain_name(cell: str) -> str:
    """`Src Bytes`, `src-bytes` and `'src_bytes'` are all src_bytes."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", cell).strip(" \t'\"#\ufeff\0").lower())


def quote(cell: str) -> str:
    """Outside text, fit for a one-line message."""
    return repr(cell if len(cell) <= 40 else cell[:40] + "...")


class _Bytes(io.RawIOBase):
    def __init__(self, file: io.RawIOBase, size: int) -> None:
        self._size, self._done = size, 0
        self._stream = Stream(file, self._count)

    def _count(self, more: int) -> None:
        self._done += more
        advance(READING, self._done, self._size or None)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._stream.fill(memoryview(buffer))
        if not count and self._stream.cut_off:
            raise InputError("its compressed data is cut off")
        return count


@contextlib.contextmanager
def open_table(path: Path, layout: Layout) -> Iterator[tuple[list[str], Rows]]:
    """An InputError from inside the block is given the file's name."""
    try:
        with path.open("rb", buffering=0) as file:
            text = io.TextIOWrapper(io.BufferedReader(_Bytes(file, path.stat().st_size)), "utf-8-sig")
            yield _find_table(_lines(text), layout)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV in UTF-8") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _lines(text: io.TextIOWrapper) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), 1):
        if len(line) > MAX_LINE:
            raise InputError(f"row {number} is longer than {MAX_LINE:,} characters")
        if number > MAX_LINES:
            raise InputError(f"it has more than {MAX_LINES:,} rows")
        yield line


def _find_table(lines: Iterator[str], layout: Layout) -> tuple[list[str], Rows]:
    """The separator is the one that yields known columns. `csv.Sniffer` fails on titles and on ARFF."""
    attributes = []  # an ARFF file names one column on each line
    for number, line in enumerate(itertools.islice(lines, MAX_PREAMBLE), 1):
        if attribute := _ATTRIBUTE.match(line):
            attributes.append(plain_name(attribute[1]))
            continue
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            names = list(layout(plain := list(map(plain_name, cells))))
            header = cells if names == plain else None
            if names and (header or not line.startswith(_COMMENTS)):
                return attributes or names, _rows(itertools.chain([line], lines), separator, number, header)
    raise InputError("found neither a header that names known columns nor rows in the KDD layout")


def _rows(lines: Iterator[str], separator: str, first: int, header: list[str] | None) -> Rows:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    number = first
    try:
        for cells in reader:
            # A header comes again where files were joined.
            if any(map(str.strip, cells)) and cells != header and not cells[0].startswith(_COMMENTS):
                yield number, cells
            number = first + reader.line_num
    except csv.Error as error:
        raise InputError(f"row {number}: a quotation mark is never closed") from error
