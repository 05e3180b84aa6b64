"""Port scans."""

from ipaddress import ip_network

from lab import forge, servers
from lab.catalog import attack
from lab.clients import evenly, knock, swarm
from lab.labels import Attack
from lab.network import Host
from lab.scenarios.web import website
from lab.stage import FLEET, STRANGERS, TIMED_OUT, Stage, source_is

NMAP_TYPES = {
    "syn": ("-sS", "tcp"),
    "connect": ("-sT", "tcp"),
    "ack": ("-sA", "tcp"),
    "window": ("-sW", "tcp"),
    "maimon": ("-sM", "tcp"),
    "null": ("-sN", "tcp"),
    "fin": ("-sF", "tcp"),
    "xmas": ("-sX", "tcp"),
    "udp": ("-sU", "udp"),
    "sctp": ("-sY", "any"),
    "sctp_cookie": ("-sZ", "any"),
    "protocols": ("-sO", "any"),
}
ALL_PORTS = 65_535


def defend(stage: Stage, victim: Host, scanner: str, posture: str = "") -> None:
    """Opens a few ports. The others are closed, filtered, or rejected by ICMP."""
    website(victim)
    if not victim.listens(22):
        servers.sshd(victim)
    posture = posture or stage.pick("closed", "closed", "filtered", "filtered", "rejected", "dark")
    if posture != "closed":
        allowed = [] if posture == "dark" else ["tcp dport { 22, 80, 443 } accept"]
        verdict = "reject with icmpx admin-prohibited" if posture == "rejected" else "drop"
        victim.firewall(*allowed, f"{source_is(scanner)} meta l4proto != ipv6-icmp {verdict}")


def nmap(stage: Stage, scanner: Host, *options: object) -> None:
    stage.run(scanner, "nmap", "-n", *["-6"] * (stage.version == 6), *options)


def masscan(stage: Stage, scanner: Host, gateway: Host, ports: str, rate: float, target: str) -> None:
    link = ["-e", scanner.interface, "--adapter-ip", scanner.ipv4, "--router-mac", gateway.mac]
    options = ["-p", ports, "--rate", round(rate), "--wait", 1]
    # On a silent link it never exits. Whether it scanned is checked in the recording.
    stage.run(scanner, "masscan", *link, *options, target, ok=(0, *TIMED_OUT), seconds=15)


def _pace(stage: Stage, probes: int) -> list[object]:
    """Options that end a scan within about 15 s, whatever the victim answers."""
    rate = max(probes / stage.scale(1, 7), 8)
    return ["--min-rate", round(rate), "--max-rate", round(2 * rate), "--max-retries", stage.pick(0, 1, 1)]


def _ports(stage: Stage, count: int, variant: str = "syn") -> list[object]:
    if variant in ("sctp", "sctp_cookie", "protocols") or count > 3000 or stage.chance(0.3):
        return ["-p", f"1-{count}", *["-r"] * stage.chance(0.4)]
    return ["--top-ports", count]


def label(stage: Stage, scanner: str, victim: str, protocol: str, probes: int, tool: str = "nmap") -> None:
    stage.label(Attack("port_scan", scanner, victim, protocol, tool=tool, flows=int(0.8 * probes)))


@attack(*NMAP_TYPES, mirrored=True)
def scan(stage: Stage, variant: str) -> None:
    flag, protocol = NMAP_TYPES[variant]
    count = 255 if variant == "protocols" else round(stage.spread(20, 3000))
    scanner, victim = stage.sides()
    defend(stage, victim, stage.at(scanner))
    nmap(stage, scanner, "-Pn", flag, *_ports(stage, count, variant), *_pace(stage, count), stage.at(victim))
    label(stage, stage.at(scanner), stage.at(victim), protocol, count)


@attack("default", "versions", "fragments", "all_ports")
def scan_with(stage: Stage, variant: str) -> None:
    """nmap with its own timing, with version and system detection, in fragments, and of every port."""
    if variant == "fragments":
        stage.version = 4
    count = {"default": 1000, "all_ports": ALL_PORTS}.get(variant) or round(stage.spread(25, 1000))
    scanner, victim = stage.sides(far=variant != "all_ports")
    defend(stage, victim, stage.at(scanner), stage.pick("closed", "filtered"))
    options: dict[str, list[object]] = {
        "default": ["--send-ip", stage.pick("-T3", "-T4")],
        "versions": [
            "-Pn",
            "-sV",
            "--version-light",
            *["-O"] * stage.chance(0.5),
            "-T4",
            "--top-ports",
            count,
        ],
        "fragments": ["-Pn", "-f", "--top-ports", count, *_pace(stage, count)],
        "all_ports": ["-Pn", "-p-", "--min-rate", stage.count(5000, 30_000), "--max-retries", 0],
    }
    nmap(stage, scanner, *options[variant], stage.at(victim))
    label(stage, stage.at(scanner), stage.at(victim), "tcp", count)


@attack(outbound=False)
def scan_with_decoys(stage: Stage) -> None:
    """Every probe comes from several forged sources as well. An idle scan looks like one of them."""
    stage.version = 4
    scanner, victim = stage.sides()
    cidr, count = stage.give(scanner, STRANGERS), round(stage.spread(50, 1000))
    own, *decoys = stage.addresses(cidr, stage.count(3, 7))
    defend(stage, victim, cidr)
    disguise = ["-e", scanner.interface, "-S", own, "-D", ",".join(decoys)]
    nmap(stage, scanner, "-Pn", *disguise, "--top-ports", count, *_pace(stage, count), victim.ipv4)
    label(stage, cidr, victim.ipv4, "tcp", count)


@attack(mirrored=True)
def scan_stateless(stage: Stage) -> None:
    """SYNs at a fixed rate, without retries."""
    tool, count = stage.tool(["lab", "hping3"], ["masscan"]), round(stage.spread(40, 30_000))
    if tool != "lab":
        stage.version = 4
    rate = count / stage.scale(1, 8)
    scanner, victim = stage.sides(far=rate < 1500)
    source, target = stage.at(scanner), stage.at(victim)
    defend(stage, victim, source)
    if tool == "masscan":
        masscan(stage, scanner, victim, f"1-{count}", rate, target)
    elif tool == "hping3":
        options = ["-S", "-p", "++1", "-c", count, "-i", f"u{1e6 / rate:.0f}"]
        stage.run(scanner, "hping3", "-nq", *options, target, ok=(0, 1))
    else:
        ports, own = stage.random.sample(range(1, ALL_PORTS), count), stage.count(32_768, 61_000)
        syn = stage.pick(b"", forge.LINUX_OPTIONS)
        forge.send(
            scanner,
            lambda n: forge.tcp(stage.random, source, target, (own, ports[n]), forge.SYN, syn),
            rate,
            count,
        )
    label(stage, source, target, "tcp", count, tool)


@attack()
def scan_by_script(stage: Stage) -> None:
    """Plain connections to one port after another."""
    tool, count = stage.tool(["lab"], ["nc"]), round(stage.spread(25, 1500))
    scanner, victim = stage.sides(far=count < 100)
    source, target = stage.at(scanner), stage.at(victim)
    defend(stage, victim, source, "closed" if tool == "nc" else "")
    if tool == "nc":
        stage.run(scanner, "nc", "-nz", "-w", 1, target, f"1-{count}")
    else:
        ports = iter(range(1, count + 1))
        swarm(scanner, lambda: knock(target, next(ports), 1.5), evenly(count / stage.scale(1, 12), count))
    label(stage, source, target, "tcp", count, tool)


def block(stage: Stage, owner: Host, bits: int) -> str:
    """A block of 2**bits addresses: the site's own if the watched host owns it, else strangers'."""
    whole = ip_network(stage.give(owner, FLEET if owner is stage.watched else STRANGERS, scatter=False))
    return str(next(whole.subnets(new_prefix=whole.max_prefixlen - bits)))


@attack()
def scan_of_block(stage: Stage) -> None:
    """Many ports on each of several hosts."""
    tool, bits, count = (
        stage.tool(["nmap"], ["masscan"]),
        stage.pick(2, 3, 4, 5),
        round(stage.spread(30, 300)),
    )
    if tool == "masscan":
        stage.version = 4
    scanner, victim = stage.sides()
    targets, probes = block(stage, victim, bits), count << bits
    defend(stage, victim, stage.at(scanner))
    if tool == "masscan":
        masscan(stage, scanner, victim, f"1-{count}", probes / 5, targets)
    else:
        nmap(
            stage, scanner, "-Pn", "--min-hostgroup", 32, "--top-ports", count, *_pace(stage, probes), targets
        )
    label(stage, stage.at(scanner), targets, "tcp", probes, tool)


@attack("syn", "connect", "stealth", "udp")
def slow_scan(stage: Stage, variant: str) -> None:
    """One probe every 5 s to 5 minutes."""
    flag, protocol = NMAP_TYPES[
        stage.in_turn("fin", "null", "xmas", "ack") if variant == "stealth" else variant
    ]
    scanner, victim = stage.sides()
    count = stage.count(40, 300)
    defend(stage, victim, stage.at(scanner))
    nmap(
        stage,
        scanner,
        "-Pn",
        flag,
        *_ports(stage, count),
        "--min-rate",
        100,
        "--max-retries",
        0,
        stage.at(victim),
    )
    label(stage, stage.at(scanner), stage.at(victim), protocol, count)
    stage.slow_down(stage.spread(5, 300))


@attack("filtered", "refused")
def small_scan(stage: Stage, variant: str) -> None:
    """A few dozen ports, none of them open."""
    scanner, victim = stage.sides()
    source, count = stage.at(scanner), round(stage.spread(15, 60))
    victim.firewall(
        f"{source_is(source)} meta l4proto tcp {'drop' if variant == 'filtered' else 'reject with tcp reset'}"
    )
    nmap(
        stage,
        scanner,
        "-Pn",
        stage.pick("-sS", "-sT"),
        *_ports(stage, count),
        stage.pick("-T3", "-T4"),
        stage.at(victim),
    )
    label(stage, source, stage.at(victim), "tcp", count)
