"""The scanners and guessers that visit every public address."""

from collections.abc import Iterator

import numpy as np

from lab.busy import protocols
from lab.busy.addresses import GUESSERS, SCANNERS, covering
from lab.busy.failures import POPULAR_PORTS, probed
from lab.busy.host import Host
from lab.busy.labels import Label
from lab.busy.packets import Packets

_WAVE, _AT_ONCE = 500, 250


def visits(host: Host, count: int, seconds: float) -> np.ndarray:
    """When they come: at random, and a quarter of them in waves of 500."""
    at = seconds * host.rng.random(count)
    for wave in range(int(count / 4 / _WAVE + host.rng.random()) if count >= _WAVE else 0):
        length = min(host.between(10, 600), seconds)
        at[wave * _WAVE : (wave + 1) * _WAVE] = (
            seconds - length
        ) * host.rng.random() + length * host.rng.random(_WAVE)
    return np.sort(at)


def _runs(
    host: Host, starts: np.ndarray, counts: np.ndarray, gaps: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For every try of several sources: whose it is, and when."""
    owner = np.repeat(np.arange(len(starts)), counts)
    place = np.arange(len(owner)) - (counts.cumsum() - counts)[owner]
    return owner, starts[owner] + gaps[owner] * (place + host.rng.uniform(0, 0.4, len(owner)))


def _heavy(host: Host, least: int, most: int, count: int) -> np.ndarray:
    return np.minimum(least * (1 + host.rng.pareto(1.3, count)), most).astype(int)


def scanners(host: Host, starts: np.ndarray) -> Iterator[Packets]:
    for first in range(0, len(starts), _AT_ONCE):
        count = len(some := starts[first : first + _AT_ONCE])
        owner, at = _runs(host, some, _heavy(host, 4, 2000, count), host.between(1e-3, 30, count))
        ports = host.number(20, 65_535, len(at))
        ports = np.where(host.chance(0.2, len(at)), host.rng.choice(POPULAR_PORTS, len(at)), ports)
        sources, source_ports = host.strangers(SCANNERS, count), host.number(32_768, 65_535, count)
        talk = host.inbound(
            at, sources[owner], ports, host.far(count)[owner], source_port=source_ports[owner]
        )
        talk.syn_options = host.pick([0, 4])
        yield probed(talk, np.isin(ports, (22, 80, 443)), host.drops).packets()


def guessers(host: Host, starts: np.ndarray, least: int = 2) -> Iterator[Packets]:
    """Each has its own software, pace, and number of tries to a session."""
    for first in range(0, len(starts), _AT_ONCE):
        count = len(some := starts[first : first + _AT_ONCE])
        owner, at = _runs(host, some, _heavy(host, least, 300, count), host.between(1, 120, count))
        talk = host.inbound(at, host.strangers(GUESSERS, count)[owner], 22, host.far(count)[owner])
        protocols.ssh_greeting(talk, host.rng.random(count)[owner])
        protocols.ssh_refusals(talk, host.rng.choice([1, 1, 1, 1, 2, 3], count)[owner], 2)
        yield protocols.hang_up(talk).packets()


def noise_label(host: Host, kind: str, seconds: float) -> Label:
    sources, port = (SCANNERS, None) if kind == "port_scan" else (GUESSERS, 22)
    return Label(
        kind=kind, attacker=sources[host.is_v6], victim=covering(host.address), protocol="tcp", port=port,
        start=0, end=seconds, connections=None, packets=None, expect="low", is_noise=True,
    )  # fmt: skip
