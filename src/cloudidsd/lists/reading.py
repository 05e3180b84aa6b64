"""A file to a threat list."""

import codecs
import io
import itertools
import logging
from collections.abc import Iterable, Iterator
from ipaddress import ip_network
from pathlib import Path

import numpy as np

from cloudidsd.capture.streams import Stream
from cloudidsd.decode.addresses import address_halves
from cloudidsd.errors import InputError
from cloudidsd.jit import Array
from cloudidsd.lists import formats
from cloudidsd.lists.entries import DOMAIN, ENDPOINT, OTHER, RANGE, read_lines
from cloudidsd.lists.threats import Ranges, ThreatList, are_ipv4, sortable

log = logging.getLogger(__name__)

MAX_BYTES = 256 << 20
_BLOCK, _BLOCK_LINES = 1 << 18, 1 << 14
_FEW_LINES = 10
_NEVER_OUTSIDE = (
    "0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12",
    "192.168.0.0/16", "224.0.0.0/4", "240.0.0.0/4", "fc00::/7", "fe80::/10", "ff00::/8",
)  # fmt: skip
"""Lists for routers hold these whole. On a host they are its neighbours."""


def read_list(path: Path, name: str = "") -> ThreatList:
    """Plain or compressed. Raises InputError, which names the file."""
    label = f"the list {name or str(path)!r}"
    try:
        with io.FileIO(path) as file:
            entries = _Entries()
            entries.read(_blocks(Stream(file, lambda size: None)))
    except OSError as error:
        raise InputError(f"cannot read {label}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{label} is not UTF-8 text; save it as that") from error
    except InputError as error:
        raise InputError(f"{label} {error}") from error
    found = entries.as_list(name or path.name)
    if entries.unread > (max(len(found), _FEW_LINES) if len(found) else 0):
        raise InputError(f"{label} is in no known format: it has lines such as {entries.example!r}")
    if entries.unread:
        log.warning("%s: passed over %d of its lines, such as %r", label, entries.unread, entries.example)
    return found


def _blocks(stream: Stream) -> Iterator[bytes]:
    """Of whole lines."""
    space, rest, size = memoryview(bytearray(_BLOCK)), bytearray(), 0
    while count := stream.fill(space):
        piece = bytes(space[:count]).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if b"\0" in piece:
            raise InputError("is not UTF-8 text; save it as that")
        rest += piece if size else piece.removeprefix(codecs.BOM_UTF8)
        if (size := size + count) > MAX_BYTES:
            raise InputError(f"is larger than the limit of {MAX_BYTES >> 20} MiB")
        if b"\n" in piece:
            yield bytes(rest[: (end := rest.rfind(b"\n") + 1)])
            del rest[:end]
    if stream.cut_off:
        raise InputError("is cut off")
    yield bytes(rest) + b"\n"


class _Entries:
    def __init__(self) -> None:
        self.unread, self.example = 0, ""
        self._parts: dict[str, list[Array]] = {}
        self._add(b"")

    def read(self, blocks: Iterator[bytes]) -> None:
        head = next(blocks)
        if not formats.is_structured(head.decode(errors="replace")):
            for block in itertools.chain([head], blocks):
                self._take(block, counts_unread=True)
            return
        cells = formats.structured_entries(b"".join([head, *blocks]).decode(errors="replace"))
        while page := list(itertools.islice(cells, _BLOCK_LINES)):
            self._take(_joined(page), counts_unread=False)  # a feed's column may hold hashes too
        if not any(map(len, itertools.chain(*self._parts.values()))) and formats.names_an_address(head):
            raise InputError("has no address or domain under any heading that is known")

    def _take(self, block: bytes, *, counts_unread: bool) -> None:
        if not len(untidy := np.flatnonzero(self._add(block)["sort"] == OTHER)):
            return
        all_lines = block.split(b"\n")
        lines = [all_lines[number].decode(errors="replace") for number in untidy.tolist()]
        words = [formats.tidied(line) for line in lines]
        failed = self._add(_joined(itertools.chain(*words)))["sort"] == OTHER
        if counts_unread and failed.any():
            owners = np.unique(np.repeat(np.arange(len(lines)), list(map(len, words)))[failed])
            self.unread, self.example = self.unread + len(owners), self.example or lines[owners[0]][:60]

    def _add(self, block: bytes) -> Array:
        lines = read_lines(block)
        ranges = lines[lines["sort"] == RANGE]
        ends = np.sort(np.column_stack([sortable(*ranges[end].T) for end in ("first", "last")]), axis=1)
        is_real = ~((ends[:, :1] <= _OWN_BLOCKS[0]) & (ends[:, 1:] >= _OWN_BLOCKS[1])).any(axis=1)
        is_ipv4 = are_ipv4(*ranges["first"].T) & are_ipv4(*ranges["last"].T)
        parts = {
            "ipv4": ends[is_real & is_ipv4].view(">u4")[:, 3::4].astype(np.uint32),
            "ipv6": ends[is_real & ~is_ipv4],
            "endpoints": lines["digest"][lines["sort"] == ENDPOINT],
            "domains": lines["digest"][lines["sort"] == DOMAIN],
        }
        for name, part in parts.items():
            self._parts.setdefault(name, []).append(part)
        return lines

    def as_list(self, name: str) -> ThreatList:
        ipv4, ipv6, endpoints, domains = (np.concatenate(parts) for parts in self._parts.values())
        ranges = (Ranges(np.sort(ends[:, 0]), np.sort(ends[:, 1])) for ends in (ipv4, ipv6))
        return ThreatList(name, next(ranges), next(ranges), np.sort(endpoints), np.sort(domains))


def _joined(words: Iterable[str]) -> bytes:
    return "".join(f"{word.replace(chr(10), ' ')}\n" for word in words).encode(errors="replace")


_OWN_BLOCKS = [
    sortable(*np.array([address_halves(str(ip_network(each)[end])) for each in _NEVER_OUTSIDE]).T)
    for end in (0, -1)
]
