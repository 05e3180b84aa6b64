"""Harmless web traffic."""

import asyncio
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from random import Random

from lab import servers
from lab.catalog import harmless
from lab.clients import Visit, arrivals, connect, evenly, fetch, swarm
from lab.network import Host
from lab.stage import CROWD, FLEET, TOOL_SECONDS, Stage, endpoint, require, together

POPULAR_PAGES = ["api"] * 8 + ["index.html"] * 6 + ["small"] * 5 + ["medium"]
CONTAINERS = "198.18.8"


def website(host: Host) -> None:
    if not host.listens(80):
        servers.nginx(host)
        servers.nginx(host, 443, tls=True)


def visitors(
    stage: Stage, clients: Host, server: Host, many: int, *, keep_alive: bool, tls: float = 0.15
) -> Visit:
    """People and programs that fetch a few pages each. Some addresses are much busier than others."""
    sources = [stage.at(clients)] if many == 1 else stage.addresses(stage.give(clients, CROWD), many)
    random, target = Random(stage.random.random()), stage.at(server)

    async def visit() -> None:
        source, secure = sources[int(len(sources) * random.random() ** 2)], random.random() < tls
        async with connect(
            target, 443 if secure else 80, source, tls=secure, reset=random.random() < 0.05
        ) as link:
            for _ in range(random.choice((1, 1, 2, 3, 6)) if keep_alive else 1):
                await fetch(link, random.choice(POPULAR_PAGES), random.randrange(700), close=not keep_alive)
                if keep_alive:
                    await asyncio.sleep(min(random.expovariate(3), 2))

    return visit


@contextmanager
def busy_server(stage: Stage, rate: float = 0) -> Iterator[None]:
    """Keeps the watched host at work from some seconds before the block until after it."""
    rate = rate or (stage.scale(60, 400) if stage.held_out else stage.scale(15, 200))
    website(stage.watched)
    clients, stop = stage.peer(far=rate < 60), threading.Event()
    visit = visitors(
        stage, clients, stage.watched, stage.count(30, 3000), keep_alive=stage.chance(0.5), tls=0.05
    )
    work = [(clients, visit, arrivals(Random(stage.random.random()), rate, 2 * TOOL_SECONDS))]
    if stage.take.outbound:  # so that the attack is a small part of what its source does
        backend = stage.peer(far=False)
        website(backend)
        call = visitors(stage, stage.watched, backend, 1, keep_alive=False, tls=0)
        work.append((stage.watched, call, arrivals(Random(stage.random.random()), rate, 2 * TOOL_SECONDS)))
    with ThreadPoolExecutor(len(work)) as threads:
        # An attack may well turn some of them away.
        running = [threads.submit(swarm, *each, least=0.5, stop=stop) for each in work]
        try:
            time.sleep(stage.random.uniform(3, 6))
            yield
            time.sleep(2)
        finally:
            stop.set()
        for each in running:
            each.result()


@harmless("light", "keepalive", "close", outbound=False, mirrored=True)
def web(stage: Stage, variant: str) -> None:
    rate = stage.spread(1, 30) if variant == "light" else stage.spread(60, 1500)
    clients = stage.peer(far=rate < 200)
    website(stage.watched)
    keep_alive = variant == "keepalive" or (variant == "light" and stage.chance(0.5))
    visit = visitors(stage, clients, stage.watched, stage.count(10, 8000), keep_alive=keep_alive)
    swarm(clients, visit, arrivals(stage.random, rate, min(25, 5000 / rate)))


@harmless(outbound=False, mirrored=True)
def flash_crowd(stage: Stage) -> None:
    """A quiet site is suddenly found by thousands."""
    peak = stage.spread(300, 2500)
    clients = stage.peer(far=peak < 500)
    website(stage.watched)
    visit = visitors(stage, clients, stage.watched, 20_000, keep_alive=stage.chance(0.5), tls=0.03)
    surge = [6 + moment for moment in arrivals(stage.random, peak, min(8, 6000 / peak))]
    swarm(clients, visit, [*arrivals(stage.random, 5, 6), *surge])


@harmless("steady", "sudden", outbound=False)
def distant_visitors(stage: Stage, variant: str) -> None:
    """Behind a satellite or a full queue, every handshake is half open for a while."""
    rate, lull = stage.spread(15, 250), 0 if variant == "steady" else 5
    clients = stage.network.host("distant", delay=stage.scale(0.16, 0.35), seed=stage.random.getrandbits(32))
    website(stage.watched)
    visit = visitors(stage, clients, stage.watched, 5000, keep_alive=stage.chance(0.5), tls=0.03)
    # A real host's gateway is near. Here its address would be looked up across the slow link.
    stage.run(stage.watched, "ping", "-nqc1", "-W3", stage.at(clients))
    crowd = [lull + moment for moment in arrivals(stage.random, rate, 8)]
    swarm(clients, visit, [*arrivals(stage.random, 2, lull), *crowd])


def hammer(stage: Stage, client: Host, server: Host, *, keep_alive: bool, requests: int) -> str:
    """Runs a load generator against nginx, and returns its name."""
    website(server)
    url, parallel = stage.url(server, 80, stage.pick("api", "index.html", "health")), stage.count(8, 400)
    if stage.held_out:
        report = stage.run(
            client, "ab", "-qr", *["-k"] * keep_alive, "-n", requests, "-c", parallel, url
        ).stdout
        require(f"Complete requests:      {requests}" in report and "Non-2xx" not in report, report)
        return "ab"
    stage.throttle(client, stage.spread(2, 25))
    close = [] if keep_alive else ["-H", "Connection: close"]
    report = stage.run(client, "wrk", "-t1", "-c", parallel, "-d", stage.count(3, 6), *close, url).stdout
    require(int(report.partition(" requests in")[0].split()[-1]) > 500 and "Non-2xx" not in report, report)
    return "wrk"


@harmless("keepalive", "close", mirrored=True)
def load_test(stage: Stage, variant: str) -> None:
    keep_alive = variant == "keepalive"
    hammer(stage, *stage.sides(far=False), keep_alive=keep_alive, requests=60_000 if keep_alive else 100_000)


@harmless(mirrored=True)
def api_client(stage: Stage) -> None:
    """One program, or an office behind NAT, makes every call on a new connection."""
    rate = stage.spread(3, 400)
    client, server = stage.sides(far=rate < 150)
    website(server)
    visit = visitors(stage, client, server, 1, keep_alive=False, tls=stage.pick(0, 1))
    swarm(client, visit, arrivals(stage.random, rate, min(20, 1500 / rate)))


@harmless(outbound=False, mirrored=True)
def api_fleet(stage: Stage) -> None:
    """Dozens of clients or load balancers make the same small request many times a second."""
    many = round(stage.spread(10, 60))
    rate = many * stage.scale(4, 30)
    clients, target = stage.peer(far=rate < 300), stage.at(stage.watched)
    website(stage.watched)
    sources = stage.addresses(stage.give(clients, stage.pick(CROWD, FLEET)), many)
    page, padding = stage.pick("api", "index.html", "health"), stage.count(1, 300)

    async def visit() -> None:
        async with connect(target, 80, stage.random.choice(sources)) as link:
            await fetch(link, page, padding, close=True)

    swarm(clients, visit, arrivals(stage.random, rate, min(15, 4000 / rate)))


@harmless(mirrored=True)
def polling_script(stage: Stage) -> None:
    """The same small request again and again, as alike as guesses are."""
    client, server = stage.sides()
    website(server)
    url, gap = (
        stage.url(server, *stage.in_turn((80, "api", "http"), (443, "api", "https"))),
        stage.spread(0.1, 120),
    )
    tool = {"curl": ["-fsk"], "wget": ["-qO-", "--no-check-certificate", "--no-hsts"]}
    name = stage.tool(["curl"], ["wget"])
    for _ in range(stage.count(25, 60)):
        stage.run(client, name, *tool[name], url)
        stage.skip(gap)


@harmless("pooled", "unpooled", outbound=False, mirrored=True)
def reverse_proxy(stage: Stage, variant: str) -> None:
    """Seen at the proxy, with its visitors and its back ends; or at a back end."""
    rate, port = stage.spread(20, 700), stage.pick(8080, 3000, 8000, 9000)
    proxy, backend = stage.in_turn(
        *[(stage.watched, other := stage.peer(far=False))] * 2, (other, stage.watched)
    )
    members = [stage.at(backend)]
    if proxy is stage.watched:
        members = stage.addresses(stage.give(backend, FLEET), stage.count(2, 40), adjacent=True)
    servers.nginx(backend, port)
    servers.nginx(proxy, upstreams=[endpoint(member, port) for member in members], pooled=variant == "pooled")
    clients = stage.peer(far=rate < 150)
    visit = visitors(stage, clients, proxy, 2000, keep_alive=stage.chance(0.5), tls=0)
    swarm(clients, visit, arrivals(stage.random, rate, min(15, 2500 / rate)))


@harmless(mirrored=True)
def browsers(stage: Stage) -> None:
    """Browsers open six connections at once, and leave some unused until they time out."""
    clients, server = stage.sides()
    website(server)
    random, many = stage.random, clients is not stage.watched
    sources = stage.addresses(stage.give(clients, CROWD), 500) if many else [stage.at(clients)]
    sites = [stage.at(server)] if many else stage.addresses(stage.give(server, CROWD), 60)

    async def connection(source: str, site: str, secure: bool, pages: int) -> None:
        async with connect(site, 443 if secure else 80, source, tls=secure) as link:
            for _ in range(pages):
                await fetch(link, random.choice(POPULAR_PAGES), random.randrange(300, 900))
            await asyncio.sleep(random.uniform(8, 25))

    async def page_load() -> None:
        place = random.choice(sources), random.choice(sites), random.random() < 0.3
        await asyncio.gather(*(connection(*place, pages) for pages in (4, 2, 1, random.randrange(2), 0, 0)))

    swarm(
        clients,
        page_load,
        arrivals(random, stage.spread(2, 30) if many else stage.spread(1, 5), 10),
        least=0.8,
    )


@harmless(outbound=False)
def crawler(stage: Stage) -> None:
    """The watched host fetches from hundreds of sites, of which a few are gone."""
    sites = stage.peer()
    website(sites)
    targets = stage.addresses(stage.give(sites, CROWD), round(stage.spread(60, 1200)))
    gone = ", ".join(set(targets[:: stage.count(12, 40)]))
    sites.firewall(f"{'ip6' if stage.version == 6 else 'ip'} daddr {{ {gone} }} drop")
    waiting = iter(targets)

    async def visit() -> None:
        secure = stage.chance(0.4)
        async with connect(next(waiting), 443 if secure else 80, tls=secure, wait=5) as link:
            for _ in range(stage.pick(1, 1, 2, 4)):
                await fetch(link, stage.pick(*POPULAR_PAGES), 100)

    swarm(stage.watched, visit, evenly(len(targets) / stage.scale(6, 20), len(targets)), least=0.75)


@harmless("direct", "proxied", outbound=False, mirrored=True)
def websockets(stage: Stage, variant: str) -> None:
    """Hundreds of long-lived connections, idle but for a heartbeat. Behind a proxy they share one source."""
    clients, many = stage.peer(), round(stage.spread(80, 1500))
    website(stage.watched)
    sources = (
        stage.addresses(stage.give(clients, CROWD), many) if variant == "direct" else [stage.at(clients)]
    )
    beat, target = stage.scale(5, 30), stage.at(stage.watched)

    async def visit() -> None:
        async with connect(target, 80, stage.pick(*sources)) as link:
            await fetch(link, "api", stage.random.randrange(200, 600))
            for _ in range(int(30 / beat)):
                await asyncio.sleep(beat * stage.random.uniform(0.9, 1.1))
                await fetch(link, "health")

    swarm(clients, visit, evenly(many / stage.scale(1, 10), many))


@harmless(outbound=False)
def slow_clients(stage: Stage) -> None:
    """Phones on poor links trickle real uploads and downloads."""
    clients = stage.peer()
    servers.nginx(stage.watched, settings=f"limit_rate {stage.count(3, 10)}k;")
    sources, target = stage.addresses(stage.give(clients, CROWD), 400), stage.at(stage.watched)

    async def visit() -> None:
        async with connect(target, 80, stage.pick(*sources)) as link:
            link[1].write(b"GET /medium HTTP/1.1\r\nHost: lab.test\r\n")
            for part in range(stage.pick(0, 2, 8)):
                await asyncio.sleep(stage.scale(0.2, 2))
                link[1].write(b"X-Part-%d: %s\r\n" % (part, b"u" * stage.count(500, 1400)))
            link[1].write(b"\r\n")
            await link[0].readexactly(servers.PAGES["medium"])

    swarm(clients, visit, arrivals(stage.random, stage.spread(3, 25), 10))


@harmless("nat", "routed", outbound=False)
def containers(stage: Stage, variant: str) -> None:
    """Containers on a bridge in the watched host call outside services, and serve on a published port."""
    stage.version = 4
    host, inside, outside = stage.watched, stage.network.host("containers"), stage.peer()
    services = stage.addresses(stage.give(outside, FLEET), stage.count(2, 30))
    stage.network.switch.ip(f"link set {inside.port} netns {host.namespace}")
    host.ip(
        *("link add docker0 type bridge", f"link set {inside.port} master docker0 up", "link set docker0 up"),
        f"address add {CONTAINERS}.1/24 dev docker0",
    )
    members = [f"{CONTAINERS}.{n + 2}" for n in range(stage.count(3, 30))]
    inside.ip("address flush dev eth0", *(f"address add {member}/24 dev eth0" for member in members))
    inside.ip(*(f"route replace {cidr} via {CONTAINERS}.1" for cidr in (FLEET[4], outside.ipv4)))
    outside.ip(f"route add {CONTAINERS}.0/24 via {host.ipv4}")
    host.sysctl({"ipv4.ip_forward": 1})
    stage.home.append(f"{CONTAINERS}.0/24")
    publish = f"iif eth0 tcp dport 8080 dnat to {members[0]}:80"
    rules = f"chain pre {{ type nat hook prerouting priority -100; {publish}; }}\n"
    if variant == "nat":
        rules += "chain post { type nat hook postrouting priority 100; oif eth0 masquerade; }\n"
    host.run("nft", "-f", "-", input=f"table ip containers {{\n{rules}}}\n")
    website(outside)
    website(inside)

    async def call(target: str, port: int, source: str | None) -> None:
        async with connect(target, port, source) as link:
            await fetch(link, stage.pick(*POPULAR_PAGES), stage.random.randrange(300), close=True)

    outward, inward = (list(arrivals(stage.random, stage.spread(5, 120), 12)) for _ in range(2))
    together(
        lambda: swarm(inside, lambda: call(stage.pick(*services), 80, stage.pick(*members)), outward),
        lambda: swarm(outside, lambda: call(host.ipv4, 8080, None), inward),
    )
