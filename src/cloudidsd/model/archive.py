"""A bundle's file: a ZIP archive of `manifest.json` and one member of raw bytes for each array."""

import os
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from cloudidsd.errors import InputError
from cloudidsd.jit import Array
from cloudidsd.model.stages import SPLIT, TREE, require

FORMAT_VERSION = 1
MAX_BYTES = 64 << 20
"""For the file, and for all that it unpacks to."""
MAX_MANIFEST_BYTES = 2 << 20
_MANIFEST = "manifest.json"
_DTYPES: dict[str, np.dtype[Any]] = {
    "bool": np.dtype("?"),
    "int32": np.dtype("<i4"),
    "float32": np.dtype("<f4"),
    "float64": np.dtype("<f8"),
    "split": SPLIT,
    "tree": TREE,
}
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    msgspec.MsgspecError,
    ValueError,
    EOFError,
    RuntimeError,
    OverflowError,
)

Opener = Callable[[str, int], int]
_Content = TypeVar("_Content")


class _Header(msgspec.Struct):
    format: int
    bundle: msgspec.Raw = msgspec.Raw(b"null")


class _ArrayEntry(msgspec.Struct):
    member: str
    dtype: str
    shape: tuple[int, ...]


def write_archive(content: msgspec.Struct, path: Path, opener: Opener | None) -> None:
    """Replace `path` in one step, so that no reader meets half a file. Equal content gives equal bytes."""
    members: dict[str, bytes] = {}

    def store(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise NotImplementedError(f"a bundle cannot hold a {type(value).__name__}")
        member = f"arrays/{len(members)}"
        members[member] = value.tobytes()
        return _ArrayEntry(
            member, next(n for n, dtype in _DTYPES.items() if dtype == value.dtype), value.shape
        )

    manifest = msgspec.json.encode({"format": FORMAT_VERSION, "bundle": content}, enc_hook=store)
    members = {_MANIFEST: msgspec.json.format(manifest, indent=1), **members}
    _check_sizes(path, len(members[_MANIFEST]), sum(map(len, members.values())))
    partial = path.parent / f".{path.name}.{os.getpid()}"
    try:
        partial.unlink(missing_ok=True)
        with open(partial, "xb", opener=opener) as file:
            with zipfile.ZipFile(file, "w") as archive:
                for name, data in members.items():
                    archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if partial.is_file():
            partial.unlink()
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def read_archive(path: Path, kind: type[_Content]) -> _Content:
    try:
        _check_sizes(path, 0, path.stat().st_size)
        with zipfile.ZipFile(path) as archive:
            return _decode(archive, path, kind)
    except OSError as error:
        raise InputError(f"cannot read the bundle {path}: {error.strerror}") from error
    except _DAMAGE as error:
        # The cause may quote the file, so it is cut short and its control characters are spelled out.
        cause = repr(str(error)[:200])[1:-1] or "it ends early"
        raise InputError(f"{path} is damaged or is not a bundle: {cause}") from error


def _decode(archive: zipfile.ZipFile, path: Path, kind: type[_Content]) -> _Content:
    unread = {member.filename: member for member in archive.infolist()}
    require(_MANIFEST in unread, f"it has no {_MANIFEST}")
    _check_sizes(path, unread[_MANIFEST].file_size, sum(member.file_size for member in unread.values()))

    def read(name: str) -> bytes:
        require(name in unread, "an array is missing")
        member = unread.pop(name)  # once only, or a manifest could multiply the size
        require(member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), "unknown compression")
        with archive.open(member) as stream:
            return stream.read(member.file_size)  # never more than was declared

    def load(_: type, value: Any) -> Array:
        entry = msgspec.convert(value, _ArrayEntry)
        require(entry.dtype in _DTYPES, "an array has an unknown type")
        return np.frombuffer(read(entry.member), _DTYPES[entry.dtype]).reshape(entry.shape).copy()

    header = msgspec.json.decode(read(_MANIFEST), type=_Header)
    if header.format > FORMAT_VERSION:
        raise InputError(
            f"{path} has bundle format {header.format}, and this version reads up to {FORMAT_VERSION}: "
            "upgrade cloudidsd"
        )
    require(header.format == FORMAT_VERSION, "unknown format")
    return msgspec.json.decode(header.bundle, type=kind, dec_hook=load)


def _check_sizes(path: Path, manifest: int, total: int) -> None:
    if total > MAX_BYTES:
        raise InputError(f"{path} is too large: a bundle holds at most {MAX_BYTES >> 20} MiB, unpacked")
    if manifest > MAX_MANIFEST_BYTES:
        raise InputError(f"{path} is too large: its manifest is over {MAX_MANIFEST_BYTES >> 20} MiB")
