"""Attacks, each at a rate that its seed draws from a wide range."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cloudidsd.decode.packets import ICMP, TCP, UDP
from cloudidsd.detect.kinds import KINDS
from lab.busy import addresses, protocols
from lab.busy.addresses import FOES, NEXT_DOOR, covering
from lab.busy.failures import POPULAR_PORTS, probed
from lab.busy.host import Host
from lab.busy.labels import Label
from lab.busy.load import paced
from lab.busy.packets import BODY, BY_CLIENT, WORDS, Packets, finish, ip_size, join, write_ip
from lab.busy.talk import CLIENT, SERVER, Talk

_NAMES = {TCP: "tcp", UDP: "udp", ICMP: "icmp"}
_MOST_TRIES = 60_000
_REFLECTORS = {123: (440, 482), 53: (900, 1400), 1900: (280, 400), 11_211: (1300, 1400), 389: (1200, 1400)}
_FRAGMENT = 44


class Attacked(NamedTuple):
    packets: Packets
    label: Label


@dataclass
class Raid:
    """One attack on the host, or from it."""

    host: Host
    start: float
    outbound: bool

    def __post_init__(self) -> None:
        self.foe, self.rtt = self.host.strangers(FOES), self.host.far()
        self.drops = self.host.chance(0.5) if self.outbound else self.host.drops

    def tries(self, rate: float, count: float) -> np.ndarray:
        return paced(self.host.rng, self.start, rate, min(count, _MOST_TRIES))

    def flood(self, slowest: float, fastest: float) -> np.ndarray:
        rate = self.host.between(slowest, fastest)
        return self.tries(rate, max(rate * self.host.between(4, 40), 600))

    def sources(self, count: int, *sizes: int) -> np.ndarray:
        """For each try, one of a crowd that has one of these sizes. Our own host attacks alone."""
        size = 1 if self.outbound else self.host.pick(sizes)
        if size == 1:
            return self.foe
        crowd = self.host.strangers(FOES, min(size, count))
        return crowd if size >= count else crowd[self.host.rng.integers(size, size=count)]

    def talk(self, at, port, protocol: int = TCP, others: np.ndarray | None = None, **options) -> Talk:
        call = self.host.outbound if self.outbound else self.host.inbound
        return call(at, self.foe if others is None else others, port, self.rtt, protocol, **options)

    def done(self, kind: str, talk: Talk, packets: Packets | None = None) -> Attacked:
        packets = talk.packets() if packets is None else packets
        sent, ports = packets.time[packets.facts[:, BY_CLIENT] > 0], np.unique(talk.ports[SERVER])
        label = Label(
            kind=kind,
            attacker=covering(talk.ends[CLIENT]),
            victim=covering(talk.ends[SERVER]),
            protocol=_NAMES[talk.protocol],
            port=int(ports[0]) if len(ports) == 1 and ports[0] else None,
            start=float(sent[0]),
            end=float(sent[-1]),
            connections=len(talk),
            packets=len(sent),
            expect="high" if self.outbound or KINDS[kind].category == "dos" else "low",
        )
        return Attacked(packets, label)


ATTACKS: dict[str, Callable[[Host, float], Attacked]] = {}
"""By name. Those that the watched host makes end in `.outbound`."""


def attack(*, inbound: bool = True, outbound: bool = True):
    def register(function: Callable[[Raid], Attacked]):
        if inbound:
            ATTACKS[function.__name__] = lambda host, start: function(Raid(host, start, False))
        if outbound:
            ATTACKS[f"{function.__name__}.outbound"] = lambda host, start: function(Raid(host, start, True))
        return function

    return register


def _any_ports(raid: Raid, count: int) -> np.ndarray:
    return raid.host.rng.integers(1024, 65_536, count)


def _limited(talk: Talk) -> Talk:
    """Those that get an ICMP error: six and then one a second for a source, and 1,000 a second in all."""
    now = talk.now
    is_one = (talk.ends[CLIENT] == talk.ends[CLIENT][0]).all()
    firsts = np.unique((now * (1 if is_one else 1000)).astype(np.int64), return_index=True)[1]
    return talk[np.union1d(firsts, np.arange(min(6, len(talk))))]


def _syns(raid: Raid, at: np.ndarray, is_open: bool, others: np.ndarray, **options) -> Attacked:
    host = raid.host
    port = host.pick([443, 443, 80, 22]) if is_open else host.number(1024, 20_000)
    talk = raid.talk(at, port, TCP, others, source_port=_any_ports(raid, len(at)), **options)
    talk.syn_options = host.pick([0, 0, 4, 20] if is_open else [0, 0, 4])
    if is_open:
        reset, mute = talk.send(CLIENT, "S").send(SERVER, "SA").split(host.pick([0, 0.1]) * (len(others) > 1))
        reset.send(CLIENT, "R")
        mute[: host.number(128, 4096)].repeat(SERVER, "SA", 5)  # past the backlog, cookies are sent once
    else:
        talk.fail(raid.drops)
    return raid.done("syn_flood", talk)


@attack()
def syn_flood(raid):
    at = raid.flood(100, 50_000)
    return _syns(raid, at, raid.host.chance(0.7), raid.sources(len(at), 1, 300, len(at), len(at)))


@attack(outbound=False)
def syn_trickle(raid):
    at = raid.flood(20, 100)
    return _syns(raid, at, True, raid.sources(len(at), len(at)))


@attack()
def ack_flood(raid):
    host, at = raid.host, raid.flood(300, 50_000)
    others, flags = raid.sources(len(at), 1, 300, len(at)), host.pick(["A", "A", "PA", "RA", "FA"])
    talk = raid.talk(at, host.pick([80, 443]), TCP, others, source_port=_any_ports(raid, len(at)))
    talk.syn_options = 0
    talk.send(CLIENT, flags, host.number(1, 1400) * (flags == "PA"))
    talk.some(not raid.drops and "R" not in flags).send(SERVER, "R")
    return raid.done("ack_flood", talk)


def _datagrams(raid: Raid, kind: str, talk: Talk, size) -> Attacked:
    talk.send(CLIENT, size=size)
    _limited(talk).some(not raid.drops).bounce("port")
    return raid.done(kind, talk)


@attack()
def udp_flood(raid):
    host, at = raid.host, raid.flood(500, 50_000)
    port = host.pick([80, host.number(1024, 65_535), _any_ports(raid, len(at))])
    talk = raid.talk(
        at, port, UDP, raid.sources(len(at), 1, 300, len(at)), source_port=_any_ports(raid, len(at))
    )
    return _datagrams(raid, "udp_flood", talk, host.pick([0, 512, 1400, talk.between(20, 1400)]))


@attack()
def icmp_flood(raid):
    host, at = raid.host, raid.flood(300, 30_000)
    talk, size = (
        raid.talk(at, 0, ICMP, raid.sources(len(at), 1, 300, len(at)), source_port=7),
        host.number(8, 1400),
    )
    talk.send(CLIENT, size=size).some(not raid.drops).send(SERVER, size=size)
    return raid.done("icmp_flood", talk)


@attack()
def fragment_flood(raid):
    """First or later pieces of datagrams whose other pieces never come."""
    host, at = raid.host, raid.flood(300, 30_000)
    talk = raid.talk(at, 0, UDP, raid.sources(len(at), 1, 300, len(at)))
    slots, size = np.zeros((len(at), WORDS), ">u4"), 8 * host.number(8, 150)
    ident = (np.arange(len(at)) + host.number(1, 60_000)) % 65_536
    offset = host.rng.integers(1, 4000, len(at)) * host.chance(host.pick([0, 0.5, 1]), len(at))
    write_ip(slots, *talk.ends, _FRAGMENT if host.is_v6 else UDP)
    if host.is_v6:
        slots[:, BODY], slots[:, BODY + 1] = UDP << 24 | offset << 3 | 1, ident
    else:
        slots[:, BODY - 4] = ident << 16 | 1 << 13 | offset
    body, extra = BODY + 2 * host.is_v6, 8 * host.is_v6
    slots[:, body], slots[:, body + 1] = talk.ports[CLIENT] << 16 | host.number(1024, 65_535), 4000 << 16
    packets = finish(at, slots, ip_size(host.address), 8 + extra, size + extra, True, at[0])
    return raid.done("fragment_flood", talk, packets)


def _reflected(raid: Raid, at: np.ndarray, is_one_port: bool, **options) -> Attacked:
    host = raid.host
    service, others = host.pick(list(_REFLECTORS)), raid.sources(len(at), host.number(50, 5000))
    port = host.pick([80, host.number(1024, 65_535)]) if is_one_port else _any_ports(raid, len(at))
    talk = raid.talk(at, port, UDP, others, source_port=service, **options)
    return _datagrams(raid, "amplification", talk, talk.between(*_REFLECTORS[service]))


@attack(outbound=False)
def reflection(raid):
    return _reflected(raid, raid.flood(300, 50_000), False)


@attack(outbound=False)
def reflection_one_port(raid):
    rate = raid.host.between(300, 10_000)
    return _reflected(raid, raid.tries(rate, rate * raid.host.between(8, 300)), True)


@attack(outbound=False)
def carpet_flood(raid):
    """Spread over the home range, so that no one address gets much."""
    host, at = raid.host, raid.flood(1000, 20_000)
    to = addresses.numbered(host.network, 1 + host.rng.integers(host.number(10, 254), size=len(at)))
    others = raid.sources(len(at), 300, len(at))
    if (sort := host.rng.integers(3)) == 0:
        return _reflected(raid, at, host.chance(0.5), to=to)
    if sort == 1:
        return _syns(raid, at, False, others, to=to)
    talk = raid.talk(at, _any_ports(raid, len(at)), UDP, others, to=to)
    return _datagrams(raid, "udp_flood", talk, host.number(20, 1400))


def _held(raid: Raid) -> tuple[Talk, float]:
    """Hundreds of connections to a web server, and when the attacker lets go."""
    host = raid.host
    at = raid.tries(host.between(20, 500), host.number(250, 2500))
    talk = raid.talk(at, port := host.pick([80, 443]), TCP, raid.sources(len(at), 1, 1, 1, 8)).connect()
    return protocols.tls(talk) if port == 443 else talk, at[-1] + host.between(30, 120)


@attack()
def slow_request(raid):
    """Slowloris and slow POST: a few bytes now and then, and never the end."""
    (talk, end), gap = _held(raid), raid.host.between(3, 15)
    talk.send(CLIENT, "PA", raid.host.number(30, 350)).send(SERVER, "A")
    while len(going := talk[talk.now + gap < end]):
        going.wait(gap).send(CLIENT, "PA", going.between(2, 40)).send(SERVER, "A")
    return raid.done("slow_http", talk.until(end).close(CLIENT))


@attack()
def slow_read(raid):
    """Asks for something large, and never reads it."""
    (talk, end), probe = _held(raid), 0.2 + raid.rtt
    protocols.ask(talk, raid.host.number(60, 400), raid.host.number(500, 12_000)).send(CLIENT, "A", shut=True)
    while len(going := talk[talk.now + probe < end]):
        going.wait(probe).send(SERVER, "A", back=1).send(CLIENT, "A", shut=True)
        probe *= 2
    return raid.done("slow_http", talk.until(end).send(CLIENT, "RA"))


@attack()
def empty_connections(raid):
    host, is_held = raid.host, raid.host.chance(0.5)
    rate = host.between(50, 1000) if is_held else host.between(500, 5000)
    at = raid.tries(rate, host.number(500, 5000) if is_held else min(rate * host.between(4, 20), 20_000))
    talk = raid.talk(at, host.pick([80, 443]), TCP, raid.sources(len(at), 1, 1, 20)).connect()
    talk.wait(host.between(25, 60) * is_held)
    return raid.done("tcp_flood", talk.close(CLIENT) if host.chance(0.6) else talk.send(CLIENT, "RA"))


@attack()
def abandoned_requests(raid):
    host, rate = raid.host, raid.host.between(100, 3000)
    at = raid.tries(rate, min(rate * host.between(5, 30), 15_000))
    talk = raid.talk(at, 80, TCP, raid.sources(len(at), 1, 1, 20)).connect()
    talk.send(CLIENT, "PA", host.number(40, 500)).send(CLIENT, "FA")
    return raid.done("http_flood", talk.send(SERVER, "PA", host.number(300, 1400)).send(CLIENT, "R"))


def _ports(raid: Raid, count: int) -> np.ndarray:
    rng = raid.host.rng
    if raid.host.chance(0.3):
        return 1 + np.arange(count)
    others = rng.permutation(np.setdiff1d(np.arange(1, max(10_000, count + 1)), POPULAR_PORTS))
    return rng.permutation(np.concatenate([POPULAR_PORTS[: count // 4], others])[:count])


def _scan(raid: Raid, rate: float, count: int, completes: bool) -> Attacked:
    host, ports = raid.host, _ports(raid, count)
    source_port = None if completes or host.chance(0.3) else host.number(32_768, 65_000)
    talk = raid.talk(raid.tries(rate, count), ports, source_port=source_port)
    talk.syn_options = 20 if completes else host.pick([0, 4, 4])
    is_open, repeats = np.isin(ports, (22, 80, 443)), host.pick([0, 1]) * completes
    return raid.done("port_scan", probed(talk, is_open, raid.drops, completes=completes, repeats=repeats))


@attack()
def syn_scan(raid):
    return _scan(raid, raid.host.between(20, 20_000), raid.host.pick([100, 1000, 1000, 10_000]), False)


@attack()
def connect_scan(raid):
    return _scan(raid, raid.host.between(10, 5000), raid.host.pick([100, 1000, 1000, 5000]), True)


@attack()
def slow_scan(raid):
    return _scan(raid, 1 / raid.host.between(1, 120), raid.host.number(40, 200), raid.host.chance(0.3))


@attack()
def udp_scan(raid):
    host, count = raid.host, raid.host.number(50, 1000)
    at, source_port = raid.tries(host.between(1, 1000), count), host.pick([None, host.number(32_768, 65_000)])
    talk = raid.talk(at, _ports(raid, count), UDP, source_port=source_port)
    return _datagrams(raid, "port_scan", talk, np.where(host.chance(0.1, count), talk.between(8, 120), 0))


def _swept(raid: Raid, at: np.ndarray, targets: np.ndarray, port: int, syn_options: int) -> Attacked:
    host, protocol = raid.host, TCP if port else ICMP
    talk = (
        raid.talk(at, port, protocol, targets) if raid.outbound else raid.talk(at, port, protocol, to=targets)
    )
    talk.syn_options, is_real = syn_options, syn_options == 20
    there, absent = talk.split(host.between(0.02, 0.3))
    if port:
        probed(there, host.chance(0.3, len(there)), False, completes=is_real)
        absent.fail(True, host.pick([0, 1, 2]) * is_real)
    else:
        talk.send(CLIENT, size=56)
        there.send(SERVER, size=56)
    return raid.done("host_sweep", talk)


@attack()
def sweep(raid):
    """One port, or a ping, at every host of a range."""
    host = raid.host
    network = (
        addresses.subnet(host.strangers(host.pick([FOES, NEXT_DOOR]))) if raid.outbound else host.network
    )
    numbers = 1 + np.arange(host.pick([254, 254, 1000]) if raid.outbound else 254)
    targets = addresses.numbered(network, host.rng.permutation(numbers) if host.chance(0.5) else numbers)
    at, port = raid.tries(host.between(0.2, 3000), len(numbers)), host.pick([0, 22, 23, 445, 3389, 6379, 80])
    return _swept(raid, at, targets, port, host.pick([0, 4, 20]))


@attack(inbound=False)
def worm(raid):
    """One port of hosts all over the Internet."""
    host, rate = raid.host, raid.host.between(2, 2000)
    at = raid.tries(rate, np.clip(rate * host.between(10, 120), 200, 20_000))
    port = host.pick([445, 445, 23, 22, 2323, 5555, 6379, 3389])
    return _swept(raid, at, host.strangers(FOES, len(at)), port, host.pick([0, 20, 20]))


def _guesses(raid: Raid, at: np.ndarray, port: int, others=None, most_tries: int = 1, build=None) -> Talk:
    host, talk = raid.host, raid.talk(at, port, TCP, others)
    tries, delay = host.number(1, most_tries), host.between(1, 4)
    if port != 22:
        return protocols.password_refusals(talk, port, tries, delay)
    protocols.ssh_greeting(talk, host.rng.random() if build is None else build)
    return protocols.hang_up(protocols.ssh_refusals(talk, tries, delay))


def _login_port(raid: Raid) -> int:
    return raid.host.pick([22, 22, 21, raid.host.pick(protocols.MAIL_PORTS)])


def _one_source(raid: Raid, port: int) -> Attacked:
    at = raid.tries(raid.host.between(0.03, 15), raid.host.number(20, 500))
    return raid.done("brute_force", _guesses(raid, at, port, most_tries=5))


@attack()
def ssh_guessing(raid):
    return _one_source(raid, 22)


@attack()
def ftp_guessing(raid):
    return _one_source(raid, 21)


@attack()
def mail_guessing(raid):
    return _one_source(raid, raid.host.pick(protocols.MAIL_PORTS))


@attack(outbound=False)
def subnet_guessing(raid):
    """One guesser takes turns among the addresses of a /24 or a /64."""
    host = raid.host
    at, network = raid.tries(host.between(0.02, 3), host.number(60, 500)), addresses.subnet(raid.foe)
    pool = addresses.draw(host.rng, network, host.number(20, 500 if host.is_v6 else 250))
    return raid.done(
        "brute_force", _guesses(raid, at, _login_port(raid), pool[np.arange(len(at)) % len(pool)])
    )


@attack(outbound=False)
def botnet_guessing(raid):
    """One try from each bot."""
    at = raid.tries(raid.host.between(0.05, 5), raid.host.number(150, 1500))
    return raid.done("brute_force", _guesses(raid, at, _login_port(raid), raid.sources(len(at), len(at))))


@attack(outbound=False)
def hourly_guessing(raid):
    count = raid.host.number(36, 72)
    at = raid.start + 3600 * (np.arange(count) + raid.host.between(0.001, 0.2) * raid.host.rng.random(count))
    return raid.done("brute_force", _guesses(raid, at - at[0] + raid.start, _login_port(raid)))


def get_in(raid: Raid, sessions: int) -> Attacked:
    """Guesses at SSH, and then a session of real work, at once or within the hour."""
    host, build = raid.host, raid.host.rng.random()
    guesses = _guesses(raid, raid.tries(host.between(0.05, 5), sessions), 22, None, 3, build)
    login = protocols.ssh_greeting(raid.talk([guesses.now.max() + host.between(0.5, 3000)], 22), build)
    protocols.ssh_work(
        login, host.number(8, 60), host.between(60, 5000), host.between(1000, 20_000), host.between(0.1, 10)
    )
    packets, label = raid.done("brute_force", guesses, join([guesses.packets(), login.packets()]))
    return Attacked(packets, replace(label, connections=len(guesses) + 1, expect="escalate"))


@attack()
def break_in(raid):
    return get_in(raid, raid.host.number(12, 200))
