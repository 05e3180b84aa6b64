"""The shapes of implants', shells' and miners' talk."""

import numpy as np

from cloudidsd.jit import Array
from cloudidsd.protocols import exchanges as x
from lab.hosts.chance import Play
from lab.hosts.diary import Peer

CHECK_INS, COMMANDS = 24, 10
_TLS_RECORD = 22


def _controller(play: Play) -> Peer:
    """A bare address, or a domain that the host has only just begun to call."""
    is_named = play.chance(0.35)
    play.is_new, peer = is_named or play.chance(0.4), play.named() if is_named else play.bare()
    play.among(peer, play.pick(0, 1, 3, 20) if is_named else play.pick(0, 0, 0, 1, 2))
    return peer


def _check_in(play: Play, peer: Peer, times: Array, busy: float) -> None:
    """`busy` is the share of check-ins that fetch a task and deliver its result."""
    sent, received = (play.sizes(low, 3000, len(times), play.pick(0, 0, 0.02, 0.05)) for low in (20, 2))
    tasks = play.random.random(len(times)) < busy
    sent, received = (each + tasks * play.scale(50, 5000, len(times)) for each in (sent, received))
    play.talk(peer, times, sent, received * play.chance(0.9))


def implant(play: Play) -> None:
    times = play.clockwork(play.scale(1, 7200), CHECK_INS, play.pick(0, 0, 0, 0.1, 0.2, 0.3, 0.5, 0.6))
    _check_in(play, _controller(play), times, play.pick(0, 0, 0.1, 0.4))


def unsteady_implant(play: Play) -> None:
    """It misses some check-ins, and makes extra ones for its results."""
    peer, period = play.bare(), play.scale(2, 600)
    times = play.clockwork(period, CHECK_INS + 6, play.pick(0, 0.2, 0.5))
    times = times[play.random.random(len(times)) > play.pick(0, 0.1, 0.2)]
    extra = times[play.random.random(len(times)) < play.pick(0.1, 0.2, 0.5)]
    extra = extra + (play.scale(0.02, 0.2) if len(extra) > CHECK_INS / 4 else play.scale(0.05, period / 2))
    play.is_new = play.chance(0.4)
    _check_in(play, peer, np.sort([*times, *extra]), 0.05)


def jittered_implant(play: Play) -> None:
    """Behind any name, on a host of any age."""
    times = play.clockwork(play.scale(1, 300), CHECK_INS, play.random.uniform(0.3, 0.6))
    peer = play.anybody()
    play.among(peer, play.pick(0, 0, 1, 2))
    _check_in(play, peer, times, play.pick(0, 0, 0.1))


def pinged_bot(play: Play) -> None:
    play.is_new, size = play.chance(0.4), round(play.scale(1, 100))
    times = play.clockwork(play.scale(5, 280), CHECK_INS, play.pick(0, 0.05))
    play.session(play.bare(x.UNRECOGNISED), times, size * play.pick(0, 1, 1), size, True, play.chance(0.7))


def padded_implant(play: Play) -> None:
    """Held out: bell-shaped jitter, and random padding."""
    period, peer = play.scale(2, 1800), _controller(play)
    times = np.cumsum(period * np.clip(play.random.normal(1, 0.22, CHECK_INS), 0.4, None))
    sizes = (play.scale(200, 1500) + play.random.integers(0, 128, CHECK_INS) for _ in range(2))
    play.talk(peer, times, *sizes)


def quiet_implant(play: Play) -> None:
    """A twin of an agent: no jitter, a domain, and a host that is too young to know better."""
    _check_in(play, play.named(), play.clockwork(play.scale(5, 900), CHECK_INS), 0)


def _typed(play: Play) -> tuple[Array, Array, Array]:
    """The times and sizes of commands, and the sizes of their output."""
    pace = play.scale(0.5, 30)
    gaps = 0.35 + pace * play.random.lognormal(0, play.pick(0.01, 0.6, 1), COMMANDS)
    commands = np.round(play.scale(3, play.pick(12, 40, 120), COMMANDS))
    output = np.round(play.scale(4, play.pick(100, 1000, 8000), COMMANDS)) * (
        play.random.random(COMMANDS) > 0.15
    )
    return np.cumsum(gaps), commands, output


def plain_shell(play: Play) -> None:
    times, commands, output = _typed(play)
    peer = play.anybody(x.UNRECOGNISED)
    play.among(peer, play.pick(0, 0, 1, 3))
    if play.chance(0.5):  # an interactive one echoes and prompts
        output += commands + round(play.scale(2, 60))
    is_slow = (play.random.random(COMMANDS) < play.pick(0, 0.2)) & (np.diff(times, append=np.inf) > 1)
    times, sent = np.append(times, times[is_slow] + 0.5), np.append(output * ~is_slow, output[is_slow] + 1)
    received = np.append(commands, np.zeros(is_slow.sum()))
    play.session(peer, times, sent, received, received > 0, not peer.was_cut)


def encrypted_shell(play: Play) -> None:
    times, commands, output = _typed(play)
    play.is_new = play.chance(0.5)
    peer = play.named(x.TLS) if play.is_new and play.chance(0.5) else play.bare(x.TLS, x.TLS, x.UNRECOGNISED)
    play.among(peer, play.pick(0, 0, 1, 20 * bool(peer.name)))
    play.session(peer, times, (output + _TLS_RECORD) * (output > 0), commands + _TLS_RECORD, True)


def tasked_agent(play: Play) -> None:
    """The controller polls, and now and then sends a command, whose result comes back wrapped up."""
    _, commands, output = _typed(play)
    peer, count = play.anybody(x.UNRECOGNISED), 2 * COMMANDS
    turns = np.sort(play.random.choice(count, COMMANDS, replace=False))
    sent, received = np.zeros(count), np.full(count, play.pick(1, 2, 8))
    sent[turns], received[turns] = output + play.scale(20, 100), commands + 2
    play.session(peer, play.clockwork(play.scale(2, 60), count), sent, received, True, not peer.was_cut)


def raw_terminal(play: Play) -> None:
    """Held out: a full terminal, in which each run of keys is sent and echoed."""
    count = 4 * COMMANDS
    keys = play.random.geometric(0.3, count)
    output = keys + (play.random.random(count) < 0.3) * np.round(play.scale(30, 3000, count))
    times = np.cumsum(0.4 + play.random.exponential(1.5, count))
    play.session(play.bare(x.UNRECOGNISED), times, output, keys, True, True)


def _mine(play: Play, job: tuple[int, int], job_spread: float, share: tuple[int, int], gap: float) -> None:
    play.is_new, count = play.chance(0.5), 3 * CHECK_INS
    peer = play.pick(play.bare, play.named, play.named, play.unread)(x.TLS)
    play.among(peer, play.pick(0, 0, 1, 20))
    # A request's number gains a digit now and then.
    digit = _TLS_RECORD + (np.arange(count) > play.random.integers(count))
    pace = play.clockwork(gap, count, 0.3) if play.chance(0.4) else play.at_random(gap, count)
    jobs = pace, 0, play.sizes(*job, count, job_spread) + _TLS_RECORD, True
    sent, receipts = play.sizes(*share, count, 0) + digit, play.sizes(30, 75, count, 0) + digit
    play.mixed(peer, jobs, (play.at_random(gap * play.scale(0.25, 2), count), sent, receipts, False))


def monero_miner(play: Play) -> None:
    _mine(play, (230, 480), 0, (170, 300), play.scale(8, 90))


def bitcoin_miner(play: Play) -> None:
    _mine(play, (300, 1600), play.pick(0, 0.03, 0.08), (95, 170), play.scale(10, 60))


def ethash_miner(play: Play) -> None:
    """Held out: short jobs in quick succession."""
    _mine(play, (190, 270), 0, (200, 260), play.scale(3, 15))


TRAINED = {
    "beacon": (implant, implant, unsteady_implant, jittered_implant, jittered_implant, pinged_bot),
    "reverse_shell": (plain_shell, plain_shell, encrypted_shell, tasked_agent),
    "mining": (monero_miner, bitcoin_miner),
}
HELD_OUT = {
    "beacon": (padded_implant, quiet_implant),
    "reverse_shell": (raw_terminal,),
    "mining": (ethash_miner,),
}
