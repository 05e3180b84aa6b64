"""Tunnels and generated names between the two test hosts. They carry only pings and random bytes."""

import socket
import string
import time
from contextlib import suppress

from lab import servers
from lab.clients import DNS_A, dns_query
from lab.hosts.scenes import PATIENCE, PORT, Scene, Scenery
from lab.network import wait_until

_DOMAIN, _NEAR_PORT = "t.tunnel.example", 4445
_INSIDE = "198.19.255.1"


def iodine(stage: Scenery) -> None:
    secret = ("-f", "-P", servers.PASSWORD)
    servers.start(stage.far, 53, "iodined", *secret, "-c", f"{_INSIDE}/27", _DOMAIN, protocol="udp")
    stage.steps.append(time.time())
    stage.ours.spawn("iodine", *secret, "-r", stage.far.ipv4, _DOMAIN)
    time.sleep(6)
    stage.ours.run("ping", "-n", "-c", 10, "-w", 15, _INSIDE, check=False)


def _converse(stage: Scenery, *client: object) -> None:
    """Short messages, as of a person at a shell, through a tunnel that the client offers on loopback."""
    servers.socat(stage.far, PORT, "EXEC:cat")
    servers.start(stage.ours, _NEAR_PORT, *client)
    stage.steps.append(time.time())
    with stage.dial(stage.ours, "127.0.0.1", _NEAR_PORT) as link:
        for _ in range(20):
            link.sendall(stage.random.randbytes(stage.random.randint(5, 120)))
            link.recv(4096)
            time.sleep(0.7)


def dns2tcp(stage: Scenery) -> None:
    settings = stage.far.folder / "dns2tcpd.conf"
    settings.write_text(
        f"listen = {stage.far.ipv4}\nport = 53\ndomain = {_DOMAIN}\nresources = echo:127.0.0.1:{PORT}\n"
    )
    servers.start(stage.far, 53, "dns2tcpd", "-F", "-f", settings, protocol="udp")
    _converse(stage, "dns2tcpc", "-z", _DOMAIN, "-r", "echo", "-l", _NEAR_PORT, stage.far.ipv4)


def ptunnel(stage: Scenery) -> None:
    ends = "-r127.0.0.1", f"-R{PORT}"
    stage.far.spawn("ptunnel-ng", *ends)
    wait_until(lambda: "ptunnel" in stage.far.run("ss", "-wanp").stdout, "ptunnel-ng")
    _converse(stage, "ptunnel-ng", "-p", stage.far.ipv4, "-l", _NEAR_PORT, *ends)


def generated_names(stage: Scenery) -> None:
    """The test host's resolver knows none of them, and asks nobody else."""
    servers.dnsmasq(stage.far)
    with stage.ours.enter():
        asking = socket.socket(type=socket.SOCK_DGRAM)
    with asking:
        asking.settimeout(PATIENCE)
        for _ in stage.paced(60, 0.2):
            name = "".join(stage.random.choices(string.ascii_lowercase, k=16))
            asking.sendto(dns_query(stage.random, f"{name}.com", DNS_A), (stage.far.ipv4, 53))
            with suppress(TimeoutError):
                asking.recv(4096)


TUNNELS = {
    "iodine": Scene(iodine, "dns_tunnel", "start"),
    "dns2tcp": Scene(dns2tcp, "dns_tunnel", "start"),
    "ptunnel": Scene(ptunnel, "icmp_tunnel", "start"),
    "generated_names": Scene(generated_names, "dga", "name"),
}
