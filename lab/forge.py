"""Hand-made packets, sent at a set pace from a test host to another."""

import socket
import struct
import time
from collections.abc import Callable, Iterator
from functools import cache
from ipaddress import ip_address
from random import Random

from lab.network import Host
from lab.pcap import FRAGMENT, ICMP, ICMPV6, TCP, UDP, checksum

FIN, SYN, RST, PSH, ACK = 1, 2, 4, 8, 16
MSS_ONLY = bytes.fromhex("020405b4")
LINUX_OPTIONS = bytes.fromhex("020405b4 0402 080a0001e24000000000 01 030307")
WINDOWS_OPTIONS = bytes.fromhex("020405b4 01 030308 0101 0402")
ICMP_TYPES = {"echo": (8, 128), "reply": (0, 129), "unreachable": (3, 1)}
FRAGMENT_BYTES = 1448
LONGEST_SECONDS = 60


@cache
def packed(address: str) -> bytes:
    return ip_address(address).packed


def ip(source: str, target: str, protocol: int, body: bytes) -> bytes:
    if ":" in target:
        return struct.pack("!IHBB", 6 << 28, len(body), protocol, 64) + packed(source) + packed(target) + body
    # The kernel fills in the identification and the checksum.
    return (
        struct.pack("!BxH4xBB2x", 0x45, 20 + len(body), 64, protocol) + packed(source) + packed(target) + body
    )


def fragment(
    source: str, target: str, protocol: int, body: bytes, name: int, offset: int, more: bool
) -> bytes:
    if ":" in target:
        return ip(source, target, FRAGMENT, struct.pack("!BxHI", protocol, offset | more, name) + body)
    whole = ip(source, target, protocol, body)
    return whole[:4] + struct.pack("!HH", name, more << 13 | offset // 8) + whole[8:]


def fragments(source: str, target: str, protocol: int, body: bytes, name: int) -> Iterator[bytes]:
    for offset in range(0, len(body), FRAGMENT_BYTES):
        end = offset + FRAGMENT_BYTES
        yield fragment(source, target, protocol, body[offset:end], name, offset, end < len(body))


def _summed(source: str, target: str, protocol: int, body: bytes, at: int) -> bytes:
    pseudo = packed(source) + packed(target) + struct.pack("!HH", protocol, len(body))
    return body[:at] + checksum(body if protocol == ICMP else pseudo + body) + body[at + 2 :]


def tcp(
    random: Random,
    source: str,
    target: str,
    ports: tuple[int, int],
    flags: int,
    options: bytes = b"",
    size: int = 0,
) -> bytes:
    numbers = random.getrandbits(32), random.getrandbits(32) if flags & ACK else 0
    head = struct.pack("!HHIIBBH4x", *ports, *numbers, (5 + len(options) // 4) << 4, flags, 64_240)
    return ip(source, target, TCP, _summed(source, target, TCP, head + options + bytes(size), 16))


def udp_body(source: str, target: str, ports: tuple[int, int], data: bytes) -> bytes:
    return _summed(source, target, UDP, struct.pack("!HHH2x", *ports, 8 + len(data)) + data, 6)


def udp(source: str, target: str, ports: tuple[int, int], data: bytes) -> bytes:
    return ip(source, target, UDP, udp_body(source, target, ports, data))


def icmp(source: str, target: str, message: str, data: bytes, rest: int = 0, code: int = 0) -> bytes:
    six = ":" in target
    protocol = ICMPV6 if six else ICMP
    body = struct.pack("!BB2xI", ICMP_TYPES[message][six], code, rest) + data
    return ip(source, target, protocol, _summed(source, target, protocol, body, 2))


def pace(rate: float, count: int) -> Iterator[int]:
    """Counts up at `rate` a second, and gives up after LONGEST_SECONDS."""
    began = time.monotonic()
    for number in range(count):
        elapsed = time.monotonic() - began
        if elapsed > LONGEST_SECONDS:
            return
        if number / rate > elapsed:
            time.sleep(max(number / rate - elapsed, 0.001))
        yield number


def send(host: Host, make: Callable[[int], bytes], rate: float, count: int) -> None:
    """Sends make(0), make(1) and so on. The host's routes decide where to, so they stay in its network."""
    with (
        host.enter(),
        socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_RAW) as four,
        socket.socket(socket.AF_INET6, socket.SOCK_RAW, socket.IPPROTO_RAW) as six,
    ):
        for number in pace(rate, count):
            packet = make(number)
            if packet[0] >> 4 == 4:
                four.sendto(packet, (socket.inet_ntoa(packet[16:20]), 0))
            else:
                six.sendto(packet, (socket.inet_ntop(socket.AF_INET6, packet[24:40]), 0))
