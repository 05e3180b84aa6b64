"""Where entries wait to be packed: files that are only appended to, so that a kill loses nothing written.

A journal is one line of JSON, and then chunks. A chunk is its sizes and checksum, entries, and their texts.
"""

import os
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import msgspec
import numpy as np
from isal.isal_zlib import crc32

from cloudidsd.storage.database import StorageError
from cloudidsd.storage.layout import open_private

FORMAT = 1
ENTRY = np.dtype(
    [
        *((half, "i8") for half in ("peer_high", "peer_low", "host_high", "host_low")),
        ("first_seen", "i8"),
        ("last_seen", "i8"),
        ("bytes_in", "i8"),
        ("bytes_out", "i8"),
        ("id", "i8"),  # the same in every replay of the same traffic
        ("port", "u2"),
        ("client_port", "u2"),
        ("flags", "u2"),
        ("protocol", "u1"),
        ("service", "u1"),
        ("state", "u1"),
        ("text_size", "u1"),  # of the peer's name, or a login's account
        ("connections", "i1"),
        ("failed", "i1"),  # -1 takes back an earlier entry's word
    ]
)
# An entry adds to the totals, describes a whole connection, or both; or else it is a login.
ADDS, WHOLE, LOGIN = 1, 2, 4
OUTBOUND, FORGEABLE, PUBLIC, ANSWERED_BY_US, BY_KEY, FROM_LOG = (8 << n for n in range(6))

_CHUNK = struct.Struct("<III")


class Header(msgspec.Struct, frozen=True):
    services: Sequence[str]
    states: Sequence[str]
    """The names of the positions in entries."""
    replay: str = ""
    """Tells one replay from another. Empty for live traffic."""
    format: int = FORMAT


class Chunk(NamedTuple):
    entries: bytes
    texts: bytes

    def checksum(self) -> int:
        return crc32(self.texts, crc32(self.entries))


class JournalWriter:
    def __init__(self, path: Path, header: Header) -> None:
        self.path, self.size = path, 0
        self._header = msgspec.json.encode(header) + b"\n"
        self._file = open(path, "xb", buffering=0, opener=open_private)  # noqa: SIM115

    def append(self, chunks: Sequence[Chunk]) -> None:
        """After a failure, the next call writes over whatever this one left."""
        chunk = Chunk(*(b"".join(each) for each in zip(*chunks, strict=True)))
        sizes = _CHUNK.pack(len(chunk.entries), len(chunk.texts), chunk.checksum())
        position = self.size
        for piece in (self._header * (not self.size) + sizes, *chunk):
            while piece:
                written = os.pwrite(self._file.fileno(), piece, position)
                piece, position = piece[written:], position + written
        self.size = position

    def close(self) -> None:
        self._file.close()


def read_journal(file: BinaryIO) -> tuple[Header, dict[str, np.ndarray[Any, Any]], bytes]:
    """Its entries by field, and their texts, as far as it is whole. Its writer may be at work, or dead."""
    size = os.fstat(file.fileno()).st_size
    try:
        header = msgspec.json.decode(file.readline(), type=Header)
    except ValueError:
        header, size = Header((), ()), 0
    if header.format != FORMAT:
        raise StorageError(f"{file.name} has format {header.format}, and this cloudidsd reads {FORMAT}")
    fields = {name: np.empty(size // ENTRY.itemsize, ENTRY[name]) for name in ENTRY.names or ()}
    filled, texts = 0, []
    for chunk in _chunks(file, size):  # one at a time, while it is in the processor's cache
        entries = np.frombuffer(chunk.entries, ENTRY)
        for name, column in fields.items():
            column[filled : filled + len(entries)] = entries[name]
        filled += len(entries)
        texts.append(chunk.texts)
    return header, {name: column[:filled] for name, column in fields.items()}, b"".join(texts)


def _chunks(file: BinaryIO, end: int) -> Iterator[Chunk]:
    while file.tell() + _CHUNK.size <= end:
        entries, texts, checksum = _CHUNK.unpack(file.read(_CHUNK.size))
        if not entries or file.tell() + entries + texts > end:
            return
        chunk = Chunk(file.read(entries), file.read(texts))
        if chunk.checksum() != checksum:
            return
        yield chunk
