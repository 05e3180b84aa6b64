"""The watched host, and the draws that every activity needs."""

from collections.abc import Sequence
from ipaddress import ip_network

import numpy as np

from cloudidsd.decode.addresses import Network
from cloudidsd.decode.packets import TCP
from lab.busy import addresses
from lab.busy.talk import CLIENT, SERVER, Talk

_FIRST_EPHEMERAL, _EPHEMERALS, _STRIDE = 32_768, 28_232, 7919


class Host:
    """One IP version of it."""

    def __init__(self, rng: np.random.Generator, is_v6: bool):
        self.rng, self.is_v6 = rng, is_v6
        site = int(rng.integers(1, 250))
        self.lan = ip_network(f"fd10:{site:x}::/112" if is_v6 else f"10.{site}.0.0/16")
        """Where its databases, targets and other private peers are."""
        public = (
            f"2001:db8:{site:x}::/64" if is_v6 else self.pick([f"198.18.{site}.0/24", f"10.0.{site}.0/24"])
        )
        self.network = ip_network(public)
        self.address = addresses.numbered(self.network, [rng.integers(2, 250)])
        self.home = (self.network, self.lan) if self.chance(0.5) else (self.network,)
        self.drops = self.chance(0.5)
        """Whether its firewall drops what it does not want. If not, closed ports refuse."""
        self.loss = self.between(1e-4, 0.02)
        self.offload = self.pick([1, 4, 16, 46])
        self._ports_used = int(rng.integers(_EPHEMERALS))

    def between(self, low: float, high: float, count: int | None = None):
        """As likely in one decade as in another."""
        return np.exp(self.rng.uniform(np.log(low), np.log(high), count))

    def number(self, low: int, high: int, count: int | None = None):
        """Likewise, a whole number up to and including `high`."""
        drawn = self.between(low, high + 1, count)
        return int(drawn) if count is None else drawn.astype(np.int64)

    def chance(self, share: float, count: int | None = None):
        return self.rng.random(count) < share

    def pick(self, choices: Sequence):
        return choices[self.rng.integers(len(choices))]

    def favourites(self, among: int, count: int) -> np.ndarray:
        """Positions, by Zipf's law: the first few come up most."""
        return self.number(1, among, count) - 1

    def strangers(self, ranges: Sequence[Network], count: int = 1) -> np.ndarray:
        return addresses.draw(self.rng, ranges[self.is_v6], count)

    def neighbours(self, count: int = 1) -> np.ndarray:
        """Distinct private hosts, fairly close together."""
        spread = self.rng.choice(min(int(count * self.between(1, 20)) + 1, 30_000), count, replace=False)
        return addresses.numbered(self.lan, spread + self.rng.integers(2, 30_000))

    def near(self, count: int | None = None):
        return self.between(2e-4, 3e-3, count)

    def far(self, count: int | None = None):
        return self.between(5e-3, 0.2, count)

    def inbound(self, at, clients, port, rtt, protocol: int = TCP, *, source_port=None, to=None) -> Talk:
        ends = clients, self.address if to is None else to
        return self._talk(at, ends, source_port, port, protocol, SERVER, rtt)

    def outbound(self, at, servers, port, rtt, protocol: int = TCP, *, source_port=None) -> Talk:
        return self._talk(at, (self.address, servers), source_port, port, protocol, CLIENT, rtt)

    def _talk(self, at, ends, source_port, port, protocol, home, rtt) -> Talk:
        if source_port is None:  # as a kernel does, it takes no port that it has just used
            source_port = _FIRST_EPHEMERAL + (self._ports_used + np.arange(len(at))) * _STRIDE % _EPHEMERALS
            self._ports_used += len(at)
        rtt = rtt * self.rng.uniform(1, 1.15, len(at))
        loss = self.loss if rtt.max(initial=0) > 5e-3 else 0
        ports = source_port, port
        return Talk(self.rng, at, ends, ports, protocol, home=home, rtt=rtt, loss=loss, offload=self.offload)
