"""Seeded draws of peers, paces and sizes."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from cloudidsd.decode.packets import TCP, UDP
from cloudidsd.jit import Array
from cloudidsd.protocols import exchanges as x
from lab.hosts.diary import Diary, Peer

T = TypeVar("T")

_SERVICES = (
    (5432, x.POSTGRESQL), (3306, x.MYSQL), (6379, x.REDIS), (22, x.SSH), (993, x.TLS), (587, x.SMTP),
    (1883, x.UNRECOGNISED), (8883, x.TLS), (5672, x.UNRECOGNISED), (9092, x.UNRECOGNISED), (9200, x.HTTP),
    (10051, x.UNRECOGNISED), (389, x.UNRECOGNISED), (21, x.FTP),
)  # fmt: skip
_DATAGRAMS = ((123, x.UNRECOGNISED), (53, x.DNS), (161, x.UNRECOGNISED), (3478, x.UNRECOGNISED))


class Play(Diary):
    is_new = False
    """Whether the host is mature, and has only just met the peer."""

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick(self, *choices: T) -> T:
        return choices[self.random.integers(len(choices))]

    def scale(self, low: float, high: float, count: int | None = None) -> Any:
        """Numbers whose order of magnitude is evenly spread."""
        return np.exp(self.random.uniform(np.log(low), np.log(high), count))

    def sizes(self, low: float, high: float, count: int, spread: float) -> Array:
        """Sizes around one that lies between the two."""
        return np.maximum(np.round(self.scale(low, high) * self.random.lognormal(0, spread, count)), 1)

    def clockwork(self, period: float, count: int, jitter: float = 0) -> Array:
        """With the delays of the network and the scheduler."""
        gaps = period * self.random.uniform(1 - jitter, 1 + jitter, count)
        return np.cumsum(gaps + self.random.exponential(self.scale(0.001, 0.08), count))

    def at_random(self, gap: float, count: int) -> Array:
        return np.cumsum(self.random.exponential(gap, count))

    def outside(self) -> str:
        return f"198.{self.pick(18, 19)}.{self.random.integers(250)}.{self.random.integers(1, 255)}"

    def bare(self, *services: int) -> Peer:
        service = self.pick(*services or (x.HTTP, x.TLS, x.UNRECOGNISED))
        port = self.pick(80, 443, 443, 8080, 8443, *self.random.integers(1024, 60_000, 4).tolist())
        return Peer(self.outside(), port, service)

    def named(self, *services: int) -> Peer:
        peer = replace(self.bare(*services), name=f"n{self.random.integers(10**9)}.example.com")
        return replace(peer, looked_up=peer.service == x.UNRECOGNISED or self.chance(0.7))

    def inside(self, *services: int) -> Peer:
        return replace(
            self.pick(self.bare, self.named)(*services), address=f"10.1.{self.random.integers(250)}.1"
        )

    def unread(self, *services: int) -> Peer:
        """In a capture of headers."""
        peer = self.bare(*services)
        return replace(peer, service=self.pick(peer.service, x.UNRECOGNISED), was_cut=True)

    def infrastructure(self, peer: Peer, *, datagrams: bool = False) -> Peer:
        port, service = self.pick(*_DATAGRAMS if datagrams else _SERVICES)
        service = x.UNRECOGNISED if peer.was_cut else service
        return replace(peer, port=port, service=service, protocol=UDP if datagrams else TCP)

    def anybody(self, *services: int) -> Peer:
        self.is_new = self.chance(0.4)
        return self.pick(self.bare, self.bare, self.named, self.named, self.inside, self.unread)(*services)

    def among(self, peer: Peer, others: float) -> None:
        """The host calls more peers on that port."""
        times = np.full(round(others), -10.0)
        rows = self.calls(peer, times, 300, 300)
        rows["dst_low"] += 1 + np.arange(len(rows))
        if peer.name:
            rows["name"] = [f"other{number}.example.com" for number in range(len(rows))]

    def talk(self, peer: Peer, times: Array, sent: Any, received: Any) -> None:
        """In a connection for each time, or all in one."""
        if peer.protocol == TCP and np.median(np.diff(times)) < 280 and self.chance(0.4):
            self.session(peer, times, sent, received, is_text=self.is_text(peer))
        else:
            handshake = peer.service == x.TLS
            rows = self.calls(
                peer, times, sent + handshake * self.scale(400, 2000), received + handshake * 4000
            )
            if self.chance(0.1):  # a mirror of one direction
                rows["src_bytes"] = rows["src_packets"] = 0

    def is_text(self, peer: Peer) -> bool:
        return peer.service not in (x.TLS, x.SSH) and not peer.was_cut and self.chance(0.5)

    def mixed(self, peer: Peer, *strands: tuple[Array, Any, Any, bool], is_text: bool = False) -> None:
        """A session of several strands, each with its times, bytes sent and received, and `by_peer`."""
        end = min(times[-1] for times, *_ in strands)
        columns = (
            np.concatenate(each) for each in zip(*(np.broadcast_arrays(*s) for s in strands), strict=True)
        )
        times, sent, received, by_peer = columns
        kept = times <= end
        self.session(peer, times[kept], sent[kept], received[kept], by_peer[kept], is_text)
