"""Checks the history of connections at full size.

python -m benchmarks.history totals DIR            against `extract`, on a capture of a million connections
python -m benchmarks.history fill DIR CONNECTIONS  stores made-up connections as the daemon would
python -m benchmarks.history ask DIR               times the commands on what is stored there
sudo .venv/bin/python -m benchmarks.history live DIR    the same beside a daemon, which is then killed
sudo .venv/bin/python -m benchmarks.history full-disk
"""

import itertools
import json
import resource
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_address, ip_network
from pathlib import Path

import numpy as np

from benchmarks.measure import CLOUDIDSD, MEGABYTE, BenchmarkError, measure
from benchmarks.soak import usage
from cloudidsd.connections.records import RECORD
from cloudidsd.decode.addresses import IPV4_MAPPED
from cloudidsd.incidents.findings import Findings
from cloudidsd.incidents.site import Site
from cloudidsd.protocols import exchanges as x
from cloudidsd.recording.recorder import Recorder
from cloudidsd.storage.history.folder import CONNECTIONS, JOURNAL, TABLES, parts, size_of
from cloudidsd.storage.settings import StorageSettings
from cloudidsd.units import MILLISECOND, SECOND
from lab.network import Host, Network
from tests.daemon.running import Daemon, nmap
from tests.recording.test_faults import fill as fill_disk
from tests.traffic import CLIENT, SERVER, START, Traffic, ip, tcp, udp

ROOMY = 4096
"""Megabytes, so that nothing is trimmed."""
_FIRST_PEER, _PEERS, _RATE, _BATCH = int(ip_address("32.0.0.0")), 2_000_000, 100, 2000
QUESTIONS = {
    "the busiest address": "history 32.0.0.0",
    "a rare address": "history 38.108.78.224",
    "an unknown address": "history 203.0.113.1",
    "a /16": "history 40.1.0.0/16",
    "a /8": "history 40.0.0.0/8",
    "a /8, as JSON": "history 40.0.0.0/8 --json",
    "a name": "history site7.example",
    "exposure": "exposure",
}

# Each step is who sends, the flags or None for UDP, whether it has payload, and the seconds since the start.
_OPENING = ((0, "S", 0, 0), (1, "SA", 0, 0.001), (0, "PA", 1, 0.02), (1, "PA", 1, 0.03))
_SHAPES = (
    ((*_OPENING, (0, "RA", 0, 0.1)), 400_000, 443),
    ((*_OPENING, (0, "PA", 1, 130), (1, "PA", 1, 130.01)), 350_000, 8883),
    (((0, None, 1, 0), (1, None, 1, 0.002)), 250_000, 123),
)


def million() -> Traffic:
    """In 100 s, a fifth of them outbound. So many stay open that the table has to evict."""
    traffic, sizes = Traffic(), range(1, 11)
    population = traffic.random.integers(_FIRST_PEER, 2 * _FIRST_PEER, 300_000)
    for (steps, total, port), size in itertools.product(_SHAPES, sizes):
        count, is_outbound = total // len(sizes), size <= 2
        peers = population[(len(population) * traffic.random.random(count) ** 2).astype(int)]
        ends, numbers = [(CLIENT, 1), (SERVER, port)], [0, 0]
        if is_outbound:
            ends = [(SERVER, 1), (CLIENT, port)]
        for side, flags, has_payload, at in steps:
            (src, src_port), (dst, dst_port) = ends[side], ends[1 - side]
            payload = has_payload * (size + 7 * side)
            segment = udp(src_port, dst_port, payload)
            if flags:
                segment = tcp(src_port, dst_port, flags, payload, seq=numbers[side], ack=numbers[1 - side])
                numbers[side] += payload + ("S" in flags)
            varied = {"src" if src == CLIENT else "dst": peers}
            varied["dst_port" if side else "src_port"] = 10_000 + (np.arange(count) + size * 5003) % 55_000
            traffic.flood(ip(src, dst, segment), count, at=at + size / 1e5, rate=count / 100, **varied)
    return traffic


def _output(*words: object) -> Iterator[str]:
    with subprocess.Popen([CLOUDIDSD, *map(str, words)], stdout=subprocess.PIPE, text=True) as process:
        yield from process.stdout or ()


def _totals(state: Path, subject: str = "0.0.0.0/0") -> Counter[tuple[object, ...]]:
    found = Counter[tuple[object, ...]]()
    for line in map(json.loads, _output("history", subject, "--json", "--state-dir", state)):
        for name in ("connections", "bytes_in", "bytes_out"):
            found[line["peer"], line["direction"], line["proto"], line["port"], name] = line[name]
    return found


def totals(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    capture, expected = million().write(folder / "million.pcap"), Counter[tuple[object, ...]]()
    for line in itertools.islice(_output("extract", "--format", "zeek", capture), 1, None):
        client, _, server, port, proto, _, _, *sizes = line.split("\t")[:9]
        peer, direction, sizes = (
            (client, "inbound", sizes) if server == SERVER else (server, "outbound", sizes[::-1])
        )
        for name, amount in zip(("connections", "bytes_in", "bytes_out"), ("1", *sizes), strict=True):
            expected[peer, direction, proto, int(port), name] += int(amount.replace("-", "0"))
    connections = sum(amount for key, amount in expected.items() if key[-1] == "connections")
    peers = len({key[0] for key in expected})
    replay = (
        CLOUDIDSD,
        "replay",
        capture,
        "--home-net",
        SERVER,
        "--stats",
        folder / "stats.json",
        "--state-dir",
    )
    for _ in range(2):  # the first may compile
        without = measure(*replay, folder / "without", "--no-history")
    evicted = json.loads((folder / "stats.json").read_text())["shed"]["connections"]
    print(f"extract: {connections:,} connections of {peers:,} peers, {evicted:,} evicted")
    for turn in ("first", "second"):
        cost, found = measure(*replay, folder / "state"), _totals(folder / "state")
        size = size_of(folder / "state/history") / connections
        wrong = sum(found[key] != expected[key] for key in found.keys() | expected.keys())
        print(
            f"{turn} replay: {wrong:,} of {len(expected):,} totals differ; {cost.cpu:.1f} CPU s against "
            f"{without.cpu:.1f} without history; {size:.1f} bytes each"
        )
        if wrong:
            raise BenchmarkError("the totals differ")


def _made_up(count: int) -> Iterator[Findings]:
    """A site with two million clients, some far busier than others. A tenth of its connections call 500
    named servers, a twentieth fail at random ports, and one in a thousand logs in."""
    chance, site = np.random.default_rng(0), Site((ip_network(SERVER),))
    rows, logins = np.zeros(_BATCH, RECORD), np.zeros(_BATCH // 1000, x.EXCHANGE)
    calls, failures = slice(_BATCH // 10), slice(-_BATCH // 20, None)
    names = np.array([b"api.site%d.example" % number for number in range(500)])
    ours = IPV4_MAPPED + int(ip_address(SERVER))
    rows["protocol"], rows["is_final"], rows["src_packets"], rows["dst_packets"] = 6, True, 9, 9
    rows["dst_port"], rows["service"], rows["dst_low"] = 443, x.TLS, ours
    rows["failed"][failures], rows["service"][failures], rows["state"][failures] = True, 0, 1
    rows["proven"] = ~rows["failed"]
    logins["kind"], logins["service"], logins["protocol"], logins["dst_port"] = x.LOGIN, x.SSH, 6, 22
    logins["outcome"], logins["dst_low"] = x.FAILED, ours
    for done in range(0, count, _BATCH):
        ranks = (_PEERS * chance.random(_BATCH) ** 3).astype(np.int64)
        rows["src_low"] = IPV4_MAPPED + _FIRST_PEER + ranks * 268 * 7919 % _FIRST_PEER
        servers = (500 * chance.random(calls.stop) ** 2).astype(np.int64)
        rows["src_low"][calls], rows["name"][calls] = ours, names[servers]
        rows["dst_low"][calls] = IPV4_MAPPED + 2 * _FIRST_PEER + servers * 1_000_003
        rows["src_port"] = chance.integers(32_768, 61_000, _BATCH)
        rows["dst_port"][failures] = chance.integers(1, 10_000, _BATCH // 20)
        rows["last"] = START + ((done + _BATCH * chance.random(_BATCH)) * SECOND / _RATE).astype(np.int64)
        rows["start"] = rows["last"] - (chance.lognormal(6, 1.5, _BATCH) * MILLISECOND).astype(np.int64)
        rows["src_bytes"], rows["dst_bytes"] = chance.lognormal([[7], [9]], [[1], [2]], (2, _BATCH))
        rows["src_bytes"][failures] = rows["dst_bytes"][failures] = 0
        logins["src_low"], logins["time"] = rows["src_low"][-len(logins) :], rows["last"][-len(logins) :]
        yield Findings([], [], [rows], logins=[logins], site=site)


def fill(state: Path, count: int) -> None:
    import pyarrow.parquet as pq

    folder, in_capture = state / "history", 0.0
    with Recorder(state, StorageSettings(history_megabytes=ROOMY), live=True) as recorder:
        began = time.process_time() - time.thread_time()
        for number, findings in enumerate(_made_up(count), 1):
            before = time.thread_time()
            recorder.record(findings)
            in_capture += time.thread_time() - before
            while number * _BATCH - recorder.historian.written > 50_000 or len(parts(folder, JOURNAL)) > 8:
                time.sleep(0.005)
    writing = time.process_time() - time.thread_time() - began
    packers = resource.getrusage(resource.RUSAGE_CHILDREN)
    costs = {"capture thread": in_capture, "journal": writing, "packing": packers.ru_utime + packers.ru_stime}
    singles = sum(pq.read_metadata(part.path).num_rows for part in parts(folder, CONNECTIONS))
    sizes = {table: sum(part.size for part in parts(folder, table)) for table in TABLES}
    print(f"{singles:,} single connections stored, {recorder.historian.dropped:,} dropped")
    print("bytes each:", ", ".join(f"{table} {size / count:.1f}" for table, size in sizes.items()))
    print("ns each:", ", ".join(f"{part} {cpu / count * SECOND:.0f}" for part, cpu in costs.items()))


def ask(state: Path, host: Host | None = None) -> None:
    """The middle one of three runs, start-up included."""
    for title, words in QUESTIONS.items():
        command = [CLOUDIDSD, *words.split(), "--state-dir", state]
        costs = [measure(*(host.command(*command) if host else command)) for _ in range(3)]
        cpu, wall = sorted(each.cpu for each in costs)[1], sorted(each.wall for each in costs)[1]
        print(f"{title:20} {cpu:.2f} CPU s, {wall:.2f} s, {costs[0].resident / MEGABYTE:.0f} MB", flush=True)


@contextmanager
def _visiting(client: Host, server: Host) -> Iterator[list[float]]:
    """200 short connections a second, for ten minutes at most. Gives the time at which each ended."""
    ended, stop = list[float](), threading.Event()
    with server.enter():
        listener = socket.create_server((server.ipv4, 8080))

    def visit() -> None:
        with client.enter():
            while not stop.wait(0.005) and len(ended) < 120_000:
                with socket.create_connection((server.ipv4, 8080)) as near, listener.accept()[0] as far:
                    near.sendall(b"hello")
                    far.sendall(far.recv(5))
                    near.recv(5)
                ended.append(time.monotonic())

    thread = threading.Thread(target=visit)
    thread.start()
    try:
        yield ended
    finally:
        stop.set()
        thread.join()
        listener.close()


def _connections(state: Path, peer: str) -> int:
    return sum(amount for key, amount in _totals(state, peer).items() if key[-2:] == (8080, "connections"))


def live(state: Path) -> None:
    with Network() as network:
        sensor, client = network.host("sensor"), network.host("client")
        (sensor.folder / "state").symlink_to(state.absolute())
        start = {"config": f"[storage]\nhistory_megabytes = {ROOMY}"}
        before, daemon = _connections(state, client.ipv4), Daemon(sensor, "-i", "eth0", **start)
        with _visiting(client, sensor) as ended:
            time.sleep(40)
            print(f"the daemon has {usage(daemon.process.pid).resident_megabytes:.1f} MiB resident")
            ask(state, sensor)
            daemon.process.send_signal(signal.SIGKILL)
            killed_at = time.monotonic()
            daemon.process.wait()
        kept = _connections(state, client.ipv4) - before
        print(
            f"kill -9: {kept:,} connections kept; the first lost ended {killed_at - ended[kept]:.1f} s before"
        )
        Daemon(sensor, "-i", "eth0", **start).stop()
        if parts(state / "history", JOURNAL) or _connections(state, client.ipv4) != before + kept:
            raise BenchmarkError("the next start did not pack just what was kept")


def full_disk() -> None:
    with Network() as network:
        sensor, client, attacker = map(network.host, ("sensor", "client", "attacker"))
        (disk := sensor.folder / "state").mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "history", disk], check=True)
        try:
            daemon = Daemon(sensor, "-i", "eth0")
            with _visiting(client, sensor) as ended:
                daemon.wait(lambda: daemon.metric("history_records_total"), "the first records")
                fill_disk(disk)
                daemon.wait_for("the history waits")
                nmap(attacker, sensor)
                daemon.wait_for("Port scan")
                print("with the disk full, a scan was found and its alert went out")
                (disk / "filler").unlink()
                daemon.wait_for("storage works again (history)")
            daemon.stop()
            print(f"the history has {_connections(disk, client.ipv4):,} of {len(ended):,} connections")
        finally:
            subprocess.run(["umount", "--lazy", disk], check=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["fill", folder, count]:
            fill(Path(folder), int(count))
        case ["totals" | "ask" | "live" as check, folder]:
            {"totals": totals, "ask": ask, "live": live}[check](Path(folder))
        case ["full-disk"]:
            full_disk()
        case _:
            sys.exit(__doc__)
