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
from dataclasses import dataclass, field, replace
from pathlib import Path

from benchmarks.loads import DNS, FLOOD, HTTP, MANY_ATTACKS, MILLION, SCAN, WEB, Load, for_a_wire
from benchmarks.measure import (
    CLOUDIDSD,
    KIBIBYTE,
    LIVE_MEMORY_TARGET,
    MEMORY_TARGET,
    Bench,
    BenchmarkError,
    bring_into_memory,
    measure,
    require,
    say,
)
from benchmarks.page import against, megabytes, table
from benchmarks.traffic import SERVERS, TEST_CLIENTS
from lab.network import PATIENCE, Host, Network, wait_until

_METRICS = ("127.0.0.1", 9464)
_HELP_TARGET, _WARM_TARGET, _FIRST_TARGET = 0.2, 1.0, 30.0
_SCRAPES = 20
_SETTLING = 0.5
_TOP_SPEED = -1
_UNWATCHED = 4


@dataclass(frozen=True)
class Phase:
    title: str
    loads: tuple[Load, ...]
    rate: int
    seconds: int
    """For each load."""
    cpu_target: float = 1.0
    memory_target: int = LIVE_MEMORY_TARGET
    environment: Mapping[str, str] = field(default_factory=dict)


_WEB, _HTTP = for_a_wire(WEB, 500_000), for_a_wire(HTTP, 500_000)
_FLOOD, _DNS, _SCAN, _MILLION = (for_a_wire(load, 2_000_000) for load in (FLOOD, DNS, SCAN, MILLION))
_EVERYTHING = (_HTTP, _DNS, _SCAN, _MILLION, for_a_wire(MANY_ATTACKS, 200_000), _FLOOD)
_IN_TURN = Phase("Six loads in turn", _EVERYTHING, 100_000, 6, memory_target=MEMORY_TARGET)
_PHASES = (
    Phase("Idle", (), 0, 10, cpu_target=0.01),
    *(Phase(load.title, (load,), 20_000, 10, cpu_target=0.05) for load in (_WEB, _FLOOD)),
    Phase("SYN flood, top speed", (_FLOOD,), _TOP_SPEED, 60),
    *(Phase(f"{load.title}, top speed", (load,), _TOP_SPEED, 8) for load in (_WEB, _HTTP, _DNS, _SCAN)),
    Phase("Open connections, top speed", (_MILLION,), _TOP_SPEED, 8),
    _IN_TURN,
    # No traffic fills every table at once. This makes glibc write to all the memory that it gives out.
    replace(_IN_TURN, title="The same, with every table resident", environment={"MALLOC_PERTURB_": "1"}),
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
            is_at_top = phase.rate == _TOP_SPEED
            unwatched = _send(bench, replace(phase, seconds=_UNWATCHED), sender) if is_at_top else None
            with running(bench, sensor, phase.environment) as daemon:
                rows.append(_go_through(bench, phase, daemon, sender, unwatched))
    head = ["Traffic", "Packets/s", "Dropped", "Incidents", "% of a core", "Kernel's copy, ns"]
    return table([*head, "Peak resident MB", "Scrape ms"], rows)


def _send(bench: Bench, phase: Phase, sender: Host) -> tuple[int, float]:
    """Returns how many packets, and in how many seconds."""
    seconds, sent, took = max(round(phase.seconds * min(bench.scale, 1)), 2), 0, 0.0
    speed = ["--topspeed", "--preload-pcap"] if phase.rate == _TOP_SPEED else [f"--pps={phase.rate}"]
    for load in phase.loads:
        bring_into_memory(path := bench.library.capture(load).path)
        limits = (f"--duration={seconds}", "--loop=1000")
        said = sender.run("tcpreplay", "-i", sender.interface, *speed, *limits, path).stdout
        if not (summary := re.search(r"Actual: (\d+) packets .* in ([\d.]+) seconds", said)):
            raise BenchmarkError(f"tcpreplay said: {said}")
        sent, took = sent + int(summary[1]), took + float(summary[2])
    if not phase.loads:
        time.sleep(took := seconds)
    return sent, took


def _go_through(
    bench: Bench, phase: Phase, daemon: Daemon, sender: Host, unwatched: tuple[int, float] | None
) -> list[str]:
    for load in phase.loads:
        bench.library.capture(load)
    time.sleep(_SETTLING)
    cpu = daemon.cpu()
    sent, took = _send(bench, phase, sender)
    share = (daemon.cpu() - cpu) / took
    time.sleep(_SETTLING)
    wait_until(
        lambda: daemon.total("packets") + daemon.total("packets_dropped") >= sent,
        f"{phase.title}: all {sent:,} packets to be seen or counted as dropped",
    )
    dropped, incidents = map(daemon.total, ("packets_dropped", "incidents"))
    if phase.loads == (_FLOOD,) and incidents != 1:
        raise BenchmarkError(f"{phase.title}: {incidents} incidents is the wrong number")
    # The kernel copies into the ring on the sender's time, and so slows it.
    copy = f"{(took / sent - unwatched[1] / unwatched[0]) * 1e9:.0f}" if unwatched else ""
    scrape = statistics.median(_seconds_to_scrape(daemon) for _ in range(_SCRAPES))
    resident = daemon.peak_resident()
    return [
        *(phase.title, f"{sent / took:,.0f}", against(f"{dropped:,}", not dropped)),
        *(str(incidents), against(f"{share * 100:.1f}", share < phase.cpu_target), copy),
        *(against(megabytes(resident), resident <= phase.memory_target), f"{scrape * 1000:.1f}"),
    ]


def _seconds_to_scrape(daemon: Daemon) -> float:
    began = time.perf_counter()
    daemon.scrape()
    return time.perf_counter() - began
