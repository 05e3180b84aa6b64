"""The bytes of a capture, from a file or a pipe, decompressed if its content says so."""

import contextlib
import fcntl
import io
import select
import sys
from collections.abc import Callable
from typing import Protocol, cast

from cloudidsd.errors import InputError

MAGIC_SIZE = 4
COMPRESSED_CHUNK = 128 << 10
PIPE_SIZE = 1 << 20
MAX_WINDOW = 128 << 20
"""The most history that a compressed stream may ask for. zstd applies the same limit by itself."""


class Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes | None: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


Codec = Callable[[], tuple[Decompressor, type[Exception]]]
"""Makes a fresh decompressor, and names what it raises for bad data."""


def _gzip() -> tuple[Decompressor, type[Exception]]:
    from isal import igzip_lib

    bad_data = cast(type[Exception], igzip_lib.IsalError)  # its stub declares an instance
    return igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_GZIP), bad_data


def _zstd() -> tuple[Decompressor, type[Exception]]:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    return zstd.ZstdDecompressor(), zstd.ZstdError


def _xz() -> tuple[Decompressor, type[Exception]]:
    import lzma

    return lzma.LZMADecompressor(memlimit=MAX_WINDOW), lzma.LZMAError


def _lz4() -> tuple[Decompressor, type[Exception]]:
    import lz4.frame

    return lz4.frame.LZ4FrameDecompressor(), RuntimeError


CODECS: dict[bytes, Codec] = {
    b"\x1f\x8b\x08": _gzip,
    b"\x28\xb5\x2f\xfd": _zstd,
    b"\x50\x2a\x4d\x18": _zstd,  # pzstd starts with a skippable frame
    b"\xfd7zX": _xz,
    b"\x04\x22\x4d\x18": _lz4,
}


class Stream:
    """Reads as much as is there. It waits only while it has nothing, so a slow pipe is followed closely.

    The libraries' file objects wait for a full buffer, and lose it when the input is cut off. Their
    decompressor objects do neither.
    """

    def __init__(self, file: io.RawIOBase, on_progress: Callable[[int], None]) -> None:
        self._file = file
        self._on_progress = on_progress
        self._poll = select.poll()
        self._poll.register(file, select.POLLIN)
        with contextlib.suppress(OSError):  # not a pipe
            fcntl.fcntl(file, fcntl.F_SETPIPE_SZ, PIPE_SIZE)
        self._unread = b""
        while len(self._unread) < MAGIC_SIZE and (more := self._read(MAGIC_SIZE - len(self._unread))):
            self._unread += more
        self._codec = next((codec for magic, codec in CODECS.items() if self._unread.startswith(magic)), None)
        self._decompressor: Decompressor | None = None
        self._bad_data: type[Exception] = InputError

    @property
    def cut_off(self) -> bool:
        """At the end of input: whether it came in the middle of compressed data."""
        return self._decompressor is not None

    def fill(self, space: memoryview) -> int:
        """Writes at the start of `space`, and returns how much. 0 is the end of input."""
        filled = 0
        while filled < len(space) and not (filled and self._would_wait()):
            count = self._inflate(self._codec, space[filled:]) if self._codec else self._copy(space[filled:])
            if count is None:
                break
            filled += count
        return filled

    def _would_wait(self) -> bool:
        holds_more = self._unread or (self._decompressor and not self._decompressor.needs_input)
        return not holds_more and not self._poll.poll(0)

    def _read(self, size: int) -> bytes:
        self._poll.poll()  # an inherited pipe may be non-blocking
        data = self._file.read(size) or b""
        self._on_progress(len(data))
        return data

    def _copy(self, space: memoryview) -> int | None:
        if self._unread:
            count = len(self._unread)
            space[:count], self._unread = self._unread, b""
            return count
        self._poll.poll()
        count = self._file.readinto(space) or 0
        self._on_progress(count)
        return count or None

    def _inflate(self, codec: Codec, space: memoryview) -> int | None:
        data, ended = b"", False
        if self._decompressor is None or self._decompressor.needs_input:
            data, self._unread = self._unread or self._read(COMPRESSED_CHUNK), b""
            ended = not data
        if self._decompressor is None:
            if not (data := data.lstrip(b"\0")):  # padding between the members of a file
                return None if ended else 0
            self._decompressor, self._bad_data = codec()
        try:
            plain = self._decompressor.decompress(data, len(space))
        except self._bad_data as error:
            raise InputError(f"cannot be decompressed ({error})") from error
        if self._decompressor.eof:
            self._unread, self._decompressor = self._decompressor.unused_data or b"", None
        space[: len(plain)] = plain
        return None if ended and not plain else len(plain)
