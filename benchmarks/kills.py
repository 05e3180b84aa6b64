"""Kills the whole daemon at random moments under attack, and checks what it has stored.

sudo .venv/bin/python -m benchmarks.kills [--rounds 20]
"""

import argparse
import random
import sqlite3
import time
from contextlib import closing

from benchmarks.soak import STRANGERS
from cloudidsd.incidents.incident import State
from lab import servers
from lab.network import Network
from tests.daemon.running import COMMAND, Daemon
from tests.recording.state import announced, stored

_SCANS_A_ROUND = 4
_LONGEST_ROUND = 10  # seconds, so that some connections have ended and are in the history


def kill(rounds: int) -> None:
    chance = random.Random(0)
    with Network() as network:
        sensor, attacker = network.host("sensor"), network.host("attacker")
        attacker.own(STRANGERS)
        servers.nginx(sensor)
        for number in range(rounds):
            daemon = Daemon(sensor, "-i", sensor.interface)
            attacker.run("curl", "-sf", *[f"http://{sensor.ipv4}/small"] * 20)
            options = ("-n", "-Pn", "-sS", "--max-retries=0", "--host-timeout=5s", "-e", attacker.interface)
            scans = [
                attacker.spawn("nmap", *options, "-S", f"198.19.{number % 256}.{1 + scan}", sensor.ipv4)
                for scan in range(_SCANS_A_ROUND)
            ]
            time.sleep(chance.uniform(0, _LONGEST_ROUND))
            assert daemon.process.poll() is None, daemon.log
            daemon.process.kill()
            for process in (daemon.process, *scans):
                process.wait()
            for file in daemon.state.glob("*.db"):
                with closing(sqlite3.connect(f"file:{file}?mode=ro", uri=True)) as database:
                    assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)], file
            assert {key for key, _ in announced(daemon.state)} <= stored(daemon.state).keys()

        (daemon := Daemon(sensor, "-i", sensor.interface)).stop()
        incidents, lines = stored(daemon.state), announced(daemon.state)
        assert {incident.state for incident in incidents.values()} == {State.CLOSED}
        lives = sorted((key, state) for key in incidents for state in ("open", "closed"))
        assert sorted(line for line in lines if line[1] != "escalated") == lives
        assert not list(daemon.state.rglob("*.corrupt-*"))
        peers = sensor.run(COMMAND, "history", STRANGERS, "--json", "--state-dir", daemon.state)
        assert peers.stdout and not peers.stderr, peers.stderr
    print(f"{rounds} kills: {len(incidents)} incidents, each announced once and closed; no file is damaged")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    kill(max(parser.parse_args().rounds, 2))
