"""How fast one collector takes incidents from many sensors. As root: python -m benchmarks.fleet

Each simulated sensor has its own connection to a real nats-server, and sends new incidents and reports.
`backlog` fills the stream first and times the collector as it empties it. `live` sends at a steady rate
while the collector runs, and measures how far it falls behind. PostgreSQL runs with fsync on.
"""

import argparse
import asyncio
import os
import random
import resource
import time
from pathlib import Path

import msgspec
import nats

from cloudidsd.fleet.postgres import open_fleet_log
from cloudidsd.incidents.incident import Direction
from cloudidsd.sinks.nats.messages import Envelope, Heartbeat, Sighting, subject_of
from cloudidsd.storage.incidents import open_central_log
from cloudidsd.storage.layout import StateDirectory
from lab.network import Network
from tests.findings import incident
from tests.fleet.hub import Collector, Nats, PostgresServer

HEARTBEAT_SECONDS = 10
SCANNERS = 2000
TICK_SECONDS = 0.01
PATIENCE_SECONDS = 900


def cpu_seconds(pid: int) -> float:
    """Of a process and its children, living or not."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK") + sum(map(cpu_seconds, map(int, children)))


def sighting(sensor: int, now: int) -> Sighting:
    scanner = random.randrange(SCANNERS)
    return Sighting(
        source=f"2001:db8:bad::{scanner:x}", target=f"2001:db8::{sensor:x}", protocol=6, source_port=40_000,
        ports=(23,), misses=1, hosts=1, connections=1, packets=1, first_seen=now, last_seen=now,
        direction=Direction.INBOUND,
    )  # fmt: skip


def messages(options: argparse.Namespace) -> list[tuple[int, bytes]]:
    """Each with the number of its sensor, in the order of sending."""
    made, now = [], time.time_ns()
    heartbeats_each = options.sensors * options.per_message / (HEARTBEAT_SECONDS * options.rate)
    beats = 0
    for turn, first in enumerate(range(0, options.rate * options.seconds, options.per_message)):
        incidents = [
            incident(number, now + number, attacker=f"198.19.{number >> 8 & 255}.{number & 255}")
            for number in range(first, first + options.per_message)
        ]
        made.append((turn % options.sensors, msgspec.json.encode(Envelope(incidents=incidents))))
        while beats < turn * heartbeats_each:
            seen = [sighting(beats % options.sensors, now) for _ in range(options.sightings)]
            beat = Envelope(sightings=seen, heartbeat=Heartbeat(time=now + turn, interval=HEARTBEAT_SECONDS))
            made.append((beats % options.sensors, msgspec.json.encode(beat)))
            beats += 1
    return made


async def send(url: str, planned: list[tuple[int, bytes]], sensors: int, seconds: float) -> float:
    """Spreads them over `seconds`, and returns when that began. Only the broker's receipts are left out."""
    clients = [await nats.connect(url, allow_reconnect=False, connect_timeout=60) for _ in range(sensors)]
    subjects = [subject_of(f"vm{number}") for number in range(sensors)]
    began, sent = time.monotonic(), 0
    while sent < len(planned):
        due = int(len(planned) * (time.monotonic() - began) / seconds)
        for sensor, body in planned[sent:due]:
            await clients[sensor].publish(subjects[sensor], body)
        sent = max(sent, due)
        await asyncio.sleep(TICK_SECONDS)
    for client in clients:
        await client.close()
    return began


def measure(options: argparse.Namespace) -> None:
    random.seed(0)
    planned, head_start = messages(options), 0
    total = -(-options.rate * options.seconds // options.per_message) * options.per_message
    with Network() as network, (hub := network.host("hub")).enter():
        broker, processes = Nats(hub), {}
        if options.sqlite:
            place = ["--state-dir", hub.folder / "central"]
        else:
            postgres = PostgresServer(hub)
            postgres.kill()
            postgres.start("-c", "fsync=on")
            place, processes["PostgreSQL"] = ["--database", postgres.url()], postgres.process.pid
        collector = Collector(hub, "--broker", broker.url, *place)
        processes |= {"collector": collector.process.pid, "broker": broker.process.pid}
        before = {name: cpu_seconds(pid) for name, pid in processes.items()}

        if options.mode == "backlog":
            collector.stop()
            asyncio.run(send(broker.url, planned, options.sensors, options.seconds / 4))
            collector.start()
            processes["collector"] = collector.process.pid
            collector.wait(lambda: collector.metric("collector_up", "database"), "the collector")
            before["collector"], began = cpu_seconds(collector.process.pid), time.monotonic()
            head_start = collector.metric("collector_updates_total")
        else:
            began = asyncio.run(send(broker.url, planned, options.sensors, options.seconds))
        while (collector.metric("collector_updates_total") or 0) < total:
            assert time.monotonic() - began < PATIENCE_SECONDS, collector.log
            time.sleep(0.2)
        took = time.monotonic() - began
        used = {name: cpu_seconds(pid) - before[name] for name, pid in processes.items()}
        memory = collector.metric("process_resident_memory_bytes")

        opened = open_central_log(StateDirectory(place[1])) if options.sqlite else open_fleet_log(place[1])
        with opened as log:
            rows, sensors = log.database.execute(
                "SELECT COUNT(*), COUNT(DISTINCT sensor) FROM incidents WHERE sensor <> 'fleet'"
            )[0]
            size_query = "SELECT pg_total_relation_size('incidents')"
            size = log.database.used_bytes() if options.sqlite else log.database.execute(size_query)[0][0]
    assert rows == total, f"{rows} of {total} incidents were stored"
    print(f"{rows:,} incidents from {sensors:,} sensors in {len(planned):,} messages: {took:.1f} s")
    if options.mode == "live":
        print(f"offered {options.rate:,} a second; the last was stored {took - options.seconds:.1f} s late")
    print(f"{(rows - head_start) / took:,.0f} incidents a second")
    print(
        "CPU microseconds for each:",
        ", ".join(f"{name} {1e6 * cpu / rows:.0f}" for name, cpu in used.items()),
    )
    reports = len(planned) - total // options.per_message
    spent = ", ".join(f"{name} {cpu:.1f}" for name, cpu in used.items())
    print(f"with {reports:,} heartbeats and {reports * options.sightings:,} sightings; CPU seconds: {spent}")
    print(f"collector {memory / 1e6:.0f} MB; log {size / rows:,.0f} bytes an incident")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", nargs="?", choices=("backlog", "live"), default="backlog")
    parser.add_argument("--sensors", type=int, default=1000)
    parser.add_argument("--rate", type=int, default=5000, help="incidents a second")
    parser.add_argument("--seconds", type=int, default=20)
    parser.add_argument("--per-message", type=int, default=1, help="1 is the worst case")
    parser.add_argument("--sightings", type=int, default=2, help="with each heartbeat")
    parser.add_argument("--sqlite", action="store_true")
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    measure(parser.parse_args())


if __name__ == "__main__":
    main()
