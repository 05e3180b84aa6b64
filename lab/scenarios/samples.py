"""The small captures in pcaps/."""

import time
from collections.abc import Callable
from functools import partial

from lab import forge, servers
from lab.catalog import attack, harmless
from lab.clients import arrivals, ask, dns_query, swarm
from lab.labels import Attack
from lab.scenarios import guessing, scans
from lab.scenarios.logins import chatter, ssh_with_key
from lab.scenarios.web import visitors, website
from lab.stage import STRANGERS, Stage, require, together

SAMPLE = {"sets": ("sample",)}


def _set_up(stage: Stage) -> str:
    stage.version = 4
    website(stage.watched)
    servers.sshd(stage.watched)
    return stage.watched.ipv4


def _everyday(stage: Stage, seconds: int, rate: float) -> list[Callable[[], object]]:
    """Visitors to a web site, its look-ups, and someone at a shell."""
    host, clients, office = stage.watched, stage.peer(), stage.peer()
    servers.dnsmasq(office)
    visit = visitors(stage, clients, host, 200, keep_alive=True, tls=0)
    visits, look_ups = (list(arrivals(stage.random, each, seconds)) for each in (rate, 1))
    return [
        partial(swarm, clients, visit, visits),
        partial(swarm, host, lambda: ask(office.ipv4, 53, dns_query(stage.random)), look_ups),
        partial(stage.run, office, *ssh_with_key(stage, host, 22), "-tt", host.ipv4, chatter(seconds)),
    ]


def _flood(stage: Stage, count: int) -> None:
    sender, target = stage.peer(far=False), stage.watched.ipv4
    cidr = stage.give(sender, STRANGERS)
    sender.firewall("meta l4proto tcp drop")
    sources, random = stage.addresses(cidr, count), stage.random

    def make(n: int) -> bytes:
        return forge.tcp(random, sources[n], target, (random.randrange(1024, 65_536), 80), forge.SYN)

    forge.send(sender, make, 2000, count)
    stage.label(Attack("syn_flood", cidr, target, "tcp", 80, flows=count // 2, rate=1000))


def _scan(stage: Stage) -> None:
    scanner, target = stage.peer(), stage.watched.ipv4
    scans.nmap(stage, scanner, "-Pn", "-sS", "-T4", target)
    scans.label(stage, scanner.ipv4, target, "tcp", 1000)


def _guess(stage: Stage, tries: int) -> None:
    guesser, target = stage.peer(), stage.watched.ipv4
    made = guessing.crack(
        stage, guesser, "hydra", "ssh", target, 22, guessing.wrong_passwords(stage, tries), 4
    )
    require(made >= tries, f"hydra made only {made} tries")
    stage.label(Attack("brute_force", guesser.ipv4, target, "tcp", 22, tool="hydra", flows=10))


@harmless(**SAMPLE)
def ordinary(stage: Stage) -> None:
    _set_up(stage)
    together(*_everyday(stage, 30, 8))


@attack(**SAMPLE)
def syn_flood(stage: Stage) -> None:
    _set_up(stage)
    _flood(stage, 3000)


@attack(**SAMPLE)
def port_scan(stage: Stage) -> None:
    _set_up(stage)
    _scan(stage)


@attack(**SAMPLE)
def ssh_guessing(stage: Stage) -> None:
    _set_up(stage)
    _guess(stage, 120)


@attack(**SAMPLE)
def demo(stage: Stage) -> None:
    def after(seconds: float, step: Callable[[], None]) -> None:
        time.sleep(seconds)
        step()

    _set_up(stage)
    steps = {4: partial(_scan, stage), 10: partial(_guess, stage, 60), 29: partial(_flood, stage, 1800)}
    together(*(partial(after, *step) for step in steps.items()), *_everyday(stage, 28, 2))
