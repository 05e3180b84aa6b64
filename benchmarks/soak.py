"""Runs the daemon under mixed traffic between test hosts, and checks that it stays level and exact.

sudo .venv/bin/python -m benchmarks.soak [--minutes 30]
"""

import argparse
import json
import os
import random
import re
import socket
import sys
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from lab import servers
from lab.network import Host, Network
from tests.daemon.running import Daemon, meta, nmap

ROUND_SECONDS = 10
STRANGERS = "198.19.0.0/16"
MEMORY_TOLERANCE = 1.02


class Usage(NamedTuple):
    resident_megabytes: float
    open_files: int
    threads: int
    cpu_seconds: float


def usage(pid: int) -> Usage:
    process = Path("/proc", str(pid))
    status = dict(line.split(":\t", 1) for line in (process / "status").read_text().splitlines())
    user, system = (process / "stat").read_text().rpartition(")")[2].split()[11:13]
    return Usage(
        int(status["VmRSS"].split()[0]) / 1024,
        len(list((process / "fd").iterdir())),
        int(status["Threads"]),
        (int(user) + int(system)) / os.sysconf("SC_CLK_TCK"),
    )


def packets_on_link(host: Host) -> int:
    """By the kernel's own count."""
    counts = json.loads(host.run("ip", "-json", "-stats", "link", "show", host.interface).stdout)[0][
        "stats64"
    ]
    return int(counts["rx"]["packets"] + counts["tx"]["packets"])


def ordinary_round(client: Host, server: Host, chance: random.Random) -> None:
    """Page loads over IPv4 and IPv6, and look-ups from ever new addresses."""
    pages = chance.choices(list(servers.PAGES), k=10)
    for address in (server.ipv4, f"[{server.ipv6}]"):
        client.run("curl", "-sf", "-H", "Connection: close", *(f"http://{address}/{page}" for page in pages))
    query = b"\0\0\1\0\0\1\0\0\0\0\0\0\1a\4test\0\0\1\0\1"
    with client.enter():
        for _ in range(200):
            with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as asker:
                asker.settimeout(10)
                asker.bind((f"198.19.{chance.randrange(256)}.{chance.randrange(1, 255)}", 0))
                asker.sendto(query, (server.ipv4, 53))
                asker.recv(512)


def flood(attacker: Host, target: Host, *kind: object) -> None:
    attacker.run("hping3", "-n", "-q", *kind, "-i", "u100", "-c", 20_000, target.ipv4, check=False)


def soak(minutes: float) -> bool:
    chance, samples = random.Random(0), []
    with Network() as network:
        sensor, client, scanner, flooder = map(network.host, ("sensor", "client", "scanner", "flooder"))
        second_flooder = network.host("udp")
        client.own(STRANGERS)
        servers.nginx(sensor)
        servers.dnsmasq(sensor)
        # With the link dead at both ends of the run, the kernel and the daemon count the same packets.
        network.switch.ip(f"link set {sensor.port} down")
        daemon = Daemon(sensor, "-i", sensor.interface)
        before, at_start = packets_on_link(sensor), usage(daemon.process.pid)
        network.switch.ip(f"link set {sensor.port} up")
        daemon.wait_for("is up again")
        events = {
            1: lambda: nmap(scanner, sensor),
            3: lambda: flood(flooder, sensor, "-S", "-p", 80),
            7: lambda: flood(second_flooder, sensor, "--udp", "-p", 4000),
            10: daemon.reload,
        }
        began = time.monotonic()
        for number in range(int(minutes * 60 / ROUND_SECONDS)):
            ordinary_round(client, sensor, chance)
            events.get(number % 12, lambda: None)()
            daemon.metric("packets_total")
            time.sleep(max(began + (number + 1) * ROUND_SECONDS - time.monotonic(), 1))
            samples.append(usage(daemon.process.pid))
        elapsed = time.monotonic() - began
        network.switch.ip(f"link set {sensor.port} down")
        daemon.stop()
        sent = packets_on_link(sensor) - before
        processed, dropped = map(int, re.findall(r"stopped: (\d+) packets, (\d+) dropped", daemon.log)[0])
        opened = Counter(meta(alert, "kind") for alert in daemon.alerts() if meta(alert, "state") == "open")

    third = len(samples) // 3
    parts = samples[:third], samples[third : 2 * third], samples[2 * third :]
    first, middle, last = (Usage(*map(max, zip(*part, strict=True))) for part in parts)
    for name, peak in (("first", first), ("middle", middle), ("last", last)):
        print(
            f"{name} third: at most {peak[0]:.1f} MiB, {peak.open_files} open files, {peak.threads} threads"
        )
    print(f"{elapsed / 60:.1f} minutes, {(last.cpu_seconds - at_start.cpu_seconds) / elapsed:.2%} of a core")
    print(f"sent {sent:,}, processed {processed:,}, dropped {dropped:,}; incidents {dict(opened)}")
    return (
        sent == processed + dropped
        and last.resident_megabytes <= middle.resident_megabytes * MEMORY_TOLERANCE
        and last.open_files <= middle.open_files
        and last.threads <= middle.threads
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    passed = soak(max(parser.parse_args().minutes, 0.5))
    print("level and exact" if passed else "FAILED")
    sys.exit(not passed)
