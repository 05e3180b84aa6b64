import os
import sqlite3
import subprocess
from contextlib import closing, suppress

import pytest

from cloudidsd.errors import InputError
from cloudidsd.incidents.findings import Findings
from cloudidsd.recording.recorder import Recorder
from cloudidsd.sinks.settings import WebhookSettings
from tests.findings import eventually, incident, opened, whole_lives
from tests.recording.state import announced, lives, sinks, stored
from tests.storage.history.stores import connections, visits

pytestmark = pytest.mark.usefixtures("hurried")
INCIDENTS = [incident(number) for number in range(20)]
IDS = {each.id for each in INCIDENTS}


@pytest.fixture
def start(receiver):
    return lambda directory: Recorder(
        directory, alerts=sinks(hook=WebhookSettings(url=receiver.url)), live=True
    )


@pytest.fixture
def disk(tmp_path):
    """A small file system of its own."""
    if os.geteuid() != 0:
        pytest.skip("needs root, to mount a small disk")
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "test", tmp_path], check=True)
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def fill(disk):
    with suppress(OSError), (disk / "filler").open("wb", buffering=0) as filler:
        while True:
            filler.write(bytes(4096))


def assert_nothing_was_lost(directory, receiver):
    assert stored(directory).keys() == IDS
    assert announced(directory) == lives(INCIDENTS)
    assert {file.stem for file in (directory / "evidence").glob("*.pcap")} == IDS
    assert len(receiver.alerts()) == 2 * len(INCIDENTS)


@pytest.mark.parametrize("from_the_start", [True, False])
def test_on_a_full_disk_alerts_go_out_and_writing_resumes(disk, start, receiver, caplog, from_the_start):
    if from_the_start:
        fill(disk)
    with start(disk) as recorder:
        if not from_the_start:
            fill(disk)
        recorder.record(whole_lives(INCIDENTS, b"pcap"))
        receiver.wait_for_alerts(40)
        eventually(lambda: recorder.faults.current.keys() >= {"central_log", "eve"})
        (disk / "filler").unlink()
        eventually(lambda: not recorder.faults.current)
    assert_nothing_was_lost(disk, receiver)
    assert "detection goes on" in caplog.text


def test_on_a_read_only_disk_alerts_go_out_and_writing_resumes(disk, start, receiver):
    Recorder(disk).close()
    subprocess.run(["mount", "-o", "remount,ro", disk], check=True)
    assert stored(disk) == {}
    with start(disk) as recorder:
        recorder.record(whole_lives(INCIDENTS, b"pcap"))
        receiver.wait_for_alerts(40)
        assert "central_log" in recorder.faults.current
        subprocess.run(["mount", "-o", "remount,rw", disk], check=True)
        eventually(lambda: not recorder.faults.current)
    assert_nothing_was_lost(disk, receiver)


def test_a_replay_that_cannot_store_says_so(disk):
    with pytest.raises(InputError, match=r"full|No space"), Recorder(disk) as recorder:
        fill(disk)
        recorder.record(whole_lives(INCIDENTS))


def test_while_the_database_is_locked_alerts_go_out_and_are_stored_afterwards(tmp_path, start, receiver):
    with start(tmp_path) as recorder, closing(sqlite3.connect(tmp_path / "incidents.db")) as other:
        other.execute("BEGIN EXCLUSIVE")
        recorder.record(whole_lives(INCIDENTS, b"pcap"))
        receiver.wait_for_alerts(40)
        assert "locked" in recorder.faults.current["central_log"]
        other.rollback()
        eventually(lambda: not recorder.faults.current)
    start(tmp_path).close()
    assert_nothing_was_lost(tmp_path, receiver)


def test_a_reader_holds_nothing_up(tmp_path, start, receiver):
    with start(tmp_path) as recorder, closing(sqlite3.connect(tmp_path / "incidents.db")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM incidents").fetchall()
        recorder.record(whole_lives(INCIDENTS, b"pcap"))
        receiver.wait_for_alerts(40)
        assert stored(tmp_path).keys() == IDS
        assert not any(recorder.faults.counts.values())


@pytest.mark.parametrize("name", ["incidents.db", "behaviour.db"])
@pytest.mark.parametrize("intact_bytes", [0, 8192], ids=["header", "pages"])
def test_a_corrupt_database_is_set_aside_and_alerts_go_on(tmp_path, start, receiver, name, intact_bytes):
    Recorder(tmp_path).close()
    sound = (tmp_path / name).read_bytes()
    damaged = sound[:intact_bytes].ljust(len(sound), b"\xa5")
    (tmp_path / name).write_bytes(damaged)
    with start(tmp_path) as recorder:
        recorder.record(whole_lives(INCIDENTS, b"pcap"))
    assert not recorder.faults.current
    assert_nothing_was_lost(tmp_path, receiver)
    assert [file.read_bytes() for file in tmp_path.glob(f"{name}.corrupt-*")] == [damaged]


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE incidents SET body = CAST(x'ff00ff' AS TEXT)",
        "UPDATE incidents SET body = substr(body, 9)",
        "UPDATE incidents SET body = replace(body, '203.0', '2x3.0')",
        "UPDATE schema_version SET version = version + 96",
        "INSERT INTO silences VALUES ('a', '10.x', NULL, NULL, NULL, 9e18, '')",
    ],
)
def test_damage_that_sqlite_cannot_see_is_no_reason_to_fail_at_every_start(tmp_path, start, receiver, damage):
    with Recorder(tmp_path) as recorder:
        recorder.record(Findings([opened(incident(99))], []))
    with closing(sqlite3.connect(tmp_path / "incidents.db", isolation_level=None)) as database:
        database.execute(damage)
    with start(tmp_path) as recorder:
        recorder.record(whole_lives(INCIDENTS))
    assert stored(tmp_path).keys() == IDS
    assert len(list(tmp_path.glob("incidents.db.corrupt-*"))) == 1


def test_a_database_that_is_deleted_is_begun_again_with_the_queue_that_it_held(tmp_path, start, receiver):
    receiver.status = 503
    with start(tmp_path) as recorder:
        recorder.record(whole_lives(INCIDENTS[:1]))
        eventually(lambda: receiver.attempts)
        (tmp_path / "incidents.db").unlink()
        recorder.record(whole_lives(INCIDENTS[1:2]))
    receiver.status = 200
    start(tmp_path).close()
    assert stored(tmp_path).keys() == {INCIDENTS[1].id}
    assert len(receiver.alerts()) == 4


def test_a_fault_in_our_own_code_is_not_hidden(tmp_path, start, monkeypatch):
    monkeypatch.setattr("cloudidsd.recording.writer.eve_line", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError), start(tmp_path) as recorder:
        recorder.record(whole_lives(INCIDENTS))
        eventually(lambda: not recorder.alive)


def test_on_a_full_disk_the_history_waits_within_bounds_and_alerts_go_out(disk, start, receiver, monkeypatch):
    monkeypatch.setattr("cloudidsd.recording.historian._STUCK_SECONDS", 0)
    monkeypatch.setattr("cloudidsd.recording.historian._MOST_WAITING_BYTES", 100_000)
    with start(disk) as recorder:
        fill(disk)
        recorder.record(visits(10))
        eventually(lambda: "history" in recorder.faults.current)
        recorder.record(visits(10_000, at=1))
        recorder.record(whole_lives(INCIDENTS))
        receiver.wait_for_alerts(40)
        (disk / "filler").unlink()
        eventually(lambda: not recorder.faults.current)
    assert 8000 < recorder.historian.dropped == 10_010 - connections(disk)
