"""Harmless use of databases and a message broker."""

import asyncio
import time
from functools import partial

from lab import servers
from lab.catalog import harmless
from lab.clients import arrivals, connect, evenly, mqtt_hello, swarm
from lab.servers import PASSWORD, USER
from lab.stage import CROWD, Stage, endpoint, require, together


def postgres_uri(address: str, port: int, password: str = PASSWORD) -> str:
    return f"postgresql://{USER}:{password}@{endpoint(address, port)}/postgres"


@harmless("postgres", "mariadb", "redis", mirrored=True)
def one_shot_queries(stage: Stage, variant: str) -> None:
    """A script connects, logs in, asks one thing and leaves: back to back, or from cron."""
    client, server = stage.sides(far=stage.chance(0.4))
    address, alike = stage.at(server), stage.chance(0.5)
    port = stage.port({"postgres": 5432, "mariadb": 3306, "redis": 6379}[variant])
    if variant == "postgres":
        servers.postgres(server, port, method=stage.pick("md5", "scram-sha-256"))
        command = ["psql", "-X", postgres_uri(address, port), "-c"]
    elif variant == "mariadb":
        servers.mariadb(server, port)
        command = ["mariadb", "--no-defaults", "-h", address, f"-P{port}", f"-u{USER}", f"-p{PASSWORD}", "-e"]
    else:
        servers.redis(server, port)
        command = ["redis-cli", "-e", "-h", address, "-p", str(port), "-a", PASSWORD, "echo"]
    gap = stage.in_turn(0, stage.scale(1, 300))
    for _ in range(stage.count(25, 50 if gap else 120)):
        stage.run(client, *command, "select 1" if alike else f"select repeat('x', {stage.count(1, 5000)})")
        if gap:
            stage.skip(gap)


@harmless("pool", "reconnecting", mirrored=True)
def postgres(stage: Stage, variant: str) -> None:
    """A pool of mostly idle connections; or an application without one, which connects for each query."""
    client, server = stage.sides(far=False)
    port, script = stage.port(5432), client.folder / "queries.sql"
    servers.postgres(server, port)
    script.write_text(stage.pick("select 1;", "\\set n random(1, 3000)\nselect repeat('x', :n);"))
    if variant == "pool":
        load = ["-c", round(stage.spread(10, 120)), "-R", stage.count(5, 500), "-T", 25]
    else:
        load = ["-C", "-c", stage.count(1, 8), "-R", round(stage.spread(5, 100)), "-T", 10]
    stage.run(client, "pgbench", "-n", "-f", script, *load, postgres_uri(stage.at(server), port))


@harmless("pool", "reconnecting", mirrored=True)
def redis(stage: Stage, variant: str) -> None:
    client, server = stage.sides(far=False)
    port, pooled = stage.port(6379), variant == "pool"
    servers.redis(server, port)

    async def visit() -> None:
        async with connect(stage.at(server), port) as (reader, writer):
            writer.write(f"AUTH {PASSWORD}\r\n".encode())
            require(await reader.readline() == b"+OK\r\n", "Redis refused the password")
            for _ in range(stage.pick(0, 1, 5, 20) if pooled else stage.pick(1, 1, 3)):
                writer.write(f"SET key{stage.count(1, 999)} {'v' * stage.count(1, 900)}\r\n".encode())
                await reader.readline()
                await asyncio.sleep(stage.scale(0.01, 1) if pooled else 0)
            await asyncio.sleep(20 if pooled else 0)

    rate = stage.spread(20, 800)
    swarm(client, visit, evenly(500, round(rate / 2)) if pooled else arrivals(stage.random, rate, 6))


@harmless(mirrored=True)
def polling_protocol(stage: Stage) -> None:
    """Clients of a service of the site's own each ask the same few small things, and leave."""
    client, server = stage.sides()
    port, program = stage.random.randrange(1100, 30_000), servers.workplace(server, "polled") / "server"
    answer = stage.in_turn('echo "$line"', f"echo {'v' * stage.count(1, 200)}")
    program.write_text(f"#!/bin/sh\nwhile read -r line; do {answer}; done\n")
    program.chmod(0o755)
    servers.socat(server, port, f"EXEC:{program}")
    questions, size, pause = round(stage.spread(2, 80)), stage.count(1, 60), stage.pick(0, 0.02, 0.1)

    async def poll() -> None:
        async with connect(stage.at(server), port) as (reader, writer):
            for _ in range(questions):
                writer.write(b"q" * (size - 1) + b"\n")
                await reader.readline()
                await asyncio.sleep(pause)

    sessions = stage.count(20, 300)
    swarm(client, poll, evenly(sessions / stage.scale(2, 15), sessions))


@harmless(outbound=False, mirrored=True)
def mqtt_devices(stage: Stage) -> None:
    """Devices stay connected to a broker and say little, while a script publishes now and then."""
    devices, broker = stage.peer(), stage.at(stage.watched)
    servers.mosquitto(stage.watched)
    many = round(stage.spread(40, 900))
    sources = iter(stage.addresses(stage.give(devices, CROWD), many))
    ping = b"\xc0\x00"

    async def device() -> None:
        async with connect(broker, 1883, next(sources)) as (reader, writer):
            writer.write(mqtt_hello(stage.random))
            await reader.readexactly(4)
            for _ in range(2):
                await asyncio.sleep(stage.random.uniform(8, 13))
                writer.write(ping)
                await reader.readexactly(2)

    def script() -> None:
        for reading in range(30):
            stage.run(devices, "mosquitto_pub", "-h", broker, "-t", "readings", "-m", reading)
            time.sleep(0.4)

    together(partial(swarm, devices, device, evenly(many / stage.scale(1, 6), many)), script)
