"""kill -9 at random moments. CLOUDIDSD_KILL_ROUNDS=200 makes the long run."""

import itertools
import multiprocessing
import os
import random
import sqlite3
import time
from contextlib import closing

from cloudidsd.incidents.findings import Findings
from cloudidsd.incidents.incident import Priority, State
from cloudidsd.recording.recorder import Recorder
from cloudidsd.sinks.settings import WebhookSettings
from cloudidsd.storage.settings import StorageSettings
from tests.findings import closed, eventually, incident, opened, verdicts
from tests.recording.state import announced, lives, sinks, stored

ROUNDS = int(os.environ.get("CLOUDIDSD_KILL_ROUNDS", "20"))
OFTEN_ROTATED = StorageSettings(eve_megabytes=1, eve_files=1000, normal_rows=500)


def start(directory, url):
    return Recorder(directory, OFTEN_ROTATED, sinks(hook=WebhookSettings(url=url)), live=True)


def record_until_killed(directory, url, first_number, ready):
    from cloudidsd.recording import recorder

    recorder.SAMPLE_SECONDS = 0.02
    ready.send(True)
    with start(directory, url) as sensor:
        ongoing = []
        for first in itertools.count(first_number, 5):
            ending = list(map(closed, ongoing))
            ongoing = [
                incident(n, priority=Priority.LOW if n % 10 else Priority.HIGH)
                for n in range(first, first + 5)
            ]
            rows = verdicts(50, at=time.time_ns())
            sensor.record(Findings([*ending, *(opened(each, b"pcap") for each in ongoing)], [rows]))
            time.sleep(0.004)


def test_no_kill_damages_a_file_or_loses_or_repeats_a_line(tmp_path, receiver):
    processes, rng = multiprocessing.get_context("forkserver"), random.Random(0)
    processes.set_forkserver_preload([__name__, "cloudidsd.sinks.webhook", "communityid"])
    for round_number in range(ROUNDS):
        waiting, ready = processes.Pipe()
        child = processes.Process(
            target=record_until_killed, args=(tmp_path, receiver.url, round_number << 20, ready)
        )
        heard = len(receiver.attempts)
        child.start()
        try:
            assert waiting.poll(60)
            if round_number % 2 == 0:  # the other rounds may hit the start and its recovery
                eventually(lambda: len(receiver.attempts) > heard)  # noqa: B023
            time.sleep(rng.uniform(0, 0.15))
            assert child.is_alive()
        finally:
            child.kill()
            child.join()
        for name in ("incidents.db", "behaviour.db"):
            # Read-only, so that it is the next start which has to recover.
            with closing(sqlite3.connect(f"file:{tmp_path / name}?mode=ro", uri=True)) as database:
                assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        told = {key for key, _ in announced(tmp_path, "eve.json")} | {
            alert["id"][:16] for alert in receiver.alerts()
        }
        assert told <= stored(tmp_path).keys()

    start(tmp_path, receiver.url).close()
    incidents = stored(tmp_path).values()
    assert len(incidents) > ROUNDS
    assert {each.state for each in incidents} == {State.CLOSED}
    assert all(file.read_bytes()[-1:] in (b"", b"\n") for file in tmp_path.glob("eve.json*"))
    assert sorted(announced(tmp_path)) == sorted(lives(incidents))
    high = {
        (each.id, topic)
        for each in incidents
        if each.priority is Priority.HIGH
        for topic in ("opened", "closed")
    }
    assert {(alert["id"][:16], alert["topic"]) for alert in receiver.alerts()} == high
    assert not list(tmp_path.glob("*.corrupt-*"))
