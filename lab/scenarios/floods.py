"""Floods of single packets."""

from collections.abc import Callable
from dataclasses import dataclass

from lab import forge
from lab.catalog import attack
from lab.clients import dns_query
from lab.forge import ACK, FIN, PSH, RST, SYN
from lab.labels import Attack
from lab.network import Host
from lab.pcap import UDP
from lab.scenarios.datagrams import sink
from lab.scenarios.web import website
from lab.stage import STRANGERS, TIMED_OUT, Stage, source_is

SLOWEST, FASTEST = 300, 50_000
MOST_PACKETS = 60_000
FASTEST_OVER_DELAY = 1500
GRE, ESP = 47, 50


@dataclass
class Flood:
    """The parties and the pace of one flood."""

    stage: Stage
    sender: Host
    victim: Host
    attacker: str
    """An address or a range."""
    sources: list[str]
    rate: float
    count: int

    @property
    def target(self) -> str:
        return self.stage.at(self.victim)

    def source(self) -> str:
        return self.stage.random.choice(self.sources)

    def any_port(self) -> int:
        return self.stage.random.randrange(1024, 65_536)

    def filter(self) -> None:
        """Makes the victim's firewall drop the flood. The recording still shows it."""
        self.victim.firewall(f"{source_is(self.attacker)} meta l4proto != ipv6-icmp drop")

    def send(self, make: Callable[[int], bytes]) -> str:
        forge.send(self.sender, make, self.rate, self.count)
        return "lab"

    def hping(self, *options: object) -> str:
        # It may hang at high rates, or stop early since it counts answers too. The recording decides.
        pace = ["-i", f"u{1e6 / self.rate:.0f}", "-c", self.count]
        self.stage.run(
            self.sender, "hping3", "-nq", *pace, *options, self.target, ok=(0, 1, *TIMED_OUT), seconds=20
        )
        return "hping3"

    def nping(self, *options: object) -> str:
        pace = ["--rate", round(self.rate), "-c", self.count]
        self.stage.run(self.sender, "nping", "-HN", *pace, *options, self.target, seconds=60)
        return "nping"

    def label(self, kind: str, protocol: str, port: int | None, tool: str, expect: str = "alert") -> None:
        least = min(self.rate, self.count) / 4
        self.stage.label(
            Attack(
                kind,
                self.attacker,
                self.target,
                protocol,
                port,
                expect,
                tool,
                min(self.count // 3, 3000),
                rate=min(least, 1000),
            )
        )


def plan(stage: Stage, *, many: bool, slowest: float = SLOWEST, fastest: float = FASTEST) -> Flood:
    rate = stage.spread(slowest, fastest)
    count = int(max(min(rate * stage.scale(2, 10), MOST_PACKETS / 2), min(2 * rate, MOST_PACKETS)))
    sender, victim = stage.sides(far=rate < FASTEST_OVER_DELAY)
    attacker = stage.at(sender)
    sources = [attacker]
    if many:
        attacker = stage.give(sender, STRANGERS)
        sources = stage.addresses(attacker, stage.pick(stage.count(20, 2000), min(count, 30_000)))
    if stage.chance(0.7):
        # The victim's answers go unheard, as when the sources are forged.
        sender.firewall(f"{source_is(stage.at(victim))} meta l4proto {{ tcp, udp }} drop")
    return Flood(stage, sender, victim, attacker, sources, rate, count)


def _tcp_port(flood: Flood, state: str) -> int | None:
    website(flood.victim)
    if state == "filtered":
        flood.filter()
    if state == "random":
        return None
    return (
        flood.stage.pick(80, 443) if state != "closed" else flood.stage.pick(22, 25, 8080, flood.any_port())
    )


def _source_ports(flood: Flood) -> Callable[[int], int]:
    first = flood.any_port()
    return flood.stage.pick(lambda _: flood.any_port(), lambda n: 1024 + (first + n) % 64_000)


def _syn_flood(flood: Flood, state: str, tool: str) -> None:
    stage, port = flood.stage, _tcp_port(flood, state)
    if tool == "hping3":
        flood.hping("-S", "-p", port, *stage.pick("", "--tcp-timestamp", "-d 120").split())
    else:
        options = stage.in_turn(b"", forge.LINUX_OPTIONS, forge.MSS_ONLY, forge.WINDOWS_OPTIONS, b"")
        source_port, random = _source_ports(flood), stage.random
        flood.send(
            lambda n: forge.tcp(
                random, flood.source(), flood.target, (source_port(n), port or flood.any_port()), SYN, options
            )
        )
    flood.label("syn_flood", "tcp", port, tool)


@attack("open", "closed", "filtered", "random", outbound=False, mirrored=True)
def syn_flood_spoofed(stage: Stage, variant: str) -> None:
    _syn_flood(plan(stage, many=True), variant, "lab")


@attack("open", "closed", "filtered", mirrored=True)
def syn_flood_single(stage: Stage, variant: str) -> None:
    tool = stage.tool(["hping3", "lab", "hping3"])
    if tool == "hping3":
        stage.version = 4
    _syn_flood(plan(stage, many=False, slowest=SLOWEST if variant == "open" else 600), variant, tool)


@attack(mirrored=True)
def syn_flood_single_random(stage: Stage) -> None:
    _syn_flood(plan(stage, many=False, slowest=5000), "random", "lab")


@attack("silent", "reset", outbound=False)
def slow_syn_flood(stage: Stage, variant: str) -> None:
    """Enough to fill a small backlog. The hosts whose addresses are forged stay silent, or send a reset."""
    flood = plan(stage, many=True, slowest=20, fastest=150)
    flood.count = int(flood.rate * stage.scale(20, 40))
    flood.sources = stage.addresses(flood.attacker, stage.pick(flood.count, stage.count(100, 1000)))
    flood.sender.run("nft", "flush ruleset")
    if variant == "silent":
        flood.sender.firewall("meta l4proto tcp drop")
    _syn_flood(flood, "open", "lab")


@attack(sets=("test",))
def syn_flood_nping(stage: Stage) -> None:
    """Every SYN has the same source port."""
    stage.version = 4
    flood = plan(stage, many=False, slowest=1000, fastest=20_000)
    port = _tcp_port(flood, "open")
    flood.label("syn_flood", "tcp", port, flood.nping("--tcp", "--flags", "syn", "-p", port))


@attack(outbound=False, mirrored=True)
def ack_flood_spoofed(stage: Stage) -> None:
    flood = plan(stage, many=True)
    port = _tcp_port(flood, stage.pick("open", "open", "filtered", "random"))
    flags, size = stage.in_turn((ACK, 0), (ACK | PSH, stage.count(20, 1200)), (RST, 0), (FIN | ACK, 0))

    def make(_: int) -> bytes:
        ports = flood.any_port(), port or flood.any_port()
        return forge.tcp(stage.random, flood.source(), flood.target, ports, flags, size=size)

    flood.label("ack_flood", "tcp", port, flood.send(make))


@attack(mirrored=True)
def ack_flood_single(stage: Stage) -> None:
    stage.version = 4
    flood = plan(stage, many=False)
    port = _tcp_port(flood, stage.pick("open", "closed", "filtered"))
    flags = stage.in_turn(["-A"], ["-PA", "-d", "400"], ["-R"], ["-A"], ["-FPU"])
    flood.label("ack_flood", "tcp", port, flood.hping(*flags, "-p", port))


def _udp_flood(
    flood: Flood, port: int | None, source_port: Callable[[int], int], expect: str = "alert"
) -> None:
    stage = flood.stage
    sizes = stage.pick([0], [stage.count(16, 512)], [stage.count(512, 1400)], list(range(20, 1400)))

    def make(n: int) -> bytes:
        data = dns_query(stage.random) if port == 53 else bytes(stage.random.choice(sizes))
        return forge.udp(flood.source(), flood.target, (source_port(n), port or flood.any_port()), data)

    flood.label("udp_flood", "udp", port, flood.send(make), expect)


@attack("port", "random", outbound=False, mirrored=True)
def udp_flood_spoofed(stage: Stage, variant: str) -> None:
    flood = plan(stage, many=True, slowest=500)
    if stage.chance(0.4):
        flood.filter()
    _udp_flood(flood, stage.pick(53, 80, 443, 27_015) if variant == "port" else None, _source_ports(flood))


@attack("tool", "random", "one_flow", "open", mirrored=True)
def udp_flood_single(stage: Stage, variant: str) -> None:
    """`one_flow` hits a closed port from one socket. `open` hits a collector, just as a real stream does."""
    if variant == "tool":
        stage.version = 4
    flood = plan(stage, many=False, slowest=3000 if variant in ("one_flow", "open") else 1000)
    port, fixed = stage.pick(80, 123, 443, flood.any_port()), flood.any_port()
    if variant == "tool" and stage.held_out:
        flood.label(
            "udp_flood", "udp", port, flood.nping("--udp", "-p", port, "--data-length", stage.count(10, 1400))
        )
    elif variant == "tool":
        if stage.chance(0.5):
            flood.filter()
        flood.label("udp_flood", "udp", port, flood.hping("--udp", "-p", port, "-d", stage.count(1, 1400)))
    elif variant == "open":
        sink(flood.victim, port)
        _udp_flood(flood, port, lambda _: fixed, "twin")
    elif variant == "random":
        # Small datagrams to random ports would be a port scan.
        data = bytes(stage.count(400, 1400))
        flood.send(lambda _: forge.udp(flood.attacker, flood.target, (fixed, flood.any_port()), data))
        flood.label("udp_flood", "udp", None, "lab")
    else:
        _udp_flood(flood, port, lambda _: fixed)


@attack("echo", "unreachable", outbound=False, mirrored=True)
def icmp_flood_spoofed(stage: Stage, variant: str) -> None:
    flood, data = plan(stage, many=True), bytes(stage.pick(0, 56, 500, 1400))
    if stage.chance(0.4):
        flood.filter()

    def make(_: int) -> bytes:
        source = flood.source()
        if variant == "echo":
            return forge.icmp(source, flood.target, "echo", data, stage.random.getrandbits(32))
        never_sent = forge.udp(flood.target, source, (flood.any_port(), flood.any_port()), b"")
        return forge.icmp(source, flood.target, "unreachable", never_sent, code=3)

    flood.label("icmp_flood", "icmp", None, flood.send(make))


@attack("echo", "unreachable", mirrored=True)
def icmp_flood_single(stage: Stage, variant: str) -> None:
    tool = stage.tool(["hping3", "ping"], ["nping"]) if variant == "echo" else "hping3"
    if tool != "ping":
        stage.version = 4
    flood, size = plan(stage, many=False, slowest=500), stage.pick(16, 56, 500, 1400)
    if tool == "ping":
        pace = ["-i", f"{1 / flood.rate:.5f}", "-l", 200, "-c", flood.count]
        stage.run(flood.sender, "ping", "-nq", "-s", size, *pace, flood.target, seconds=60)
    elif tool == "nping":
        flood.nping("--icmp", "--data-length", size)
    elif variant == "echo":
        flood.hping("--icmp", "-d", size)
    else:
        flood.hping("--icmp", "-C", 3, "-K", 3, "--icmp-ipsrc", flood.target, "--icmp-ipdst", flood.attacker)
    flood.label("icmp_flood", "icmp", None, tool)


@attack("heads", "tails", "tool", mirrored=True)
def fragment_flood(stage: Stage, variant: str) -> None:
    """Fragments of datagrams that never become whole."""
    if variant == "tool":
        stage.version = 4
    flood = plan(stage, many=variant != "tool" and not stage.take.outbound and stage.chance(0.6))
    size = 8 * stage.count(4, 180)

    def make(n: int) -> bytes:
        source, offset = (
            flood.source(),
            0 if variant == "heads" else forge.FRAGMENT_BYTES * stage.pick(1, 2, 3),
        )
        body = forge.udp_body(source, flood.target, (flood.any_port(), 80), bytes(2 * size))[:size]
        return forge.fragment(
            source, flood.target, UDP, body, n % 65_535 + 1, offset, not offset or n % 2 == 0
        )

    tool = (
        flood.hping(stage.pick("--udp", "--icmp"), "-x", "-d", size)
        if variant == "tool"
        else flood.send(make)
    )
    flood.label("fragment_flood", "any", None, tool)


@attack(mirrored=True)
def ip_flood(stage: Stage) -> None:
    """Protocols that the victim does not speak."""
    flood = plan(stage, many=not stage.take.outbound, slowest=1000)
    protocols = stage.in_turn([GRE], list(range(143, 253)), [ESP], [253])
    body = stage.random.randbytes(stage.count(20, 1200))
    flood.send(lambda _: forge.ip(flood.source(), flood.target, stage.random.choice(protocols), body))
    flood.label("ip_flood", "any", None, "lab")
