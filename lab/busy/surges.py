"""Harmless traffic that comes at the rate of a flood. Like a failure, each runs from `start`."""

import numpy as np

from cloudidsd.decode.packets import ICMP, UDP
from lab.busy import protocols
from lab.busy.addresses import FRIENDS, numbered
from lab.busy.failures import failure, peers, strays
from lab.busy.host import Host
from lab.busy.load import paced
from lab.busy.protocols import ask
from lab.busy.talk import CLIENT, SERVER, Talk

_MOST_ARRIVALS = 20_000


def _arrivals(host: Host, start: float, rate: float, seconds: float) -> np.ndarray:
    return paced(host.rng, start, rate, min(rate * seconds, _MOST_ARRIVALS))


def _visitors(host: Host, at: np.ndarray, rtt) -> Talk:
    crowd = host.strangers(FRIENDS, max(len(at) // host.pick([1, 1, 3]), 1))
    return host.inbound(at, crowd[host.rng.integers(len(crowd), size=len(at))], host.pick([80, 443]), rtt)


def _served(talk: Talk) -> Talk:
    ask(talk.connect(), talk.between(100, 900), talk.between(200, 1400))
    return protocols.hang_up(talk.send(CLIENT, "A"))


@failure
def retry_storm(host, start, seconds):
    """Programs call a service that is down as fast as they can, or open a whole pool at it."""
    callers, rtt = peers(host, host.pick([1, 1, host.number(2, 200)]))
    at = _arrivals(host, start, host.rng.uniform(30, 190), host.between(5, 150))
    if host.chance(0.35):
        at = paced(host.rng, start, host.between(300, 20_000), host.number(100, 390))
    port = host.pick([80, 443, 5432, 6379, 8080, host.number(1024, 30_000)])
    if host.chance(0.6):
        talk = host.inbound(at, callers[host.rng.integers(len(callers), size=len(at))], port, rtt)
    else:
        talk = host.outbound(at, callers[:1], port, rtt)
    yield talk.fail(host.chance(0.5), host.pick([0, 0, 1, 3])).packets()


@failure
def cluster_outage(host, start, seconds):
    """A fleet keeps calling all the members of a cluster that is down."""
    callers, members = host.neighbours(host.number(12, 400)), 1 + np.arange(host.number(4, 60))
    at = _arrivals(host, start, host.rng.uniform(150, min(700, 100 * len(members))), host.between(5, 60))
    talk = host.inbound(
        at,
        callers[host.rng.integers(len(callers), size=len(at))],
        host.pick([9092, 9042, 9200, 2379, 6379, 8080, 443]),
        host.near(),
        to=numbered(host.network, host.rng.choice(members, len(at))),
    )
    yield talk.fail(host.chance(0.5), host.pick([0, 0, 1, 3])).packets()


@failure
def lost_replies(host, start, seconds):
    """The route back to some or all of a site's visitors fails, so they repeat their SYNs."""
    rate = host.between(30, 2500)
    at = _arrivals(host, start, rate, host.between(8, 60))
    talk = _visitors(host, at, host.between(2e-4, 0.1, len(at)))
    is_lost = at > max(start + (at[-1] - start) * host.rng.uniform(0.3, 0.7), 3)
    is_lost &= host.chance(host.pick([1, 1, host.rng.uniform(0.1, 1)]), len(at))
    _served(talk[~is_lost])
    lost = talk[is_lost].send(CLIENT, "S").send(SERVER, "SA")
    for number in range(host.number(1, 4)):
        lost.wait(2**number).send(CLIENT, "S", back=1).send(SERVER, "SA", back=1)
    yield talk.packets()


@failure
def distant_crowd(host, start, seconds):
    """Visitors on a satellite link, or behind a full queue."""
    at = _arrivals(host, start, host.between(20, 450), host.between(4, 40))
    yield _served(_visitors(host, at, host.rng.uniform(0.35, 0.75))).packets()


@failure
def restless_crowd(host, start, seconds):
    """Browsers open connections that they never use, and people click on before the page comes."""
    at = _arrivals(host, start, host.between(300, 2500), host.between(8, 30))
    talk = _visitors(host, at, host.between(2e-4, 0.1, len(at)))
    unused, used = talk.split(host.rng.uniform(0.05, 0.3))
    unused.connect().wait(unused.between(0.01, host.between(0.1, 10))).close(CLIENT)
    cancelled, served = used.split(host.rng.uniform(0.02, 0.2))
    cancelled.connect().say(CLIENT, cancelled.between(100, 900)).send(CLIENT, "FA")
    cancelled.send(SERVER, "PA", 1400).send(CLIENT, "R")
    _served(served)
    yield talk.packets()


@failure
def collector_streams(host, start, seconds):
    """Logs, metrics or media from a few sockets, never answered. The collector may be down."""
    is_down, is_sender = host.chance(0.25), host.chance(0.25)
    senders, rtt = peers(host, 1 if is_sender else host.pick([1, host.number(2, 190), host.number(50, 190)]))
    at = _arrivals(host, start, host.between(50, 280) if is_down else host.between(200, 5500), 30)
    which, port = host.rng.integers(len(senders), size=len(at)), host.number(500, 40_000)
    call, sockets = host.outbound if is_sender else host.inbound, host.number(32_768, 60_000, len(senders))
    talk = call(at, senders[which], port, rtt, UDP, source_port=sockets[which])
    talk.send(CLIENT, size=host.pick([host.number(60, 1300), talk.between(60, 900)]))
    talk[np.unique(at.astype(int), return_index=True)[1]].some(is_down).bounce("port")
    yield talk.packets()


@failure
def link_test(host, start, seconds):
    """Pings at up to 120 a second, which are answered."""
    (peer, rtt), size = peers(host, 1), host.pick([56, 1400, host.number(8, 1400)])
    at = _arrivals(host, start, host.rng.uniform(50, 120), host.between(5, 100))
    talk = host.pick([host.inbound, host.outbound])(at, peer, 0, rtt, ICMP, source_port=7)
    yield talk.send(CLIENT, size=size).send(SERVER, size=size).packets()


@failure
def mirrored_dns(host, start, seconds):
    """A mirror of one direction shows a resolver's answers without its queries, or the reverse."""
    at = _arrivals(host, start, host.between(100, 8000), host.between(4, 30))
    others = host.strangers(FRIENDS, host.number(1, 8000))
    which = host.pick([host.favourites(len(others), len(at)), host.rng.integers(len(others), size=len(at))])
    ports, call = host.rng.integers(1024, 65_536, len(at)), host.pick([host.inbound, host.outbound])
    talk = call(at, others[which], 53, 0.02, UDP, source_port=ports)
    if host.chance(0.6):
        talk.send(SERVER, size=host.between(60, 350) * talk.between(0.7, 1.4))
    else:
        talk.send(CLIENT, size=talk.between(28, 90))
    yield talk.packets()


@failure
def noise_at_a_range(host, start, seconds):
    """A mirror of a whole network sees the stray probes at each of its addresses."""
    hosts = host.pick([254, host.number(60, 254)])
    at = _arrivals(host, start, hosts * host.rng.uniform(0.8, 10), host.between(8, 60))
    yield strays(host, at, numbered(host.network, 1 + np.arange(hosts)))
