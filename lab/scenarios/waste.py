"""Harmless connections that come to nothing: the twins of session floods and of exhaustion."""

import asyncio
import signal
import socket
import threading
from contextlib import suppress

from lab import servers
from lab.catalog import harmless
from lab.clients import arrivals, connect, evenly, fetch, request, swarm
from lab.scenarios.web import POPULAR_PAGES, visitors, website
from lab.servers import PASSWORD
from lab.stage import CROWD, FLEET, Stage, require


@harmless(outbound=False, mirrored=True)
def impatient_visitors(stage: Stage) -> None:
    """On a busy site, some browsers connect ahead and never ask, and some people click on at once."""
    rate, unused, cancelled = stage.spread(200, 1500), stage.scale(0.08, 0.3), stage.scale(0.03, 0.2)
    clients, target = stage.peer(far=rate < 400), stage.at(stage.watched)
    website(stage.watched)
    sources = stage.addresses(stage.give(clients, CROWD), stage.in_turn(3000, 3000, 4))
    draws = stage.random

    async def visit() -> None:
        async with connect(target, 80, draws.choice(sources)) as link:
            if (draw := draws.random()) < unused:
                await asyncio.sleep(draws.uniform(0, 4))
            elif draw < unused + cancelled:
                link[1].write(request("medium", draws.randrange(300, 900)))
            else:
                await fetch(link, draws.choice(POPULAR_PAGES), draws.randrange(300, 900))

    swarm(clients, visit, arrivals(draws, rate, min(15, 6000 / rate)))


@harmless(outbound=False)
def racing_visitors(stage: Stage) -> None:
    """Some browsers try two addresses at once, and reset the handshake that loses."""
    rate, losers = stage.spread(100, 500), stage.scale(0.005, 0.03)
    clients, target = stage.network.host("clients", delay=stage.scale(0.01, 0.06)), stage.at(stage.watched)
    website(stage.watched)
    visit = visitors(stage, clients, stage.watched, 5000, keep_alive=False, tls=0)
    sources = stage.addresses(stage.give(clients, CROWD), 5000)

    async def race() -> None:
        if not stage.chance(losers):
            await visit()
            return
        with socket.socket(socket.AF_INET6 if stage.version == 6 else socket.AF_INET) as loser:
            loser.bind((stage.pick(*sources), 0))
            loser.setblocking(False)
            loser.connect_ex((target, 80))

    swarm(clients, race, arrivals(stage.random, rate, 30))


@harmless()
def load_test_cut_short(stage: Stage) -> None:
    """The time is up while a distant server has yet to answer hundreds of requests."""
    client, server = stage.sides()
    website(server)
    load = ["-t1", "-c", round(stage.spread(80, 500)), "-d", stage.count(2, 5), "-H", "Connection: close"]
    stage.run(client, "wrk", *load, stage.url(server, 80, stage.pick("api", "small")))


@harmless("direct", "proxied")
def stalled_server(stage: Stage, variant: str) -> None:
    """A web server freezes for some seconds. Requests pile up, and their senders give up on them."""
    rate = stage.spread(40, 400)
    clients, host = stage.sides(far=rate < 150)
    server = servers.nginx(host)
    many = 2000 if variant == "direct" and clients is not stage.watched else 1
    visit = visitors(stage, clients, host, many, keep_alive=stage.chance(0.5), tls=0)
    patience = stage.scale(1, 6)
    threading.Timer(4, server.send_signal, [signal.SIGSTOP]).start()
    threading.Timer(stage.random.uniform(7, 11), server.send_signal, [signal.SIGCONT]).start()
    swarm(clients, lambda: asyncio.wait_for(visit(), patience), arrivals(stage.random, rate, 14), least=0.2)


@harmless()
def leaky_client(stage: Stage) -> None:
    """A program never closes its connections, and leaves that to the server's keep-alive timeout."""
    rate = stage.spread(15, 250)
    client, server = stage.sides(far=rate < 100)
    port, page, padding = stage.port(8080), stage.pick("health", "api"), stage.count(1, 400)
    servers.nginx(server, port, settings=f"keepalive_timeout {stage.count(2, 8)};")

    async def call() -> None:
        async with connect(stage.at(server), port) as link:
            await fetch(link, page, padding)
            await link[0].read()

    swarm(client, call, arrivals(stage.random, rate, 14))


@harmless()
def pool_at_limit(stage: Stage) -> None:
    """Busy workers want more connections than Redis allows, and those that it turns away try again."""
    client, server = stage.sides(far=stage.chance(0.3))
    limit, port, refused = round(stage.spread(60, 400)), stage.port(6379), []
    servers.redis(server, port, connections=limit)
    sources = [stage.at(client)]
    if client is not stage.watched and stage.chance(0.5):
        sources = stage.addresses(stage.give(client, FLEET), stage.count(2, 8))

    async def work() -> None:
        async with connect(stage.at(server), port, stage.pick(*sources)) as (reader, writer):
            writer.write(f"AUTH {PASSWORD}\r\n".encode())
            if await reader.readline() != b"+OK\r\n":
                raise ConnectionError("the server is full")
            for _ in range(12):
                writer.write(f"SET key{stage.count(1, 999)} {'v' * stage.count(1, 900)}\r\n".encode())
                await reader.readline()
                await asyncio.sleep(stage.random.uniform(0, 2))

    async def worker() -> None:
        for _ in range(3):
            with suppress(ConnectionError):
                await work()
                return
            refused.append(port)
            await asyncio.sleep(stage.scale(0.5, 3))

    many = int(limit * stage.scale(1.2, 2))
    swarm(client, worker, evenly(many / stage.scale(1, 6), many))
    require(refused, "the server never filled up")
