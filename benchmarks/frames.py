"""Tables of packets to capture files, with their headers made by NumPy."""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cloudidsd.decode.links import IPV4, IPV6, LINK_ETHERNET
from cloudidsd.decode.packets import SYN, TCP, UDP
from cloudidsd.jit import Array

PACKET = np.dtype(
    [
        ("time", "f8"),  # seconds from the start of the load
        ("src", "u4"),  # an IPv4 address; for IPv6, its bits go into a documentation prefix
        ("dst", "u4"),
        ("src_port", "u2"),
        ("dst_port", "u2"),
        ("seq", "u4"),
        ("ack", "u4"),
        ("flags", "u2"),  # TCP's. A packet without any is a UDP datagram.
        ("payload", "O"),  # bytes
    ]
)
WHOLE = 65535
START = 1_767_225_600
MICROSECONDS = 1_000_000

_CHUNK = 1 << 15
_PCAP_RECORD, _PCAPNG_RECORD = struct.Struct("<4I"), struct.Struct("<7I")
_MACS = bytes.fromhex("020000000001 020000000002")  # to the first test host, from the second
_SYN_OPTIONS = bytes.fromhex("020405b4 0402 01 030307 0101")  # MSS, SACK, window scale
_LATER_OPTIONS = bytes.fromhex("0101 080a 00000000 00000000")  # timestamps
_TUNNEL_ENDS, _VXLAN_PORT = (0x0A000001, 0x0A000002), 4789
_VXLAN = bytes.fromhex("08000000 00002a00")
_DONT_FRAGMENT, _HOPS, _WINDOW = 0x4000, 64, 64240
_IPV6_PREFIX = 0x20010DB8

Field = bytes | tuple[str, Array | int]
"""Fixed bytes, or a NumPy type with one value or with one for each packet."""


@dataclass(frozen=True)
class Dress:
    """The headers that all packets of a load wear."""

    tcp_options: bool = True
    ipv6: bool = False
    vxlan: bool = False


def write_capture(
    path: Path, tables: Iterable[Array], dress: Dress, *, snap_length: int = WHOLE, pcapng: bool = False
) -> None:
    """Each table is put in order of time; the tables must follow one another."""
    with path.open("wb") as file:
        file.write(file_header(snap_length, pcapng=pcapng))
        for table in tables:
            order = np.argsort(table["time"], kind="stable")
            for start in range(0, len(order), _CHUNK):
                packets = table[order[start : start + _CHUNK]]
                file.writelines(_records(packets, dress, snap_length, pcapng))


def file_header(snap_length: int = WHOLE, *, pcapng: bool = False) -> bytes:
    if pcapng:
        section = [0x0A0D0D0A, 28, 0x1A2B3C4D, 1, 0xFFFFFFFF, 0xFFFFFFFF, 28]
        return np.array([*section, 1, 20, LINK_ETHERNET, snap_length, 20], "<u4").tobytes()
    return np.array([0xA1B2C3D4, 0x00040002, 0, 0, snap_length, LINK_ETHERNET], "<u4").tobytes()


def record(microseconds: int, kept: bytes, length: int, *, pcapng: bool = False) -> bytes:
    """Of a frame that comes so long after the start of its load."""
    time = START * MICROSECONDS + microseconds
    if not pcapng:
        return _PCAP_RECORD.pack(*divmod(time, MICROSECONDS), len(kept), length) + kept
    size = 32 + (len(kept) + 3 & ~3)
    head = _PCAPNG_RECORD.pack(6, size, 0, *divmod(time, 1 << 32), len(kept), length)
    return head + kept + bytes(-len(kept) % 4) + size.to_bytes(4, "little")


def _records(packets: Array, dress: Dress, snap_length: int, pcapng: bool) -> Iterator[bytes]:
    headers = np.empty(len(packets), object)
    for protocol, chosen in ((UDP, packets["flags"] == 0), (TCP, packets["flags"] != 0)):
        rows = np.ascontiguousarray(_headers(packets[chosen], protocol, dress))
        headers[chosen] = rows.view(f"V{rows.shape[1]}").ravel().astype(object)
    times = (packets["time"] * MICROSECONDS).astype(np.int64).tolist()
    for time, frame in zip(times, headers + packets["payload"], strict=True):
        yield record(time, frame[:snap_length], len(frame), pcapng=pcapng)


def _pack(count: int, *fields: Field) -> Array:
    """One row of bytes for each packet."""
    columns = [
        np.frombuffer(field, np.uint8)[None]
        if isinstance(field, bytes)
        else np.atleast_1d(field[1]).astype(field[0])[:, None].view(np.uint8)
        for field in fields
    ]
    return np.hstack([np.broadcast_to(column, (count, column.shape[1])) for column in columns])


def _headers(packets: Array, protocol: int, dress: Dress) -> Array:
    payload = np.array([len(each) for each in packets["payload"]], np.int64)
    if protocol == UDP:
        headers = _udp(
            packets["src_port"], packets["dst_port"], np.zeros((len(packets), 0), np.uint8), payload
        )
    else:
        headers = _tcp(packets, dress.tcp_options)
    headers = (_ipv6 if dress.ipv6 else _ipv4)(packets["src"], packets["dst"], protocol, headers, payload)
    if dress.vxlan:
        inside = np.hstack([_pack(len(packets), _VXLAN), headers])
        outside = _udp(packets["src_port"] ^ packets["dst_port"] | 0xC000, _VXLAN_PORT, inside, payload)
        headers = _ipv4(*_TUNNEL_ENDS, UDP, outside, payload)
    return headers


def _tcp(packets: Array, has_options: bool) -> Array:
    words = 8 if has_options else 5
    header = _pack(
        len(packets),
        *((">u2", packets["src_port"]), (">u2", packets["dst_port"])),
        *((">u4", packets["seq"]), (">u4", packets["ack"])),
        *((">u2", words << 12 | packets["flags"]), (">u2", _WINDOW), bytes(4)),
    )
    if not has_options:
        return header
    is_syn = packets["flags"][:, None] & SYN != 0
    return np.hstack([header, np.where(is_syn, _pack(1, _SYN_OPTIONS), _pack(1, _LATER_OPTIONS))])


def _udp(src_port: Array, dst_port: Array | int, inside: Array, payload: Array) -> Array:
    length = 8 + inside.shape[1] + payload
    header = _pack(len(inside), (">u2", src_port), (">u2", dst_port), (">u2", length), bytes(2))
    return np.hstack([header, inside])


def _ipv4(src: Array | int, dst: Array | int, protocol: int, inside: Array, payload: Array) -> Array:
    header = _pack(
        len(inside),
        *(b"\x45\x00", (">u2", 20 + inside.shape[1] + payload), (">u4", _DONT_FRAGMENT)),
        *(bytes([_HOPS, protocol, 0, 0]), (">u4", src), (">u4", dst)),
    )
    words = np.ascontiguousarray(header).view(">u2")
    words[:, 5] = -words.sum(axis=1, dtype=np.int64) % 0xFFFF
    return np.hstack([_pack(len(inside), _MACS, (">u2", IPV4)), words.view(np.uint8), inside])


def _ipv6(src: Array, dst: Array, protocol: int, inside: Array, payload: Array) -> Array:
    def address(number: Array) -> list[Field]:
        return [(">u4", _IPV6_PREFIX), (">u4", number), (">u4", ~number), (">u4", number)]

    fixed: list[Field] = [b"\x60\0\0\0", (">u2", inside.shape[1] + payload), bytes([protocol, _HOPS])]
    header = _pack(len(inside), _MACS, (">u2", IPV6), *fixed, *address(src), *address(dst))
    return np.hstack([header, inside])
