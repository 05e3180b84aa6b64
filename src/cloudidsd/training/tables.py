"""Delimited text as people save it: finds the separator and the header, and yields numbered rows."""

import contextlib
import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cloudidsd.capture.streams import Stream
from cloudidsd.errors import InputError
from cloudidsd.training.progress import READING, advance

MAX_LINE = 65_536
MAX_LINES = 10_000_000
MAX_PREAMBLE = 1_000
_SEPARATORS = ",;\t| "
_ATTRIBUTE = re.compile(r"\s*@attribute\s+(\S+)", re.IGNORECASE)
_COMMENTS = ("#", "%")

Row = tuple[int, list[str]]
"""A line number, and cells."""


@dataclass(frozen=True)
class Table:
    names: list[str]
    rows: Iterator[Row]


def plain_name(cell: str) -> str:
    """`Src Bytes`, `src-bytes` and `'src_bytes'` are all src_bytes."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", cell).strip(" \t'\"#\ufeff\0").lower())


def quote(cell: str) -> str:
    """Outside text, fit for a one-line message."""
    return repr(cell if len(cell) <= 40 else cell[:40] + "...")


class _Bytes(io.RawIOBase):
    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._stream.fill(memoryview(buffer))
        if not count and self._stream.cut_off:
            raise InputError("its compressed data is cut off")
        return count


@contextlib.contextmanager
def open_table(
    path: Path, is_header: Callable[[list[str]], bool], name_columns: Callable[[list[str]], Sequence[str]]
) -> Iterator[Table]:
    """The table starts at a line that `is_header`, or at a row of data for which `name_columns` has names.

    An InputError from inside the block is given the file's name.
    """
    try:
        with path.open("rb", buffering=0) as file:
            size, done = path.stat().st_size, 0

            def count(more: int) -> None:
                nonlocal done
                done += more
                advance(READING, done, size or None)

            text = io.TextIOWrapper(io.BufferedReader(_Bytes(Stream(file, count))), "utf-8-sig")
            yield _find_table(_lines(text), is_header, name_columns)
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


def _find_table(
    lines: Iterator[str],
    is_header: Callable[[list[str]], bool],
    name_columns: Callable[[list[str]], Sequence[str]],
) -> Table:
    attributes = []  # an ARFF file names one column on each line
    for number, line in enumerate(itertools.islice(lines, MAX_PREAMBLE), 1):
        if attribute := _ATTRIBUTE.match(line):
            attributes.append(plain_name(attribute[1]))
            continue
        readings = {separator: next(_split([line], separator)) for separator in _SEPARATORS}
        for separator, cells in readings.items():
            if is_header(names := [plain_name(cell) for cell in cells]):
                return Table(names, _rows(lines, separator, number + 1, cells))
        # A comma may be a decimal mark and a space may be padding, so other separators are tried first.
        for separator in sorted(readings, key=lambda s: (s == " ", s == ",")):
            if not line.startswith(_COMMENTS) and (found := name_columns(readings[separator])):
                rows = _rows(itertools.chain([line], lines), separator, number, None)
                return Table(attributes or list(found), rows)
    raise InputError("found neither a header that names features nor rows in the KDD layout")


def _split(lines: Iterable[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _rows(lines: Iterable[str], separator: str, first: int, header: list[str] | None) -> Iterator[Row]:
    reader = _split(lines, separator)
    number = first
    try:
        for cells in reader:
            # A header comes again where files were joined.
            if any(map(str.strip, cells)) and cells != header and not cells[0].startswith(_COMMENTS):
                yield number, cells
            number = first + reader.line_num
    except csv.Error as error:
        raise InputError(f"row {number}: a quotation mark is never closed") from error
