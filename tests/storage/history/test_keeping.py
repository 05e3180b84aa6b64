"""Caps, crashes and faults."""

import shutil
import time
from ipaddress import ip_network

import pyarrow.parquet as pq
import pytest

from cloudidsd.recording.historian import Historian
from cloudidsd.recording.recorder import Recorder
from cloudidsd.storage.history import packing
from cloudidsd.storage.history.folder import JOURNAL, TOTALS, expire, parts, size_of
from cloudidsd.storage.history.peers import peer_history
from cloudidsd.storage.history.retention import keep_size
from cloudidsd.storage.layout import StateDirectory
from cloudidsd.storage.settings import MEGABYTE, StorageSettings
from cloudidsd.units import DAY, SECOND
from tests.findings import eventually
from tests.storage.history.stores import connections, lines, visits
from tests.traffic import START

CAP = 1024 * MEGABYTE


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Leaves the findings in journals, as a daemon that was killed does."""
    monkeypatch.setattr(Historian, "_start_packer", lambda self: None)

    def write(*findings, days_ago=0, **settings):
        with monkeypatch.context() as patch:
            now = time.time_ns
            patch.setattr(time, "time_ns", lambda: now() - days_ago * DAY)
            with Recorder(tmp_path, StorageSettings(**settings), live=True) as recorder:
                for each in findings:
                    recorder.record(each)

    return write


def pack(directory):
    for journal in parts(directory / "history", JOURNAL):
        packing.pack(journal, CAP)


def test_a_running_daemon_has_written_within_seconds_and_packs_by_itself(tmp_path, monkeypatch, hurried):
    with Recorder(tmp_path, live=True) as recorder:
        recorder.record(visits(10))
        eventually(lambda: connections(tmp_path) == 10)
        assert not parts(tmp_path / "history", TOTALS)
        monkeypatch.setattr(recorder.historian, "_next_packing", 0)
        eventually(lambda: connections(tmp_path) != 10 or not parts(tmp_path / "history", JOURNAL))
        assert connections(tmp_path) == 10
    assert pq.read_table(tmp_path / "history/totals")["bytes_in"].to_pylist() == [100] * 10


def test_a_journal_that_was_cut_off_keeps_what_is_whole(tmp_path, write):
    write(visits(20_000))
    (journal,) = parts(tmp_path / "history", JOURNAL)
    journal.path.write_bytes(journal.path.read_bytes()[:-1000])
    assert 16_000 < (before := connections(tmp_path)) < 20_000
    pack(tmp_path)
    assert connections(tmp_path) == before


def test_packing_that_was_broken_off_counts_nothing_twice(tmp_path, write):
    write(visits(5))
    pack(tmp_path)
    write(visits(7, at=1), visits(3, at=1, failed=True))
    shutil.copytree(tmp_path / "history/journal", tmp_path / "kept")
    pack(tmp_path)
    shutil.copytree(tmp_path / "kept", tmp_path / "history/journal", dirs_exist_ok=True)
    parts(tmp_path / "history", TOTALS)[-1].path.unlink()  # as if it had not got so far
    assert connections(tmp_path) == 15
    pack(tmp_path)
    assert connections(tmp_path) == 15
    assert len(parts(tmp_path / "history", TOTALS)) == 2


def test_many_files_give_each_peer_once(tmp_path, write, monkeypatch):
    monkeypatch.setattr("cloudidsd.storage.history.parquet.GROUP_ROWS", 64)
    monkeypatch.setattr("cloudidsd.storage.history.peers._ROWS_AT_ONCE", 300)
    for day in range(4):
        write(visits(1000 - 100 * day, at=day), visits(50, at=1000), days_ago=day)
        if day:
            pack(tmp_path)
    found = lines(tmp_path, "history", "32.0.0.0/8")
    assert [each["connections"] for each in found] == [8] * 50 + [4] * 650 + [3] * 100 + [2] * 100 + [1] * 100
    assert peer_history(StateDirectory(tmp_path), ip_network("0.0.0.0/0")).peer_count == 1000
    for address, seconds in (("32.0.1.0", [3, 2, 1]), ("32.0.3.150", [0]), ("32.0.0.1", [1000] * 3)):
        latest = peer_history(StateDirectory(tmp_path), ip_network(address), connections=3).latest
        assert [(each.first_seen - START) // SECOND for each in latest] == seconds


def test_each_of_very_many_long_names_is_found(tmp_path, write):
    calls = visits(20_000)
    (rows,) = calls.records
    rows["src_low"], rows["dst_low"] = rows["dst_low"].copy(), rows["src_low"].copy()
    rows["name"] = [b"%s.\xff.n%d.test" % (b"x" * 100, number) for number in range(len(rows))]
    write(calls)
    pack(tmp_path)
    assert [each["peer"] for each in lines(tmp_path, "history", "n16000.test")] == ["32.0.62.128"]
    assert len(peer_history(StateDirectory(tmp_path), "test").names) == 20_000


def test_a_flood_pushes_out_nothing_but_itself(tmp_path, write):
    for day in range(6, -1, -1):
        write(visits(2000, at=-day * 86_400), visits(100, "64.0.0.0", failed=True), days_ago=day)
        pack(tmp_path)
    cap = 2 * size_of(tmp_path / "history")
    flood = visits(200_000, "128.0.0.0", failed=True)
    flood.records[0]["src_low"] ^= flood.records[0]["src_port"].astype(int) << 12
    write(flood, visits(500, "16.0.0.0"))
    pack(tmp_path)
    assert size_of(tmp_path / "history") > 2 * cap
    keep_size(tmp_path / "history", cap)
    assert size_of(tmp_path / "history") <= cap
    assert (connections(tmp_path, "32.0.0.0/8"), connections(tmp_path, "16.0.0.0/8")) == (14_000, 500)
    assert connections(tmp_path, "64.0.0.0/8") >= 600  # the last day's cannot be told from the flood
    assert connections(tmp_path) + connections(tmp_path, "::") == 215_200


def test_at_the_cap_single_connections_go_first_and_then_the_oldest_days(tmp_path, write):
    for day in range(8, 0, -1):
        write(visits(2000, f"{day}.0.0.0"), days_ago=day)
        pack(tmp_path)
    folder = tmp_path / "history"
    keep_size(folder, size_of(folder) * 3 // 4)
    assert connections(tmp_path) == 16_000
    keep_size(folder, cap := size_of(folder) // 2)
    assert size_of(folder) <= cap
    assert (connections(tmp_path, "8.0.0.0/8"), connections(tmp_path, "1.0.0.0/8")) == (0, 2000)
    expire(folder, time.time_ns() - DAY)
    assert connections(tmp_path) == 2000


def test_a_busy_peer_does_not_crowd_out_the_single_connections_of_others(tmp_path, write):
    busy = visits(150_000)
    busy.records[0]["src_low"] = busy.records[0]["src_low"][0]
    busy.records[0]["last"] = busy.records[0]["last"][0]
    write(busy, visits(20, "64.0.0.0"))
    pack(tmp_path)
    assert (connections(tmp_path), len(pq.read_table(tmp_path / "history/connections"))) == (150_020, 60_000)
    assert len(peer_history(StateDirectory(tmp_path), ip_network("64.0.0.0/8"), connections=99).latest) == 20


def test_history_days_ends_it_sooner_than_the_rest(tmp_path, write):
    for day in (3, 2, 1):
        write(visits(1), days_ago=day)
        pack(tmp_path)
    write(history=False, history_days=1)
    assert connections(tmp_path) == 1


def test_switched_off_it_stores_nothing(tmp_path, write):
    write(visits(10), history=False)
    assert not (tmp_path / "history").exists()
    assert connections(tmp_path) == 0


def test_it_may_be_deleted_under_a_running_daemon(tmp_path, hurried):
    with Recorder(tmp_path, live=True) as recorder:
        recorder.record(visits(10))
        eventually(lambda: recorder.historian.written)
        shutil.rmtree(tmp_path / "history")
        recorder.record(visits(3))
    assert (connections(tmp_path), recorder.faults.current) == (3, {})


def test_a_damaged_file_costs_only_itself(tmp_path, write, caplog):
    write(visits(5), days_ago=1)
    write(visits(7))
    pack(tmp_path)
    latest = parts(tmp_path / "history", TOTALS)[-1].path
    latest.write_bytes(latest.read_bytes()[:30] + bytes(50) + latest.read_bytes()[80:])
    assert connections(tmp_path) == 5
    assert "is damaged" in caplog.text
    write(visits(1))
    pack(tmp_path)
    assert connections(tmp_path) == 6
