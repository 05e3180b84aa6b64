"""python -m lab.hosts.live [SCENE...]: a compromised host is acted before a running daemon. Needs root.

The actors are Debian's programs and harmless scripts. No bundle has been trained on any of them.
"""

import json
import signal
import sys
import time
from datetime import datetime
from random import Random
from typing import Annotated

import msgspec
import typer

from cloudidsd.behaviour.habits import A_WEEK, Habits, Host, Sort
from lab.hosts.scenes import SCENES, Scene, Scenery
from lab.hosts.tunnels import TUNNELS
from lab.network import Network, wait_until

_COLD_START, _LAST_RECORDS = 1800, 7


def _mature(address: str) -> bytes:
    """Habits as after a week in which the host called nothing but port 443."""
    host = Host(time.time_ns())
    host.learn(Sort.PORTS, "TCP port 443")
    host.watched = A_WEEK
    return msgspec.json.encode(Habits(hosts={address: host}))


def play(scene: Scene, seed: int) -> tuple[list[float], list[tuple[str, str, float]]]:
    """The times of the scene's steps, and each alert's kind, priority and time."""
    with Network() as network:
        ours, far = network.host("ours"), network.host("far", delay=0.015)
        state, log = ours.folder / "state", ours.folder / "daemon.log"
        state.mkdir()
        if scene.needs_history:
            (state / "habits.json").write_bytes(_mature(ours.ipv4))
        command = [sys.executable, "-c", "from cloudidsd.cli import main; main()", "run"]
        with log.open("w") as output:
            daemon = ours.spawn(*command, "--state-dir", state, "--config", "/dev/null", stderr=output)
        wait_until(lambda: "; state in " in log.read_text() or daemon.poll(), "the daemon", _COLD_START)
        scenery = Scenery(ours, far, Random(seed))
        scene.act(scenery)
        time.sleep(_LAST_RECORDS)
        daemon.send_signal(signal.SIGTERM)
        daemon.wait(60)
        eve = state / "eve.json"
        alerts = [json.loads(line) for line in eve.read_text().splitlines()] if eve.exists() else []
    opened = [(each["alert"]["metadata"], each["timestamp"]) for each in alerts]
    return scenery.steps, [
        (about["kind"][0], about["priority"][0], datetime.fromisoformat(stamp).timestamp())
        for about, stamp in opened
        if about["state"] == ["open"]
    ]


def main(
    names: Annotated[list[str] | None, typer.Argument(metavar="[SCENE...]")] = None, seed: int = 0
) -> None:
    """Say after which of its steps each scene was reported. Exits with 1 if one has the wrong result."""
    print("| Scene | Expected | Reported |\n|---|---|---|")
    is_right = True
    for name in names or SCENES | TUNNELS:
        scene = (SCENES | TUNNELS)[name]
        steps, alerts = play(scene, seed)
        texts = []
        for kind, priority, at in alerts:
            done = [step for step in steps if step <= at] or steps[:1]
            texts.append(f"{priority} `{kind}`, {at - done[-1]:.1f} s after {scene.step} {len(done)}")
        print(f"| `{name}` | {scene.kind or 'nothing'} | {'; '.join(texts) or 'nothing'} |", flush=True)
        is_right &= any(kind == scene.kind for kind, *_ in alerts) if scene.kind else not alerts
    raise typer.Exit(not is_right)


if __name__ == "__main__":
    typer.run(main)
