"""Password guessing, and break-ins."""

from dataclasses import replace

import numpy as np

from cloudidsd.decode.packets import TCP
from lab.busy import addresses, protocols
from lab.busy.attacks.raid import Attacked, Raid, attack
from lab.busy.packets import join
from lab.busy.talk import Talk


def _guesses(raid: Raid, at: np.ndarray, port: int, others=None, most_tries: int = 1, build=None) -> Talk:
    host, talk = raid.host, raid.talk(at, port, TCP, others)
    tries, delay = host.number(1, most_tries), host.between(1, 4)
    if port != 22:
        return protocols.password_refusals(talk, port, tries, delay)
    protocols.ssh_greeting(talk, host.rng.random() if build is None else build)
    return protocols.hang_up(protocols.ssh_refusals(talk, tries, delay))


def _login_port(raid: Raid) -> int:
    return raid.host.pick([22, 22, 21, raid.host.pick(protocols.MAIL_PORTS)])


def _one_source(raid: Raid, port: int) -> Attacked:
    at = raid.tries(raid.host.between(0.03, 15), raid.host.number(20, 500))
    return raid.done("brute_force", _guesses(raid, at, port, most_tries=5))


@attack()
def ssh_guessing(raid):
    return _one_source(raid, 22)


@attack()
def ftp_guessing(raid):
    return _one_source(raid, 21)


@attack()
def mail_guessing(raid):
    return _one_source(raid, raid.host.pick(protocols.MAIL_PORTS))


@attack(outbound=False)
def subnet_guessing(raid):
    """One guesser takes turns among the addresses of a /24 or a /64."""
    host = raid.host
    at, network = raid.tries(host.between(0.02, 3), host.number(60, 500)), addresses.subnet(raid.foe)
    pool = addresses.draw(host.rng, network, host.number(20, 500 if host.is_v6 else 250))
    return raid.done(
        "brute_force", _guesses(raid, at, _login_port(raid), pool[np.arange(len(at)) % len(pool)])
    )


@attack(outbound=False)
def botnet_guessing(raid):
    """One try from each bot."""
    at = raid.tries(raid.host.between(0.05, 5), raid.host.number(150, 1500))
    return raid.done("brute_force", _guesses(raid, at, _login_port(raid), raid.sources(len(at), len(at))))


@attack(outbound=False)
def hourly_guessing(raid):
    count = raid.host.number(36, 72)
    at = raid.start + 3600 * (np.arange(count) + raid.host.between(0.001, 0.2) * raid.host.rng.random(count))
    return raid.done("brute_force", _guesses(raid, at - at[0] + raid.start, _login_port(raid)))


def get_in(raid: Raid, sessions: int) -> Attacked:
    """Guesses at SSH, and then a session of real work, at once or within the hour."""
    host, build = raid.host, raid.host.rng.random()
    guesses = _guesses(raid, raid.tries(host.between(0.05, 5), sessions), 22, None, 3, build)
    login = protocols.ssh_greeting(raid.talk([guesses.now.max() + host.between(0.5, 3000)], 22), build)
    protocols.ssh_work(
        login, host.number(8, 60), host.between(60, 5000), host.between(1000, 20_000), host.between(0.1, 10)
    )
    packets, label = raid.done("brute_force", guesses, join([guesses.packets(), login.packets()]))
    return Attacked(packets, replace(label, connections=len(guesses) + 1, expect="escalate"))


@attack()
def break_in(raid):
    return get_in(raid, raid.host.number(12, 200))
