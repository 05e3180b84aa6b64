"""Who sends what and when, drawn from a seed. Each function yields tables of `frames.PACKET`."""

from collections.abc import Callable, Iterator
from ipaddress import IPv4Network
from random import Random

import numpy as np
from numpy.random import Generator

from benchmarks import scripts
from benchmarks.frames import PACKET
from benchmarks.scripts import SITES, Script
from cloudidsd.decode.packets import ACK, FIN, RST, SYN
from cloudidsd.jit import Array

SERVERS = IPv4Network("198.18.0.0/16")
TEST_CLIENTS = IPv4Network("198.19.0.0/16")
"""For loads that go on a wire: a test host owns this range."""
INTERNET = IPv4Network("32.0.0.0/3")
"""For loads that stay in files."""
PORTS_OF_A_SMALL_SCAN = 50

_OFFICE, _RESOLVER, _PUBLIC_HOST = IPv4Network("10.1.0.0/22"), 0x0A000002, 0x0A000105
_FIRST_SERVER = int(SERVERS[1])
_EPHEMERAL_PORTS = (32768, 61000)
_SSH, _DNS, _HTTP, _HTTPS = 22, 53, 80, 443
_ROUND_TRIP = 0.03
_AT_ONCE = 0.0002
_LARGEST_TABLE = 2_000_000
_WEEK = 7 * 86_400

_Writer = Callable[[Random, int], Script]
_STEP = np.dtype([*PACKET.descr, ("by_client", "?"), ("trips", "i4")])


class _Repertoire:
    """Up to 5,000 different conversations, each with one of so many sites."""

    def __init__(self, rng: Generator, write: _Writer, packets: int, sites: int = 1) -> None:
        chance = Random(int(rng.integers(1 << 32)))
        self.sites = np.array([scripts.favourite(chance, sites) for _ in range(min(packets // 50 + 1, 5000))])
        written = [_rows(write(chance, site)) for site in self.sites.tolist()]
        self._lengths = np.array([len(rows) for rows in written])
        self._steps = np.array([row for rows in written for row in rows], _STEP)
        self._rng = rng

    def draw(self, packets: int) -> Array:
        """Conversations that come to about that many packets."""
        return self._rng.integers(len(self._lengths), size=max(round(packets / self._lengths.mean()), 1))

    def play(self, chosen: Array, openings: Array) -> Array:
        """As seen at the server, so it is the client's answers that take a round trip."""
        count, lengths = len(chosen), self._lengths[chosen]
        owner, place = _runs(lengths)
        steps = self._steps[(self._lengths.cumsum() - self._lengths)[chosen][owner] + place]
        backwards = _turned_round(openings)
        backwards["seq"] = self._rng.integers(1 << 32, size=count)
        sides, is_client = np.concatenate([backwards, openings]), steps["by_client"]
        packets = sides[owner + count * is_client]
        round_trip = _ROUND_TRIP * self._rng.lognormal(0, 0.6, count)
        packets["time"] += steps["time"] + steps["trips"] * round_trip[owner]
        packets["seq"] += steps["seq"]
        packets["ack"] = (sides["seq"][owner + count * ~is_client] + steps["ack"]) * (
            steps["flags"] & ACK > 0
        )
        packets["flags"], packets["payload"] = steps["flags"], steps["payload"]
        return packets


def _rows(script: Script) -> list[tuple[object, ...]]:
    """Times and sequence numbers count from the opening."""
    sent, time, trips, client_spoke, rows = [0, 0], 0.0, 0, True, []
    for by_client, flags, data, pause in script.steps:
        time, trips, client_spoke = time + pause + _AT_ONCE, trips + (by_client > client_spoke), by_client
        rows.append((time, 0, 0, 0, 0, sent[by_client], sent[not by_client], flags, data, by_client, trips))
        sent[by_client] += len(data) + bool(flags & (SYN | FIN))
    return rows


def _runs(lengths: Array) -> tuple[Array, Array]:
    """For every item of several runs: its run, and its place in that."""
    owner = np.repeat(np.arange(len(lengths)), lengths)
    return owner, np.arange(len(owner)) - (lengths.cumsum() - lengths)[owner]


def web(
    rng: Generator, packets: int, clients: IPv4Network = INTERNET, secure: bool = True
) -> Iterator[Array]:
    """1,000 connections a second to 8 servers. A client makes five on average."""
    repertoire = _Repertoire(rng, scripts.https if secure else scripts.http, packets, sites=20)
    chosen, port = repertoire.draw(packets), _HTTPS if secure else _HTTP
    yield repertoire.play(chosen, _openings(rng, len(chosen), 1000, clients, visits=5, servers=8, port=port))


def subscribers(rng: Generator, packets: int, clients: IPv4Network = INTERNET) -> Iterator[Array]:
    """5,000 connections a second to 64 servers."""
    chosen = (repertoire := _Repertoire(rng, scripts.subscription, packets)).draw(packets)
    yield repertoire.play(
        chosen, _openings(rng, len(chosen), 5000, clients, visits=2, servers=64, port=_HTTPS)
    )


def dns(rng: Generator, packets: int, clients: IPv4Network = INTERNET) -> Iterator[Array]:
    """10,000 questions a second to 4 servers, each from a new port, and all answered."""
    chosen = (repertoire := _Repertoire(rng, scripts.lookup, packets, SITES)).draw(packets)
    yield repertoire.play(
        chosen, _openings(rng, len(chosen), 10_000, clients, visits=50, servers=4, port=_DNS)
    )


def gateway(rng: Generator, packets: int) -> Iterator[Array]:
    """1,000 private hosts open about 200 connections a second, and look up the name before half of them."""
    shares = {(scripts.https, _HTTPS): 0.8, (scripts.http, _HTTP): 0.15, (scripts.ssh_session, _SSH): 0.02}
    chance, parts, seconds = Random(int(rng.integers(1 << 32))), [], 0.0
    for (write, port), share in shares.items():
        repertoire = _Repertoire(rng, write, int(packets * share), 20 if port == _SSH else SITES)
        chosen = repertoire.draw(int(packets * share))
        seconds, sites = seconds or len(chosen) / 170, repertoire.sites[chosen].tolist()
        calls = _openings(rng, len(chosen), len(chosen) / seconds, _OFFICE, visits=1, servers=1, port=port)
        calls["dst"] = [scripts.site_address(site) for site in sites]
        parts.append(repertoire.play(chosen, calls))
        questions = calls[::2].copy()
        questions["dst"], questions["dst_port"] = _RESOLVER, _DNS
        answers = _turned_round(questions)
        lookups = [scripts.lookup(chance, site).steps for site in sites[::2]]
        for place, datagrams in enumerate((questions, answers)):
            datagrams["time"] += 0.005 * place - 0.01
            datagrams["flags"], datagrams["payload"] = 0, [steps[place].data for steps in lookups]
        parts += [questions, answers]
    yield np.concatenate(parts)


def noise(rng: Generator, packets: int) -> Iterator[Array]:
    """A week at one public address: lone probes, scanners and SSH guessers, a third of the packets each."""
    parts = []
    for write, least, most in ((scripts.probe, 1, 1), (scripts.probe, 20, 2000), (scripts.ssh_guess, 2, 300)):
        chosen = (repertoire := _Repertoire(rng, write, packets // 100)).draw(packets // 3)
        tries = np.minimum(least * (1 + rng.pareto(1.3, len(chosen))), most).astype(int)
        visitor, place = (
            each[: len(chosen)] for each in _runs(tries[: tries.cumsum().searchsorted(len(chosen)) + 1])
        )
        count = visitor[-1] + 1
        calls = _openings(rng, len(chosen), 1, INTERNET, visits=1, servers=1, port=_SSH)
        calls["src"], calls["dst"] = _addresses(rng, INTERNET, count)[visitor], _PUBLIC_HOST
        gaps = 10 ** (rng.uniform(-3, 1.5, count) if write is scripts.probe else rng.uniform(0, 2, count))
        calls["time"] = rng.uniform(0, _WEEK, count)[visitor] + gaps[visitor] * place
        if write is scripts.probe:
            calls["dst_port"] = 20 * 3000 ** rng.random(len(chosen))
        parts.append(repertoire.play(chosen, calls))
    yield np.concatenate(parts)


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


def scan(rng: Generator, packets: int, clients: IPv4Network = INTERNET) -> Iterator[Array]:
    """One source tries 1,000 ports of each host in random order, 20,000 a second. A quarter are refused."""
    ports, count = 1000, packets * 4 // 5
    probes = _openings(rng, count, 20_000, clients, visits=count, servers=1, port=0)
    hosts, port_numbers = np.divmod(rng.permutation(count), ports)
    probes["dst"], probes["dst_port"] = _FIRST_SERVER + hosts, 1 + port_numbers
    probes["src_port"] = probes["src_port"][0]
    resets = _turned_round(probes[np.argsort(hosts % 4, kind="stable")[: packets - count]])
    resets["flags"], resets["ack"], resets["seq"] = RST | ACK, resets["seq"] + 1, 0
    resets["time"] += _AT_ONCE
    yield np.concatenate([probes, resets])


def many_attacks(rng: Generator, packets: int, clients: IPv4Network = INTERNET) -> Iterator[Array]:
    """A new source scans 50 ports every 2.5 s, which makes an incident each."""
    probes = _openings(rng, packets, 20, clients, visits=1, servers=1, port=0)
    scanner, port_numbers = np.divmod(np.arange(packets), PORTS_OF_A_SMALL_SCAN)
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
    first["seq"], first["flags"], first["payload"] = rng.integers(1 << 32, size=count), SYN, b""
    return first


def _turned_round(packets: Array) -> Array:
    replies = packets.copy()
    replies["src"], replies["src_port"] = packets["dst"], packets["dst_port"]
    replies["dst"], replies["dst_port"] = packets["src"], packets["src_port"]
    return replies
