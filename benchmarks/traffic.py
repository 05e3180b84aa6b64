"""Who sends what and when, drawn from a seed. Each function yields tables of `frames.PACKET`."""

from collections.abc import Iterator, Sequence
from ipaddress import IPv4Network
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from benchmarks.frames import PACKET
from cloudidsd.decode.packets import ACK, FIN, PSH, RST, SYN
from cloudidsd.jit import Array

SERVERS = IPv4Network("198.18.0.0/16")
TEST_CLIENTS = IPv4Network("198.19.0.0/16")
"""For loads that go on a wire: a test host owns this range."""
INTERNET = IPv4Network("32.0.0.0/3")
"""For loads that stay in files."""

_FIRST_SERVER = int(SERVERS[1])
_EPHEMERAL_PORTS = (32768, 61000)
_HTTPS, _DNS = 443, 53
_QUESTION, _ANSWER = 0x0100, 0x8180
_ROUND_TRIP = 0.03
_AT_ONCE = 0.0002
_LARGEST_TABLE = 2_000_000


class Step(NamedTuple):
    """One packet of a dialogue."""

    by_client: bool
    flags: int
    size: tuple[int, int] = (0, 0)
    pause: float = 0.0


_HANDSHAKE = (Step(True, SYN), Step(False, SYN | ACK), Step(True, ACK))
_REQUEST = Step(True, PSH | ACK, (200, 700))
_SEGMENT, _LAST_SEGMENT = Step(False, ACK, (1448, 1448)), Step(False, PSH | ACK, (100, 1448))
_RECEIPT = Step(True, ACK)
_PAGE = (
    *_HANDSHAKE,
    *(_REQUEST, Step(False, ACK), _SEGMENT, _LAST_SEGMENT, _RECEIPT),
    *(_REQUEST._replace(pause=0.1), _SEGMENT, _SEGMENT, _RECEIPT, _LAST_SEGMENT, _RECEIPT),
    *(_REQUEST._replace(pause=0.3), _LAST_SEGMENT, _RECEIPT),
    *(Step(True, FIN | ACK, pause=2.0), Step(False, FIN | ACK), _RECEIPT),
)
_SUBSCRIPTION = (
    *_HANDSHAKE[:2],
    *(Step(True, PSH | ACK, (40, 120)), Step(False, PSH | ACK, (20, 60))),
    *(Step(True, PSH | ACK, (2, 2), pause=240.0), Step(False, PSH | ACK, (2, 2))),
)


def web(rng: Generator, packets: int, clients: IPv4Network = INTERNET) -> Iterator[Array]:
    """1,000 connections a second to 8 servers, each with three requests. A client makes five on average."""
    openings = _openings(rng, packets // len(_PAGE), 1000, clients, visits=5, servers=8, port=_HTTPS)
    yield _dialogues(rng, openings, _PAGE)


def subscribers(rng: Generator, packets: int) -> Iterator[Array]:
    """5,000 connections a second to 64 servers. They stay open, and speak again after four minutes."""
    count = packets // len(_SUBSCRIPTION)
    openings = _openings(rng, count, 5000, INTERNET, visits=2, servers=64, port=_HTTPS)
    yield _dialogues(rng, openings, _SUBSCRIPTION)


def dns(rng: Generator, packets: int) -> Iterator[Array]:
    """10,000 questions a second to 4 servers, each from a new port, and all answered."""
    questions = _openings(rng, packets // 2, 10_000, INTERNET, visits=50, servers=4, port=_DNS)
    questions["flags"] = _QUESTION
    answers = _turned_round(questions)
    answers["flags"] = _ANSWER
    answers["time"] += rng.exponential(0.002, len(answers))
    yield np.concatenate([questions, answers])


def syn_flood(rng: Generator, packets: int, clients: IPv4Network = INTERNET) -> Iterator[Array]:
    """100,000 SYNs a second to one port, each from a forged address, and none answered."""
    began = 0.0
    for sent in range(0, packets, _LARGEST_TABLE):
        count = min(packets - sent, _LARGEST_TABLE)
        syns = _openings(rng, count, 100_000, clients, visits=1, servers=1, port=_HTTPS)
        syns["src"] = _addresses(rng, clients, count)
        syns["time"] += began
        began = syns["time"][-1]
        yield syns


def scan(rng: Generator, packets: int) -> Iterator[Array]:
    """One source tries 1,000 ports of each host in random order, 20,000 a second. A quarter are refused."""
    ports, count = 1000, packets * 4 // 5
    probes = _openings(rng, count, 20_000, INTERNET, visits=count, servers=1, port=0)
    hosts, port_numbers = np.divmod(rng.permutation(count), ports)
    probes["dst"], probes["dst_port"] = _FIRST_SERVER + hosts, 1 + port_numbers
    probes["src_port"] = probes["src_port"][0]
    resets = _turned_round(probes[np.argsort(hosts % 4, kind="stable")[: packets - count]])
    resets["flags"], resets["ack"], resets["seq"] = RST | ACK, resets["seq"] + 1, 0
    resets["time"] += _AT_ONCE
    yield np.concatenate([probes, resets])


def many_attacks(rng: Generator, packets: int) -> Iterator[Array]:
    """A new source scans 50 ports every 2.5 s, which makes an incident each."""
    ports = 50
    probes = _openings(rng, packets, 20, INTERNET, visits=1, servers=1, port=0)
    scanner, port_numbers = np.divmod(np.arange(packets), ports)
    probes["src"], probes["dst_port"] = probes["src"][scanner], 1 + port_numbers
    probes["dst"] = _FIRST_SERVER + scanner % 250
    yield probes


def _addresses(rng: Generator, network: IPv4Network, count: int) -> Array:
    return rng.integers(int(network[1]), int(network[-1]), count)


def _openings(
    rng: Generator, count: int, rate: float, clients: IPv4Network, *, visits: int, servers: int, port: int
) -> Array:
    """SYNs that arrive at random, `rate` a second. Some clients come far more often than others."""
    first = np.zeros(count, PACKET)
    population = _addresses(rng, clients, max(count // visits, 1))
    first["time"] = np.cumsum(rng.exponential(1 / rate, count))
    first["src"] = population[(len(population) * rng.random(count) ** 1.5).astype(int)]
    first["dst"] = _FIRST_SERVER + rng.integers(servers, size=count)
    first["src_port"], first["dst_port"] = rng.integers(*_EPHEMERAL_PORTS, count), port
    first["seq"], first["flags"] = rng.integers(1 << 32, size=count), SYN
    return first


def _turned_round(packets: Array) -> Array:
    replies = packets.copy()
    replies["src"], replies["src_port"] = packets["dst"], packets["dst_port"]
    replies["dst"], replies["dst_port"] = packets["src"], packets["src_port"]
    return replies


def _dialogues(rng: Generator, openings: Array, steps: Sequence[Step]) -> Array:
    """As seen at the server, so it is the client's answers that take a round trip."""
    count = len(openings)
    sides = {True: openings, False: _turned_round(openings)}
    sides[False]["seq"] = rng.integers(1 << 32, size=count)
    round_trip = _ROUND_TRIP * rng.lognormal(0, 0.6, count)
    time, client_spoke, packets = openings["time"].copy(), True, []
    for step in steps:
        time += round_trip if step.by_client and not client_spoke else _AT_ONCE
        time += step.pause * rng.uniform(0.9, 1.1, count)
        packet, client_spoke = sides[step.by_client].copy(), step.by_client
        packet["time"], packet["flags"] = time, step.flags
        packet["payload"] = rng.integers(*step.size, count, endpoint=True)
        packet["ack"] = sides[not step.by_client]["seq"] if step.flags & ACK else 0
        sides[step.by_client]["seq"] += packet["payload"] + bool(step.flags & (SYN | FIN))
        packets.append(packet)
    return np.concatenate(packets)
