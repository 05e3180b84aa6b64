"""Floods of connections that complete their handshake."""

from cloudidsd.decode.packets import TCP
from lab.busy import protocols
from lab.busy.attacks.raid import Raid, attack
from lab.busy.talk import CLIENT, SERVER, Talk


def _held(raid: Raid) -> tuple[Talk, float]:
    """Hundreds of connections to a web server, and when the attacker lets go."""
    host = raid.host
    at = raid.tries(host.between(20, 500), host.number(250, 2500))
    talk = raid.talk(at, port := host.pick([80, 443]), TCP, raid.sources(len(at), 1, 1, 1, 8)).connect()
    return protocols.tls(talk) if port == 443 else talk, at[-1] + host.between(30, 120)


@attack()
def slow_request(raid):
    """Slowloris and slow POST: a few bytes now and then, and never the end."""
    (talk, end), gap = _held(raid), raid.host.between(3, 15)
    talk.send(CLIENT, "PA", raid.host.number(30, 350)).send(SERVER, "A")
    while len(going := talk[talk.now + gap < end]):
        going.wait(gap).send(CLIENT, "PA", going.between(2, 40)).send(SERVER, "A")
    return raid.done("slow_http", talk.until(end).close(CLIENT))


@attack()
def slow_read(raid):
    """Asks for something large, and never reads it."""
    (talk, end), probe = _held(raid), 0.2 + raid.rtt
    protocols.ask(talk, raid.host.number(60, 400), raid.host.number(500, 12_000)).send(CLIENT, "A", shut=True)
    while len(going := talk[talk.now + probe < end]):
        going.wait(probe).send(SERVER, "A", back=1).send(CLIENT, "A", shut=True)
        probe *= 2
    return raid.done("slow_http", talk.until(end).send(CLIENT, "RA"))


@attack()
def empty_connections(raid):
    host, is_held = raid.host, raid.host.chance(0.5)
    rate = host.between(50, 1000) if is_held else host.between(500, 5000)
    at = raid.tries(rate, host.number(500, 5000) if is_held else min(rate * host.between(4, 20), 20_000))
    talk = raid.talk(at, host.pick([80, 443]), TCP, raid.sources(len(at), 1, 1, 20)).connect()
    talk.wait(host.between(25, 60) * is_held)
    return raid.done("tcp_flood", talk.close(CLIENT) if host.chance(0.6) else talk.send(CLIENT, "RA"))


@attack()
def abandoned_requests(raid):
    host, rate = raid.host, raid.host.between(100, 3000)
    at = raid.tries(rate, min(rate * host.between(5, 30), 15_000))
    talk = raid.talk(at, 80, TCP, raid.sources(len(at), 1, 1, 20)).connect()
    talk.send(CLIENT, "PA", host.number(40, 500)).send(CLIENT, "FA")
    return raid.done("http_flood", talk.send(SERVER, "PA", host.number(300, 1400)).send(CLIENT, "R"))
