"""Ordinary work that goes wrong, or only looks it. Each runs from `start` for about `seconds`."""

from collections.abc import Callable, Iterator

import numpy as np

from cloudidsd.decode.packets import ICMP, TCP, UDP
from lab.busy import protocols
from lab.busy.addresses import ADVERTISED, FRIENDS, STRAYS, numbered, subnet
from lab.busy.host import Host
from lab.busy.load import paced
from lab.busy.packets import Packets, join
from lab.busy.protocols import ask
from lab.busy.talk import CLIENT, SERVER, Talk

Failure = Callable[[Host, float, float], Iterator[Packets]]
FAILURES: dict[str, Failure] = {}
POPULAR_PORTS = np.array(
    [23, 22, 80, 445, 3389, 8080, 443, 5555, 1433, 81, 6379, 8443, 5900, 3306, 2375, 21, 25]
)
_MOST_TRIES = 20_000


def failure(function: Failure) -> Failure:
    FAILURES[function.__name__] = function
    return function


def peers(host: Host, count: int) -> tuple[np.ndarray, float]:
    """Private or public ones, and their round trip."""
    if host.chance(0.6):
        return host.neighbours(count), host.near()
    return host.strangers(FRIENDS, count), host.far()


def _tries(host: Host, start: float, seconds: float, rate: float) -> np.ndarray:
    return paced(host.rng, start, rate, min(rate * seconds + 1, _MOST_TRIES))


def _pool(host: Host, start: float) -> Talk:
    """A few clients' connections, long idle and about to be probed."""
    clients, rtt = peers(host, host.number(1, 30))
    count = min(len(clients) * host.number(8, 200), 3000)
    at = start + host.between(0.002, 10) * host.rng.random(count)
    idle = host.pick([60, 300, 600, 1800, 7200])
    port = host.pick([5432, 3306, 6379, 443, 8883, 5672, 22])
    talk = host.inbound(at - idle, clients[np.arange(count) % len(clients)], port, rtt)
    return ask(talk.connect(), talk.between(60, 600), talk.between(60, 3000)).send(CLIENT, "A").until(at)


def to_rebooted(talk: Talk, is_keepalive: bool) -> Talk:
    talk.send(SERVER, "A", back=1) if is_keepalive else talk.send(SERVER, "PA", 60)
    return talk.send(CLIENT, "R")


def to_vanished(talk: Talk, is_keepalive: bool) -> Talk:
    if not is_keepalive:
        return talk.send(SERVER, "PA", 60).repeat(SERVER, "PA", 12, 60, first=0.25)
    gap = talk.rng.choice([5, 10, 30, 75])
    for _ in range(talk.rng.choice([3, 5, 9])):
        talk.send(SERVER, "A", back=1).wait(gap)
    return talk.send(SERVER, "RA")


@failure
def rebooted_clients(host, start, seconds):
    yield to_rebooted(_pool(host, start), host.chance(0.7)).packets()


@failure
def vanished_clients(host, start, seconds):
    yield to_vanished(_pool(host, start), host.chance(0.7)).packets()


def _trace(host: Host, start: float, seconds: float, protocol: int) -> Packets:
    hops, gap = host.number(5, 25), host.pick([1, 1, 1, 0.5, 0.2])
    count = hops * int(min(max(seconds / gap, 3), host.pick([10, 60, 300])))
    hop = np.arange(count) % hops
    rtt, routers = np.sort(host.between(5e-4, 0.15, hops))[hop], host.strangers(FRIENDS, hops)[hop]
    numbers, source_port = 33_000 + np.arange(count), None
    if protocol == TCP:
        port = host.pick([80, 443, 22])
    elif protocol == ICMP or host.chance(0.3):  # the probe's number is in the source port
        port, source_port = 33_434, numbers[0] if protocol == ICMP else numbers
    else:
        port, source_port = numbers + host.pick([0, 434]), host.pick([None, host.number(32_768, 60_000)])
    at, target = start + np.arange(count) * gap / hops, host.strangers(FRIENDS)
    talk = host.outbound(at, target, port, rtt, protocol, source_port=source_port)
    talk.send(CLIENT, "S") if protocol == TCP else talk.send(CLIENT, size=36)
    is_heard = host.chance(0.8, hops)[hop] & host.chance(0.95, count)
    on_the_way, arrived = is_heard & (hop < hops - 1), talk[is_heard & (hop == hops - 1)]
    talk[on_the_way].bounce("ttl", router=routers[on_the_way])
    if protocol == TCP:
        arrived.send(SERVER, "SA").send(CLIENT, "A").close(CLIENT)
        talk[~is_heard].repeat(CLIENT, "S", 3)
    else:
        arrived.bounce("port") if protocol == UDP else arrived.send(SERVER, size=36)
    return talk.packets()


@failure
def mtr_udp(host, start, seconds):
    yield _trace(host, start, seconds, UDP)


@failure
def mtr_tcp(host, start, seconds):
    yield _trace(host, start, seconds, TCP)


@failure
def mtr_icmp(host, start, seconds):
    yield _trace(host, start, seconds, ICMP)


@failure
def passive_ftp(host, start, seconds):
    """The login works, but a firewall stops most or all data connections, each to a new port."""
    (peer, rtt), call = peers(host, 1), host.pick([host.outbound, host.outbound, host.inbound])
    sessions, gap = host.number(1, 8), host.between(0.1, 20)
    files = int(np.clip(seconds / gap, 4, 120))
    control = call(start + host.rng.random(sessions), peer, 21, rtt).connect().send(SERVER, "PA", 20)
    ask(ask(ask(control, 14, 34), 18, 23, 0.03), 8, 31)
    times = []
    for _ in range(files):
        times.append(ask(control, 6, 50).send(CLIENT, "A").now)
        control.wait(gap * control.between(0.9, 1.1))
    ask(control, 6, 14).close(SERVER)
    at, low = np.concatenate(times), host.number(1024, 50_000)
    data = call(at, peer, low + host.rng.integers(host.number(100, 15_000), size=len(at)), rtt)
    working, stopped = data.split(host.pick([0, 0, 0.3, 1]))
    working.connect().say(SERVER, protocols.sizes(working, 20_000)).close(SERVER)
    stopped.fail(host.chance(0.6), int(np.log2(gap + 1)))
    yield join([control.packets(), data.packets()])


@failure
def stale_targets(host, start, seconds):
    """Prometheus scrapes its targets, of which some no longer exist."""
    count, interval = host.number(20, 400), host.pick([5, 10, 15, 30, 60])
    targets, rtt = host.neighbours(count), host.near()
    ports = host.rng.choice([9100, 8080, 9090, 9153, 10_250, 9187][: host.number(1, 6)], count)
    phase, is_dead = interval * host.rng.random(count), host.chance(host.between(0.05, 0.6), count)
    fate = host.rng.choice(3, count, p=host.rng.dirichlet([0.6, 0.6, 0.3]))
    dies = start + host.pick([0, 0, seconds * host.rng.random()])
    rounds = int(np.clip(seconds / interval, 2, _MOST_TRIES / count))
    which = np.tile(np.arange(count), rounds)
    at = start + phase[which] + interval * np.repeat(np.arange(rounds), count)
    fails = is_dead[which] & (at >= dies)
    dead = host.outbound(at[fails], targets[which[fails]], ports[which[fails]], rtt)
    fates = fate[which[fails]]
    dead[fates < 2].fail(fates[fates < 2] == 0, 3 if interval > 5 else 2)
    dead[fates == 2].send(CLIENT, "S").repeat(CLIENT, "S", 1).wait(2).bounce("host", router=host.neighbours())
    live, page = host.outbound(start + phase, targets, ports, rtt).connect(), host.between(800, 15_000, count)
    for times, failed in zip(at.reshape(rounds, -1), fails.reshape(rounds, -1), strict=True):
        ask(live[~failed].until(times[~failed]), 260, page[~failed], 0.02).send(CLIENT, "A")
    yield join([dead.packets(), live.packets()])


@failure
def peer_dials(host, start, seconds):
    """Rounds of dials to what peers advertise. Most addresses are dead or private."""
    usual, interval = host.pick([4001, 30_303, 8333, 6881, 41_641, 51_820, 9000]), host.between(10, 600)
    alive, private, odd = host.rng.uniform(0.05, 0.4), host.rng.uniform(0.1, 0.6), host.rng.uniform(0, 0.6)
    over_udp, known = host.pick([0, 0.5, 1]), host.number(100, 2000)
    is_private = host.chance(private, known)
    book = np.where(is_private[:, None], host.strangers(ADVERTISED, known), host.strangers(FRIENDS, known))
    ports = np.where(host.chance(odd, known), host.rng.integers(1024, 65_536, known), usual)
    is_alive, rtt = ~is_private & host.chance(alive / (1 - private), known), host.far(known)
    drops, is_udp = is_private | host.chance(0.7, known), host.chance(over_udp, known)
    rounds, each = int(min(seconds / interval + 1, 100)), min(host.number(50, 200), known)
    which = np.concatenate([host.rng.choice(known, each, replace=False) for _ in range(rounds)])
    at = (
        start
        + interval * np.repeat(np.arange(rounds), each)
        + host.between(0.2, 20) * host.rng.random(len(which))
    )
    dialled, when = which[~is_udp[which]], at[~is_udp[which]]
    tcp = host.outbound(when, book[dialled], ports[dialled], rtt[dialled])
    tcp[~is_alive[dialled]].fail(drops[dialled][~is_alive[dialled]], host.number(2, 5))
    met = protocols.tls(tcp[is_alive[dialled]].connect())
    for _ in range(3):
        ask(met, protocols.sizes(met, 200), protocols.sizes(met, 900)).send(CLIENT, "A").wait(
            met.between(0.05, 40)
        )
    protocols.hang_up(met)
    dialled, when, hello = which[is_udp[which]], at[is_udp[which]], host.pick([110, 148, 1250])
    udp = host.outbound(when, book[dialled], ports[dialled], rtt[dialled], UDP, source_port=usual)
    udp.send(CLIENT, size=hello)
    udp[~is_alive[dialled] & ~drops[dialled]].bounce("port")
    udp[~is_alive[dialled] & drops[dialled]].repeat(
        CLIENT, "", host.number(1, 4), hello, first=host.between(0.2, 5)
    )
    met = udp[is_alive[dialled]]
    for _ in range(4):
        met.send(SERVER, size=met.between(60, 1200)).send(CLIENT, size=met.between(32, 600)).wait(
            met.between(0.05, 25)
        )
    yield join([tcp.packets(), udp.packets()])


@failure
def keyscan(host, start, seconds):
    """ssh-keyscan opens a connection for each type of key. Then rsync logs in, as in a CI job."""
    count, types = host.pick([1, 1, host.number(2, 100)]), host.pick([3, 5])
    (servers, rtt), interval = peers(host, count), host.between(4, 120)
    jobs = start + interval * np.arange(int(np.clip(seconds / interval, 1, 1 + 40 // count)))
    call = host.inbound if count == 1 and host.chance(0.4) else host.outbound
    which = np.tile(np.repeat(np.arange(count), types), len(jobs))
    is_up = host.chance(host.rng.uniform(0.8, 1), count) | (count == 1)
    scan = call(
        np.repeat(jobs, count * types) + host.rng.uniform(0, 0.05, len(which)), servers[which], 22, rtt
    )
    scan[~is_up[which]].fail(host.chance(0.6), 2)
    held, lacking = scan[is_up[which]].split(3 / types)
    protocols.ssh_keys(held, host.rng.uniform(0.5, 1)).close(CLIENT)
    ask(ask(lacking.connect(), 29, 41, 0.01), 1200, 1080).close(SERVER)
    which = np.tile(np.flatnonzero(is_up), len(jobs))
    copy = call(np.repeat(jobs, is_up.sum()) + host.rng.uniform(1, 3, len(which)), servers[which], 22, rtt)
    protocols.ssh_work(protocols.ssh_greeting(copy, 0.9), 4, host.between(500, 1e5), 100, 0.02)
    yield join([scan.packets(), copy.packets()])


@failure
def ansible(host, start, seconds):
    """A play over many hosts, a few at once: with one connection to each, or with one for every task."""
    count, forks, tasks = host.number(3, 200), host.pick([5, 5, 20, 50]), host.number(3, 30)
    is_managed = host.chance(0.25)  # the watched host is the play's target, not its controller
    count, is_shared = 1 if is_managed else count, host.chance(0.5) and not is_managed
    (servers, rtt), step = peers(host, count), host.between(0.3, 3)
    is_up = host.chance(host.rng.uniform(0.75, 1), count) | is_managed
    turn = -(-count // forks) * step
    rounds = 1 if is_shared else int(np.clip(seconds / turn, 2, min(3 * tasks, 1500 // count)))
    task, which = np.divmod(np.arange(rounds * count), count)
    task, which = (each[is_up[which] | (task == 0)] for each in (task, which))
    at = start + task * turn + which // forks * step + host.rng.uniform(0, 0.1, len(which))
    talk = (host.inbound if is_managed else host.outbound)(at, servers[which], 22, rtt)
    talk[~is_up[which]].fail(host.chance(0.6), 3)
    working = protocols.ssh_greeting(talk[is_up[which]], 0.9)
    protocols.ssh_work(working, tasks if is_shared else 1, host.between(200, 6e4), 600, turn * is_shared)
    yield talk.packets()


@failure
def rotated_password(host, start, seconds):
    """An application's logins work until the password changes, and then fail again and again."""
    port, secure, is_server = host.pick([5432, 3306]), host.chance(0.5), host.chance(0.5)
    at = _tries(host, start, seconds, host.between(0.2, min(50, 3000 / seconds)))
    apps = host.neighbours(host.number(1, 12) if is_server else 1)
    call = host.inbound if is_server else host.outbound
    talk = call(at, apps[host.rng.integers(len(apps), size=len(at))], port, host.near())
    fails = (at >= start + seconds * host.pick([0, 0.2, 0.4])) & (at < start + seconds * host.pick([0.8, 2]))
    protocols.queries(talk[~fails], port, secure)
    protocols.database_login(talk[fails], port, secure).wait(0.004).send(SERVER, "PA", 104).close(SERVER)
    yield talk.packets()


@failure
def login_checks(host, start, seconds):
    """A program logs in to a database or a mailbox again and again, only to see that all is well."""
    (peer, rtt), port = peers(host, 1), host.pick([5432, 5432, 3306, 993, 995])
    at = _tries(host, start, seconds, max(host.between(0.02, 3), 10 / seconds))
    talk = host.pick([host.inbound, host.outbound])(at, peer, port, rtt)
    if port in protocols.MAIL_PORTS:
        yield protocols.mail_check(talk, port).packets()
    else:
        yield protocols.queries(talk, port, host.chance(0.7), is_check=True).packets()


@failure
def fleet_calls(host, start, seconds):
    """Each host of a subnet makes a short call to one of our services now and then. Some take a while."""
    fleet = numbered(subnet(host.neighbours()), 1 + np.arange(host.number(8, 200)))
    at = _tries(host, start, seconds, max(host.between(0.05, 10), 30 / seconds))
    port = host.pick([9000, 9090, 11_211, 4317, 50_051, 8500, host.number(1025, 30_000)])
    talk = host.inbound(at, fleet[host.rng.integers(len(fleet), size=len(at))], port, host.near()).connect()
    if host.chance(0.5):
        protocols.tls(talk)
    for _ in range(host.number(1, 3)):
        request, reply = (protocols.sizes(talk, host.between(40, 900), 3000) for _ in range(2))
        ask(talk, request, reply, host.between(1e-3, 1) * talk.between(0.3, 3))
    yield protocols.hang_up(talk).packets()


@failure
def mail_delivery(host, start, seconds):
    """A provider's servers hand over mail, which is filtered for a while, or told to come back later."""
    senders = numbered(subnet(host.strangers(FRIENDS)), 1 + np.arange(host.number(8, 200)))
    at = _tries(host, start, seconds, max(host.between(0.05, 3), 30 / seconds))
    talk = host.inbound(at, senders[host.rng.integers(len(senders), size=len(at))], 25, host.far()).connect()
    ask(
        talk.wait(talk.between(0.001, 0.1)).send(SERVER, "PA", 40), host.number(20, 45), host.number(120, 260)
    )
    if host.chance(0.7):
        ask(protocols.tls(ask(talk, 10, 30)), 55, 200)
    deferred, accepted = ask(talk, talk.between(30, 140), 14).split(host.pick([0, 0.1, 0.5]))
    ask(deferred, deferred.between(30, 60), 110, deferred.between(0.002, 0.3))
    ask(ask(accepted, accepted.between(30, 60), 14), 6, 37)
    ask(accepted, protocols.sizes(accepted, 6000, 3e5), 37, host.between(0.02, 3) * accepted.between(0.5, 2))
    yield ask(talk, 6, 15).close(SERVER).packets()


@failure
def limited_downloads(host, start, seconds):
    """Clients read at a set speed, so their windows shut and open again."""
    count, clients = host.number(4, 150), host.strangers(FRIENDS, host.pick([1, 1, 3, 20]))
    at = start + host.between(0.05, 5) * host.rng.random(count)
    port, rtt = host.pick([80, 443]), host.between(2e-4, 0.1)
    talk = host.inbound(at, clients[np.arange(count) % len(clients)], port, rtt).connect()
    talk.offload = max(talk.offload, 16)
    (protocols.tls(talk) if port == 443 else talk).say(CLIENT, host.number(80, 500))
    burst = host.between(3e4, 6e5)
    pause = float(np.clip(burst / host.between(1e4, 2e6), 0.05, 8))
    for _ in range(int(np.clip(seconds / pause, 3, min(150, 1e9 / (burst * count))))):
        talk.say(SERVER, burst * talk.between(0.8, 1.2)).send(CLIENT, "A", shut=True)
        left, probe = pause, 0.2 + rtt
        while left > probe:
            talk.wait(probe).send(SERVER, "A", back=1).send(CLIENT, "A", shut=True)
            left, probe = left - probe, 2 * probe
        talk.wait(left * talk.between(0.9, 1.1)).send(CLIENT, "A")
    yield protocols.hang_up(talk.say(SERVER, burst / 2)).packets()


@failure
def dead_service(host, start, seconds):
    """Retries to a few services that are down, ours or other people's."""
    services, rtt = peers(host, host.number(1, 5))
    at = _tries(host, start, seconds, host.between(0.5, 60))
    which = host.rng.integers(len(services), size=len(at))
    ports = host.rng.choice([443, 80, 5432, 6379, 8080, 9092, 9200, 4317, 24_224, 22], len(services))
    if host.chance(0.25):
        talk = host.inbound(at, services[which], ports[0], rtt).fail(host.drops, host.number(1, 6))
    elif host.chance(0.2):
        talk = host.outbound(at, services[which], host.pick([53, 8125, 514, 123]), rtt, UDP)
        talk.send(CLIENT, size=talk.between(40, 300)).some(host.pick([0, 1])).bounce("port")
    else:
        talk = host.outbound(at, services[which], ports[which], rtt)
        talk.fail(host.chance(0.5, len(services))[which], host.number(1, 6))
    yield talk.packets()


def probed(talk: Talk, is_open: np.ndarray, drops: bool, *, completes: bool = False, repeats=0) -> Talk:
    """TCP probes, and what ports say to them."""
    talk[~is_open].fail(drops, repeats)
    if completes:
        talk[is_open].connect().send(CLIENT, "RA")
    else:
        talk[is_open].send(CLIENT, "S").send(SERVER, "SA").send(CLIENT, "R")
    return talk


def strays(host: Host, at: np.ndarray, targets: np.ndarray | None = None) -> Packets:
    """One packet from each source: probes, pings, and the backscatter of floods elsewhere."""

    def visit(times: np.ndarray, ports, protocol: int = TCP, **options) -> Talk:
        sources = host.strangers(STRAYS, len(times))
        to = None if targets is None else targets[host.rng.integers(len(targets), size=len(times))]
        return host.inbound(times, sources, ports, host.far(len(times)), protocol, to=to, **options)

    sort = host.rng.choice(7, len(at), p=[0.5, 0.15, 0.15, 0.1, 0.04, 0.03, 0.03])
    talks = []
    for number, options in enumerate((0, 4, 20)):
        count = len(times := at[sort == number])
        ports = POPULAR_PORTS[host.favourites(len(POPULAR_PORTS), count)]
        ports = np.where(host.chance(0.45, count), host.number(1, 65_535, count), ports)
        talks.append(talk := visit(times, ports))
        talk.syn_options = options
        is_open = np.isin(ports, (22, 80, 443))
        is_mute = is_open & host.chance(0.4 * (options < 20), count)
        talk[is_mute].send(CLIENT, "S").send(SERVER, "SA").repeat(SERVER, "SA", 5)
        probed(talk[~is_mute], is_open[~is_mute], host.drops, completes=options == 20, repeats=options // 10)
    times = at[sort == 3]
    udp = visit(times, host.rng.choice([53, 123, 161, 1900, 5060, 11_211, 137, 500], len(times)), UDP)
    udp.send(CLIENT, size=udp.between(8, 420)).some(not host.drops).bounce("port")
    ping = visit(at[sort == 4], 0, ICMP).send(CLIENT, size=16)
    ping.some(not host.drops).send(SERVER, size=16)
    for number, flags in ((5, "SA"), (6, "RA")):
        times = at[sort == number]
        talks.append(
            talk := visit(times, host.number(1024, 65_535, len(times)), source_port=host.pick([80, 443]))
        )
        talk.send(CLIENT, flags).some(flags == "SA" and not host.drops).send(SERVER, "R")
    return join([talk.packets() for talk in (*talks, udp, ping)])


@failure
def internet_noise(host, start, seconds):
    count = int(min(host.between(0.5, 15) * seconds, _MOST_TRIES))
    yield strays(host, np.sort(start + seconds * host.rng.random(count + 1)))


def _crowded(host: Host, seconds: float, protocol: int) -> Talk:
    rate, past = host.between(100, 2000), 10
    count = int(min(rate * (past + seconds), 15_000))
    at = host.rng.exponential(1 / rate, count).cumsum() - min(past, count / rate / 2)
    return host.inbound(at, host.strangers(FRIENDS, count), 443, host.between(0.04, 0.2, count), protocol)


@failure
def start_under_https(host, start, seconds):
    yield protocols.web(_crowded(host, seconds, TCP), host.between(500, 8000)).packets()


@failure
def start_under_quic(host, start, seconds):
    yield protocols.quic(_crowded(host, seconds, UDP), host.between(500, 8000)).packets()
