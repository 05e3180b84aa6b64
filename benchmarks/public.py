"""Loads made of other people's captures. They stay in files, and never go on a wire."""

import heapq
from collections.abc import Iterable, Iterator
from functools import cache
from ipaddress import ip_address
from pathlib import Path
from random import Random

from benchmarks.frames import MICROSECONDS, file_header, record
from cloudidsd.capture.files import read_captures
from cloudidsd.decode.links import IPV4, IPV6, LINK_ETHERNET
from cloudidsd.decode.packets import ICMP

_MINUTE, _SNAP_LENGTH = 60 * MICROSECONDS, 1 << 18
_VLAN_TAGS, _ICMP_ERRORS = (b"\x81\0", b"\x88\xa8"), (b"\3", b"\x0b")

_Frame = tuple[int, bytes, int]
"""Microseconds since its capture began, the bytes that were kept, and its length."""


def join(files: Iterable[Path], path: Path) -> None:
    """One after another, a minute apart."""

    def frames() -> Iterator[_Frame]:
        clock = 0
        for file in files:
            start = clock + _MINUTE
            for time, kept, length in _frames(file):
                yield (clock := start + time), kept, length

    _write(frames(), path)


def side_by_side(files: Iterable[Path], copies: int, seed: int, path: Path) -> None:
    """Each begins that many times within a minute, under other addresses each time."""
    chance, captures = Random(seed), [list(_frames(file)) for file in files]
    plays = [_moved(each, number, chance.randrange(_MINUTE)) for number, each in enumerate(captures * copies)]
    _write(heapq.merge(*plays), path)


def _write(frames: Iterable[_Frame], path: Path) -> None:
    with path.open("wb") as file:
        file.write(file_header(_SNAP_LENGTH))
        file.writelines(record(*frame) for frame in frames)


def _frames(file: Path) -> Iterator[_Frame]:
    """The Ethernet frames alone, since a pcap file has one link type."""
    first, clock = None, 0
    for batch in read_captures([file]):
        for time, offset, captured, length, link_type in batch.index.tolist():
            if link_type == LINK_ETHERNET:
                first = time if first is None else first
                clock = max(clock, (time - first) // 1000)
                yield clock, batch.data[offset : offset + captured].tobytes(), length


def _moved(frames: list[_Frame], number: int, start: int) -> Iterator[_Frame]:
    """Private hosts stay private. Outside ones that they call stay the same, and so fit their look-ups."""
    hosts: dict[bytes, bytes] = {}

    @cache
    def renumbered(*ends: bytes) -> bytes:
        addresses = [ip_address(end) for end in ends]
        has_private = any(each.is_private for each in addresses)
        new = b""
        for end, address in zip(ends, addresses, strict=True):
            if address.is_multicast or end[-1] == 255 or (has_private and not address.is_private):
                new += end
            elif address.is_private and address.version == 4:
                new += hosts.setdefault(end, ((10 << 24) + (number << 12) + len(hosts) + 1).to_bytes(4))
            else:
                new += (int(address) ^ number << (8 if address.version == 4 else 64)).to_bytes(len(end))
        return new

    def with_new_ends(frame: bytes, at: int, size: int) -> bytes:
        middle, end = at + size, at + 2 * size
        return (
            frame
            if end > len(frame)
            else frame[:at] + renumbered(frame[at:middle], frame[middle:end]) + frame[end:]
        )

    for time, frame, length in frames:
        at = 14
        while frame[at - 2 : at] in _VLAN_TAGS:
            at += 4
        if (kind := int.from_bytes(frame[at - 2 : at])) == IPV6:
            frame = with_new_ends(frame, at + 8, 16)
        elif kind == IPV4:
            frame = with_new_ends(frame, at + 12, 4)
            if frame[at + 20 : at + 21] in _ICMP_ERRORS and frame[at + 9] == ICMP:
                frame = with_new_ends(frame, at + 40, 4)
        yield start + time, frame, length
