"""Seven busy systems. Each is under way before the sensor starts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from cloudidsd.decode.packets import TCP, UDP
from lab.busy import failures, noise, protocols
from lab.busy.addresses import FRIENDS
from lab.busy.failures import FAILURES
from lab.busy.host import Host
from lab.busy.labels import Label
from lab.busy.load import DAY, Load, Span, load
from lab.busy.packets import Activity, Packets
from lab.busy.protocols import ask
from lab.busy.talk import CLIENT, SERVER, Talk

_EPISODE_COST = 30_000  # packets, roughly
_SILENCES = 20  # that an idle connection lasts, on average


@dataclass
class Scene:
    """A host with both IP versions, and what goes on there."""

    rng: np.random.Generator
    span: Span
    activities: list[Activity] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.hosts = Host(self.rng, False), Host(self.rng, True)
        self.hosts[1].drops = self.hosts[0].drops
        self._v6_share = self.hosts[0].pick([0, 0, 0.1, 0.4, 0.9])
        self.host = self.any_host()

    def any_host(self) -> Host:
        return self.hosts[bool(self.rng.random() < self._v6_share)]

    def load(self, peak: float, cost: float) -> Load:
        return load(self.rng, self.span, peak, cost)

    def serve(
        self, name: str, demand: Load, share: float, script: Callable[[Host, np.ndarray], Talk]
    ) -> None:
        """A share of the arrivals follows the script, over both IP versions."""

        def chunks(host: Host, part: float) -> Iterator[Packets]:
            for at in demand.arrivals(self.rng, part):
                yield script(host, at).packets()

        for host, part in zip(self.hosts, (1 - self._v6_share, self._v6_share), strict=True):
            self.activities.append(Activity(name, chunks(host, share * part)))

    def suffer(self, name: str, every: float, longest: float = 600, present: float = 0.7) -> None:
        """Episodes of a failure, `every` so many seconds. `present` is the chance of one at the peak."""
        span, host = self.span, self.host
        count = self.rng.poisson(min(span.seconds / every, span.packets / _EPISODE_COST / 10))
        episodes = [(span.seconds * self.rng.random(), host.between(20, longest)) for _ in range(count)]
        if host.chance(present):
            episodes.append((span.busy_at + self.rng.uniform(-8, 4), host.between(40, max(longest, 60))))
        for start, seconds in episodes:
            chunks = FAILURES[name](self.any_host(), start, max(min(seconds, span.seconds - start), 10))
            # Idle connections open up to two hours before they fail.
            self.activities.append(Activity(name, chunks, start - 7300 * name.endswith("_clients")))

    def crowd(
        self, count: int, rtt: tuple[float, float]
    ) -> Callable[[Host, int], tuple[np.ndarray, np.ndarray]]:
        """Draws from that many peers, a few of them often. Each has its own round trip."""
        peers, rtts = [host.strangers(FRIENDS, count) for host in self.hosts], self.host.between(*rtt, count)

        def draw(host: Host, wanted: int) -> tuple[np.ndarray, np.ndarray]:
            which = np.where(
                host.chance(0.5, wanted),
                host.favourites(count, wanted),
                self.rng.integers(count, size=wanted),
            )
            return peers[host.is_v6].take(which, 0), rtts[which]

        return draw


def _calls(crowd, port, script, protocol: int = TCP, *, outbound: bool = False):
    def talk(host: Host, at: np.ndarray) -> Talk:
        peers, rtt = crowd(host, len(at))
        return script((host.outbound if outbound else host.inbound)(at, peers, port, rtt, protocol))

    return talk


def _to_neighbour(scene: Scene, port: int, script, protocol: int = TCP, *, outbound: bool = True):
    peers, rtt = [host.neighbours() for host in scene.hosts], scene.host.near()
    return _calls(lambda host, count: (peers[host.is_v6], rtt), port, script, protocol, outbound=outbound)


def gateway(scene: Scene) -> None:
    host = scene.host
    demand, servers = (
        scene.load(host.between(20, 500), 26),
        scene.crowd(host.number(2000, 30_000), (2e-3, 0.2)),
    )
    median, plain, over_quic = host.between(600, 10_000), host.between(0.02, 0.3), host.pick([0, 0.05, 0.2])
    for name, share, port, protocol, script in (
        ("https", 1 - plain - over_quic, 443, TCP, lambda talk: protocols.web(talk, median)),
        ("http", plain, 80, TCP, lambda talk: protocols.web(talk, median, secure=False)),
        ("quic", over_quic, 443, UDP, lambda talk: protocols.quic(talk, median)),
    ):
        scene.serve(name, demand, share, _calls(servers, port, script, protocol, outbound=True))
    dead = _calls(
        scene.crowd(3000, (0.01, 0.2)), 443, lambda t: t.fail(host.chance(0.7, len(t)), 3), outbound=True
    )
    scene.serve("dead_links", demand, host.between(0.001, 0.04), dead)
    scene.serve("look_ups", demand, host.between(0.05, 1), _to_neighbour(scene, 53, protocols.dns, UDP))
    scene.suffer("dead_service", 1800, present=0.9)


def web_server(scene: Scene) -> None:
    host = scene.host
    demand, visitors = (
        scene.load(host.between(500, 2000), 22),
        scene.crowd(host.number(5000, 100_000), (0.04, 0.2)),
    )
    median, lingering, over_quic = (
        host.between(400, 8000),
        host.rng.uniform(0.05, 0.6),
        host.pick([0, 0.1, 0.3, 0.9]),
    )
    https = _calls(visitors, 443, lambda talk: protocols.web(talk, median, lingering=lingering))
    scene.serve("https", demand, 0.97 - over_quic, https)
    scene.serve(
        "http", demand, 0.03, _calls(visitors, 80, lambda talk: protocols.web(talk, 300, secure=False))
    )
    scene.serve(
        "quic", demand, over_quic, _calls(visitors, 443, lambda talk: protocols.quic(talk, median), UDP)
    )
    back_end = _to_neighbour(scene, 5432, lambda talk: protocols.queries(talk, 5432, False))
    scene.serve("queries", demand, host.pick([0, 0.01, 0.1]), back_end)
    checks = _to_neighbour(scene, 443, lambda talk: talk.connect().send(CLIENT, "RA"), outbound=False)
    scene.serve("health_checks", scene.load(host.between(0.1, 2), 100), 1, checks)
    scene.suffer("limited_downloads", 3600, 120, present=0.5)


def dns_server(scene: Scene) -> None:
    host = scene.host
    demand = load(scene.rng, scene.span, host.pick([50_000, host.between(3000, 50_000)]), 2.1, past=2)
    few, many = (
        scene.crowd(host.number(2, 12), (2e-4, 0.01)),
        scene.crowd(host.number(2000, 100_000), (2e-3, 0.2)),
    )
    heavy, lost = host.rng.uniform(0.2, 0.7), host.between(0.005, 0.02)
    for name, share, clients in (("busy_clients", heavy, few), ("questions", 1 - heavy, many)):
        scene.serve(name, demand, share, _calls(clients, 53, lambda talk: protocols.dns(talk, lost), UDP))
    over_tcp = _calls(many, 53, lambda talk: ask(talk.connect(), 60, talk.between(600, 4000)).close(CLIENT))
    scene.serve("questions_over_tcp", demand, 0.002, over_tcp)
    upstream = _calls(
        scene.crowd(5000, (2e-3, 0.2)), 53, lambda t: protocols.dns(t, 0.03), UDP, outbound=True
    )
    scene.serve("recursion", demand, host.pick([0, 0.01, 0.05]), upstream)


def _idlers(host: Host, count: int, clients, port: int, idle: float, seconds: float) -> Iterator[Packets]:
    """Connections on which the server speaks after each silence. Lost clients come back on new ones."""
    is_keepalive, lost = host.chance(0.6), host.between(0.002, 0.08)
    at = -idle * host.rng.random(count)
    is_new = host.chance(1 / _SILENCES, count)  # the rest opened earlier still, and last spoke then
    while len(at):
        peers, rtt = clients(host, len(at))
        held = talk = host.inbound(at, peers, port, rtt)
        ask(protocols.tls(talk[is_new].connect()), 300, 150).send(CLIENT, "A")
        while len(held := held[held.wait(idle * held.between(1, 1.02)).now < seconds]):
            gone, held = held.split(lost)
            rebooted, vanished = gone.split(0.5)
            failures.to_rebooted(rebooted, is_keepalive)
            failures.to_vanished(vanished, is_keepalive)
            held.send(SERVER, "A", back=1) if is_keepalive else held.send(SERVER, "PA", held.between(30, 900))
            leaving, held = held.send(CLIENT, "A").split(1 / _SILENCES)
            protocols.hang_up(leaving)
        at = talk.now + talk.between(0.5, 60)
        at = at[at < seconds]
        is_new = np.ones(len(at), bool)
        yield talk.packets()


def push_server(scene: Scene) -> None:
    host, span = scene.host, scene.span
    idle, port = host.between(300, 7200), host.pick([443, 8883, 5223, 5432, 3306])
    count = (
        int(min(host.pick([50_000, host.number(2000, 50_000)]), span.packets * idle / span.seconds / 4)) + 1
    )
    is_database = port in (5432, 3306)
    clients = (
        scene.crowd(count // 50 + 2, (2e-4, 3e-3)) if is_database else scene.crowd(2 * count, (0.02, 0.2))
    )
    for first in range(0, count, 10_000):
        chunks = _idlers(scene.any_host(), min(count - first, 10_000), clients, port, idle, span.seconds)
        scene.activities.append(Activity("idle_connections", chunks))
    script = (
        (lambda t: protocols.queries(t, port, True)) if is_database else (lambda t: protocols.web(t, 300))
    )
    scene.serve("requests", scene.load(host.between(1, 50), 100), 1, _calls(clients, port, script))
    scene.suffer("rebooted_clients", 3600)
    scene.suffer("vanished_clients", 3600)


def internet_host(scene: Scene) -> None:
    host, span = scene.hosts[0], scene.span
    probes = scene.load(host.between(3, 8), 2.5).arrivals(scene.rng, chunk=20_000)
    scene.activities.append(Activity("internet_noise", (failures.strays(host, at) for at in probes)))
    for kind, visitors in (("port_scan", noise.scanners), ("brute_force", noise.guessers)):
        past = 300
        count = int(min(10_000 * (span.seconds + past) / DAY, span.packets / 250))
        chunks = visitors(host, noise.visits(host, count, span.seconds + past) - past)
        scene.activities.append(Activity(visitors.__name__, chunks))
        scene.labels.append(noise.noise_label(host, kind, span.seconds))

    def staff(talk: Talk) -> Talk:
        protocols.ssh_refusals(protocols.ssh_greeting(talk, 0.9), host.chance(0.15, len(talk)), 2)
        return protocols.ssh_work(talk, host.number(1, 40, len(talk)), 60, 500, 10)

    scene.serve("staff", scene.load(1 / 1200, 100), 1, _calls(scene.crowd(5, (0.01, 0.1)), 22, staff))
    site = _calls(scene.crowd(3000, (0.01, 0.2)), 443, lambda talk: protocols.web(talk, 4000))
    scene.serve("https", scene.load(host.between(0.05, 5), 200), 1, site)


def control_host(scene: Scene) -> None:
    for name in ("ansible", "keyscan", "mtr_udp", "mtr_tcp", "mtr_icmp", "passive_ftp", "rotated_password"):
        scene.suffer(name, 7200, present=0.4)
    scene.suffer("stale_targets", 3600, 3600, present=0.9)
    scene.suffer("dead_service", 7200, present=0.3)
    demand = scene.load(scene.host.between(0.2, 5), 200)
    calls = _calls(scene.crowd(30, (2e-3, 0.1)), 443, lambda talk: protocols.web(talk, 2000), outbound=True)
    scene.serve("https", demand, 1, calls)
    scene.serve("look_ups", demand, 1, _to_neighbour(scene, 53, protocols.dns, UDP))


def peer_node(scene: Scene) -> None:
    host = scene.host
    demand, peers = scene.load(host.between(0.5, 30), 60), scene.crowd(host.number(50, 3000), (0.01, 0.2))
    port = host.pick([4001, 30_303, 8333, 6881])
    for outbound in (False, True):
        streams = _calls(
            peers, port, lambda talk: protocols.web(talk, 1500, lingering=0.8), outbound=outbound
        )
        scene.serve("peers", demand, 0.25, streams)
        datagrams = _calls(peers, port, lambda talk: protocols.quic(talk, 600), UDP, outbound=outbound)
        scene.serve("peers_over_udp", demand, 0.25, datagrams)
    scene.suffer("peer_dials", 1800, 3600, present=1)


BACKGROUNDS: dict[str, Callable[[Scene], None]] = {
    each.__name__: each
    for each in (gateway, web_server, dns_server, push_server, internet_host, control_host, peer_node)
}
