"""Real clients send secrets to real servers, past a live daemon. Nothing that it writes may hold one."""

import sys

from lab import servers
from lab.network import Host, Network
from tests.daemon.running import Daemon, meta, scrape
from tests.protocols.samples import MARKER, traces_in

_GUESSES = 40


def _attack(client: Host, server: Host) -> None:
    marker, address = MARKER.decode(), server.ipv4
    for number in range(_GUESSES):
        secret, account = f"{marker}{number}", servers.USER if number % 2 else f"{marker}{number}"
        web = ["curl", "-s", "-b", f"id={secret}", "-e", f"http://{address}/?{secret}"]
        client.run(*web, "-u", f"{account}:{secret}", f"http://{address}/private?token={secret}")
        client.run(*web, "-d", f"user={account}&password={secret}", f"http://{address}/login")
        client.run(
            *web, *(f"http://{address}/missing{number}-{each};id={secret}?{secret}" for each in range(5))
        )
        client.run("curl", "-s", "-u", f"{account}:{secret}", f"ftp://{address}/", check=False)
        client.run("redis-cli", "-h", address, "AUTH", account, secret)
        database = f"postgresql://{account}:{secret}@{address}/postgres"
        client.run("psql", "-w", "-c", "select 1", database, check=False)
    client.run("curl", "-s", "-u", f"{servers.USER}:{servers.PASSWORD}", f"ftp://{address}/")


def check() -> None:
    with Network() as network:
        server, client = network.host("server"), network.host("client")
        servers.nginx(server, settings="location /private { return 401; } location /login { return 403; }")
        servers.vsftpd(server), servers.redis(server), servers.postgres(server, method="password")
        daemon = Daemon(server, "-i", server.interface)
        _attack(client, server)
        daemon.wait_for_alert("brute_force")
        written = {"metrics": repr(scrape(server)).encode()}
        daemon.stop()
        written["log"] = daemon.log.encode()
        written |= {
            str(path.relative_to(daemon.state)): path.read_bytes()
            for path in daemon.state.rglob("*")
            if path.is_file()
        }
        for alert in {meta(alert, "incident_id"): alert for alert in daemon.alerts()}.values():
            print(meta(alert, "priority"), meta(alert, "explanation"))
    leaks = [
        name
        for name, content in written.items()
        if traces_in(content) or servers.PASSWORD.encode() in content
    ]
    print(f"Searched {', '.join(written)}. Secrets are in: {', '.join(leaks) or 'none'}.")
    sys.exit(bool(leaks))
