"""Harmless talk that has a rhythm, or that the far end seems to drive."""

from dataclasses import replace

import numpy as np

from cloudidsd.protocols import exchanges as x
from lab.hosts.chance import Play
from lab.hosts.diary import Peer

COUNT = 36


def _tick(play: Play, peer: Peer, period: float, jitter: float) -> None:
    times = play.clockwork(period, COUNT, jitter)
    if play.chance(0.3):  # it sleeps after work that takes a varying time
        times += np.cumsum(play.random.exponential(play.scale(0.01, 0.12) * period, COUNT))
    if play.chance(0.2):  # and has other errands there
        times = np.sort([*times, *play.random.uniform(0, times[-1], 4)])
    spread = play.pick(0, 0, 0.02, 0.1, 0.5)
    sizes = (play.sizes(10, high, len(times), spread) for high in (20_000, 30_000))
    play.talk(peer, times, *sizes)


def _usual(play: Play) -> Peer:
    """A peer that the host has always had, or one of the site's own."""
    make = play.pick(play.named, play.named, play.inside, play.unread)
    play.is_new = make == play.inside and play.chance(0.5)
    peer = make()
    play.among(peer, play.pick(0, 0, 1, 3, 20))
    return peer


def agent(play: Play) -> None:
    _tick(play, _usual(play), play.scale(1, 7200), play.pick(0, 0, 0, 0.02, 0.05, 0.1, 0.15))


def randomised_timer(play: Play) -> None:
    _tick(play, _usual(play), play.scale(600, 7200), play.random.uniform(0.1, 0.6))


def infrastructure(play: Play) -> None:
    peer = play.infrastructure(play.anybody(), datagrams=play.chance(0.4))
    play.among(peer, play.pick(0, 0, 1, 3))
    _tick(play, peer, play.scale(1, 3600), play.pick(0, 0, 0.05, 0.25, 0.5))


def monitor(play: Play) -> None:
    """Or a node of a peer-to-peer network."""
    play.is_new, peer = play.chance(0.4), play.pick(play.bare, play.bare, play.inside)()
    play.among(peer, play.scale(4, 200))
    _tick(play, peer, play.scale(1, 900), play.pick(0, 0, 0.1, 0.4))


def port_check(play: Play) -> None:
    peer = replace(play.anybody(), service=x.UNRECOGNISED)
    play.calls(peer, play.clockwork(play.scale(1, 900), COUNT), 0, play.pick(0, 0, 40))


def bulk_transfer(play: Play) -> None:
    """A stream in segments, or a shipper's full batches."""
    sizes = play.sizes(60_000, 5e6, COUNT, play.pick(0, 0.3)), play.sizes(20, 1500, COUNT, 0.02)
    times = play.clockwork(play.scale(1, 300), COUNT, play.pick(0, 0.1, 0.5))
    play.talk(play.anybody(), times, *sizes[:: play.pick(1, -1)])


def on_demand(play: Play) -> None:
    """Calls that users cause, singly or in bunches."""
    shape, count, peer = play.pick(0.3, 0.6, 1, 1, 1, 1.5), 4 * COUNT, play.anybody()
    times = np.cumsum(play.random.gamma(shape, play.scale(0.15, 2000), count))
    spread = play.pick(0, 0, 0.02, 0.3, 1)
    play.among(peer, play.pick(0, 0, 1, 20))
    play.talk(peer, times, play.sizes(20, 3000, count, spread), play.sizes(20, 30_000, count, spread))


def varied_work(play: Play) -> None:
    """A loop whose rounds take a while, and move whatever there is."""
    times = play.clockwork(play.scale(1, 600), COUNT, play.random.uniform(0.2, 0.8))
    spreads = play.pick((0.8, 0.8), (0, 1), (1, 0), (0.4, 0.4))
    play.talk(_usual(play), times, *(play.sizes(300, 30_000, COUNT, spread) for spread in spreads))


def push_service(play: Play) -> None:
    """Messages for the host amid either side's heartbeats, as over WebSocket or MQTT."""
    peer, beats = _usual(play), play.clockwork(play.scale(3, 120), COUNT)
    ping, acknowledgement = round(play.scale(2, 120)), play.pick(0, 0, round(play.scale(4, 90)))
    news = play.at_random(play.scale(1, 300), 4 * COUNT)
    messages = play.sizes(20, 3000, len(news), play.pick(0, 0.02, 0.5, 1))
    heartbeat = beats, ping + play.pick(0, 4), ping, play.chance(0.5)
    play.mixed(peer, heartbeat, (news, acknowledgement, messages, True), is_text=play.is_text(peer))


def subscription(play: Play) -> None:
    """Replication or a queue: every message gets a receipt of about one size."""
    peer, times = play.anybody(), play.at_random(play.scale(1, 100), COUNT)
    receipts = round(play.scale(2, 120)) + play.random.integers(0, play.pick(1, 1, 2, 4), COUNT)
    messages = play.sizes(15, 5000, COUNT, play.pick(0.2, 0.5, 1))
    play.session(peer, times, receipts, messages, True, play.is_text(peer))


def worker(play: Play) -> None:
    """Takes jobs from a broker, and returns results."""
    peer = play.anybody()
    if play.chance(0.5):
        peer, least = play.infrastructure(peer), 20
    else:
        least = 300
    times, spread = play.at_random(play.scale(1, 100), COUNT), play.pick(0.1, 0.4)
    sizes = play.sizes(30, 20_000, COUNT, 2 * spread), least + play.sizes(20, 20_000, COUNT, spread)
    play.session(peer, times, *sizes, True, play.is_text(peer))


def slow_server(play: Play) -> None:
    """Each reply comes after a pause and is followed at once by the next request, as in long polling."""
    peer, wait = play.anybody(x.HTTP, x.TLS), play.pick(play.scale(0.35, 2), play.scale(2, 60))
    times = np.cumsum(0.31 + wait * play.random.lognormal(0, play.pick(0.3, 0.8), COUNT))
    if play.chance(0.3):
        peer = play.infrastructure(peer)
    requests = play.sizes(60, 50_000, COUNT, play.pick(0, 0.02, 0.2, 1))
    replies = 150 + play.sizes(10, 50_000, COUNT, play.pick(0.02, 0.3, 1))
    play.session(peer, times, requests, replies, True, peer.service == x.HTTP)


def gossip(play: Play) -> None:
    """Peers announce things to each other in a binary protocol, and ask for some of them."""
    play.is_new, peer = play.chance(0.4), play.pick(play.bare, play.inside)(x.UNRECOGNISED)
    play.among(peer, play.pick(0, 1, 4, 8, 30))
    strands = []
    for by_peer in (True, False):
        first = 25 + 36 * np.round(play.sizes(1, 10, COUNT, 0.7))
        second = play.sizes(40, 800, COUNT, 0.8) * (play.random.random(COUNT) < play.random.uniform(0.2, 1))
        sent, received = (second, first + second * play.pick(0, 2)) if by_peer else (first, second)
        strands.append((play.at_random(play.scale(2, 20), COUNT), sent, received, by_peer))
    play.mixed(peer, *strands)


def slow_handshake(play: Play) -> None:
    """Over a slow link, each step of an encrypted protocol's opening comes after a pause. Chat follows."""
    peer, steps = play.anybody(x.TLS, x.UNRECOGNISED, x.UNRECOGNISED), play.pick(3, 3, 4, 5)
    gaps = np.append(0.31 + play.scale(0.05, 3, steps), play.scale(1, 40, 4))
    received, sent = (np.round(play.scale(least, play.pick(150, 1500), len(gaps))) for least in (10, 3))
    if peer.service == x.TLS:
        received[0] = play.scale(1200, 6000)
    sent *= play.random.random(len(gaps)) < np.where(np.arange(len(gaps)) < steps, 0.8, 0.3)
    by_peer = (np.arange(len(gaps)) < steps) | (play.random.random(len(gaps)) < 0.5)
    play.session(peer, np.cumsum(gaps), sent + 20 * ~by_peer, received, by_peer)


def outgoing_terminal(play: Play) -> None:
    """Somebody on the host types, and the far end prints when it is ready."""
    peer = play.anybody(x.SSH, x.SSH, x.TELNET, x.TLS)
    keys = 1 if peer.service == x.TELNET else 36
    typed = keys * np.round(play.sizes(1, 6, COUNT, 0.8))
    typing = play.at_random(play.scale(1, 5), COUNT), typed, typed + play.sizes(1, 300, COUNT, 1.5), False
    late = play.at_random(play.scale(2, 20), COUNT)
    ahead = keys * np.round(play.random.exponential(0.5, COUNT))
    play.mixed(peer, typing, (late, ahead, play.sizes(30, 1000, COUNT, 1), True), is_text=keys == 1)


def standing_tunnel(play: Play) -> None:
    """`ssh -R` or a session manager, which the host has always had."""
    peer = play.pick(play.named(x.TLS, x.HTTP), play.inside(x.TLS, x.HTTP), play.bare(x.SSH))
    if peer.service == x.SSH:
        peer = replace(play.pick(peer, play.named(), play.inside()), service=x.SSH, port=play.pick(22, 2200))
    requests, replies = (
        22 + play.sizes(3, play.pick(30, 600), COUNT, 0.7),
        25 + play.sizes(30, 5000, COUNT, 1.3),
    )
    play.session(peer, play.at_random(play.scale(1, 60), COUNT) + np.arange(COUNT), replies, requests, True)


def two_way_feed(play: Play) -> None:
    """Pushes and requests in one session, each like a miner's in all ways but one."""
    peer, odd = play.anybody(x.TLS, x.UNRECOGNISED), play.pick(*range(7))
    times = play.clockwork(play.scale(5, 60), COUNT) if odd == 0 else play.at_random(play.scale(3, 60), COUNT)
    pushes = play.sizes(
        *play.pick((2, 110), (3000, 30_000)) if odd == 1 else (150, 1500), COUNT, 0.5 * (odd == 2)
    )
    sent = play.sizes(*play.pick((2, 80), (500, 9000)) if odd == 3 else (110, 330), COUNT, 0.3 * (odd == 4))
    receipts = play.sizes(
        *play.pick((2, 28), (200, 9000)) if odd == 5 else (36, 120), COUNT, 0.5 * (odd == 6)
    )
    news = play.at_random(play.scale(5, 90), COUNT)
    play.mixed(peer, (times, sent, receipts, False), (news, 0, pushes, True))


def new_agent(play: Play) -> None:
    """Nothing in its traffic tells it from an implant that has a domain."""
    play.is_new = True
    _tick(play, play.named(), play.scale(5, 900), 0)


HARMLESS = (
    *(
        agent,
        agent,
        randomised_timer,
        infrastructure,
        monitor,
        port_check,
        bulk_transfer,
        on_demand,
        on_demand,
    ),
    *(varied_work, push_service, subscription, worker, slow_server, gossip, outgoing_terminal),
    *(slow_handshake, slow_handshake, slow_handshake),
    *(standing_tunnel, standing_tunnel, two_way_feed, two_way_feed),
)
TWINS = (new_agent,)
"""They are scored, and never trained on."""
