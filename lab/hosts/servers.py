"""Weeks in the life of ordinary servers: their users, agents, cron jobs, deploys, backups and mishaps.

None of this is trained on.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cloudidsd.connections import reports as r
from cloudidsd.decode.packets import UDP
from cloudidsd.jit import Array
from cloudidsd.protocols import exchanges as x
from lab.hosts.chance import Play
from lab.hosts.diary import Peer

HOUR, DAY, WEEK = 3600, 86_400, 7 * 86_400
_RESOLVER = Peer("10.0.0.2", 53, x.DNS, protocol=UDP)


class Server(Play):
    def __init__(self, seed: int, days: float) -> None:
        super().__init__(np.random.default_rng(seed))
        self.end = days * DAY

    def site(self, name: str, port: int = 443, service: int = x.TLS) -> Peer:
        """The sensor misses some look-ups, because answers are cached."""
        return Peer(self.outside(), port, service, f"{name}.example.com", looked_up=self.chance(0.8))

    def every(self, period: float, jitter: float = 0, since: float = 0) -> Array:
        count = int((self.end - since) / period * 1.1) + 2
        times = since + self.clockwork(period, count, jitter) - self.random.uniform(0, period)
        return times[(times >= since) & (times < self.end)]

    def demand(self, gap: float, since: float = 0) -> Array:
        """At random, and less at night."""
        times = np.sort(
            self.random.uniform(since, self.end, self.random.poisson(1.8 * (self.end - since) / gap))
        )
        return times[self.random.random(len(times)) < 0.55 + 0.45 * np.sin(2 * np.pi * times / DAY)]

    def now_and_then(self, gap: float) -> Array:
        return np.sort(self.random.uniform(0, self.end, self.random.poisson(self.end / gap)))

    def asks(self, peer: Peer, times: Array, sent: float, received: float, spread: float = 0.02) -> None:
        sizes = (self.sizes(size, size, len(times), spread) for size in (sent, received))
        rows = self.calls(peer, times, *sizes, self.random.lognormal(-2, 0.7, len(times)))
        if peer.name:  # a name has several addresses
            rows["dst_low"] += self.random.integers(4, size=len(rows))

    def is_asked(
        self, port: int, service: int, times: Array, clients: str = "198.18.0.0", many: int = 5000
    ) -> None:
        sizes = self.sizes(600, 900, len(times), 0.4), self.sizes(5000, 50_000, len(times), 1.5)
        rows = self.serves(Peer(clients, port, service), times, *sizes)
        rows["src_low"] += self.random.integers(many, size=len(rows))

    def sessions(self, times: Array, life: float) -> list[Array]:
        """The times, parted where a connection is made anew."""
        return [part for part in np.split(times, times.searchsorted(self.now_and_then(life))) if len(part)]


def _system(server: Server) -> None:
    """What every server does."""
    server.asks(_RESOLVER, server.demand(40), 40, 120, 0.3)
    for _ in range(server.pick(1, 4)):
        clock = Peer(server.outside(), 123, x.UNRECOGNISED, protocol=UDP)
        server.asks(clock, server.every(server.pick(64, 1024), 0.02), 48, 48, 0)
    for _ in server.now_and_then(4 * DAY):  # the pool hands out another
        clock = Peer(server.outside(), 123, x.UNRECOGNISED, protocol=UDP)
        server.asks(clock, server.every(1024, 0.02, server.random.uniform(0, server.end)), 48, 48, 0)
    server.asks(Peer("169.254.169.254", 80, x.HTTP), server.every(server.pick(60, 300)), 220, 600)
    server.asks(server.site("packages", 80, x.HTTP), server.every(12 * HOUR, 0.5), 900, 3e6, 1.5)
    server.asks(server.site("certificates"), server.now_and_then(20 * DAY), 4000, 9000, 0.3)
    server.is_asked(9100, x.HTTP, server.every(60), "10.0.2.5", 1)
    server.is_asked(22, x.SSH, server.demand(120))
    knocks = server.serves(Peer("198.19.0.0", 0), server.now_and_then(30), 0, 0, state=r.REJ)
    knocks["src_low"] += server.random.integers(60_000, size=len(knocks))
    knocks["dst_port"] = server.random.integers(1024, 10_000, len(knocks))


def _agent(server: Server, name: str, since: float = 0) -> None:
    peer, period = server.site(name), server.pick(15, 20, 30, 60, 60, 300, 900)
    times, spread = server.every(period, server.pick(0, 0, 0.05, 0.1), since), server.pick(0.01, 0.05, 0.4)
    sent = server.scale(300, 30_000)
    if period < 300 and server.chance(0.5):
        for part in server.sessions(times, 6 * HOUR):
            server.session(peer, part, server.sizes(sent, sent, len(part), spread), 180)
    else:
        server.asks(peer, times, sent + 900, 4500, spread)


def _operations(server: Server) -> None:
    for number in range(server.pick(1, 2, 3)):
        _agent(server, f"agent{number}")
    server.asks(server.site("heartbeat"), server.every(server.pick(300, HOUR, DAY)), 800, 4200)
    vault, size = server.site("backups"), server.scale(2e7, 2e10)
    nightly = server.every(DAY)
    server.calls(vault, nightly, size * server.random.lognormal(0, 0.3, len(nightly)), 20_000, 900)
    server.calls(
        server.pick(vault, vault, server.site("archive")), server.every(WEEK), 8 * size, 90_000, HOUR
    )
    manager = server.site("sessions")
    for part in server.sessions(server.every(server.pick(60, 240)), DAY):
        server.session(manager, part, 30, 26)
    for begin in server.now_and_then(3 * DAY):  # somebody logs in through the session manager
        times = begin + np.cumsum(0.4 + server.random.exponential(4, 40))
        server.session(
            manager, times, 150 + server.sizes(30, 300, 40, 1.4), 150 + server.sizes(2, 9, 40, 1), True
        )


def _changes(server: Server) -> None:
    """Deploys, and what people do to a server."""
    registry, forge = server.site("registry"), server.site("git", 22, x.SSH)
    for at in server.now_and_then(server.pick(0.5, 2, 5) * DAY):
        server.asks(forge, np.array([at]), 4000, 2e5, 1)
        server.asks(registry, at + server.at_random(1, 20), 2000, 5e6, 2)
        if server.chance(0.15):  # a new service, checked by the balancer or straight away by its users
            port = int(server.random.integers(3000, 10_000))
            if server.chance(0.6):
                server.is_asked(port, x.HTTP, server.every(120, since=at), "10.0.2.9", 1)
            server.is_asked(port, x.HTTP, server.demand(300, at + 300))
        if server.chance(0.15):  # a new supplier
            server.asks(
                server.site(f"api{at:.0f}"), server.demand(server.scale(20, 3000), at), 1500, 6000, 0.2
            )
    for at in server.now_and_then(3 * WEEK):
        _agent(server, f"agent{at:.0f}", at)
    for at in server.now_and_then(8 * WEEK):  # the backups move
        server.calls(
            server.site(f"bucket{at:.0f}"), server.every(DAY, since=at), server.scale(1e8, 5e9), 9000, 600
        )
    for at in server.now_and_then(2 * WEEK):  # somebody tries things out
        server.asks(Peer("8.8.8.8", 53, x.DNS, protocol=UDP), at + server.at_random(9, 3), 40, 90)
    for at in server.now_and_then(3 * DAY):
        server.asks(server.site(f"download{at:.0f}"), np.array([at]), 900, 3e7, 2)
    for at in server.now_and_then(WEEK):  # a peer is gone, and is retried
        server.calls(server.bare(), at + server.clockwork(10, 2000), 0, 0, state=r.S0)


def _database_client(server: Server, gap: float) -> None:
    for part in server.sessions(server.demand(gap), HOUR):
        sizes = server.sizes(80, 400, len(part), server.pick(0, 0.6)), server.sizes(50, 9000, len(part), 1)
        server.session(Peer("10.0.3.7", 5432, x.POSTGRESQL), part, *sizes)


def web(server: Server) -> None:
    server.is_asked(443, x.TLS, server.demand(15))
    server.is_asked(443, x.TLS, server.every(30), "10.0.2.9", 1)
    _database_client(server, 40)
    for number in range(8):
        times = server.demand(server.scale(20, 5000))
        server.asks(server.site(f"supplier{number}"), times, 1500, 6000, server.pick(0, 0.02, 0.5))
    server.asks(server.site("mail", 587, x.SMTP), server.demand(600), 30_000, 5000, 1)
    server.asks(server.site("uploads"), server.demand(400), 1e6, 5000, 1.5)


def database(server: Server) -> None:
    server.is_asked(5432, x.POSTGRESQL, server.demand(30), "10.0.1.20", 6)
    primary = Peer("10.0.3.8", 5432, x.POSTGRESQL)
    for part in server.sessions(server.demand(30), 2 * DAY):
        server.session(
            primary,
            part,
            39 * server.random.integers(1, 4, len(part)),
            server.sizes(200, 900, len(part), 1),
            True,
        )
    server.asks(server.site("journal"), server.every(300), 1.6e7, 5000, 0.5)


def builder(server: Server) -> None:
    """A CI runner."""
    forge, images = server.site("ci"), server.site("images")
    for part in server.sessions(server.every(50, 0.02), HOUR):
        jobs = server.random.random(len(part)) < 0.02
        server.session(forge, part, 1100 + server.random.integers(3, size=len(part)), 420 + jobs * 9000, True)
    for at in server.demand(2 * HOUR):
        server.asks(
            server.site(f"mirror{server.random.integers(60)}"), at + server.at_random(0.5, 60), 900, 1e5, 2
        )
        server.asks(forge, at + server.clockwork(3, 40), 3000, 4600, 0.8)
        server.calls(images, [at + 200], server.scale(1e6, 6e8), 30_000, 40)


def mail(server: Server) -> None:
    server.is_asked(25, x.SMTP, server.demand(60))
    server.is_asked(993, x.TLS, server.demand(60), many=30)
    letters = [at + server.at_random(0.5, round(server.scale(800, 1200))) for at in server.every(WEEK)]
    times = np.concatenate([server.demand(120), *letters])
    rows = server.calls(Peer("198.19.0.0", 25, x.SMTP), times, server.sizes(2e4, 4e4, len(times), 1), 5000)
    rows["dst_low"] += server.random.zipf(1.2, len(rows)) % 3000
    rows["name"] = [f"mx{number % 3000}.example.net" for number in rows["dst_low"]]
    lookups = server.calls(replace(_RESOLVER, address="198.18.0.0"), server.demand(10), 50, 300)
    lookups["dst_low"] += server.random.zipf(1.2, len(lookups)) % 20_000


def monitor(server: Server) -> None:
    """Prometheus, with probes of the site's public addresses."""
    for number in range(6):
        since = server.random.uniform(0, server.end) * (number > 3)
        server.asks(Peer(f"10.0.4.{number + 1}", 9100, x.HTTP), server.every(60, since=since), 250, 15_000)
    target = Peer(server.outside(), 443, x.TLS)
    for number in range(5):
        server.asks(target.neighbour(number), server.every(120), 700, 5000)
    server.asks(server.site("pager"), server.now_and_then(DAY), 2500, 5000, 0.2)


def crawler(server: Server) -> None:
    """Or a sender of webhooks."""
    times = server.demand(4)
    rows = server.calls(Peer("198.18.0.0"), times, 900, server.sizes(2e4, 6e4, len(times), 1))
    sites = server.random.zipf(1.1, len(rows)) % 60_000
    rows["dst_low"] += sites
    rows["name"], rows["was_looked_up"] = [f"site{number}.example.org" for number in sites], True
    rows["dst_port"] = np.where(sites % 200 == 199, 8000 + sites % 97, 443)


ROLES: dict[str, Callable[[Server], None]] = {
    role.__name__: role for role in (web, database, builder, mail, monitor, crawler)
}


def live(role: str, seed: int, days: float) -> Server:
    server = Server(seed, days)
    for part in (_system, _operations, _changes, ROLES[role]):
        part(server)
    return server
