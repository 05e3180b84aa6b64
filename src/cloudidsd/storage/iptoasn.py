"""An iptoasn file, indexed on disk: its 700,000 ranges would be too much for the daemon's memory."""

import csv
import gzip
import os
import re
import socket
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from hashlib import blake2b
from pathlib import Path
from typing import Any

from cloudidsd.errors import InputError
from cloudidsd.storage.layout import make_private_folder, open_private
from cloudidsd.storage.search import packed

_Range = tuple[bytes, bytes, int, str, str]
_IPV4_PREFIX = packed("0.0.0.0")[:-4]
_FIRST_ADDRESS = re.compile(r'\s*"?(?:\d+(?:\.\d+){3}|\d+|[\da-f]*:[\da-f:.]+)"? *([\t,;|])', re.IGNORECASE)
_HEAD_LINES, _LONGEST_LINE = 50, 4096
_NO_COUNTRY = ("None", "Unknown", "")
_FIND = "SELECT last, number, country, name FROM ranges WHERE first <= ? ORDER BY first DESC LIMIT 1"


def open_iptoasn(path: Path, indexes: Path | None) -> Callable[[str], Mapping[str, Any]]:
    """The index is kept in `indexes`, if that can be written, and else in a temporary file."""
    database = None
    if indexes:
        with suppress(OSError, sqlite3.Error):
            database = _kept_index(path, indexes)
    if not database:
        try:
            _fill(database := sqlite3.connect("", check_same_thread=False), path)
        except sqlite3.Error as error:
            raise InputError(f"cannot be indexed: {error}") from error
    database.execute("PRAGMA cache_size = 16")

    def lookup(address: str) -> Mapping[str, Any]:
        with suppress(sqlite3.Error):
            for last, number, country, name in database.execute(_FIND, [key := packed(address)]).fetchall():
                if key <= last:
                    return {"asn": number, "as_name": name, "country": country}
        return {}

    return lookup


def _kept_index(path: Path, indexes: Path) -> sqlite3.Connection:
    status, prefix = path.stat(), blake2b(os.fsencode(path.absolute()), digest_size=4).hexdigest()
    index = indexes / f"{prefix}-{status.st_size}-{status.st_ctime_ns}.db"
    if not index.exists():
        make_private_folder(indexes)
        for outdated in indexes.glob(f"{prefix}-*"):
            outdated.unlink(missing_ok=True)
        unfinished = index.with_suffix(f".{os.getpid()}")
        try:
            os.close(open_private(unfinished, os.O_CREAT | os.O_WRONLY))
            with closing(sqlite3.connect(unfinished)) as database:
                _fill(database, path)
            unfinished.replace(index)
        finally:
            unfinished.unlink(missing_ok=True)
    database = sqlite3.connect(f"{index.absolute().as_uri()}?immutable=1", uri=True, check_same_thread=False)
    database.execute(_FIND, [b""])
    return database


def _fill(database: sqlite3.Connection, path: Path) -> None:
    database.execute("PRAGMA journal_mode = OFF")
    database.execute("CREATE TABLE ranges (first PRIMARY KEY, last, number, country, name) WITHOUT ROWID")
    with path.open("rb") as file:
        opener: Any = gzip.open if file.read(2) == b"\x1f\x8b" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as text, database:
            lines = iter(lambda: text.readline(_LONGEST_LINE), "")
            database.executemany("INSERT OR REPLACE INTO ranges VALUES (?, ?, ?, ?, ?)", _ranges(lines))
    except UnicodeDecodeError as error:
        raise InputError("is neither an unpacked MMDB file nor UTF-8 text; save it as that") from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError("is cut off or damaged") from error


def _ranges(lines: Iterable[str]) -> Iterator[_Range]:
    """Those that are routed. A heading may come before the first."""
    delimiter = ""
    for number, line in enumerate(lines, 1):
        if not delimiter and (found := _FIRST_ADDRESS.match(line)):
            delimiter = found[1]
        if not delimiter and number > _HEAD_LINES:
            break
        if not delimiter or line.startswith("#") or not line.strip(f'{delimiter}" \n'):
            continue
        try:
            cells = next(csv.reader([line], delimiter=delimiter)) if '"' in line else line.split(delimiter, 4)
            first, last, system, country, name = map(str.strip, cells[:5])
            first_address, last_address, asn = _address(first), _address(last), int(system.removeprefix("AS"))
            if first_address > last_address or not (len(country) == 2 or country in _NO_COUNTRY):
                raise ValueError
        except (ValueError, OSError, OverflowError, csv.Error):
            raise InputError(
                f"has {line.strip()[:60]!r} in line {number:,}, and not: first address, last address, "
                "AS number, country, name"
            ) from None
        if asn:
            country = "" if country in _NO_COUNTRY else country
            yield first_address, last_address, asn, country, name.rstrip(delimiter)
    if not delimiter:
        raise InputError("is neither an unpacked MMDB file nor iptoasn's table of ranges")


def _address(text: str) -> bytes:
    """As `packed`, but ten times as quick. One of iptoasn's files has IPv4 addresses as numbers."""
    if ":" in text:
        return socket.inet_pton(socket.AF_INET6, text)
    return _IPV4_PREFIX + (socket.inet_pton(socket.AF_INET, text) if "." in text else int(text).to_bytes(4))
