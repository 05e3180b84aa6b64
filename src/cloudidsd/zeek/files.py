"""Finds Zeek's logs by their content, and reads them in blocks of whole lines."""

import codecs
import io
import os
import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from cloudidsd.capture.files import STANDARD_INPUT, CapturePath
from cloudidsd.capture.streams import Stream
from cloudidsd.errors import InputError

LOGS = {"conn": "conn_state", "dns": "trans_id", "http": "tags", "ssl": "established", "ssh": "auth_attempts"}
"""Those that are read, each with a field that tells it where it is not named."""
BLOCK = 4 << 20
"""Bytes read at once, and the longest line."""
_HEAD = 32 << 10
_CAPTURE_HEADER = 24  # holds a NUL in every format
_BEGINNING = re.compile(rb'^#(separator|fields)\b|\A\s*\{.*"ts" *:', re.MULTILINE)
_COMPRESSED = re.compile(r"\.(gz|zst|xz|lz4)$")


@dataclass(frozen=True, slots=True)
class LogFile:
    path: Path
    head: bytes

    @property
    def label(self) -> str:
        return repr(str(self.path))

    @property
    def is_json(self) -> bool:
        return self.head.lstrip().startswith(b"{")


def find_logs(paths: Sequence[CapturePath]) -> list[LogFile]:
    """None if the paths are captures. A folder's other files are passed over."""
    found: dict[str, LogFile] = {}
    captures = []
    for path in map(Path, paths):
        logs = [log for file in (_walk(path) if path.is_dir() else [path]) if (log := _as_log(file))]
        if not logs and path.is_dir():
            raise InputError(f"the folder {str(path)!r} holds no Zeek log; name each capture by itself")
        captures += [path] * (not logs)
        for log in logs:  # a log may be there twice: through a link, or packed and unpacked
            found.setdefault(_COMPRESSED.sub("", str(log.path.resolve())) + repr(log.head[: _HEAD // 8]), log)
    if found and captures:
        reason = "is no Zeek log" if captures[0].exists() else "does not exist"
        raise InputError(f"{str(captures[0])!r} {reason}; replay captures and Zeek logs apart")
    return list(found.values())


def _walk(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"cannot read {error.filename!r}: {error.strerror}")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders.sort()
        yield from (Path(parent, name) for name in sorted(names))


def _as_log(path: Path) -> LogFile | None:
    if str(path) == STANDARD_INPUT or not path.is_file():  # a pipe cannot be read twice
        return None
    with closing(_pieces(path, _HEAD, lambda size: None)) as pieces:
        head = bytes(next(pieces, b"")).removeprefix(codecs.BOM_UTF8)
    return LogFile(path, head) if b"\0" not in head[:_CAPTURE_HEADER] and _BEGINNING.search(head) else None


def _pieces(path: Path, size: int, on_progress: Callable[[int], None]) -> Generator[bytearray, None, None]:
    """Each is valid until the next."""
    try:
        with io.FileIO(path) as file:
            stream, space = Stream(file, on_progress), bytearray(size)
            while count := stream.fill(memoryview(space)):
                yield space if count == size else space[:count]
    except OSError as error:
        raise InputError(f"cannot read {str(path)!r}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{str(path)!r} {error}") from error


def blocks(log: LogFile, on_progress: Callable[[int], None]) -> Iterator[bytes]:
    """The last may lack its line feed."""
    rest, mark = b"", codecs.BOM_UTF8
    for piece in _pieces(log.path, BLOCK, on_progress):
        start, end, mark = len(mark) * piece.startswith(mark), piece.rfind(b"\n") + 1, b""
        if end:
            yield rest + memoryview(piece)[start:end]
            rest, start = b"", end
        if len(rest := rest + piece[start:]) > BLOCK:
            raise InputError(f"{log.label} has a line of over {BLOCK >> 20} MiB")
    if rest.strip():
        yield rest
