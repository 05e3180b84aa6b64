"""Attacks made of real TCP connections: HTTP floods, slow HTTP, and connections that only take up room."""

import asyncio
import struct
from collections.abc import Callable
from contextlib import suppress

from lab import servers
from lab.catalog import attack
from lab.clients import connect, evenly, fetch, mqtt_hello, request, swarm
from lab.labels import Attack
from lab.network import Host
from lab.scenarios.web import hammer, website
from lab.stage import STRANGERS, TIMED_OUT, Stage, require


def _bots(stage: Stage, host: Host, many: int) -> tuple[str, list[str]]:
    """The attacker as the manifest names it, and its addresses. The watched host has only its own."""
    if many == 1 or host is stage.watched:
        return stage.at(host), [stage.at(host)]
    cidr = stage.give(host, STRANGERS)
    return cidr, stage.addresses(cidr, many)


@attack()
def http_flood_single(stage: Stage) -> None:
    """A load generator in the wrong hands."""
    client, server = stage.sides(far=False)
    tool = hammer(stage, client, server, keep_alive=stage.chance(0.5), requests=15_000)
    stage.label(
        Attack("http_flood", stage.at(client), stage.at(server), "tcp", 80, "twin", tool, packets=1000)
    )


@attack(outbound=False)
def http_flood_botnet(stage: Stage) -> None:
    """Dozens of sources, each making the same request many times a second."""
    rate = stage.spread(400, 2500)
    bots, server = stage.sides(far=rate < 600)
    website(server)
    attacker, sources = _bots(stage, bots, int(rate / stage.scale(8, 30)))
    page, padding, count = stage.pick("index.html", "small"), stage.count(1, 300), int(min(8 * rate, 6000))

    async def visit() -> None:
        async with connect(stage.at(server), 80, stage.random.choice(sources)) as link:
            await fetch(link, page, padding, close=True)

    swarm(bots, visit, evenly(rate, count), least=0.7)
    stage.label(Attack("http_flood", attacker, stage.at(server), "tcp", 80, "twin", flows=count // 2))


@attack()
def http_flood_abandoning(stage: Stage) -> None:
    """Asks for a page and hangs up without reading it."""
    rate = stage.spread(200, 2000)
    bots, server = stage.sides(far=rate < 500)
    website(server)
    attacker, sources = _bots(stage, bots, stage.pick(1, stage.count(5, 100)))
    page, reset, count = stage.pick("medium", "large"), stage.chance(0.5), int(min(8 * rate, 4000))

    async def visit() -> None:
        async with connect(stage.at(server), 80, stage.random.choice(sources), reset=reset) as (_, writer):
            writer.write(request(page, stage.random.randrange(200)))

    swarm(bots, visit, evenly(rate, count), least=0.7)
    stage.label(Attack("http_flood", attacker, stage.at(server), "tcp", 80, flows=count // 2))


@attack("headers", "body", "read")
def slow_http(stage: Stage, variant: str) -> None:
    client, server = stage.sides()
    port, many, seconds = stage.pick(8080, 8000, 81), round(stage.spread(100, 1200)), stage.count(20, 35)
    servers.nginx(server, port + 1)
    # A proxy waits for the whole body, as an application would.
    servers.nginx(server, port, upstreams=[f"127.0.0.1:{port + 1}"])
    mode = {
        "headers": ["-H", "-i", stage.count(3, 10), "-x", stage.count(4, 40)],
        "body": ["-B", "-i", stage.count(3, 10), "-x", stage.count(4, 40), "-s", 8192],
        "read": ["-X", "-w", 16, "-y", 1024, "-n", stage.count(1, 5), "-z", 32],
    }[variant]
    load = ["-c", many, "-r", max(stage.count(30, 400), many // 10), "-l", seconds]
    url = stage.url(server, port, "large")
    stage.run(client, "slowhttptest", *mode, *load, "-u", url, ok=(0, *TIMED_OUT), seconds=seconds + 15)
    stage.label(
        Attack(
            "slow_http", stage.at(client), stage.at(server), "tcp", port, tool="slowhttptest", flows=many // 2
        )
    )


@attack()
def slowloris(stage: Stage) -> None:
    """One header line now and then, from one source or a few."""
    client, server = stage.sides()
    website(server)
    many, interval, tls = round(stage.spread(120, 1000)), stage.scale(2, 15), stage.chance(0.3)
    attacker, sources = _bots(stage, client, stage.pick(1, stage.count(3, 12)))
    port = 443 if tls else 80

    async def hold() -> None:
        async with connect(stage.at(server), port, stage.random.choice(sources), tls=tls) as (_, writer):
            writer.write(request("", stage.random.randrange(150))[:-2])
            for _ in range(max(2, int(25 / interval))):
                await asyncio.sleep(interval)
                writer.write(b"X-a: %d\r\n" % stage.random.randrange(5000))

    swarm(client, hold, evenly(many / stage.scale(1, 8), many), least=0.7)
    stage.label(Attack("slow_http", attacker, stage.at(server), "tcp", port, flows=many // 2))


@attack("idle", "little", "churn")
def connection_flood(stage: Stage, variant: str) -> None:
    """Connections that say nothing, that say a few bytes and hold, or that are dropped as fast as made."""
    many = round(stage.spread(1500, 6000) if variant == "churn" else stage.spread(250, 4000))
    client, server = stage.sides(far=many < 1500)
    website(server)
    port = stage.pick(80, 443) if variant != "idle" else stage.pick(80, 443, 6379)
    if port == 6379:
        servers.redis(server)
    attacker, sources = _bots(stage, client, stage.pick(1, 1, stage.count(3, 30)))
    seconds, reset = 0 if variant == "churn" else stage.scale(12, 25), stage.chance(0.3)
    opening = (b"\x16\x03\x01\x02" if port == 443 else b"GET ")[: stage.pick(1, 4)] * (variant == "little")

    async def hold() -> None:
        async with connect(stage.at(server), port, stage.random.choice(sources), reset=reset) as (
            reader,
            writer,
        ):
            writer.write(opening)
            with suppress(TimeoutError):
                await asyncio.wait_for(reader.read(), seconds)

    swarm(client, hold, evenly(many / stage.scale(1.5, 5), many), least=0.7)
    kind = "slow_http" if variant == "little" else "tcp_flood"  # Half a request, held, is slow HTTP.
    stage.label(Attack(kind, attacker, stage.at(server), "tcp", port, flows=many // 2))


@attack("mqtt", "redis", "postgres", "nginx")
def exhaustion(stage: Stage, variant: str) -> None:
    """Greets properly and then idles, until the server is full and turns connections away."""
    client, server = stage.sides()
    limit = round(stage.spread(100, 1000))
    port = stage.port({"mqtt": 1883, "redis": 6379, "postgres": 5432, "nginx": 8080}[variant])
    if variant == "postgres":
        limit = 450  # It lets about twice its 200 sessions wait for a password.
        servers.postgres(server, port)
    else:
        starters: dict[str, Callable[..., object]] = {"mqtt": servers.mosquitto, "redis": servers.redis}
        starters.get(variant, servers.nginx)(server, port, connections=limit)
    attacker, sources = _bots(stage, client, stage.pick(1, 1, stage.count(2, 10)))
    many, seconds, turned_away = int(limit * stage.scale(1.3, 2.5)), stage.scale(15, 25), []
    login = f"user\0{servers.USER}\0database\0postgres\0\0".encode()
    greetings = {
        "redis": b"PING\r\n",
        "postgres": struct.pack("!IHH", 8 + len(login), 3, 0) + login,
        "nginx": request("health"),
    }

    async def hold() -> None:
        async with connect(stage.at(server), port, stage.random.choice(sources)) as (reader, writer):
            writer.write(greetings.get(variant) or mqtt_hello(stage.random))
            with suppress(TimeoutError):
                with suppress(ConnectionError):
                    await asyncio.wait_for(reader.read(), seconds)
                turned_away.append(writer)

    swarm(client, hold, evenly(many / stage.scale(2, 10), many), least=0.7)
    require(turned_away, "the server never filled up")
    # nginx turns nobody away. It closes its oldest idle connections, just as it does on a timeout.
    expect = "twin" if variant == "nginx" else "alert"
    stage.label(Attack("tcp_flood", attacker, stage.at(server), "tcp", port, expect, flows=many // 2))
