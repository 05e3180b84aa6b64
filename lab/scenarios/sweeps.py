"""Sweeps: one question to many hosts, most of which are not there."""

from lab import forge
from lab.catalog import attack
from lab.clients import dns_query, evenly, knock, swarm
from lab.labels import Attack
from lab.network import Host
from lab.scenarios.scans import block, masscan, nmap
from lab.scenarios.web import website
from lab.stage import STRANGERS, Stage, source_is

WANTED_PORTS = (22, 23, 80, 445, 3389, 5555, 6379, 8080)
PROTOCOLS = {"icmp": "icmp", "syn": "tcp", "ack": "tcp", "connect": "tcp", "udp": "udp"}


def _thin_out(stage: Stage, owner: Host, cidr: str) -> None:
    """Leaves a small share of a range's addresses alive."""
    website(owner)
    family, alive = "ip6" if stage.version == 6 else "ip", stage.pick(0, 3, 10, 30)
    owner.firewall(f"{family} daddr {cidr} jhash {family} daddr mod 100 seed 1 >= {alive} drop")


def _sweep_block(stage: Stage, variant: str, bits: int, tool: str) -> None:
    if tool in ("masscan", "fping"):
        stage.version = 4
    scanner, owner = stage.sides()
    targets, rate = block(stage, owner, bits), max(2**bits / stage.scale(1, 6), 20)
    _thin_out(stage, owner, targets)
    port = (
        None
        if variant == "icmp"
        else stage.pick(53, 123, 161)
        if variant == "udp"
        else stage.pick(*WANTED_PORTS)
    )
    if tool == "masscan":
        masscan(stage, scanner, owner, str(port), rate, targets)
    elif tool == "fping":
        stage.run(
            scanner,
            "fping",
            "-aq",
            "-r",
            stage.pick(0, 1),
            "-i",
            max(1, round(1000 / rate)),
            "-g",
            targets,
            ok=(0, 1),
        )
    else:
        probe = {
            "icmp": ["-sn", stage.pick("-PE", "-PE", "-PP" if stage.version == 4 else "-PE")],
            "syn": ["-sn", f"-PS{port}"],
            "ack": ["-sn", f"-PA{port}"],
            "udp": ["-sn", f"-PU{port}"],
            "connect": ["-Pn", "-sT", f"-p{port}", "--min-hostgroup", "4096"],
        }[variant]
        nmap(stage, scanner, *probe, "--min-rate", round(rate), "--max-retries", stage.pick(0, 1), targets)
    stage.label(
        Attack(
            "host_sweep",
            stage.at(scanner),
            targets,
            PROTOCOLS[variant],
            port,
            tool=tool,
            flows=int(0.8 * 2**bits),
        )
    )


@attack(*PROTOCOLS, mirrored=True)
def sweep(stage: Stage, variant: str) -> None:
    tool = stage.tool(["nmap", "fping"] if variant == "icmp" else ["nmap"], ["masscan"] * (variant == "syn"))
    _sweep_block(stage, variant, round(stage.spread(6, 11.4)), tool)


@attack()
def slow_sweep(stage: Stage) -> None:
    _sweep_block(stage, stage.in_turn("syn", "icmp", "connect"), stage.pick(7, 8), "nmap")
    stage.slow_down(stage.spread(3, 120))


@attack("syn", "connect", "udp", outbound=False)
def worm(stage: Stage, variant: str) -> None:
    """The watched host tries one port on addresses all over the internet."""
    world, source = stage.peer(), stage.at(stage.watched)
    cidr = stage.give(world, STRANGERS, scatter=False)
    if stage.version == 4:
        stage.scattered.add(cidr)
    _thin_out(stage, world, cidr)
    rate, random = stage.spread(8, 400 if variant == "connect" else 1500), stage.random
    targets = stage.addresses(cidr, int(rate * stage.scale(6, 12)))
    port, own = (
        stage.pick(53, 1900, 5060) if variant == "udp" else stage.pick(*WANTED_PORTS),
        stage.count(2000, 60_000),
    )

    def probe(n: int) -> bytes:
        if variant == "udp":
            return forge.udp(source, targets[n], (own, port), dns_query(random, "version.test"))
        return forge.tcp(random, source, targets[n], (own, port), forge.SYN)

    if variant == "connect":
        waiting, patience = iter(targets), stage.pick(0.9, 2, 4)
        swarm(stage.watched, lambda: knock(next(waiting), port, patience), evenly(rate, len(targets)))
    else:
        forge.send(stage.watched, probe, rate, len(targets))
    stage.label(Attack("host_sweep", source, cidr, PROTOCOLS[variant], port, flows=int(0.7 * len(targets))))


@attack("filtered", "refused")
def small_sweep(stage: Stage, variant: str) -> None:
    """One port on a few dozen hosts, none of which has it open."""
    scanner, owner = stage.sides()
    cidr, port, count = block(stage, owner, 7), stage.pick(*WANTED_PORTS), round(stage.spread(30, 100))
    verdict = "drop" if variant == "filtered" else "reject with tcp reset"
    owner.firewall(f"{source_is(stage.at(scanner))} meta l4proto tcp {verdict}")
    pace = ["--min-hostgroup", 128, "--min-rate", stage.count(10, 300), "--max-retries", stage.pick(0, 1)]
    nmap(
        stage,
        scanner,
        "-Pn",
        stage.pick("-sS", "-sT"),
        "-p",
        port,
        *pace,
        *stage.addresses(cidr, count, adjacent=True),
    )
    stage.label(
        Attack("host_sweep", stage.at(scanner), cidr, "tcp", port, tool="nmap", flows=int(0.8 * count))
    )
