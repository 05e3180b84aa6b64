"""Libraries' code stays resident once it has run. Released, it comes back from the page cache if needed."""

import contextlib
import ctypes
import mmap
import re
from collections.abc import Iterable
from pathlib import Path

_MAPPING = re.compile(rb"^(\w+)-(\w+) r-.p .*/([^/\n]*)\n(?:[A-Z].*\n)*?Anonymous: *(\d+)", re.MULTILINE)


def library_code(name: bytes = b".so") -> list[range]:
    """Of the libraries with this in their name, the read-only parts that are still the same as the file."""
    with contextlib.suppress(OSError):
        return [
            range(int(start, 16), int(stop, 16))
            for start, stop, file, changed in _MAPPING.findall(Path("/proc/self/smaps").read_bytes())
            if name in file and not int(changed)
        ]
    return []


def release_code(parts: Iterable[range]) -> None:
    advise = ctypes.CDLL(None).madvise
    for part in parts:
        advise(ctypes.c_void_p(part.start), ctypes.c_size_t(len(part)), mmap.MADV_DONTNEED)
