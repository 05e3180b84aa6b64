"""This machine's links, addresses and routes, as the kernel tells them."""

import contextlib
import os
import socket
import struct
from collections.abc import Container, Iterator
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import Any

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network

# From linux/netlink.h, rtnetlink.h and if_link.h.
HEADER = struct.Struct("IHHII")
ATTRIBUTE = struct.Struct("HH")
LINK = struct.Struct("xxHiII")
ADDRESS = struct.Struct("BBxxi")
ROUTE = struct.Struct("BBxxBxxB4x")
NEXT_HOP = struct.Struct("Hxxi")
NLMSG_ERROR, NLMSG_DONE, SINGLE_REQUEST, DUMP_REQUEST, ATTRIBUTE_TYPE_MASK = 2, 3, 0x1, 0x301, 0x3FFF
RTM_GETLINK, RTM_GETADDR, RTM_GETROUTE = 18, 22, 26
IFLA_IFNAME, IFLA_LINK, IFLA_MASTER, IFLA_LINKINFO, IFLA_LINK_NETNSID, IFLA_INFO_KIND = 3, 5, 10, 18, 37, 1
IFA_ADDRESS, IFA_LOCAL = 1, 2
RTA_DST, RTA_OIF, RTA_GATEWAY, RTA_PRIORITY, RTA_MULTIPATH, RTA_VIA = 1, 4, 5, 6, 9, 18
RT_TABLE_MAIN, RTN_UNICAST, RTN_LOCAL = 254, 1, 2
IFF_UP, IFF_LOOPBACK, IFF_LOWER_UP = 0x1, 0x8, 0x10000
LINK_ADDRESS_AND_ROUTE_CHANGES = 0x1 | 0x10 | 0x40 | 0x100 | 0x400
ADDRESS_SIZES: dict[int, int] = {socket.AF_INET: 4, socket.AF_INET6: 16}
RECEIVE_SIZE = 1 << 16


@dataclass(frozen=True, slots=True)
class Link:
    index: int
    name: str
    kind: str = ""
    """The driver of a virtual link, such as "veth"; empty for hardware."""
    up: bool = True
    loopback: bool = False
    master: int = 0
    """The bridge or bond that it belongs to."""
    parent: int = 0
    """The link on this machine that it is stacked on."""
    addresses: tuple[Address, ...] = ()

    @property
    def has_address(self) -> bool:
        return any(not address.is_link_local for address in self.addresses)


@dataclass(frozen=True, slots=True)
class Route:
    network: Network
    link: int
    local: bool = False
    """The addresses are this machine's own."""
    gateway: bool = False
    metric: int = 0


@dataclass(frozen=True, slots=True)
class Topology:
    links: tuple[Link, ...]
    routes: tuple[Route, ...]
    gateways: tuple[Network, ...] = ()
    """The next hop of every route, in any table."""

    def own(self, links: Container[int] | None = None) -> tuple[Network, ...]:
        """What is routed to this machine itself. A local default route is a transparent proxy's trick."""
        local = [route for route in self.routes if route.local and route.network.prefixlen]
        return tuple(route.network for route in local if links is None or route.link in links)

    def attached(self) -> list[Route]:
        """To the neighbours and guests that this machine reaches without a gateway."""
        return [
            each for each in self.routes if not (each.local or each.gateway or each.network.is_link_local)
        ]

    def default_links(self) -> list[Link]:
        """The links of the best default routes, of IPv4 and of IPv6."""
        defaults = [route for route in self.routes if not route.network.prefixlen and not route.local]
        best = {
            route.link
            for route in defaults
            if not any(route.network == other.network and other.metric < route.metric for other in defaults)
        }
        return [link for link in self.links if link.index in best]


def survey() -> Topology:
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
        addresses: dict[int, list[Address]] = {}
        for (family, _, index), fields in ask(kernel, RTM_GETADDR, ADDRESS):
            if family in ADDRESS_SIZES:
                addresses.setdefault(index, []).append(
                    ip_address(fields.get(IFA_LOCAL) or fields[IFA_ADDRESS])
                )
        links = [_link(head, fields, addresses) for head, fields in ask(kernel, RTM_GETLINK, LINK)]
        messages = [each for each in ask(kernel, RTM_GETROUTE, ROUTE) if each[0][0] in ADDRESS_SIZES]
    routes = [route for message in messages for route in _routes(*message)]
    gateways = dict.fromkeys(gateway for _, fields in messages for gateway in _gateways(fields))
    return Topology(tuple(links), tuple(routes), tuple(map(ip_network, gateways)))


class Changes:
    """Tells whether a new survey would differ."""

    def __init__(self) -> None:
        self._socket = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE)
        self._socket.bind((0, LINK_ADDRESS_AND_ROUTE_CHANGES))
        self._socket.setblocking(False)

    def happened(self) -> bool:
        happened = False
        while True:
            with contextlib.suppress(OSError):  # so many that the kernel dropped some
                try:
                    self._socket.recv(1)
                except BlockingIOError:
                    return happened
            happened = True

    def close(self) -> None:
        self._socket.close()


def _link(head: tuple[int, ...], fields: dict[int, bytes], addresses: dict[int, list[Address]]) -> Link:
    _, index, flags, _ = head
    return Link(
        index,
        name=_text(fields[IFLA_IFNAME]),
        kind=_text(_attributes(fields.get(IFLA_LINKINFO, b"")).get(IFLA_INFO_KIND, b"")),
        up=bool(flags & IFF_UP and flags & IFF_LOWER_UP),
        loopback=bool(flags & IFF_LOOPBACK),
        master=_number(fields, IFLA_MASTER),
        parent=0 if IFLA_LINK_NETNSID in fields else _number(fields, IFLA_LINK),
        addresses=tuple(addresses.get(index, ())),
    )


def _routes(head: tuple[int, ...], fields: dict[int, bytes]) -> Iterator[Route]:
    family, prefix, table, kind = head
    if not (kind == RTN_LOCAL or (kind, table) == (RTN_UNICAST, RT_TABLE_MAIN)):
        return
    network = ip_network((fields.get(RTA_DST, bytes(ADDRESS_SIZES[family])), prefix), strict=False)
    hops = [head[1] for head, _ in _records(fields.get(RTA_MULTIPATH, b""), NEXT_HOP)]
    gateway = RTA_GATEWAY in fields or bool(hops)
    for link in hops or [_number(fields, RTA_OIF)]:
        yield Route(network, link, kind == RTN_LOCAL, gateway, _number(fields, RTA_PRIORITY))


def _gateways(fields: dict[int, bytes]) -> Iterator[bytes]:
    hops = [_attributes(body) for _, body in _records(fields.get(RTA_MULTIPATH, b""), NEXT_HOP)]
    for hop in (fields, *hops):
        if RTA_GATEWAY in hop:
            yield hop[RTA_GATEWAY]
        elif RTA_VIA in hop:  # of the other IP version, after two bytes that name it
            yield hop[RTA_VIA][2:]


def ask(
    kernel: socket.socket, request: int, head: struct.Struct, question: bytes = b"", *, for_all: bool = True
) -> Iterator[tuple[tuple[Any, ...], dict[int, bytes]]]:
    """The head and the attributes of each answer. Read them all before asking again."""
    question, flags = question or bytes(head.size), DUMP_REQUEST if for_all else SINGLE_REQUEST
    kernel.send(HEADER.pack(HEADER.size + len(question), request, flags, 0, 0) + question)
    while True:
        for (_, kind, *_), body in _records(kernel.recv(RECEIVE_SIZE), HEADER):
            if kind == NLMSG_DONE:
                return
            if kind == NLMSG_ERROR:
                code = -struct.unpack_from("i", body)[0]
                raise OSError(code, os.strerror(code))
            yield head.unpack_from(body), _attributes(body[head.size :])
        if not for_all:
            return


def _records(data: bytes, head: struct.Struct) -> Iterator[tuple[tuple[int, ...], bytes]]:
    """Splits what starts with its own size and is padded to four bytes, as all of netlink's lists are."""
    at = 0
    while at < len(data):
        values = head.unpack_from(data, at)
        size = values[0]
        yield values, data[at + head.size : at + size]
        at += size + -size % 4


def _attributes(data: bytes) -> dict[int, bytes]:
    return {kind & ATTRIBUTE_TYPE_MASK: value for (_, kind), value in _records(data, ATTRIBUTE)}


def _number(fields: dict[int, bytes], key: int) -> int:
    return int(struct.unpack("I", fields[key])[0]) if key in fields else 0


def _text(value: bytes) -> str:
    return os.fsdecode(value.rstrip(b"\0"))
