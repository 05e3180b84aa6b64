"""Harmless probing: the twins of scans and sweeps."""

import asyncio
import time
from collections.abc import Callable
from contextlib import nullcontext

from lab import servers
from lab.catalog import harmless
from lab.clients import ask, connect, dns_query, evenly, fetch, knock, swarm
from lab.network import Host
from lab.scenarios.web import busy_server, website
from lab.stage import CROWD, FLEET, Stage, endpoint, require

SERVICE_PORTS = (22, 80, 443, 3306, 5432, 6379, 8080, 9100, 9090, 25, 11211, 5672, 9200, 27017)


def take_down(host: Host, addresses: list[str]) -> None:
    if addresses:
        host.firewall(
            f"{'ip6' if ':' in addresses[0] else 'ip'} daddr {{ {', '.join(set(addresses))} }} drop"
        )


def listen(host: Host, ports: list[int]) -> None:
    """Makes ports accept connections."""
    servers.nginx(host, ports[0], settings="".join(f"listen [::]:{port} ipv6only=off;" for port in ports[1:]))


@harmless("ssh", "web", "postgres", "http", mirrored=True)
def health_check(stage: Stage, variant: str) -> None:
    """Load balancers connect and hang up, or fetch /health, every few seconds for a long while."""
    checker, server = stage.sides(far=False)
    port = {"ssh": 22, "postgres": 5432}.get(variant, 80)
    starters: dict[str, Callable[[Host], object]] = {"ssh": servers.sshd, "postgres": servers.postgres}
    starters.get(variant, servers.nginx)(server)
    sources = [stage.at(checker)]
    if checker is not stage.watched:
        sources = stage.addresses(stage.give(checker, FLEET), stage.pick(1, 2, 3, 8))
    reset, reads_banner, period = stage.chance(0.5), stage.chance(0.5), stage.spread(0.5, 60)

    async def check(source: str) -> None:
        async with connect(stage.at(server), port, source, reset=reset) as link:
            if variant == "http":
                await fetch(link, "health", close=True)
            elif variant == "ssh" and reads_banner:
                await link[0].readline()

    for _ in range(stage.count(40, 100)):
        swarm(checker, lambda: asyncio.gather(*map(check, sources)), [0])
        stage.skip(period)


@harmless(sets=("test",), outbound=False)
def haproxy_checks(stage: Stage) -> None:
    """HAProxy watches its back ends, of which one is down."""
    fleet = stage.peer(far=False)
    website(fleet)
    members = stage.addresses(stage.give(fleet, FLEET), round(stage.spread(5, 80)), adjacent=True)
    take_down(fleet, members[:1])
    _haproxy(stage, stage.watched, [f"{endpoint(member, 80)} check inter 2s" for member in members])


@harmless("idle", "busy", outbound=False)
def checked_by_balancers(stage: Stage, variant: str) -> None:
    """A fleet of HAProxies watches a back end. A check resets its handshake instead of completing it."""
    fleet, target = stage.peer(far=False), stage.at(stage.watched)
    website(stage.watched)
    balancers = stage.addresses(stage.give(fleet, FLEET), round(stage.spread(4, 150)), adjacent=True)
    check = f"{endpoint(target, 80)} check inter {stage.pick(500, 1000, 2000, 2000)}"
    with busy_server(stage, stage.scale(5, 100)) if variant == "busy" else nullcontext():
        _haproxy(stage, fleet, [f"{check} source {balancer}:0" for balancer in balancers])


def _haproxy(stage: Stage, host: Host, members: list[str]) -> None:
    configuration = host.folder / "haproxy.cfg"
    lines = [
        "defaults",
        "timeout connect 2s",
        "timeout client 9s",
        "timeout server 9s",
        "listen site",
        "bind :81",
    ]
    lines += [f"server s{number} {member}" for number, member in enumerate(members)]
    configuration.write_text("\n".join(lines) + "\n")
    stage.tools.add("haproxy")
    servers.start(host, 81, "haproxy", "-db", "-f", configuration)
    time.sleep(30)


@harmless("ports", "scrapes", "ping", "udp", "one_host", outbound=False)
def monitoring(stage: Stage, variant: str) -> None:
    """Rounds over up to hundreds of hosts and a dozen ports. Some hosts are down and some ports closed."""
    poller, fleet = stage.watched, stage.peer(far=stage.chance(0.3))
    hosts = stage.addresses(
        stage.give(fleet, FLEET), round(stage.spread(15, 400)), adjacent=stage.chance(0.6)
    )
    take_down(fleet, stage.random.sample(hosts, int(len(hosts) * stage.pick(0.02, 0.05, 0.1, 0.2))))
    ports = stage.random.sample(
        SERVICE_PORTS, min(stage.count(2, 12), 1500 // len(hosts)) if variant == "ports" else 1
    )
    if variant == "one_host":
        poller, fleet = stage.in_turn((fleet, poller), (poller, fleet))
        hosts, ports = [stage.at(fleet)], stage.random.sample(SERVICE_PORTS, stage.pick(6, 9, 12))
    listen(fleet, ports[: len(ports) - len(ports) // 5])
    if variant == "udp":
        servers.dnsmasq(fleet, 161)  # Stands in for SNMP: one small question, one small answer.
    checks = [(host, port) for host in hosts for port in ports]
    period, rate = stage.pick(10, 15, 30, 60, 300), len(checks) / stage.scale(0.3, 4)
    waiting: list[tuple[str, int]] = []

    async def check() -> None:
        host, port = waiting.pop()
        if variant == "udp":
            await ask(host, 161, dns_query(stage.random), wait=1)
        elif variant == "scrapes":
            async with connect(host, port, wait=2) as link:
                await fetch(link, "small", close=True)
        elif not await knock(host, port, wait=2):
            raise ConnectionError(host)

    for _ in range(stage.count(20, 50) if variant == "one_host" else stage.count(3, 6)):
        if variant == "ping":
            alive = stage.run(
                poller, "fping", "-a", "-i", stage.pick(1, 10), "-r", 1, *hosts, ok=(0, 1)
            ).stdout
            require(len(alive.split()) > len(hosts) / 2, "most hosts did not answer")
        else:
            waiting += reversed(checks)
            swarm(poller, check, evenly(max(rate, 40), len(checks)), least=0.4)
        stage.skip(period)


@harmless("host", "fleet", outbound=False)
def monitored_outage(stage: Stage, variant: str) -> None:
    """Many ports of a host, or one port of a fleet, answer for some rounds and then no more."""
    poller, fleet = stage.watched, stage.peer(far=stage.chance(0.3))
    hosts, ports = [stage.at(fleet)], stage.random.sample(SERVICE_PORTS, stage.pick(10, 12, 14))
    if variant == "fleet":
        hosts = stage.addresses(stage.give(fleet, FLEET), round(stage.spread(15, 200)), adjacent=True)
        ports = ports[:1]
    listen(fleet, ports)

    async def check() -> None:
        await asyncio.gather(*(knock(host, port, wait=2) for host in hosts for port in ports))

    for number in range(6):
        if number == 3:
            fleet.firewall(f"meta l4proto tcp {stage.in_turn('drop', 'reject with tcp reset')}")
        swarm(poller, check, [0])
        stage.skip(stage.pick(10, 30, 60))


@harmless()
def ping(stage: Stage) -> None:
    """An operator measures a link, also with pings that need fragments."""
    client, server = stage.sides()
    interval, size = stage.in_turn((1, 56), (0.2, 1400), (0.02, 56), (0.2, 4000))
    stage.run(client, "ping", "-nq", "-i", interval, "-s", size, "-c", int(15 / interval), stage.at(server))


@harmless(outbound=False)
def uptime_probes(stage: Stage) -> None:
    """Dozens of probes around the world ping the watched host and try its port."""
    probes, target = stage.peer(), stage.at(stage.watched)
    website(stage.watched)
    sources = stage.addresses(stage.give(probes, CROWD), stage.count(10, 60))
    pings = [probes.spawn("ping", "-nq", "-c", 15, "-I", source, target) for source in sources]

    async def probe() -> None:
        async with connect(target, 443, stage.pick(*sources)):
            pass

    swarm(probes, probe, evenly(len(sources) / 5, 3 * len(sources)))
    require(not any(running.wait(60) for running in pings), "a ping got no answer")


@harmless()
def traceroute(stage: Stage) -> None:
    """By UDP to rising ports, by ICMP and by TCP, over a chain of routers; the last hops may stay silent."""
    stage.version = 4
    client, server = stage.sides()
    if client is stage.watched:
        hops = [server, *(stage.peer(far=False) for _ in range(stage.count(2, 6)))]
        targets = stage.addresses(stage.give(hops[-1], CROWD, scatter=False), stage.count(1, 4))
        for here, after in zip([client, *hops], hops, strict=False):
            here.sysctl(
                {"ipv4.ip_forward": 1, "ipv4.conf.all.send_redirects": 0, "ipv4.conf.eth0.send_redirects": 0}
            )
            here.ip(f"route replace {CROWD[4]} via {after.ipv4}")
        server = hops[-1]
    else:
        targets = [server.ipv4]
    if stage.in_turn(True, True, False, False):
        server.firewall("udp dport 33434-33600 drop")
    for target in targets:
        for method in ([], stage.pick(["-I"], ["-T"])):
            require(
                "ms" in stage.run(client, "traceroute", "-n", "-w", 1, *method, target).stdout or not method,
                "no hop",
            )
            stage.skip(stage.scale(2, 60))
