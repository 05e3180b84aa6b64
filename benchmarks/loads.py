"""The loads, and the files that hold them."""

import hashlib
import shutil
import struct
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import frames, traffic
from benchmarks.frames import MICROSECONDS, START, WHOLE, Dress, file_header, write_capture
from cloudidsd.capture.files import read_captures
from cloudidsd.decode.links import LINK_ETHERNET
from cloudidsd.jit import Array
from cloudidsd.units import MINUTE

_PCAP_RECORD = struct.Struct("<4I")


@dataclass(frozen=True)
class Load:
    name: str
    title: str
    draw: Callable[[np.random.Generator, int], Iterable[Array]]
    packets: int = 2_000_000
    dress: Dress = field(default_factory=Dress)
    attacks: tuple[str, ...] = ()
    """The kind of each incident that a replay has to report."""
    unit: int = 20
    """The number of packets is a multiple of this, so that dialogues are whole."""
    snap_length: int = WHOLE
    pcapng: bool = False


WEB = Load("web", "Web", traffic.web)
FLOOD = Load("flood", "SYN flood", traffic.syn_flood, dress=Dress(tcp_options=False), attacks=("syn_flood",))
DNS = Load("dns", "DNS", traffic.dns, dress=Dress(dns=True))
COMPARED = (
    WEB,
    FLOOD,
    DNS,
    Load("scan", "Wide scan", traffic.scan, attacks=("port_scan",)),
    Load("ipv6", "Web over IPv6", traffic.web, dress=Dress(ipv6=True)),
    Load("vxlan", "Web in VXLAN", traffic.web, dress=Dress(vxlan=True)),
    Load("million", "A million open connections", traffic.subscribers, 6_000_000, unit=6),
)
ONE_CONNECTION = replace(WEB, name="one", packets=20)
MANY_ATTACKS = Load("attacks", "Many scans", traffic.many_attacks, 50_000)
LIVE_WEB = replace(WEB, name="live-web", draw=partial(traffic.web, clients=traffic.TEST_CLIENTS))
LIVE_FLOOD = replace(FLOOD, name="live-flood", draw=partial(traffic.syn_flood, clients=traffic.TEST_CLIENTS))


@dataclass(frozen=True)
class Capture:
    title: str
    path: Path
    packets: int
    attacks: tuple[str, ...] | None
    """None where they are not known beforehand."""


class Library:
    """Makes each file once. An edit to the code that makes them throws the old ones away."""

    def __init__(self, cache: Path, seed: int, scale: float) -> None:
        sources = b"".join(Path(name).read_bytes() for name in (frames.__file__, traffic.__file__, __file__))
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
        packets = max(round(load.packets * self._scale / load.unit), 1) * load.unit

        def write(path: Path) -> None:
            tables = load.draw(np.random.default_rng(self._seed), packets)
            write_capture(path, tables, load.dress, snap_length=load.snap_length, pcapng=load.pcapng)

        name = f"{load.name}-{self._seed}-{packets}-{load.snap_length}.{'pcapng' if load.pcapng else 'pcap'}"
        return Capture(load.title, self.file(name, write), packets, load.attacks)

    def public_captures(self, folder: Path) -> Capture:
        files = sorted(folder.glob("*/*.pcap*"))
        path = self.file(f"public-{len(files)}.pcap", partial(_join, files))
        return Capture("Public captures", path, sum(len(one.index) for one in read_captures([path])), None)


def _join(files: Iterable[Path], path: Path) -> None:
    """Their Ethernet frames, since a pcap file has one link type. The files are a minute apart."""
    clock = START * MICROSECONDS * 1000
    with path.open("wb") as joined:
        joined.write(file_header(1 << 18))
        for file in files:
            shift = None
            for batch in read_captures([file]):
                for time, offset, captured, length, link_type in batch.index.tolist():
                    if link_type == LINK_ETHERNET:
                        shift = clock + MINUTE - time if shift is None else shift
                        clock = max(clock, time + shift)
                        joined.write(
                            _PCAP_RECORD.pack(*divmod(clock // 1000, MICROSECONDS), captured, length)
                        )
                        joined.write(batch.data[offset : offset + captured].data)
