"""The loads, and the files that hold them."""

import hashlib
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import frames, public, scripts, traffic
from benchmarks.frames import WHOLE, Dress, write_capture
from cloudidsd.capture.files import read_captures
from cloudidsd.jit import Array


@dataclass(frozen=True)
class Load:
    name: str
    title: str
    draw: Callable[..., Iterable[Array]]
    """Takes a random generator and a number of packets."""
    packets: int = 2_000_000
    """Roughly, since conversations are whole."""
    dress: Dress = field(default_factory=Dress)
    attacks: tuple[str, ...] | None = ()
    """The kind of each incident that a replay has to report. None where they are not known beforehand."""
    snap_length: int = WHOLE
    pcapng: bool = False


WEB = Load("web", "Web, HTTPS", traffic.web)
HTTP = Load("http", "Web, plain HTTP", partial(traffic.web, secure=False))
FLOOD = Load("flood", "SYN flood", traffic.syn_flood, dress=Dress(tcp_options=False), attacks=("syn_flood",))
DNS = Load("dns", "DNS", traffic.dns)
SCAN = Load("scan", "Wide scan", traffic.scan, attacks=("port_scan",))
MILLION = Load("million", "A million open connections", traffic.subscribers, 6_000_000)
COMPARED = (
    WEB,
    HTTP,
    FLOOD,
    DNS,
    SCAN,
    Load("ipv6", "HTTPS over IPv6", traffic.web, dress=Dress(ipv6=True)),
    Load("vxlan", "HTTPS in VXLAN", traffic.web, dress=Dress(vxlan=True)),
    Load("gateway", "A busy gateway", traffic.gateway),
    Load("noise", "A week of noise", traffic.noise, attacks=None),
    MILLION,
)
ONE_CONNECTION = replace(WEB, name="one", packets=20)
MANY_ATTACKS = Load("attacks", "Many scans", traffic.many_attacks, 50_000, attacks=None)


def for_a_wire(load: Load, packets: int) -> Load:
    """The same from the addresses of a test host."""
    draw = partial(load.draw, clients=traffic.TEST_CLIENTS)
    return replace(load, name=f"live-{load.name}", draw=draw, packets=packets)


@dataclass(frozen=True)
class Capture:
    title: str
    path: Path
    packets: int
    attacks: tuple[str, ...] | None


class Library:
    """Makes each file once. An edit to the code that makes them throws the old ones away."""

    def __init__(self, cache: Path, seed: int, scale: float) -> None:
        makers = (frames, public, scripts, traffic)
        sources = b"".join(Path(str(each.__file__)).read_bytes() for each in makers)
        self._folder = cache / f"loads-{hashlib.sha256(sources).hexdigest()[:8]}"
        for outdated in set(cache.glob("loads-????????")) - {self._folder}:
            shutil.rmtree(outdated)
        self._folder.mkdir(parents=True, exist_ok=True)
        self._seed, self._scale = seed, scale

    def file(self, name: str, write: Callable[[Path], object]) -> Path:
        path = self._folder / name
        if not path.exists():
            unfinished = path.with_name(name + ".part")
            write(unfinished)
            unfinished.rename(path)
        return path

    def capture(self, load: Load) -> Capture:
        packets = max(round(load.packets * self._scale), 1)

        def write(path: Path) -> None:
            tables = load.draw(np.random.default_rng(self._seed), packets)
            write_capture(path, tables, load.dress, snap_length=load.snap_length, pcapng=load.pcapng)

        name = f"{load.name}-{self._seed}-{packets}-{load.snap_length}.{'pcapng' if load.pcapng else 'pcap'}"
        return self._capture(load.title, name, write, load.attacks)

    def public_captures(self, folder: Path) -> Capture:
        files = sorted(folder.glob("*/*.pcap*"))
        return self._capture(
            "All public captures in turn", f"public-{len(files)}.pcap", partial(public.join, files)
        )

    def harmless_captures(self, folder: Path, copies: int = 8) -> Capture:
        files, copies = sorted(folder.glob("benign/*.pcap*")), max(round(copies * self._scale), 1)
        name = f"real-{self._seed}-{len(files)}-{copies}.pcap"
        write = partial(public.side_by_side, files, copies, self._seed)
        return self._capture("Real captures, side by side", name, write)

    def _capture(
        self, title: str, name: str, write: Callable[[Path], object], attacks: tuple[str, ...] | None = None
    ) -> Capture:
        path = self.file(name, write)
        return Capture(title, path, sum(len(one.index) for one in read_captures([path])), attacks)
