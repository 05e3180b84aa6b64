"""Floods of packets."""

import numpy as np

from cloudidsd.decode.packets import ICMP, TCP, UDP
from lab.busy import addresses
from lab.busy.attacks.raid import Attacked, Raid, attack, datagrams
from lab.busy.load import paced
from lab.busy.packets import BODY, WORDS, finish, ip_size, write_ip
from lab.busy.talk import CLIENT, SERVER

_REFLECTORS = {123: (440, 482), 53: (900, 1400), 1900: (280, 400), 11_211: (1300, 1400), 389: (1200, 1400)}
_FRAGMENT = 44


def _any_ports(raid: Raid, count: int) -> np.ndarray:
    return raid.host.rng.integers(1024, 65_536, count)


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
def syn_stream_flood(raid):
    """From one source port, so that it is all one connection."""
    host, at = raid.host, raid.flood(300, 50_000)
    port = host.pick([443, 80, 22, host.number(1024, 20_000)])
    talk = raid.talk(at, port, source_port=host.number(1024, 65_535))
    talk.syn_options = host.pick([0, 0, 4])
    if port < 1024 and host.chance(0.7):
        talk.send(CLIENT, "S").some(host.pick([1, 0.01])).send(SERVER, "SA")
    else:
        talk.fail(raid.drops)
    return raid.done("syn_flood", talk)


@attack()
def ack_flood(raid):
    host, at = raid.host, raid.flood(300, 50_000)
    others, flags = raid.sources(len(at), 1, 300, len(at)), host.pick(["A", "A", "PA", "RA", "RA", "FA"])
    ports = [host.pick([80, 443, 22, 3306]), _any_ports(raid, len(at))]
    port, source_port = ports[::-1] if flags == "RA" and host.chance(0.7) else ports  # as if from a server
    talk = raid.talk(at, port, TCP, others, source_port=source_port)
    talk.syn_options = 0
    talk.send(CLIENT, flags, host.number(1, 1400) * (flags == "PA"))
    talk.some(not raid.drops and "R" not in flags).send(SERVER, "R")
    return raid.done("ack_flood", talk)


@attack()
def udp_flood(raid):
    host, at = raid.host, raid.flood(500, 50_000)
    port = host.pick([80, host.number(1024, 65_535), _any_ports(raid, len(at))])
    talk = raid.talk(
        at, port, UDP, raid.sources(len(at), 1, 300, len(at)), source_port=_any_ports(raid, len(at))
    )
    return datagrams(raid, "udp_flood", talk, host.pick([0, 512, 1400, talk.between(20, 1400)]))


@attack()
def udp_stream_flood(raid):
    """From one socket, and faster than any logger: far faster, unless the port is seen to be closed."""
    host, at = raid.host, raid.flood(8000 if raid.drops else 500, 50_000)
    talk = raid.talk(at, host.number(80, 40_000), UDP, source_port=host.number(32_768, 60_000))
    return datagrams(raid, "udp_flood", talk, host.number(20, 1400))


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
    return datagrams(raid, "amplification", talk, talk.between(*_REFLECTORS[service]))


@attack(outbound=False)
def reflection(raid):
    return _reflected(raid, raid.flood(300, 50_000), False)


@attack(outbound=False)
def reflection_one_port(raid):
    rate = raid.host.between(300, 10_000)
    count = min(rate * raid.host.between(8, 600), 200_000)
    return _reflected(raid, paced(raid.host.rng, raid.start, rate, count), True)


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
    return datagrams(raid, "udp_flood", talk, host.number(20, 1400))
