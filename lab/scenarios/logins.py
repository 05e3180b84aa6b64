"""Harmless logins and transfers: the twins of password guessing."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from lab import servers
from lab.catalog import harmless
from lab.clients import Streams, arrivals, connect, fetch, swarm
from lab.network import Host
from lab.servers import PASSWORD, SSH_OPTIONS, USER
from lab.stage import FLEET, Stage, endpoint, require, together

KEY_EXCHANGES = (
    "curve25519-sha256",
    "curve25519-sha256",
    "ecdh-sha2-nistp256",
    "sntrup761x25519-sha512@openssh.com",
)
SSH_FAILED = 255
TELNET_COMMAND, WILL, WONT, DO, DONT = 255, 251, 252, 253, 254


def ssh(stage: Stage, port: int) -> list[str]:
    exchange = stage.pick(*KEY_EXCHANGES)
    return ["ssh", *SSH_OPTIONS, "-o", f"KexAlgorithms={exchange}", "-p", str(port), "-l", USER]


def ssh_with_key(stage: Stage, server: Host, port: int) -> list[str]:
    return [*ssh(stage, port), "-o", "BatchMode=yes", "-i", str(servers.ssh_key(server))]


def type_passwords(
    stage: Stage, client: Host, command: list[str], passwords: list[str], think: float = 0
) -> None:
    """Runs ssh, answering its prompts with one password after another."""
    answers, asker = (servers.workplace(client, "askpass") / name for name in ("answers", "ask"))
    answers.write_text("\n".join(passwords) + "\n")
    asker.write_text(f"#!/bin/sh\nsleep {think:.2f}; head -1 {answers}; sed -i 1d {answers}\n")
    asker.chmod(0o755)
    asking = ["env", f"SSH_ASKPASS={asker}", "SSH_ASKPASS_REQUIRE=force"]
    options = ["-o", f"NumberOfPasswordPrompts={len(passwords)}", "-o", "PubkeyAuthentication=no"]
    done = client.run(*asking, command[0], *options, *command[1:], check=False)
    stage.tools.add("ssh")
    require(not answers.read_text(), f"ssh did not ask for every password: {done.stderr}")
    require(done.returncode == (0 if PASSWORD in passwords else SSH_FAILED), done.stderr)


def chatter(seconds: int) -> str:
    """A remote command that behaves like a person at a shell."""
    return f"for n in $(seq {seconds * 2}); do head -c $((n * 37 % 900 + 1)) small; sleep 0.5; done"


@harmless("burst", "cron", "fleet", "passwords", mirrored=True)
def ssh_automation(stage: Stage, variant: str) -> None:
    """Short commands, each on a new connection: in a burst, on a timer, on many hosts, or by sshpass."""
    client, server = (stage.watched, stage.peer()) if variant == "fleet" else stage.sides()
    port, runs = stage.port(22), round(stage.spread(15, 70))
    servers.sshd(server, port)
    command = ssh_with_key(stage, server, port)
    if variant == "passwords":
        command = ["sshpass", "-p", PASSWORD, *ssh(stage, port)]
    targets = [stage.at(server)] * runs
    if variant == "fleet":
        targets = stage.addresses(stage.give(server, FLEET), runs, adjacent=True)
    tasks = stage.pick(
        ["true"], ["uptime"], ["true", "cat small", "ls -l", "cat medium", "sleep 1", "cat >/dev/null"]
    )

    def run(target: str) -> None:
        stage.run(client, *command, target, stage.pick(*tasks), input="x" * 3000 * (len(tasks) > 1))

    if variant == "cron":
        period = stage.pick(10, 30, 60, 300)
        for target in targets[:30]:
            run(target)
            stage.skip(period)
    else:
        with ThreadPoolExecutor(stage.pick(2, 3, 5, 10)) as forks:
            list(forks.map(run, targets))


@harmless()
def ssh_mistyped(stage: Stage) -> None:
    """Someone gets the password wrong, sometimes for a whole connection, and then works."""
    client, server = stage.sides()
    port = stage.port(22)
    servers.sshd(server, port, failure_delay=True)
    command = [*ssh(stage, port), "-tt", stage.at(server), chatter(8)]
    if stage.in_turn(True, True, False):
        type_passwords(stage, client, command, ["typo"] * 3, think=stage.scale(1, 3))
    type_passwords(stage, client, command, ["typo"] * stage.pick(1, 2) + [PASSWORD], think=stage.scale(1, 3))
    stage.skip(stage.scale(60, 2000))
    type_passwords(stage, client, command, ["typo"] * stage.pick(0, 1) + [PASSWORD], think=1)


@harmless(mirrored=True)
def ssh_sessions(stage: Stage) -> None:
    """A few people at their shells."""
    client, server = stage.sides()
    servers.sshd(server)
    command = [*ssh_with_key(stage, server, 22), "-tt", stage.at(server)]
    together(
        *(partial(stage.run, client, *command, chatter(stage.count(8, 25))) for _ in range(stage.count(2, 8)))
    )


@harmless("rsync", "iperf", mirrored=True)
def backup(stage: Stage, variant: str) -> None:
    """Bulk transfers in either direction, with and without segmentation offload."""
    megabits = stage.spread(15, 300)
    client, server = stage.sides(far=megabits < 40)
    for host in (client, server) if stage.chance(0.5) else ():
        host.run("ethtool", "-K", host.interface, "tso", "off", "gso", "off")
    if variant == "iperf":
        servers.start(server, 5201, "iperf3", "-s")
        streams = stage.pick(1, 4, 16)
        options = ["-t", 4, "-P", streams, "-b", f"{megabits / streams:.1f}M", *["-R"] * stage.chance(0.5)]
        stage.run(client, "iperf3", "-c", stage.at(server), *options)
        return
    servers.sshd(server)
    for folder in (client.folder, servers.home(server)):
        (folder / "archive").write_bytes(bytes(int(megabits * 400_000)))
    remote = endpoint(stage.at(server), 0).removesuffix("0")
    ends = stage.pick(("archive", f"{remote}copy"), (f"{remote}archive", "copy"))
    shell = " ".join(ssh_with_key(stage, server, 22))
    stage.run(client, "rsync", "-e", shell, f"--bwlimit={megabits * 125:.0f}", *ends)


@harmless("script", "passive", mirrored=True)
def ftp(stage: Stage, variant: str) -> None:
    """A login for each file; or one login and many files, each on a passive connection to a new port."""
    client, server = stage.sides()
    port = stage.port(21)
    servers.vsftpd(server, port)
    curl = ["curl", "-fsS", "--fail-early", "-u", f"{USER}:{PASSWORD}"]
    files = round(stage.spread(15, 45) if variant == "script" else stage.spread(30, 150))
    urls = [
        stage.url(server, port, stage.pick("api", "small", "index.html", ""), "ftp") for _ in range(files)
    ]
    if variant == "passive":
        stage.run(client, *curl, *urls)
        return
    gap = stage.in_turn(0, stage.scale(5, 300))
    for url in urls:
        stage.run(client, *curl, url)
        if gap:
            stage.skip(gap)


@harmless()
def remote_desktop(stage: Stage) -> None:
    """Stands in for RDP sessions: TLS on its port, small messages up, pictures down, and reconnections."""
    client, server = stage.sides()
    servers.nginx(server, 3389, tls=True)

    async def session() -> None:
        async with connect(stage.at(server), 3389, tls=True, reset=True) as link:
            for _ in range(stage.count(15, 60)):
                await fetch(link, stage.pick("api", "api", "small", "medium"))
                await asyncio.sleep(stage.scale(0.03, 1))

    swarm(client, session, arrivals(stage.random, stage.spread(0.3, 2), 10))


async def telnet_until(link: Streams, *prompts: bytes) -> bytes:
    """Reads up to one of the prompts, and declines every option."""
    reader, writer = link
    text = b""
    while not text.endswith(prompts):
        byte = await reader.readexactly(1)
        if byte[0] != TELNET_COMMAND:
            text += byte
        elif (verb := (await reader.readexactly(1))[0]) in (WILL, WONT, DO, DONT):
            option = await reader.readexactly(1)
            if verb in (WILL, DO):
                writer.write(bytes([TELNET_COMMAND, DONT if verb == WILL else WONT]) + option)
    return text


async def telnet_login(link: Streams, password: str) -> bool:
    """Answers a login prompt that has been read, and reads the next prompt."""
    link[1].write(f"{USER}\r\n".encode())
    await telnet_until(link, b"assword: ")
    link[1].write(f"{password}\r\n".encode())
    return (await telnet_until(link, b"$ ", b"login: ")).endswith(b"$ ")


@harmless()
def telnet_script(stage: Stage) -> None:
    """A script logs in to old equipment and reads its state."""
    client, server = stage.sides()
    servers.telnetd(server)

    async def visit() -> None:
        async with connect(stage.at(server), 23) as link:
            await telnet_until(link, b"login: ")
            require(await telnet_login(link, PASSWORD), "the telnet login failed")
            for _ in range(stage.pick(1, 3, 6)):
                link[1].write(stage.pick(b"ls -l\r\n", b"cat small\r\n", b"date\r\n"))
                await telnet_until(link, b"$ ")

    gap = stage.spread(1, 300)
    for _ in range(stage.count(10, 20)):
        swarm(client, visit, [0])
        stage.skip(gap)
