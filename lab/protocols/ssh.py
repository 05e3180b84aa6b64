"""Logins at real SSH servers, and what the reader makes of them."""

import json
import random
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from cloudidsd.capture.files import read_captures
from cloudidsd.decode.addresses import address_text
from cloudidsd.protocols import exchanges as x
from cloudidsd.protocols.traffic import read_frames
from lab import servers
from lab.network import Host, Network
from lab.tap import recording

SERVERS = ("system", "newer", "dropbear")
_CIPHERS = (
    *(["-c", "chacha20-poly1305@openssh.com"],) * 3,
    *(["-c", "aes256-gcm@openssh.com"], ["-c", "aes128-ctr"], ["-c", "aes256-ctr", "-m", "hmac-sha2-256"]),
)
_OTHER_KEYS = ("ed25519", "rsa", "ecdsa")
_AT_ONCE, _FROM_ONE_ADDRESS = 4, 10
_ASKPASS = """#!/bin/sh
echo >> "$ASKED"
if [ "$(wc -l < "$ASKED")" -le "$WRONG" ]; then echo "guess$$"; else echo "$RIGHT"; fi
"""


class Plan(NamedTuple):
    wrong_keys: int
    has_key: bool
    wrong_passwords: int
    has_password: bool


PLANS = {
    "key": Plan(0, True, 0, False),
    "several keys": Plan(3, True, 0, False),
    "password": Plan(0, False, 0, True),
    "keys, then a password": Plan(2, False, 0, True),
    "two wrong passwords, then the right one": Plan(0, False, 2, True),
    "one wrong password": Plan(0, False, 1, False),
    "three wrong passwords": Plan(0, False, 3, False),
    "wrong keys": Plan(2, False, 0, False),
    "nothing to try": Plan(0, False, 0, False),
}


def _log_in(client: Host, server: Host, source: str, plan: Plan, options: list[object]) -> int:
    """The outcome, by the client's account."""
    keys = [client.folder / kind for kind in _OTHER_KEYS[: plan.wrong_keys]]
    keys += [servers.ssh_key(server)] * plan.has_key
    prompts, asked = plan.wrong_passwords + plan.has_password, client.folder / f"asked-{source}"
    asked.write_text("")
    done = client.run(
        *("env", f"SSH_ASKPASS={client.folder}/askpass", "SSH_ASKPASS_REQUIRE=force", f"ASKED={asked}"),
        *(f"WRONG={plan.wrong_passwords}", f"RIGHT={servers.PASSWORD}", *options, *servers.SSH_OPTIONS),
        *(
            "-b",
            source,
            f"-oNumberOfPasswordPrompts={prompts}",
            f"-oPubkeyAuthentication={'yes' if keys else 'no'}",
        ),
        *(part for key in keys for part in ("-i", key)),
        *(f"{servers.USER}@{server.ipv4}", "true"),
        check=False,
    )
    if done.returncode and "Permission denied" in done.stderr:
        return x.FAILED if prompts or keys else x.UNKNOWN
    return x.TURNED_AWAY if done.returncode else x.SUCCEEDED


def record(name: str, newer: Path, count: int, folder: Path) -> None:
    """Each login has its own address, but for the last few, which earn a penalty."""
    chance = random.Random(name)
    with Network() as network:
        server, client = network.host("server"), network.host("client")
        client.own("198.19.0.0/16")
        if name == "dropbear":
            servers.dropbear(server)
        else:
            servers.sshd(server, build=newer if name == "newer" else None)
        for kind in _OTHER_KEYS:
            client.run("ssh-keygen", "-q", "-t", kind, "-N", "", "-f", client.folder / kind)
        (client.folder / "askpass").write_text(_ASKPASS)
        (client.folder / "askpass").chmod(0o755)
        jobs = []
        for number in range(count):
            is_last = number >= count - _FROM_ONE_ADDRESS
            options = [chance.choice(["ssh", newer / "ssh"])]
            options += chance.choice(
                [each for each in _CIPHERS if name != "dropbear" or "gcm" not in each[1]]
            )
            options += ["-oKexAlgorithms=curve25519-sha256"] * (number % 10 > 0)  # cheaper than the default
            source = "198.19.255.1" if is_last else f"198.19.{number // 250}.{1 + number % 250}"
            jobs.append((source, "three wrong passwords" if is_last else chance.choice(list(PLANS)), options))

        def run(job: tuple[str, str, list[object]]) -> tuple[str, str, int]:
            return job[0], job[1], _log_in(client, server, job[0], PLANS[job[1]], job[2])

        with (
            recording(server, folder / f"{name}.pcap", server.interface),
            ThreadPoolExecutor(_AT_ONCE) as pool,
        ):
            truth = [*pool.map(run, jobs[:-_FROM_ONE_ADDRESS]), *map(run, jobs[-_FROM_ONE_ADDRESS:])]
    (folder / f"{name}.json").write_text(json.dumps(truth))


def score(name: str, folder: Path) -> str:
    """A row of the table."""
    attempts, connections, banner = defaultdict(list), defaultdict(list), b""
    for _, records, rows in read_frames(read_captures([folder / f"{name}.pcap"])):
        for row in rows[rows["kind"] == x.LOGIN]:
            attempts[row["id"]].append((row["outcome"], row["by_key"]))
        for each in records[records["dst_port"] == 22]:
            connections[address_text(each["src_high"], each["src_low"])].append((each["start"], each["id"]))
            banner = max(banner, each["server_banner"])
    counts: Counter[str] = Counter()
    truth = json.loads((folder / f"{name}.json").read_text())
    for source, plan_name, outcome in truth:
        connections[source].sort()
        seen, plan = attempts[connections[source].pop(0)[1]], PLANS[plan_name]
        refusals = [by_key for each, by_key in seen if each == x.FAILED]
        is_right = bool(seen) and seen[-1][0] == outcome
        is_exact = len(refusals) == (plan.wrong_keys + plan.wrong_passwords) * (outcome != x.TURNED_AWAY)
        counts.update(right=int(is_right), exact=int(is_exact), away=int(outcome == x.TURNED_AWAY))
        counts["blamed"] += not plan.wrong_passwords and not all(refusals)
        if not (is_right and is_exact):
            print(f"{name}, {source}, {plan_name}: {outcome} was read as {[int(each) for each, _ in seen]}")
    figures = (len(truth), *(counts[key] for key in ("away", "right", "exact", "blamed")))
    return f"| {banner.decode()} | {' | '.join(f'{each:,}' for each in figures)} |"


def check(newer: Path, count: int, folder: Path) -> None:
    """Recordings that are already in the folder are only scored."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in SERVERS:
        if not (folder / f"{name}.json").exists():
            record(name, newer, count, folder)
    rows = [score(name, folder) for name in SERVERS]
    print("| Server | Logins | Turned away | Right outcome | Right refusals | Key taken for a password |")
    print("|---|---:|---:|---:|---:|---:|", *rows, sep="\n")
