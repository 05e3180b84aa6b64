"""Port scans, sweeps and worms."""

import numpy as np

from cloudidsd.decode.packets import ICMP, TCP, UDP
from lab.busy import addresses
from lab.busy.addresses import FOES, NEXT_DOOR
from lab.busy.attacks.raid import Attacked, Raid, attack, datagrams
from lab.busy.failures import POPULAR_PORTS, probed
from lab.busy.talk import CLIENT, SERVER, Talk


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
    return datagrams(raid, "port_scan", talk, np.where(host.chance(0.1, count), talk.between(8, 120), 0))


def _across(raid: Raid, at: np.ndarray, targets: np.ndarray, port: int, protocol: int, **options) -> Talk:
    return raid.talk(at, port, protocol, **{"others" if raid.outbound else "to": targets}, **options)


def _swept(raid: Raid, at: np.ndarray, targets: np.ndarray, port: int, syn_options: int) -> Attacked:
    host, talk = raid.host, _across(raid, at, targets, port, TCP if port else ICMP)
    talk.syn_options, is_real = syn_options, syn_options == 20
    there, absent = talk.split(host.between(0.02, 0.3))
    if port:
        probed(there, host.chance(0.3, len(there)), False, completes=is_real)
        absent.fail(True, host.pick([0, 1, 2]) * is_real)
    else:
        talk.send(CLIENT, size=56)
        there.send(SERVER, size=56)
    return raid.done("host_sweep", talk)


def _range(raid: Raid) -> tuple[np.ndarray, np.ndarray]:
    """When each host of a range is tried, and its address."""
    host = raid.host
    network = (
        addresses.subnet(host.strangers(host.pick([FOES, NEXT_DOOR]))) if raid.outbound else host.network
    )
    numbers = 1 + np.arange(host.pick([254, 254, 1000]) if raid.outbound else 254)
    targets = addresses.numbered(network, host.rng.permutation(numbers) if host.chance(0.5) else numbers)
    return raid.tries(host.between(0.2, 3000), len(numbers)), targets


@attack()
def sweep(raid):
    """One port, or a ping, at every host of a range."""
    (at, targets), port = _range(raid), raid.host.pick([0, 22, 23, 445, 3389, 6379, 80])
    return _swept(raid, at, targets, port, raid.host.pick([0, 4, 20]))


@attack()
def udp_sweep(raid):
    """A search for SNMP, NetBIOS or a reflector. Silence may mean loss, so it may ask again."""
    host, (at, targets) = raid.host, _range(raid)
    port = host.pick([53, 123, 137, 161, 1900, 5060, host.number(20, 60_000)])
    talk = _across(raid, at, targets, port, UDP, source_port=host.pick([None, host.number(32_768, 65_000)]))
    size = host.pick([0, host.number(8, 300)])
    there, absent = talk.send(CLIENT, size=size).split(host.between(0.02, 0.3))
    listening, closed = there.split(host.pick([0, 0.2]))
    listening.send(SERVER, size=host.number(40, 500))
    closed.bounce("port")
    absent.repeat(CLIENT, "", host.pick([0, 1]), size, first=host.between(0.1, 2))
    return raid.done("host_sweep", talk)


@attack(inbound=False)
def worm(raid):
    """One port of hosts all over the Internet."""
    host, rate = raid.host, raid.host.between(2, 2000)
    at = raid.tries(rate, np.clip(rate * host.between(10, 120), 200, 20_000))
    port = host.pick([445, 445, 23, 22, 2323, 5555, 6379, 3389])
    return _swept(raid, at, host.strangers(FOES, len(at)), port, host.pick([0, 20, 20]))
