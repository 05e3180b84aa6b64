"""python -m lab.web: attacks a test host that a live daemon watches, and times the alerts."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lab import servers
from lab.network import Host, LabError, Network, wait_until
from lab.web.tools import DIRB, site

COMMAND = Path(sys.executable).with_name("cloudidsd")
_COLD_START, _PATIENCE = 900, 30
_WORDS, _PASSWORDS = DIRB / "small.txt", DIRB / "others/best110.txt"
_FORM = "/login:user=^USER^&password=^PASS^:F=Wrong"


class Watched:
    """nginx over HTTPS and sshd, with a daemon and its reader of logs."""

    def __init__(self, host: Host, proxy: Host) -> None:
        self.host, self.state = host, host.folder / "state"
        self.log = site(host, 443, tls=True)
        servers.sshd(host)
        config, messages = host.folder / "config.toml", host.folder / "daemon.log"
        config.write_text(
            f'[site]\nproxies = ["{proxy.ipv4}"]\n'
            f'[logs]\njournal = false\nfiles = ["{self.log}"]\nsocket = "{host.folder}/socket"\n'
        )
        host.spawn(COMMAND, "logs", "--config", config)
        with messages.open("w") as output:
            host.spawn(
                COMMAND,
                "run",
                "-i",
                host.interface,
                "--config",
                config,
                "--state-dir",
                self.state,
                stderr=output,
            )
        wait_until(lambda: "reading the host's logs" in messages.read_text(), "the daemon", _COLD_START)

    def alerts(self, attacker: str) -> list[dict[str, Any]]:
        eve = self.state / "eve.json"
        lines = eve.read_text().split("\n")[:-1] if eve.exists() else []
        return [alert for alert in map(json.loads, lines) if attacker in ("", alert["src_ip"])]

    def start(self, attacker: Host, *command: object) -> float:
        """Returns when nginx has logged the tool's first request."""
        attacker.spawn("timeout", _PATIENCE, *command, cwd=attacker.folder)
        wait_until(lambda: attacker.ipv4 in self.log.read_text(), "a request")
        return time.time()

    def time(self, title: str, attacker: Host, attack: Callable[[], float], **wanted: str) -> None:
        """Until the alert is in eve.json: from the time that `attack` returns."""

        def found() -> bool:
            metadata = (alert["alert"]["metadata"] for alert in self.alerts(attacker.ipv4))
            return any(all(each.get(key) == [value] for key, value in wanted.items()) for each in metadata)

        began = attack()
        try:
            wait_until(found, title, _PATIENCE)
            print(f"| {title} | {time.time() - began:.1f} s |", flush=True)
        except LabError:
            print(f"| {title} | missed |", flush=True)


def main() -> None:
    with Network() as network:
        server, proxy = network.host("server"), network.host("proxy")
        watched = Watched(server, proxy)
        forwarding = (
            f"proxy_pass https://{server.ipv4}; proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;"
        )
        servers.nginx(proxy, 443, tls=True, settings=f"location / {{ {forwarding} }}")
        print("| Attack | Alert after |\n|---|---|")
        for way, front in (("directly", server), ("behind a proxy", proxy)):
            hydra = "hydra", "-I", "-l", servers.USER, "-P", _PASSWORDS, front.ipv4
            for name, kind, command in (
                (
                    "ffuf",
                    "web_probe",
                    (
                        "ffuf",
                        "-s",
                        "-H",
                        "X-Forwarded-For: 198.18.9.9",
                        "-w",
                        _WORDS,
                        "-u",
                        f"https://{front.ipv4}/FUZZ",
                    ),
                ),
                ("hydra at a form", "brute_force", (*hydra, "https-post-form", _FORM)),
                ("hydra at Basic authentication", "brute_force", (*hydra, "https-get", "/private")),
            ):
                client = network.host(f"client{len(network.hosts)}")
                watched.time(
                    f"{name}, {way}",
                    client,
                    lambda client=client, command=command: watched.start(client, *command),
                    kind=kind,
                )
        login = (
            "curl",
            "-ks",
            "-A",
            "Mozilla/4.0 (Hydra)",
            "-u",
            f"{servers.USER}:{servers.PASSWORD}",
            f"https://{proxy.ipv4}/private",
        )
        watched.time(
            "The right Basic password after that",
            client,
            lambda: _end(client, *login),
            priority="high",
            user=servers.USER,
        )

        client = network.host("guesser")
        ssh = (
            "ssh",
            *servers.SSH_OPTIONS,
            "-o",
            "PubkeyAuthentication=no",
            f"{servers.USER}@{server.ipv4}",
            "true",
        )
        for number in range(12):
            client.run("sshpass", "-p", f"wrong{number}", *ssh, check=False)
        watched.time(
            "An SSH login after 12 guesses",
            client,
            lambda: _end(client, "sshpass", "-p", servers.PASSWORD, *ssh),
            priority="high",
        )

        print()
        for attacker in network.hosts[2:]:
            metadata = [alert["alert"]["metadata"] for alert in watched.alerts(attacker.ipv4)]
            for each in {each["incident_id"][0]: each for each in metadata}.values():
                print(*each["kind"], *each["priority"], *each["explanation"])
        others = {alert["src_ip"] for alert in watched.alerts("")} - {each.ipv4 for each in network.hosts[2:]}
        print(f"Others that were blamed: {', '.join(others) or 'none'}")


def _end(host: Host, *command: object) -> float:
    host.run(*command)
    return time.time()


if __name__ == "__main__":
    main()
