"""Harmless clients of a service that is down: the twins of SYN floods."""

import asyncio
import itertools
import threading

from lab import servers
from lab.catalog import harmless
from lab.clients import arrivals, ask, connect, dns_query, evenly, fetch, knock, swarm
from lab.network import Host
from lab.scenarios.web import visitors, website
from lab.stage import CROWD, FLEET, Stage, endpoint, require


def _fail(host: Host, port: int, variant: str) -> None:
    if variant == "blackholed":
        host.firewall(f"tcp dport {port} drop")


@harmless("refused", "blackholed")
def retries(stage: Stage, variant: str) -> None:
    """One application's workers try again and again."""
    client, server = stage.sides(far=stage.chance(0.4))
    port, patience = stage.pick(5432, 6379, 443, 22, 3306, 8080, 9092), stage.pick(1, 3, 5, 10)
    _fail(server, port, variant)

    async def attempt() -> None:
        require(not await knock(stage.at(server), port, patience), "the service is up")

    swarm(client, attempt, arrivals(stage.random, stage.spread(1.5, 200 if variant == "refused" else 80), 20))


@harmless("refused", "blackholed", outbound=False)
def retries_of_many(stage: Stage, variant: str) -> None:
    """A site's clients keep coming, with back-off, while it is down."""
    clients, target = stage.peer(), stage.at(stage.watched)
    _fail(stage.watched, 443, variant)
    sources = stage.addresses(stage.give(clients, CROWD), stage.count(20, 1500))

    async def client() -> None:
        source = stage.pick(*sources)
        for pause in (0.5, 1, 2)[: stage.pick(1, 2, 3)]:
            try:
                async with connect(target, 443, source, wait=4):
                    require(False, "the service is up")
            except OSError:
                await asyncio.sleep(pause)

    swarm(clients, client, arrivals(stage.random, stage.spread(4, 80), 12))


@harmless("refused", "blackholed", outbound=False)
def retries_by_proxy(stage: Stage, variant: str) -> None:
    """A proxy tries its dead back ends for every visitor. Seen at the proxy, or at a back end."""
    other, clients = stage.peer(far=False), stage.peer()
    proxy, backend = stage.in_turn((stage.watched, other), (other, stage.watched))
    members = [stage.at(backend)]
    if proxy is stage.watched:
        members = stage.addresses(stage.give(backend, FLEET), stage.pick(1, 2, 4), adjacent=True)
    _fail(backend, 8080, variant)
    servers.nginx(proxy, upstreams=[endpoint(member, 8080) for member in members])
    sources = stage.addresses(stage.give(clients, CROWD), 500)

    async def visit() -> None:
        async with connect(stage.at(proxy), 80, stage.pick(*sources)) as link:
            await fetch(link, "api", stage.random.randrange(500), status=502)

    swarm(clients, visit, arrivals(stage.random, stage.spread(8, 150), 12))


@harmless(outbound=False)
def restart(stage: Stage) -> None:
    """A busy site refuses or ignores its visitors for a few seconds, and comes back."""
    clients, host = stage.peer(), stage.watched
    website(host)
    rule = f"tcp dport {{ 80, 443 }} tcp flags syn {stage.in_turn('drop', 'reject with tcp reset')}"
    threading.Timer(5, host.firewall, [rule]).start()
    threading.Timer(stage.random.uniform(8, 11), host.run, ["nft", "delete table inet lab"]).start()
    visit = visitors(stage, clients, host, 2000, keep_alive=False, tls=0.05)
    swarm(clients, visit, arrivals(stage.random, stage.spread(20, 200), 16), least=0.4)


@harmless("all", "some", outbound=False)
def replies_lost(stage: Stage, variant: str) -> None:
    """The route back to a site's visitors fails for a few seconds. Their SYNs still arrive."""
    rate = stage.spread(20, 400)
    clients, host = stage.peer(far=rate < 200), stage.watched
    website(host)
    family, share = "ip6" if stage.version == 6 else "ip", 100 if variant == "all" else stage.count(5, 50)
    rule = f"meta l4proto tcp jhash {family} daddr mod 100 seed 1 <= {share - 1} drop"
    threading.Timer(began := stage.random.uniform(4, 7), clients.firewall, [rule]).start()
    threading.Timer(began + stage.scale(1, 8), clients.run, ["nft", "delete table inet lab"]).start()
    visit = visitors(stage, clients, host, 5000, keep_alive=stage.chance(0.5), tls=0.03)
    swarm(clients, visit, arrivals(stage.random, rate, 16), least=0.4)


@harmless()
def resolver_down(stage: Stage) -> None:
    """Look-ups that nobody answers, each from a new port."""
    client, server = stage.sides()
    if stage.in_turn(True, True, False, False):
        server.firewall("udp dport 53 drop")

    async def look_up() -> None:
        try:
            await ask(stage.at(server), 53, dns_query(stage.random), wait=2)
        except OSError:
            return
        require(False, "the resolver is up")

    rate = stage.spread(3, 100)
    swarm(client, look_up, evenly(rate, int(15 * rate)))


@harmless(outbound=False)
def uplink_down(stage: Stage) -> None:
    """The watched host calls services around the world, and then none of them answers."""
    world = stage.peer()
    website(world)
    targets = stage.addresses(stage.give(world, CROWD), round(stage.spread(15, 300)))
    turns = itertools.cycle(targets)
    threading.Timer(6, world.firewall, ["meta l4proto tcp drop"]).start()

    async def call() -> None:
        async with asyncio.timeout(4), connect(next(turns), 80) as link:
            await fetch(link, "api", stage.random.randrange(500), close=True)

    swarm(stage.watched, call, arrivals(stage.random, len(targets) / stage.scale(1, 4), 16), least=0.1)
