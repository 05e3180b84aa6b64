"""Where entries wait to be packed: files that are only appended to, so that a kill loses nothing written.

A journal is one line of JSON, and then chunks. A chunk is its sizes and checksum, entries, and their texts.
"""

import os
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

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


class JournalWriter:
    def __init__(self, path: Path, header: Header) -> None:
        self.path, self.size = path, 0
        self._header = msgspec.json.encode(header) + b"\n"
        self._file = open(path, "xb", buffering=0, opener=open_private)  # noqa: SIM115

    def append(self, chunks: Sequence[Chunk]) -> None:
        """After a failure, the next call writes over whatever this one left."""
        entries, texts = (b"".join(each) for each in zip(*chunks, strict=True))
        sizes = _CHUNK.pack(len(entries), len(texts), crc32(texts, crc32(entries)))
        position = self.size
        for piece in (self._header * (not self.size) + sizes, entries, texts):
            while piece:
                written = os.pwrite(self._file.fileno(), piece, position)
                piece, position = piece[written:], position + written
        self.size = position

    def close(self) -> None:
        self._file.close()


def read_journal(file: BinaryIO) -> tuple[Header, Chunk]:
    """As far as it is whole. Its writer may be at work, or may have been killed."""
    try:
        header = msgspec.json.decode(file.readline(), type=Header)
    except ValueError:
        return Header((), ()), Chunk(b"", b"")
    if header.format != FORMAT:
        raise StorageError(f"{file.name} has format {header.format}, and this cloudidsd reads {FORMAT}")
    chunks = list(_chunks(memoryview(file.read())))
    return header, Chunk(*(b"".join(chunk[side] for chunk in chunks) for side in range(2)))


def _chunks(content: memoryview) -> Iterator[tuple[memoryview, memoryview]]:
    while len(content) >= _CHUNK.size:
        entries, texts, checksum = _CHUNK.unpack_from(content)
        body, content = content[_CHUNK.size :][: entries + texts], content[_CHUNK.size + entries + texts :]
        if not entries or len(body) < entries + texts or crc32(body) != checksum:
            return
        yield body[:entries], body[entries:]
