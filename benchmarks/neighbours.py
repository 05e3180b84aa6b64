"""What the daemon costs the programs that it watches."""

import json
import os
import re
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.live import running
from benchmarks.measure import Bench, BenchmarkError, require, say
from benchmarks.page import against, table
from lab import servers
from lab.network import Host, Network
from lab.tap import recording

_MOST_LOST = 0.05
_ROUNDS, _SECONDS = 5, 3


def disturb(bench: Bench) -> str:
    require("ip", "nginx", "wrk", "iperf3", "tcpdump", root=True)
    with Network() as network:
        server, client = network.host("server"), network.host("client")
        servers.nginx(server)
        servers.nginx(server, 443, tls=True)
        servers.start(server, 5201, "iperf3", "--server")
        jobs: dict[str, Callable[[], float]] = {
            "nginx under wrk, HTTP, requests/s": partial(_requests, client, f"http://{server.ipv4}/small"),
            "nginx under wrk, HTTPS, requests/s": partial(_requests, client, f"https://{server.ipv4}/small"),
            "Bulk transfer, Mbit/s": partial(_megabits, client, server),
        }
        rows = []
        for title, job in jobs.items():
            say(f"  {title}")
            alone, watched, tapped, shares, dropped = [], [], [], [], 0
            for _ in range(max(round(_ROUNDS * min(bench.scale, 1)), 1)):
                with recording(server, Path(os.devnull), server.interface):
                    tapped.append(job())
                alone.append(job())
                with running(bench, server) as daemon:
                    cpu = daemon.cpu()
                    watched.append(job())
                    shares.append((daemon.cpu() - cpu) / _SECONDS)
                    dropped += daemon.total("packets_dropped")
            losses, to_tcpdump = _losses(alone, watched), statistics.median(_losses(alone, tapped))
            lost = statistics.median(losses)
            rows.append(
                [
                    *(title, *(f"{statistics.median(rates):,.0f}" for rates in (alone, watched))),
                    *(against(f"{lost:.1%}", lost <= _MOST_LOST), f"{min(losses):.0%} to {max(losses):.0%}"),
                    *(f"{statistics.median(shares) * 100:.1f}", against(f"{dropped:,}", not dropped)),
                    f"{to_tcpdump:.1%}",
                ]
            )
    head = ["Work", "Alone", "Watched", "Lost", "Range", "Daemon, % of a core", "Dropped", "Lost to tcpdump"]
    return table(head, rows)


def _losses(alone: list[float], watched: list[float]) -> list[float]:
    return [1 - after / before for before, after in zip(alone, watched, strict=True)]


def _requests(client: Host, url: str) -> float:
    said = client.run("wrk", "--threads=1", "--connections=32", f"--duration={_SECONDS}", url).stdout
    if "Non-2xx" in said or not (rate := re.search(r"Requests/sec:\s*([\d.]+)", said)):
        raise BenchmarkError(f"wrk said: {said}")
    return float(rate[1])


def _megabits(client: Host, server: Host) -> float:
    said = client.run("iperf3", "--json", "--time", _SECONDS, "--client", server.ipv4).stdout
    return float(json.loads(said)["end"]["sum_received"]["bits_per_second"]) / 1e6
