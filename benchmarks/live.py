"""The daemon on a test host: its start, and its cost while another test host sends to it."""

import http.client
import os
import re
import socket
import statistics
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.loads import LIVE_FLOOD, LIVE_WEB, Load
from benchmarks.measure import (
    CLOUDIDSD,
    KIBIBYTE,
    MEMORY_TARGET,
    Bench,
    BenchmarkError,
    measure,
    require,
    say,
)
from benchmarks.page import against, megabytes, table
from benchmarks.traffic import SERVERS, TEST_CLIENTS
from lab.network import PATIENCE, Host, Network

_METRICS = ("127.0.0.1", 9464)
_HELP_TARGET, _WARM_TARGET, _FIRST_TARGET = 0.2, 1.0, 30.0
_SCRAPES = 20
_SETTLING = 0.5
_TOP_SPEED = -1


@dataclass(frozen=True)
class Phase:
    title: str
    load: Load | None
    rate: int
    seconds: int
    cpu_target: float = 1.0


_PHASES = (
    Phase("Idle", None, 0, 10, cpu_target=0.01),
    Phase("Web", LIVE_WEB, 20_000, 15, cpu_target=0.05),
    Phase("SYN flood", LIVE_FLOOD, 20_000, 15, cpu_target=0.05),
    Phase("SYN flood, top speed", LIVE_FLOOD, _TOP_SPEED, 60),
)


class Daemon:
    def __init__(self, host: Host, process: subprocess.Popen[bytes], log: Path, start_up: float) -> None:
        self._host, self.log, self.start_up = host, log, start_up
        self._folder = Path("/proc", str(process.pid))

    def cpu(self) -> float:
        threads = self._folder.glob("task/*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9

    def peak_resident(self) -> int:
        return int((self._folder / "status").read_text().partition("VmHWM:")[2].split()[0]) * KIBIBYTE

    def scrape(self) -> str:
        with self._host.enter(), closing(http.client.HTTPConnection(*_METRICS, timeout=PATIENCE)) as server:
            server.request("GET", "/metrics")
            return server.getresponse().read().decode()

    def total(self, counter: str) -> int:
        values = re.findall(rf"^cloudidsd_{counter}_total(?:{{.*}})? (\S+)", self.scrape(), re.MULTILINE)
        return int(sum(map(float, values)))


@contextmanager
def running(bench: Bench, host: Host, environment: Mapping[str, str] = {}) -> Iterator[Daemon]:
    """With default settings. It counts as started when it tells systemd so, which is once it captures."""
    folder = bench.new_folder()
    (folder / "config.toml").touch()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd, (folder / "log").open("wb") as log:
        systemd.bind(str(host.folder / folder.name))
        options = ("-i", host.interface, "--config", folder / "config.toml", "--state-dir", folder / "state")
        variables = {**os.environ, **environment, "NOTIFY_SOCKET": systemd.getsockname()}
        began = time.perf_counter()
        process = host.spawn(CLOUDIDSD, "run", *options, env=variables, stderr=log)
        _await_ready(systemd, process, folder / "log")
    try:
        yield Daemon(host, process, folder / "log", time.perf_counter() - began)
    finally:
        process.terminate()
        process.wait(PATIENCE)


def _await_ready(systemd: socket.socket, process: subprocess.Popen[bytes], log: Path) -> None:
    systemd.settimeout(1)
    while process.poll() is None:
        try:
            if b"READY=1" in systemd.recv(4096):
                return
        except TimeoutError:
            continue
    raise BenchmarkError(f"the daemon did not start: {log.read_text().strip()}")


def start(bench: Bench) -> str:
    require("ip", root=True)
    cache = {"NUMBA_CACHE_DIR": str(bench.new_folder())}
    starts = []
    with Network() as network:
        host = network.host("sensor")
        for _ in range(1 + bench.runs):
            with running(bench, host, cache) as daemon:
                starts.append((daemon.start_up, daemon.cpu(), daemon.peak_resident()))
            if ("compiling" in daemon.log.read_text()) != (len(starts) == 1):
                raise BenchmarkError("the first start must say that it compiles, and no other may")
    shown = bench.median(lambda: measure(CLOUDIDSD, "--help"))
    warm = tuple(map(statistics.median, zip(*starts[1:], strict=True)))
    figures = {
        "`--help`": (_HELP_TARGET, shown.wall, shown.cpu, shown.resident),
        "`run`, until it captures": (_WARM_TARGET, *warm),
        "`run`, the first time": (_FIRST_TARGET, *starts[0]),
    }
    rows = [
        [name, against(f"{wall:.2f}", wall <= target), f"{cpu:.2f}", megabytes(resident)]
        for name, (target, wall, cpu, resident) in figures.items()
    ]
    return table(["Start", "Seconds", "CPU seconds", "Peak resident MB"], rows)


def watch(bench: Bench) -> str:
    require("ip", "nft", "tcpreplay", root=True)
    rows = []
    with Network() as network:
        sensor, sender = network.host("sensor"), network.host("sender")
        sensor.own(str(SERVERS))
        sender.own(str(TEST_CLIENTS))
        sensor.firewall(f"iifname {sensor.interface} drop", hook="prerouting")  # a load has both sides
        with running(bench, sensor):
            pass  # it may have to compile
        for phase in _PHASES:
            say(f"  {phase.title}")
            with running(bench, sensor) as daemon:
                rows.append(_go_through(bench, phase, daemon, sender))
    head = ["Traffic", "Seconds", "Packets/s", "Dropped", "Incidents", "% of a core", "Peak resident MB"]
    return table([*head, "Scrape ms"], rows)


def _go_through(bench: Bench, phase: Phase, daemon: Daemon, sender: Host) -> list[str]:
    seconds, sent = max(round(phase.seconds * min(bench.scale, 1)), 2), 0
    time.sleep(_SETTLING)
    if phase.load:
        path = bench.library.capture(phase.load).path
        speed = ["--topspeed", "--preload-pcap"] if phase.rate == _TOP_SPEED else [f"--pps={phase.rate}"]
        limits = (f"--duration={seconds}", "--loop=1000")
        cpu = daemon.cpu()
        said = sender.run("tcpreplay", "-i", sender.interface, *speed, *limits, path).stdout
        if not (summary := re.search(r"Actual: (\d+) packets .* in ([\d.]+) seconds", said)):
            raise BenchmarkError(f"tcpreplay said: {said}")
        sent, took = int(summary[1]), float(summary[2])
    else:
        cpu, took = daemon.cpu(), seconds
        time.sleep(seconds)
    share = (daemon.cpu() - cpu) / took
    time.sleep(_SETTLING)
    seen, dropped, incidents = map(daemon.total, ("packets", "packets_dropped", "incidents"))
    if seen + dropped < sent:
        raise BenchmarkError(
            f"{phase.title}: of {sent:,} packets, {seen:,} were seen and {dropped:,} dropped"
        )
    if incidents != len(phase.load.attacks if phase.load else ()):
        raise BenchmarkError(f"{phase.title}: {incidents} incidents is the wrong number")
    scrape = statistics.median(_seconds_to_scrape(daemon) for _ in range(_SCRAPES))
    resident = daemon.peak_resident()
    return [
        *(phase.title, f"{took:.0f}", f"{sent / took:,.0f}", against(f"{dropped:,}", not dropped)),
        *(str(incidents), against(f"{share * 100:.1f}", share < phase.cpu_target)),
        *(against(megabytes(resident), resident <= MEMORY_TARGET), f"{scrape * 1000:.1f}"),
    ]


def _seconds_to_scrape(daemon: Daemon) -> float:
    began = time.perf_counter()
    daemon.scrape()
    return time.perf_counter() - began
