"""Reads and writes the lab's own recordings: classic pcap, Ethernet, as tcpdump writes them here.

The labels are checked with this reader, so that they do not depend on the decoder that they are to test.
"""

import gzip
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

SNAP_LENGTH = 128
FILE_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, SNAP_LENGTH, 1)
RECORD = struct.Struct("<IIII")
MICROSECONDS = 1_000_000
ETHERNET = 14
IPV4, IPV6 = b"\x08\x00", b"\x86\xdd"
ICMP, TCP, UDP, FRAGMENT, ICMPV6, SCTP = 1, 6, 17, 44, 58, 132
ICMP_HEADER = 8
ICMP_ERRORS = {ICMP: (3, 11), ICMPV6: (1, 3)}
NEIGHBOUR_DISCOVERY = range(130, 144)


class Packet(NamedTuple):
    time: float
    length: int
    frame: bytes


class Header(NamedTuple):
    source: bytes
    target: bytes
    protocol: int
    source_port: int
    target_port: int
    body: int
    """Where the transport header starts in the frame; 0 in a later fragment."""


def read(path: Path) -> list[Packet]:
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    packets, at = [], len(FILE_HEADER)
    while at < len(data):
        seconds, fraction, kept, length = RECORD.unpack_from(data, at)
        at += RECORD.size + kept
        packets.append(Packet(seconds + fraction / MICROSECONDS, length, data[at - kept : at]))
    return packets


def write(path: Path, packets: Iterable[Packet], level: int = 1) -> None:
    records = (
        RECORD.pack(*divmod(round(time * MICROSECONDS), MICROSECONDS), len(frame), length) + frame
        for time, length, frame in packets
    )
    path.write_bytes(gzip.compress(FILE_HEADER + b"".join(records), level, mtime=0))


def header(frame: bytes) -> Header | None:
    """The frame's addresses and ports; None for ARP and neighbour discovery."""
    if frame[12:ETHERNET] not in (IPV4, IPV6):
        return None
    found = _ip_header(frame, ETHERNET)
    if found.protocol == ICMPV6 and found.body and frame[found.body] in NEIGHBOUR_DISCOVERY:
        return None
    return found


def _ip_header(frame: bytes, at: int) -> Header:
    if frame[at] >> 4 == 4:
        source, target, protocol = frame[at + 12 : at + 16], frame[at + 16 : at + 20], frame[at + 9]
        body, offset = at + 4 * (frame[at] & 0xF), int.from_bytes(frame[at + 6 : at + 8]) & 0x1FFF
    else:
        source, target, protocol = frame[at + 8 : at + 24], frame[at + 24 : at + 40], frame[at + 6]
        body, offset = at + 40, 0
        if protocol == FRAGMENT and len(frame) >= body + 8:
            protocol, offset, body = frame[body], int.from_bytes(frame[body + 2 : body + 4]) >> 3, body + 8
    if offset or len(frame) < body + 4:
        return Header(source, target, protocol, 0, 0, 0)
    ports = struct.unpack_from("!HH", frame, body) if protocol in (TCP, UDP, SCTP) else (0, 0)
    return Header(source, target, protocol, ports[0], ports[1], body)


def quoted(frame: bytes, outer: Header) -> Header | None:
    """The header of the packet that an ICMP error complains of."""
    inner = outer.body + ICMP_HEADER
    if outer.body and frame[outer.body] in ICMP_ERRORS.get(outer.protocol, ()) and len(frame) >= inner + 20:
        return _ip_header(frame, inner)
    return None


def flow(frame: bytes, outer: Header) -> object:
    """A key that both directions of a connection share, with the ICMP errors about it."""
    found = quoted(frame, outer) or outer
    return found.protocol, frozenset({(found.source, found.source_port), (found.target, found.target_port)})


def checksum(data: bytes) -> bytes:
    # One's-complement addition is addition modulo 0xFFFF.
    return (-int.from_bytes(data + bytes(len(data) % 2)) % 0xFFFF).to_bytes(2)
