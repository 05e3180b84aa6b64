"""Recordings with more than one attack in them."""

import time
from collections.abc import Callable
from functools import partial

from lab import derive, forge, servers
from lab.catalog import attack
from lab.clients import connect, evenly, knock, swarm
from lab.derive import Packets
from lab.labels import Attack
from lab.network import Host
from lab.scenarios import floods, guessing, scans
from lab.scenarios.logins import chatter, ssh_with_key
from lab.scenarios.sweeps import WANTED_PORTS
from lab.scenarios.web import website
from lab.stage import Stage, require, together

DAY = 86_400
# Where a day's strangers seem to come from. These addresses exist only in the file.
SCANNERS, GUESSERS, INTRUDER, STAFF = "32.0.0.0/4", "48.0.0.0/5", "56.0.0.0/5", "64.0.0.0/3"


@attack("syn", "udp", outbound=False)
def scan_during_flood(stage: Stage, variant: str) -> None:
    flood, scanner = floods.plan(stage, many=True, slowest=1000, fastest=8000), stage.peer()
    flood.count, count = int(8 * flood.rate), stage.count(100, 1000)
    website(stage.watched)

    def make(_: int) -> bytes:
        source, ports = flood.source(), (flood.any_port(), 80)
        if variant == "udp":
            return forge.udp(source, flood.target, ports, bytes(512))
        return forge.tcp(stage.random, source, flood.target, ports, forge.SYN)

    def scan() -> None:
        time.sleep(2)
        scans.nmap(stage, scanner, "-Pn", "--top-ports", count, "--min-rate", count // 3, flood.target)

    together(partial(flood.send, make), scan)
    flood.label(f"{variant}_flood", "udp" if variant == "udp" else "tcp", 80, "lab")
    scans.label(stage, stage.at(scanner), flood.target, "tcp", count)


@attack("quiet", "intruder", outbound=False, mixable=False, sets=("test",), most_takes=1)
def bastion_day(stage: Stage, variant: str) -> None:
    """Each kind of visitor is recorded once, and then copied over a day under other addresses."""
    stage.version = 4
    target = stage.watched.ipv4
    servers.sshd(stage.watched, failure_delay=True)
    staff_login = [*ssh_with_key(stage, stage.watched, 22), "-tt", target]
    stage.watched.firewall("tcp dport 1024-65535 drop")

    def guess(tool: str, tries: int, host: Host) -> None:
        words = guessing.wrong_passwords(stage, tries)
        made = guessing.crack(stage, host, tool, "ssh", target, 22, words, 1 + tries // 10)
        require(made >= 0.7 * tries, f"{tool} made only {made} of {tries} tries")

    def break_in(host: Host) -> None:
        guess("medusa", 40, host)
        guessing.move_in(stage, host, target, 22, large=True)

    def probe(port: int, host: Host) -> None:
        syn = forge.tcp(stage.random, host.ipv4, target, (stage.count(30_000, 60_000), port), forge.SYN)
        forge.send(host, lambda _: syn, 1, 1)

    async def read_banner() -> None:
        async with connect(target, 22) as (reader, _):
            await reader.readline()

    # What a visitor does, where its copies come from, and how many there are.
    visitors: list[tuple[Callable[[Host], object], str, int]] = [
        *((partial(probe, port), SCANNERS, 600) for port in WANTED_PORTS),
        (lambda host: swarm(host, read_banner, [0]), SCANNERS, 300),
        (lambda host: swarm(host, lambda: knock(target, 23, 4), evenly(1, 3)), SCANNERS, 300),
        (lambda host: scans.nmap(stage, host, "-Pn", "-T4", "--top-ports", 100, target), SCANNERS, 25),
        (lambda host: scans.masscan(stage, host, stage.watched, "1-2000", 400, target), SCANNERS, 5),
        (partial(guess, "medusa", 1), GUESSERS, 300),
        (partial(guess, "hydra", 5), GUESSERS, 150),
        (partial(guess, "medusa", 20), GUESSERS, 60),
        (partial(guess, "hydra", 60), GUESSERS, 15),
        (partial(guess, "medusa", 150), GUESSERS, 5),
        (lambda host: stage.run(host, *staff_login, chatter(75)), STAFF, 15),
        (lambda host: stage.run(host, *staff_login, "cat large large large large"), STAFF, 10),
        *[(break_in, INTRUDER, 1)] * (variant == "intruder"),
    ]
    hosts = [stage.peer() for _ in visitors]
    together(*(partial(visit, host) for (visit, _, _), host in zip(visitors, hosts, strict=True)))

    def fill_the_day(packets: Packets) -> Packets:
        day: Packets = []
        for (_, cidr, copies), host in zip(visitors, hosts, strict=True):
            clip, _ = derive.between(packets, host.ipv4, target)
            for address in [intruder] if cidr == INTRUDER else stage.addresses(cidr, copies):
                moved = derive.readdress(clip, {forge.packed(host.ipv4): forge.packed(address)})
                day += derive.shift(moved, stage.random.uniform(0, DAY))
        return sorted(day)

    (intruder,) = stage.addresses(INTRUDER, 1)
    stage.edits.append(fill_the_day)
    stage.label(Attack("port_scan", SCANNERS, target, "tcp", tool="nmap,masscan,lab", flows=10_000))
    stage.label(Attack("brute_force", GUESSERS, target, "tcp", 22, tool="hydra,medusa", flows=500))
    if variant == "intruder":
        stage.label(Attack("brute_force", intruder, target, "tcp", 22, "escalate", "medusa", flows=5))
