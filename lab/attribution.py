"""How often the program behind a scan is named, and what watching costs: python -m lab.attribution [RUNS]

Each scanner has ended before its incident is drawn up, and a bystander calls the same target all the while.
"""

import socket
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager

from cloudidsd.capture.coverage import cover
from cloudidsd.capture.netlink import survey
from cloudidsd.host.programs.attribution import Attribution
from lab.guests import container, control_group
from lab.network import PATIENCE, Host, Namespace, Network
from tests.findings import incident, opened

NMAP = ("nmap", "-n", "-Pn", "--max-retries=0", "--host-timeout=20s")
BOX, BOX_ID = "172.29.0.2", "ab" * 32
CALLER = """
import socket, sys, time
addresses, pause, end = sys.argv[1].split(","), float(sys.argv[2]), time.monotonic() + float(sys.argv[3])
while time.monotonic() < end:
    addresses.append(addresses.pop(0))
    with socket.socket() as client:
        client.setblocking(False)
        client.connect_ex((addresses[0], 80))
        time.sleep(pause)
"""
STEADY_SECONDS, TIMED_OUT = 60, 124


@contextmanager
def watching(sensor: Host) -> Iterator[Attribution]:
    with sensor.enter(), closing(Attribution()) as attribution:
        topology = survey()
        attribution.watcher.aim(topology, cover(topology, [sensor.interface]), True)
        yield attribution


def scan(sensor: Host, source: Namespace, target: Host, how: str) -> str:
    group = "scan.service" if source is sensor else f"docker-{BOX_ID}.scope"
    with watching(sensor) as attribution, control_group(sensor, group) as start:
        began = time.time_ns()
        start(source, *NMAP, how, target.ipv4).wait(PATIENCE)
        ends = {"attacker": sensor.ipv4, "target": target.ipv4, "ports": 1000, "answered_ports": (80,)}
        time.sleep(0.1)
        attack = incident(at=began, last_seen=time.time_ns(), kind="port_scan", **ends)
        program = attribution.annotate(opened(attack)).incident.program
    if not program:
        return "unknown"
    if program.process not in ("", "nmap") or {program.unit, program.container} - {"", group, BOX_ID[:12]}:
        return "WRONG"
    return (
        "process" if program.process else "unit or container" if program.unit or program.container else "less"
    )


def main(runs: str = "10") -> None:
    with Network() as network:
        sensor, near, far = network.host("sensor"), network.host("near"), network.host("far", delay=0.0005)
        with container(sensor, BOX) as box:
            for name, target in (("on the same bridge", near), ("1 ms away", far)):
                with target.enter(), socket.create_server(("", 80), backlog=4096):
                    bystander = sensor.spawn(sys.executable, "-c", CALLER, target.ipv4, 0.05, 600)
                    for origin, source in (("unit", sensor), ("container", box)):
                        for how in ("-sT", "-sS"):
                            outcomes = Counter(scan(sensor, source, target, how) for _ in range(int(runs)))
                            print(f"{origin}, nmap {how}, target {name}: {dict(outcomes)}", flush=True)
                    bystander.kill()
        near.own("198.19.0.0/16")
        many = ",".join(f"198.19.{n // 250}.{n % 250 + 1}" for n in range(5000))
        loads = {
            "no traffic": ("sleep", STEADY_SECONDS),
            "calls to one service": (sys.executable, "-c", CALLER, near.ipv4, 0.002, STEADY_SECONDS),
            "calls to 5,000 hosts": (sys.executable, "-c", CALLER, many, 0.002, STEADY_SECONDS),
            "a SYN flood from it": (
                "timeout",
                STEADY_SECONDS,
                "hping3",
                "-q",
                "-S",
                "-i",
                "u500",
                "-p",
                80,
                near.ipv4,
            ),
        }
        for name, command in loads.items():
            with watching(sensor) as attribution:
                done = sensor.run(*command, check=False)
                assert done.returncode in (0, TIMED_OUT), done.stderr
                cost = f"{attribution.seconds * 1000:.0f} ms of CPU in {STEADY_SECONDS} s"
                print(f"{name}: {cost}, {len(attribution.watcher.sightings)} looked up", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
