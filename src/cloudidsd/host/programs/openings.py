"""A packet socket that hears at once of the first packets which this machine sends or forwards.

The ring delivers its frames too late for that: by then a short connection's socket is gone.
"""

import contextlib
import socket
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from ipaddress import ip_address
from socket import PACKET_HOST, PACKET_OUTGOING
from typing import NamedTuple

from cloudidsd.capture import filters, ring, snap
from cloudidsd.capture.coverage import GUEST_LINKS, SWITCHES, Coverage, Take
from cloudidsd.capture.filters import ARPHRD_LOOPBACK, HARDWARE_TYPE, JUMP, LOAD, PACKET_TYPE, RETURN
from cloudidsd.capture.netlink import Network, Topology
from cloudidsd.capture.snap import (
    ADD_X,
    AND,
    BYTE,
    BYTE_AT_X,
    FROM_M,
    HALF,
    HALF_AT_X,
    IF_EQUAL,
    IF_GREATER,
    IF_SET,
    LEFT,
    SET,
    SET_X,
    TO_M,
    TO_X,
)
from cloudidsd.host.programs.sockets import FIRST_CLIENT_PORT, ICMP, ICMPV6, TCP, UDP, Flow, address_of

MOST_MUTED = 96
QUEUE = 1024
"""More packets than the socket holds."""
_BUFFER_BYTES = 200_000
_MOST_ADDRESSES = 48
"""A filter's jump reaches over 255 instructions."""
_KEPT_BYTES = 96
_ETHER_TYPE, _IPV4, _IPV6 = 2**32 - 0x1000, 0x0800, 0x86DD
_SYN, _RST, _ACK = 0x02, 0x04, 0x10
_DONT_FRAGMENT, _LATER_FRAGMENT = 0x40, 0x1FFF
_LEAST_KERNEL_SYN = 8  # words: Linux sends at least the options for segment size, SACK and window scale
_PROTOCOL, _SOURCE, _TARGET, _PORT = range(4)  # in the filter's scratch memory


class Opening(NamedTuple):
    flow: Flow
    """ICMP has no ports."""
    is_forwarded: bool
    """It has arrived, and is on its way to another machine."""
    is_handmade: bool
    """A program wrote its headers, so no TCP or UDP socket belongs to it."""
    mark: bytes
    """What address translation leaves as it is."""


@dataclass(frozen=True, slots=True)
class Scope:
    own: frozenset[str]
    guests: tuple[Network, ...]
    """Those that this machine may route for: whatever lies directly behind a virtual link."""
    link: int
    """The only one to listen on, or EVERY_LINK."""
    with_loopback: bool

    @classmethod
    def of(cls, topology: Topology, coverage: Coverage) -> "Scope":
        watched = [
            link
            for link in topology.links
            if coverage.takes.get(link.index, Take.NOTHING) is not Take.NOTHING
        ]
        has_guests = any(link.kind in GUEST_LINKS and link not in watched for link in topology.links)
        virtual = {link.index for link in topology.links if link.kind in GUEST_LINKS | SWITCHES}
        virtual -= {link.index for link in topology.default_links()}
        return cls(
            own=frozenset(str(address) for link in topology.links for address in link.addresses),
            guests=tuple(route.network for route in topology.attached() if route.link in virtual),
            link=watched[0].index if len(watched) == 1 and not has_guests else ring.EVERY_LINK,
            with_loopback=any(link.loopback for link in watched),
        )

    def is_guest(self, address: str) -> bool:
        parsed = ip_address(address)
        return any(parsed in network for network in self.guests)


class Muted(NamedTuple):
    """What the kernel need not tell us of, since we have heard enough of it."""

    host: str = ""
    port: int | None = None

    @property
    def is_service(self) -> bool:
        return bool(self.host) and self.port is not None


class Tap:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self._socket = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK, 0)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
        self.fileno, self.close = self._socket.fileno, self._socket.close

    def aim(self, scope: Scope, muted: list[Muted]) -> None:
        """What has been heard stays."""
        self.scope = scope
        self.mute(muted)
        ring.bind(self._socket, scope.link)

    def mute(self, muted: list[Muted]) -> None:
        ring.attach(self._socket, _filter(self.scope, muted))

    def has_lost_some(self) -> bool:
        """Since this was last asked."""
        _, drops = struct.unpack("II", self._socket.getsockopt(ring.SOL_PACKET, ring.PACKET_STATISTICS, 8))
        return bool(drops)

    def discard(self) -> None:
        with contextlib.suppress(OSError):
            for _ in range(QUEUE):
                self._socket.recv(1)

    def read(self, most: int) -> Iterator[Opening]:
        with contextlib.suppress(OSError):  # nothing waits, or the link went down
            for _ in range(most):
                packet, (_, ether_type, packet_type, *_) = self._socket.recvfrom(_KEPT_BYTES)
                yield _opening(packet.ljust(_KEPT_BYTES, b"\0"), ether_type, packet_type)


def _opening(packet: bytes, ether_type: int, packet_type: int) -> Opening:
    if ether_type == _IPV4:
        protocol, ends, rest = packet[9], (packet[12:16], packet[16:20]), packet[(packet[0] & 15) * 4 :]
        mark, is_handmade = packet[2:6], not packet[6] & _DONT_FRAGMENT
    else:
        protocol, ends, rest = packet[6], (packet[8:24], packet[24:40]), packet[40:]
        mark, is_handmade = packet[:6], False
    ports = int.from_bytes(rest[:2]), int.from_bytes(rest[2:4])
    if protocol == TCP:
        is_handmade = not rest[13] & _SYN or rest[12] >> 4 < _LEAST_KERNEL_SYN
    elif protocol != UDP:
        ports, is_handmade = (0, 0), True
    mark += rest[4:8] if protocol == TCP else rest[8:24] if protocol == UDP else rest[6:24]
    flow = Flow(protocol, address_of(ends[0]), ports[0], address_of(ends[1]), ports[1])
    return Opening(flow, packet_type != PACKET_OUTGOING, is_handmade, mark)


def _last_word(address: str) -> int:
    return int(ip_address(address)) & 0xFFFFFFFF


def _if_any(values: list[int], target: str) -> list[snap.Step]:
    return [(IF_EQUAL, value, target) for value in values]


def _filter(scope: Scope, muted: list[Muted]) -> filters.Program:
    """Keeps TCP without ACK or RST, UDP from a client's port, and pings. Addresses go by their last word."""
    drop, unwatched = (RETURN, 0), [] if scope.with_loopback else [ARPHRD_LOOPBACK]
    # Each veth has a link-local address of its own, so those are the first to be left out.
    ranked = sorted(scope.own, key=lambda address: (ip_address(address).is_link_local, address))
    own = [_last_word(address) for address in ranked[:_MOST_ADDRESSES]]
    hosts = [_last_word(host) for host, port in muted if port is None]
    ports = [port for host, port in muted if port is not None and not host]
    services = [(_last_word(host) + port) % 2**32 for host, port in muted if host and port is not None]
    steps: list[snap.Step] = [
        *((SET, 0), (TO_M, _PORT)),
        *((LOAD, _ETHER_TYPE), (IF_EQUAL, _IPV4, "ipv4"), (IF_EQUAL, _IPV6, "ipv6"), drop),
        *("ipv6", (BYTE, 6), (TO_M, _PROTOCOL), (LOAD, 20), (TO_M, _SOURCE), (LOAD, 36), (TO_M, _TARGET)),
        *((SET_X, 40), (JUMP, 0, "transport")),
        *("ipv4", (BYTE, 9), (TO_M, _PROTOCOL)),
        *((LOAD, 12), (TO_M, _SOURCE), (LOAD, 16), (TO_M, _TARGET)),
        *((BYTE, 0), (AND, 15), (LEFT, 2), (TO_X, 0), (HALF, 6), (IF_SET, _LATER_FRAGMENT, "no opening")),
        *("transport", (FROM_M, _PROTOCOL), (IF_EQUAL, TCP, "tcp"), (IF_EQUAL, UDP, "udp")),
        *((IF_EQUAL, ICMP, "icmp"), (IF_EQUAL, ICMPV6, "icmp"), drop),
        *("icmp", (BYTE_AT_X, 0), (IF_EQUAL, 8, "opening"), (IF_EQUAL, 128, "opening"), drop),
        *("udp", (HALF_AT_X, 0), (IF_GREATER, FIRST_CLIENT_PORT - 1, "port"), "no opening", drop),
        *("tcp", (BYTE_AT_X, 13), (IF_SET, _ACK | _RST, "not ours")),
        *("port", (HALF_AT_X, 2), (TO_M, _PORT)),
        "opening", (LOAD, HARDWARE_TYPE), *_if_any(unwatched, "not ours"),
        *((LOAD, PACKET_TYPE), (IF_EQUAL, PACKET_OUTGOING, "out"), (IF_EQUAL, PACKET_HOST, "in"), drop),
        "in", (FROM_M, _TARGET), *_if_any(own, "not ours"), (JUMP, 0, "ours"),
        "out", (FROM_M, _SOURCE), *_if_any(own, "ours"), "not ours", drop,
        "ours", (FROM_M, _PORT), *_if_any(ports, "muted"), (TO_X, 0),
        (FROM_M, _TARGET), *_if_any(hosts, "muted"), (ADD_X, 0), *_if_any(services, "muted"),
        *((RETURN, _KEPT_BYTES), "muted", drop),
    ]  # fmt: skip
    return snap.assembled(steps)
