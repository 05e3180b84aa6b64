"""Harmless UDP: the twins of UDP, fragment and reflected floods."""

import time
from contextlib import ExitStack

from lab import servers
from lab.catalog import harmless
from lab.clients import DNS_TXT, arrivals, ask, datagram_socket, dns_query, swarm
from lab.forge import pace
from lab.network import Host
from lab.stage import CROWD, FLEET, Stage, require


def sink(host: Host, port: int) -> None:
    """A collector that never answers."""
    servers.start(host, port, "socat", "-u", f"UDP6-RECV:{port},ipv6only=0", "OPEN:/dev/null", protocol="udp")


def _query(
    stage: Stage, client: Host, sources: list[str], targets: list[str], rate: float, count: int
) -> None:
    """Asks in batches, each question from a fresh port. Cheaper than a swarm."""
    random, answered, batch = stage.random, 0, max(1, min(int(rate / 100), 50))
    with client.enter():
        for _ in range(0, count, 20_000):
            for _ in pace(rate / batch, min(count, 20_000) // batch):
                with ExitStack() as stack:
                    links = [
                        stack.enter_context(datagram_socket(targets[0], random.choice(sources)))
                        for _ in range(batch)
                    ]
                    for link in links:
                        link.settimeout(10)
                        link.sendto(dns_query(random), (random.choice(targets), 53))
                    answered += sum(bool(link.recv(4096)) for link in links)
    require(answered > 0.9 * count, f"only {answered} of {count} queries were answered")


@harmless("light", "heavy", outbound=False, mirrored=True)
def dns_server(stage: Stage, variant: str) -> None:
    clients = stage.peer(far=False)
    servers.dnsmasq(stage.watched)
    sources = stage.addresses(
        stage.give(clients, CROWD), stage.count(200 if variant == "heavy" else 5, 10_000)
    )
    if variant == "light":
        rate = stage.spread(10, 800)
        count = int(15 * rate)
    else:
        rate = stage.spread(3000, 15_000)
        count = 200_000 if stage.held_out else 20_000
    _query(stage, clients, sources, [stage.at(stage.watched)], rate, count)


@harmless(mirrored=True)
def dns_client(stage: Stage) -> None:
    """One machine, a mail server say, asks its resolver a great deal."""
    client, server = stage.sides(far=False)
    servers.dnsmasq(server)
    rate = stage.spread(20, 3000)
    _query(stage, client, [stage.at(client)], [stage.at(server)], rate, min(int(12 * rate), 15_000))


@harmless(outbound=False, mirrored=True)
def dns_resolver(stage: Stage) -> None:
    """The watched host asks hundreds of name servers. Some answers are large, and some never come."""
    world, rate = stage.peer(), stage.spread(15, 500)
    servers.dnsmasq(world, large=stage.count(1200, 3500))
    targets = stage.addresses(stage.give(world, CROWD), stage.count(50, 1500))
    world.firewall(f"udp dport 53 numgen random mod 100 < {stage.pick(1, 3, 8)} drop")

    async def look_up() -> None:
        question = (
            dns_query(stage.random, "large.test", DNS_TXT) if stage.chance(0.05) else dns_query(stage.random)
        )
        await ask(stage.random.choice(targets), 53, question)

    swarm(stage.watched, look_up, arrivals(stage.random, rate, 12), least=0.75)


@harmless(mirrored=True)
def dns_load_test(stage: Stage) -> None:
    client, server = stage.sides(far=False)
    servers.dnsmasq(server)
    (client.folder / "names").write_text("".join(f"host{n}.test A\n" for n in range(500)))
    load = ["-Q", round(stage.spread(300, 10_000)), "-c", stage.count(1, 100), "-l", 4, "-n", 100]
    report = stage.run(client, "dnsperf", "-s", stage.at(server), *load, "-d", "names").stdout
    require("NOERROR" in report, report)


@harmless()
def dns_large_answers(stage: Stage) -> None:
    """Answers that were asked for and arrive in fragments."""
    client, server = stage.sides()
    servers.dnsmasq(server, large=stage.count(1800, 3600))

    async def look_up() -> None:
        answer = await ask(stage.at(server), 53, dns_query(stage.random, "large.test", DNS_TXT))
        require(len(answer) > 1500, "the answer was not fragmented")

    swarm(client, look_up, arrivals(stage.random, stage.spread(5, 300), 10), least=0.8)


@harmless("statsd", "syslog", "fragmented", "media", "unheard")
def udp_stream(stage: Stage, variant: str) -> None:
    """One-way streams from long-lived sockets. `unheard` goes on after its collector has died."""
    port, smallest, largest, slowest, fastest = {
        "statsd": (8125, 20, 200, 50, 6000),
        "syslog": (514, 80, 700, 20, 3000),
        "fragmented": (12_201, 1600, 8000, 20, 1000),
        "media": (5004, 1200, 1320, 200, 4000),
        "unheard": (8125, 20, 400, 10, 250),
    }[variant]
    client, server = stage.sides(far=False)
    port, rate, sources = stage.port(port), stage.spread(slowest, fastest), [stage.at(client)]
    if variant != "unheard":
        sink(server, port)
    if client is not stage.watched and variant != "media":
        sources = stage.addresses(stage.give(client, FLEET), stage.count(1, 150))
    with client.enter(), ExitStack() as stack:
        links = [stack.enter_context(datagram_socket(stage.at(server), source)) for source in sources]
        for _ in pace(rate, int(min(15 * rate, 25_000))):
            stage.random.choice(links).sendto(bytes(stage.count(smallest, largest)), (stage.at(server), port))


@harmless()
def syslog_logger(stage: Stage) -> None:
    """A shell script logs each line with a new process, so from a new port."""
    client, server = stage.sides()
    sink(server, 514)
    gap = stage.spread(0.005, 0.15)
    for _ in range(stage.count(60, 200)):
        stage.run(client, "logger", "-d", "-n", stage.at(server), "-P", 514, "x" * stage.count(10, 200))
        time.sleep(gap)


@harmless()
def iperf_udp(stage: Stage) -> None:
    client, server = stage.sides(far=False)
    servers.start(server, 5201, "iperf3", "-s")
    size, rate = stage.in_turn(1400, 200, 8000, 1200), stage.spread(500, 12_000)
    bits = int(rate * min(size, 1400) * 8)
    stage.run(client, "iperf3", "-u", "-c", stage.at(server), "-l", size, "-b", bits, "-t", 4)
