"""What all attacks share: their parties, pace and label."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cloudidsd.decode.packets import ICMP, TCP, UDP
from cloudidsd.detect.registry import KINDS
from lab.busy.addresses import FOES, covering
from lab.busy.host import Host
from lab.busy.labels import Label
from lab.busy.load import paced
from lab.busy.packets import BY_CLIENT, Packets
from lab.busy.talk import CLIENT, SERVER, Talk

_NAMES = {TCP: "tcp", UDP: "udp", ICMP: "icmp"}
_MOST_TRIES = 100_000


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


def _limited(talk: Talk) -> Talk:
    """Those that get an ICMP error: six and then one a second for a source, and 1,000 a second in all."""
    now = talk.now
    is_one = (talk.ends[CLIENT] == talk.ends[CLIENT][0]).all()
    firsts = np.unique((now * (1 if is_one else 1000)).astype(np.int64), return_index=True)[1]
    return talk[np.union1d(firsts, np.arange(min(6, len(talk))))]


def datagrams(raid: Raid, kind: str, talk: Talk, size) -> Attacked:
    talk.send(CLIENT, size=size)
    _limited(talk).some(not raid.drops).bounce("port")
    return raid.done(kind, talk)
