"""Sockets, as the kernel shows them to anybody: through its socket diagnostics, and in /proc's tables."""

import contextlib
import socket
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from cloudidsd.capture.netlink import ask

TCP, UDP = int(socket.IPPROTO_TCP), int(socket.IPPROTO_UDP)
ICMP, ICMPV6 = int(socket.IPPROTO_ICMP), int(socket.IPPROTO_ICMPV6)
_FAMILIES = (socket.AF_INET, socket.AF_INET6)
FIRST_CLIENT_PORT = 32768
"""Where Linux's ephemeral ports begin."""

# From linux/sock_diag.h, inet_diag.h and net/tcp_states.h.
SYN_SENT, UNCONNECTED, LISTENING = 2, 7, 10
_NETLINK_SOCK_DIAG, _BY_FAMILY, _CGROUP_ID = 4, 20, 21
_QUESTION = struct.Struct("BBxxI2s2s16s16s4x8s")
_ANSWER = struct.Struct("B3x2s2s16s16s24xII")
_ANY_COOKIE = b"\xff" * 8
_MAPPED = bytes(10) + b"\xff\xff"
_LONGEST_TABLE = 1 << 20


class Flow(NamedTuple):
    protocol: int
    src: str
    src_port: int
    dst: str
    dst_port: int


class Socket(NamedTuple):
    flow: Flow
    """`src` is its own end. A raw socket's `src_port` is the protocol that it sends."""
    uid: int
    inode: int
    """0 once its program has closed it. Then `uid` means nothing."""
    cgroup: int = 0

    def carries(self, flow: Flow) -> bool:
        """A server's unconnected UDP socket does not count, since anybody can forge its well-known port."""
        own = self.flow
        is_unconnected = flow.protocol == UDP and not own.dst_port and own.src_port >= FIRST_CLIENT_PORT
        return own == flow or (is_unconnected and own.src_port == flow.src_port)


def family_of(address: str) -> int:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def address_of(packed: bytes) -> str:
    """A socket that speaks both versions has IPv4 addresses mapped into IPv6."""
    packed = packed.removeprefix(_MAPPED)
    return socket.inet_ntop(socket.AF_INET if len(packed) == 4 else socket.AF_INET6, packed)


class Diagnostics:
    """The TCP and UDP sockets of our network namespace. A kernel without the module shows none."""

    def find(self, flow: Flow) -> Socket | None:
        """One look into the kernel's hash table."""
        ends = [(flow.src, flow.src_port), (flow.dst, flow.dst_port)]
        # For UDP the kernel takes the ends as an arriving packet has them.
        (src, src_port), (dst, dst_port) = reversed(ends) if flow.protocol == UDP else ends
        family = family_of(src)
        ports = src_port.to_bytes(2), dst_port.to_bytes(2)
        addresses = socket.inet_pton(family, src), socket.inet_pton(family, dst)
        question = _QUESTION.pack(family, flow.protocol, 0, *ports, *addresses, _ANY_COOKIE)
        found = self._ask(flow.protocol, question, for_all=False)
        return next((each for each in found if each.carries(flow) and (each.inode or each.cgroup)), None)

    def in_state(self, protocol: int, state: int) -> list[Socket]:
        """A walk through all of the table."""
        questions = (_QUESTION.pack(family, protocol, 1 << state, *[b""] * 5) for family in _FAMILIES)
        return [each for question in questions for each in self._ask(protocol, question, for_all=True)]

    def _ask(self, protocol: int, question: bytes, *, for_all: bool) -> list[Socket]:
        found = []
        with (
            contextlib.suppress(OSError),
            socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG) as kernel,
        ):
            for head, fields in ask(kernel, _BY_FAMILY, _ANSWER, question, for_all=for_all):
                family, src_port, dst_port, src, dst, uid, inode = head
                src, dst = (address_of(each[:4] if family == socket.AF_INET else each) for each in (src, dst))
                flow = Flow(protocol, src, int.from_bytes(src_port), dst, int.from_bytes(dst_port))
                cgroup = int.from_bytes(fields.get(_CGROUP_ID, b""), sys.byteorder)
                found.append(Socket(flow, uid, inode, cgroup))
        return found


def net_table(name: str, process: str = "thread-self") -> list[str]:
    """The lines of a file about a process's network namespace; of a huge one, the first."""
    try:
        with Path("/proc", process, "net", name).open() as table:
            return table.readlines(_LONGEST_TABLE)
    except OSError:
        return []


def listed_sockets(name: str, protocol: int, process: str = "thread-self") -> Iterator[Socket]:
    """From the tables `name` and `name`6."""
    for line in (*net_table(name, process)[1:], *net_table(f"{name}6", process)[1:]):
        _, src, dst, _, _, _, _, uid, _, inode, *_ = line.split()
        yield Socket(Flow(protocol, *_endpoint(src), *_endpoint(dst)), int(uid), int(inode))


def raw_senders(protocol: int, process: str = "thread-self") -> list[Socket]:
    """The IP sockets with which a program can send this protocol's packets, made by itself."""
    raw = listed_sockets("raw", protocol, process)
    found = [each for each in raw if each.flow.src_port in (protocol, socket.IPPROTO_RAW)]
    return found + list(listed_sockets("icmp", protocol, process) if protocol in (ICMP, ICMPV6) else ())


def _endpoint(text: str) -> tuple[str, int]:
    address, port = text.split(":")
    words = [int(address[at : at + 8], 16) for at in range(0, len(address), 8)]
    return address_of(struct.pack(f"{len(words)}I", *words)), int(port, 16)
