"""What a scenario plays on: a watched host, its peers, seeded chance, and a place to state the labels."""

import math
import subprocess
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from ipaddress import ip_network
from random import Random
from typing import TypeVar

from lab import derive
from lab.derive import Packets
from lab.labels import Attack
from lab.network import Host, LabError, Network

T = TypeVar("T")

# Ranges that a test host may own, by IP version. All are reserved for tests and documentation.
FLEET = {4: "198.18.16.0/20", 6: "2001:db8:f::/116"}
"""The site's other machines."""
CROWD = {4: "198.18.128.0/17", 6: "2001:db8:c::/48"}
"""Harmless strangers."""
STRANGERS = {4: "198.19.0.0/16", 6: "2001:db8:a::/48"}
"""The many parties of an attack: bots, reflectors, forged sources, a worm's targets."""
SCATTERED = {CROWD[4]: "64.0.0.0/3", STRANGERS[4]: "32.0.0.0/3"}
"""Where a range's addresses go when they are scattered. That happens in the file, never on a wire."""

TOOL_SECONDS = 150
TIMED_OUT = (124, 137, -9)
BACKGROUND_COPIES = 6


@dataclass(frozen=True)
class Take:
    """One recording of a scenario."""

    scenario: str
    set: str
    number: int
    outbound: bool = False
    mixed: bool = False

    @property
    def seed(self) -> str:
        return f"{self.set}-{self.number}"

    @property
    def title(self) -> str:
        return self.scenario + ".outbound" * self.outbound + ".mixed" * self.mixed


def endpoint(address: str, port: int) -> str:
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


def source_is(cidr: str) -> str:
    """An nftables match."""
    return f"{'ip6' if ':' in cidr else 'ip'} saddr {cidr}"


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise LabError(complaint)


def together(*jobs: Callable[[], object]) -> None:
    with ThreadPoolExecutor(len(jobs)) as threads:
        for running in [threads.submit(job) for job in jobs]:
            running.result()


class Stage:
    def __init__(self, network: Network, take: Take) -> None:
        self.network, self.take = network, take
        self.random = Random(f"{take.scenario} {take.seed}")
        self.held_out = take.set == "test"
        """Whether to use the tools that training never sees."""
        self.version = 6 if self.chance(0.25) else 4
        self.watched = network.host("watched")
        self.home = [f"{self.watched.ipv4}/32", f"{self.watched.ipv6}/128"]
        self.attacks: list[Attack] = []
        self.tools: set[str] = set()
        self.edits: list[Callable[[Packets], Packets]] = []
        self.pauses: list[tuple[float, float]] = []
        self.scattered: set[str] = set()
        self.longest_delay = 0.0

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick(self, *choices: T) -> T:
        return self.random.choice(choices)

    def in_turn(self, *choices: T) -> T:
        """Another choice in each take, so that few takes cover them all."""
        return choices[(self.take.number + Random(self.take.scenario).randrange(60)) % len(choices)]

    def tool(self, trained: Sequence[str], held_out: Sequence[str] = ()) -> str:
        return self.in_turn(*(held_out if self.held_out and held_out else trained))

    def scale(self, low: float, high: float) -> float:
        """A number whose order of magnitude is evenly spread."""
        return math.exp(self.random.uniform(math.log(low), math.log(high)))

    def count(self, low: int, high: int) -> int:
        return round(self.scale(low, high))

    def spread(self, low: float, high: float) -> float:
        """Like `scale`, but four takes in a row fall in the four quarters of the span."""
        return float(low * (high / low) ** ((self.in_turn(0, 2, 1, 3) + self.random.random()) / 4))

    def port(self, usual: int) -> int:
        return self.random.randrange(1100, 30_000) if self.chance(0.25) else usual

    def peer(self, *, far: bool = True) -> Host:
        """Another host. A far one is mostly 2 to 160 ms away, and sometimes loses packets."""
        name = f"peer{len(self.network.hosts)}"
        if far and self.chance(0.8):
            delay, loss = self.scale(0.001, 0.08), self.pick(0, 0, 0, 0.002, 0.01)
            self.longest_delay = max(self.longest_delay, delay)
            return self.network.host(name, delay=delay, loss=loss, seed=self.random.getrandbits(32))
        return self.network.host(name)

    def sides(self, *, far: bool = True) -> tuple[Host, Host]:
        """Who calls and who is called. The watched host calls in an outbound take."""
        peer = self.peer(far=far)
        return (self.watched, peer) if self.take.outbound else (peer, self.watched)

    def at(self, host: Host) -> str:
        return host.address(self.version)

    def url(self, host: Host, port: int = 80, page: str = "", scheme: str = "http") -> str:
        return f"{scheme}://{endpoint(self.at(host), port)}/{page}"

    def give(self, host: Host, ranges: dict[int, str], *, scatter: bool = True) -> str:
        """Lets a host own a range, and returns it."""
        cidr = ranges[self.version]
        if cidr not in host.ranges:
            host.own(cidr)
            if host is self.watched:
                self.home.append(cidr)
            elif scatter and cidr in SCATTERED and self.take.set != "sample" and self.chance(0.7):
                self.scattered.add(cidr)
        return cidr

    def addresses(self, cidr: str, count: int, *, adjacent: bool = False) -> list[str]:
        network = ip_network(cidr)
        if adjacent:
            return [str(network[n + 1]) for n in range(count)]
        return [str(network[self.random.randrange(1, network.num_addresses - 1)]) for _ in range(count)]

    def run(
        self,
        host: Host,
        *command: object,
        ok: Sequence[int] = (0,),
        seconds: float = TOOL_SECONDS,
        input: str = "",
    ) -> subprocess.CompletedProcess[str]:
        """Runs a tool for `seconds` at most, and raises unless its exit status is one of `ok`."""
        self.tools.add(str(command[0]))
        private = ["env", f"HOME={host.folder}", "timeout", "--signal=KILL", seconds]
        options = {"timeout": seconds + TOOL_SECONDS, "cwd": host.folder, "input": input, "errors": "replace"}
        done = host.run(*private, *command, check=False, **options)
        require(done.returncode in ok, f"{command} exited with {done.returncode}: {done.stderr[-300:]}")
        return done

    def throttle(self, host: Host, megabits: float) -> None:
        """Caps what a host sends, for tools that have no rate of their own."""
        bucket = ["rate", f"{megabits:.2f}mbit", "burst", "128k", "limit", "2m"]
        host.run("tc", "qdisc", "replace", "dev", host.interface, "root", "tbf", *bucket)

    def skip(self, seconds: float) -> None:
        """Lets time pass in the recording without waiting for it. For moments when nothing is under way."""
        time.sleep(0.1 + 4 * self.longest_delay)
        self.pauses.append((time.time(), seconds))

    def label(self, attack: Attack) -> None:
        self.attacks.append(attack)

    def slow_down(self, gap: float, *parties: str) -> None:
        """Spaces the connections between two parties, by default the last attack's, about `gap` s apart.

        Other traffic recurs meanwhile.
        """
        one, other = parties or (self.attacks[-1].attacker, self.attacks[-1].victim)
        jitter = self.pick(0.02, 0.3, 0.9)

        def edit(packets: Packets) -> Packets:
            spaced, rest = derive.between(packets, one, other)
            require(spaced, f"nothing passed between {one} and {other}")
            spaced = derive.space_out(spaced, lambda: gap * self.random.uniform(1 - jitter, 1 + jitter))
            length = packets[-1].time - packets[0].time
            step = max((spaced[-1].time - spaced[0].time) / BACKGROUND_COPIES, length + 300)
            copies = range(int((spaced[-1].time - spaced[0].time) / step) + 1)
            return sorted(spaced + [packet for n in copies for packet in derive.shift(rest, n * step)])

        self.edits.append(edit)
