"""Logins that the client ends, against servers that refuse at once: guesses, and their harmless twins."""

import shlex
from base64 import b64encode

from lab import servers
from lab.catalog import attack, harmless
from lab.clients import Streams, connect, evenly, mqtt_hello, swarm
from lab.labels import Attack
from lab.network import Host
from lab.scenarios.guessing import wrong_passwords
from lab.servers import PASSWORD, USER
from lab.stage import Stage, require

PORTS = {"pop3": 110, "imap": 143, "smtp": 587, "ftp": 21, "mqtt": 1883}
WELCOMES = {"pop3": b"+OK", "imap": b"a OK", "smtp": b"235", "ftp": b"230"}
FAREWELLS = {"imap": "z LOGOUT"}
MQTT_ACCEPTED = b"\x20\x02\x00\x00"


def _login(service: str, password: str) -> list[str]:
    if service == "imap":
        return [f"a LOGIN {USER} {password}"]
    if service == "smtp":
        plain = b64encode("\0".join(("", USER, password)).encode()).decode()
        return ["EHLO lab.test", f"AUTH PLAIN {plain}"]
    return [f"USER {USER}", f"PASS {password}"]


def _serve(host: Host, service: str, port: int) -> None:
    """FTP and MQTT are real. A script stands in for a mail server, with one line for each command."""
    if service in ("ftp", "mqtt"):
        (servers.vsftpd if service == "ftp" else servers.mosquitto)(host, port)
        return
    script = servers.workplace(host, service) / "server"
    script.write_text(
        f"""#!/bin/sh
        echo 'lab.test {service} service is ready.'
        while read -r line; do case $line in
            {shlex.quote(_login(service, PASSWORD)[-1])}?) echo '{WELCOMES[service].decode()} Logged in.';;
            PASS* | *LOGIN* | AUTH*) echo 'NO [AUTH] Authentication failed.';;
            QUIT* | *LOGOUT*) echo 'Logging out.'; exit;;
            FETCH*) head -c "$(echo $line | tr -cd 0-9)" /dev/zero | tr '\\0' m; echo;;
            *) echo 'OK Go on.';;
        esac; done\n"""
    )
    script.chmod(0o755)
    servers.socat(host, port, f"EXEC:{script}")


async def _say(link: Streams, line: str) -> bytes:
    link[1].write(f"{line}\r\n".encode())
    return await link[0].readuntil(b"\n")


async def _session(
    stage: Stage, target: str, port: int, service: str, password: str, work: list[str]
) -> None:
    async with connect(target, port) as link:
        if service == "mqtt":
            link[1].write(mqtt_hello(stage.random, USER, password))
            welcome = await link[0].readexactly(len(MQTT_ACCEPTED)) == MQTT_ACCEPTED
        else:
            await link[0].readline()
            answers = [await _say(link, line) for line in _login(service, password)]
            welcome = answers[-1].startswith(WELCOMES[service])
            for line in (*work, FAREWELLS.get(service, "QUIT")):
                await _say(link, line)
        require(welcome == (password == PASSWORD), "the server misjudged a password")


@attack(*PORTS)
def quick_guessing(stage: Stage, variant: str) -> None:
    """One try for each connection."""
    host, victim = stage.sides()
    port, target = stage.port(PORTS[variant]), stage.at(victim)
    tries = round(stage.spread(25, 250 if variant == "ftp" else 800))  # vsftpd's backlog is short.
    _serve(victim, variant, port)
    words = iter(wrong_passwords(stage, tries))
    swarm(
        host,
        lambda: _session(stage, target, port, variant, next(words), []),
        evenly(tries / stage.scale(5, 20), tries),
    )
    # One message and its answer are a login only where the port says so.
    expect = "twin" if variant == "mqtt" and port != PORTS[variant] else "alert"
    stage.label(Attack("brute_force", stage.at(host), target, "tcp", port, expect, flows=tries // 2))


@harmless("pop3", "imap", "smtp")
def mail_client(stage: Stage, variant: str) -> None:
    """Logs in again and again, mostly to find nothing new; or to hand in a message."""
    client, server = stage.sides()
    port, gap = stage.port(PORTS[variant]), stage.spread(1, 300)
    _serve(server, variant, port)

    async def visit() -> None:
        size = stage.count(400, 30_000)
        work = ["STAT", "UIDL", *[f"FETCH {size}"] * stage.chance(0.15)]
        if variant == "smtp":
            work = ["MAIL FROM:<app@lab.test>", "RCPT TO:<user@lab.test>", "DATA", "m" * size]
        await _session(stage, stage.at(server), port, variant, PASSWORD, work)

    for _ in range(stage.count(20, 45)):
        swarm(client, visit, [0])
        stage.skip(gap)


@harmless()
def mqtt_publisher(stage: Stage) -> None:
    """A script logs in for every reading."""
    client, server = stage.sides()
    port, quality, gap = stage.port(1883), stage.pick(0, 1), stage.in_turn(0, 1, 0, 30)
    servers.mosquitto(server, port)
    login = ["-h", stage.at(server), "-p", port, "-u", USER, "-P", PASSWORD]
    for reading in range(stage.count(30, 70)):
        stage.run(client, "mosquitto_pub", *login, "-q", quality, "-t", "sensors/room", "-m", reading)
        if gap:
            stage.skip(gap)
