"""Times `alerts list`, `status` and `report` on a large central log while a recorder writes to it.

python benchmarks/triage.py DIRECTORY [INCIDENTS]
"""

import random
import resource
import subprocess
import sys
import threading
import time
from pathlib import Path

from cloudidsd.incidents.findings import Findings
from cloudidsd.incidents.incident import Change, Direction, Incident, Priority, State, Update
from cloudidsd.recording.recorder import Recorder
from cloudidsd.sinks.settings import AlertSettings, JournalSettings
from cloudidsd.storage.incidents import open_central_log
from cloudidsd.storage.layout import StateDirectory
from cloudidsd.units import DAY, SECOND

SPAN = 30 * DAY
WRITES_A_SECOND = 200
BATCH = 10_000
KINDS = {
    ("port_scan", Priority.LOW, "1,000 ports tried in 4 s, 99% refused"): 700,
    ("brute_force", Priority.LOW, "240 short SSH sessions of nearly equal size in 9 min"): 290,
    ("host_sweep", Priority.MEDIUM, "254 hosts tried on port 22 in 3 s, 97% silent"): 8,
    ("syn_flood", Priority.HIGH, "52,000 connections in 1 s, none completed"): 2,
}
SEARCHES = (
    "",
    "--since 12h --priority high",
    "--until 29d",
    "--kind syn_flood --json --limit 1000",
    "--address 198.18.7.7",
    "--address 203.0.113.1",  # these three match nothing, so they pass over every incident
    "--kind slow_http",
    "--sensor nowhere --priority medium --address 198.18.0.0/15",
)
OVERVIEWS = ("status", "report --since 1d -o -", "report -o -")


def made_up(rng: random.Random, at: int) -> Incident:
    [(kind, priority, why)] = rng.choices(list(KINDS), list(KINDS.values()))
    end = at + rng.randrange(60 * SECOND)
    return Incident(
        id=f"{rng.getrandbits(64):016x}", state=State.CLOSED, kind=kind, priority=priority,
        direction=Direction.INBOUND, attacker=f"198.18.{rng.randrange(256)}.{rng.randrange(256)}",
        target=f"192.0.2.{rng.randrange(1, 12)}", attacker_port=40_000, target_port=22, protocol=6,
        first_seen=at, last_seen=end, opened_at=at + SECOND // 2, updated_at=end, connections=1000,
        packets=2000, attackers=1, targets=1, ports=1000 if kind == "port_scan" else 1, confidence=0.98,
        explanation=why, drivers={"count": 511, "rerror_rate": 0.99, "diff_srv_rate": 1}, bundle="default",
    )  # fmt: skip


def fill(state: StateDirectory, count: int) -> None:
    rng, start = random.Random(0), time.time_ns() - SPAN
    Recorder(state.path).close()
    with open_central_log(state, write=True) as log:
        for first in range(0, count, BATCH):
            numbers = range(first, min(first + BATCH, count))
            log.store(("web1", made_up(rng, start + SPAN * number // count)) for number in numbers)


def keep_writing(recorder: Recorder, stop: threading.Event) -> None:
    rng = random.Random()
    while not stop.wait(0.1):
        updates = [Update(Change.CLOSED, made_up(rng, time.time_ns())) for _ in range(WRITES_A_SECOND // 10)]
        recorder.record(Findings(updates, []))


def children_cpu() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def main(directory: str, count: str = "1000000") -> None:
    state = StateDirectory(Path(directory))
    if not state.central_log.exists():
        fill(state, int(count))
    quiet = AlertSettings(sinks={"journal": JournalSettings(enabled=False)})
    program = Path(sys.executable).with_name("cloudidsd")
    with Recorder(state.path, alerts=quiet, live=True) as recorder:
        stop = threading.Event()
        writer = threading.Thread(target=keep_writing, args=(recorder, stop), daemon=True)
        writer.start()
        for words in (*(f"alerts list {search}" for search in SEARCHES), *OVERVIEWS):
            started, cpu = time.monotonic(), children_cpu()
            done = subprocess.run([program, *words.split(), "--state-dir", directory], capture_output=True)
            assert not done.stderr or not done.returncode, done.stderr  # `status` finds no daemon
            seconds, cpu = time.monotonic() - started, children_cpu() - cpu
            print(f"{seconds:5.2f} s ({cpu:.2f} s CPU)  {words}")
        stop.set()
        writer.join()
    with open_central_log(state) as log:
        [[stored]] = log.database.execute("SELECT COUNT(*) FROM incidents")
    print(f"{stored:,} incidents in {state.central_log.stat().st_size >> 20} MB")
    print(f"{recorder.writer.eve_lines:,} were written meanwhile")


if __name__ == "__main__":
    main(*sys.argv[1:])
