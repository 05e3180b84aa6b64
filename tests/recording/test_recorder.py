import os
import stat
import threading
import time
import tracemalloc
from ipaddress import ip_network

import pytest

from cloudidsd.errors import InputError
from cloudidsd.incidents.findings import Findings
from cloudidsd.incidents.incident import Change, Priority, State, Update
from cloudidsd.incidents.site import Suppression
from cloudidsd.recording.backlog import Backlog
from cloudidsd.recording.recorder import Recorder
from cloudidsd.recording.writer import INTERRUPTED
from cloudidsd.sinks.settings import AlertSettings, WebhookSettings
from cloudidsd.storage.experience import read_experience
from cloudidsd.storage.incidents import open_central_log
from cloudidsd.storage.search import Mark
from cloudidsd.storage.settings import MEGABYTE, StorageSettings
from cloudidsd.storage.silences import add_silence, lift_silence
from cloudidsd.units import DAY
from tests.conftest import ROOT
from tests.findings import closed, eventually, incident, later, opened, verdicts, whole_lives
from tests.recording.state import announced, lives, sinks, stored

pytestmark = pytest.mark.usefixtures("hurried")


def one_life():
    first = incident(priority=Priority.LOW)
    grown = later(first, packets=9000)
    worse = later(grown, priority=Priority.HIGH, state=State.ESCALATED)
    updates = [opened(first, b"few"), Update(Change.GREW, grown, b"more"), Update(Change.ESCALATED, worse)]
    return Findings([*updates, closed(worse)], [verdicts(30_000)])


def test_an_incident_is_one_row_three_lines_and_its_latest_evidence_even_if_replayed_twice(tmp_path):
    for _ in range(2):
        with Recorder(tmp_path) as recorder:
            recorder.record(one_life())
        assert list(stored(tmp_path).values()) == [one_life().updates[-1].incident]
        assert [state for _, state in announced(tmp_path)] == ["open", "escalated", "closed"]
        assert recorder.state.evidence_of(incident().id).read_bytes() == b"more"
        assert 2040 < len(read_experience(recorder.state).category) <= 2048


def test_nothing_is_world_readable_whatever_the_umask(tmp_path):
    before = os.umask(0)
    try:
        with Recorder(tmp_path / "state", live=True) as recorder:
            recorder.record(one_life())
            eventually(lambda: len(announced(tmp_path / "state")) == 3)
            modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in tmp_path.rglob("*")}
    finally:
        os.umask(before)
    assert "incidents.db-wal" in modes
    assert set(modes.values()) == {0o640, 0o750}


def test_an_incident_is_in_the_log_before_anything_hears_of_it(tmp_path, monkeypatch):
    in_log = []
    monkeypatch.setattr(
        "cloudidsd.sinks.journal.JournalSink.send",
        lambda _, notices: in_log.extend(notice.incident.id in stored(tmp_path) for notice in notices),
    )
    with Recorder(tmp_path, live=True) as recorder:
        for number in range(30):
            recorder.record(Findings([opened(incident(number))], []))
            eventually(lambda: len(in_log) > number)  # noqa: B023
    assert in_log == [True] * 30


def test_what_a_crash_left_open_is_closed_and_announced_at_the_next_start(tmp_path, receiver):
    with Recorder(tmp_path) as recorder:
        recorder.record(Findings([opened(incident())], []))
    for _ in range(2):
        Recorder(tmp_path, alerts=sinks(hook=WebhookSettings(url=receiver.url)), live=True).close()
    assert announced(tmp_path) == lives([incident()])
    assert stored(tmp_path)[incident().id].explanation.endswith(INTERRUPTED)
    assert [alert["topic"] for alert in receiver.alerts()] == ["closed"]


def test_a_replay_waits_for_a_full_queue_and_tells_no_sink(tmp_path, receiver):
    incidents = [incident(number, priority=Priority.LOW) for number in range(300)]
    with Recorder(
        tmp_path, alerts=sinks(hook=WebhookSettings(url=receiver.url, priority=Priority.LOW))
    ) as recorder:
        recorder.backlog = Backlog(capacity=40)
        recorder.record(whole_lives(incidents, b"pcap"))
    assert announced(tmp_path) == lives(incidents)
    assert len(list(recorder.state.evidence.iterdir())) == 300
    assert not receiver.attempts


def test_live_capture_goes_on_while_the_disk_hangs_and_a_high_incident_finds_room(
    tmp_path, monkeypatch, caplog
):
    disk = threading.Event()
    with Recorder(tmp_path, alerts=sinks(), live=True) as recorder:
        recorder.backlog = Backlog(capacity=100)
        monkeypatch.setattr(os, "fdatasync", lambda _: disk.wait())
        recorder.record(whole_lives([incident(0)]))
        eventually(lambda: announced(tmp_path))
        noise = [incident(number, priority=Priority.LOW) for number in range(2, 1000)]
        recorder.record(Findings([*map(opened, noise), opened(incident(1))], []))
        recorder.record(Findings([*map(closed, noise), closed(incident(1))], []))
        waiting = len(recorder.backlog)
        disk.set()
    assert waiting == 102
    assert incident(1).id in stored(tmp_path)
    assert {each.state for each in stored(tmp_path).values()} == {State.CLOSED}
    assert "1,896 alerts dropped" in caplog.text


def test_memory_does_not_grow_with_the_incidents_that_have_passed(tmp_path):
    def held_after(numbers):
        for number in numbers[::20]:
            recorder.record(whole_lives(map(incident, range(number, number + 20)), b"pcap"))
            eventually(lambda: recorder.writer.eve_lines == 2 * (number + 20))  # noqa: B023
        ours = tracemalloc.Filter(True, "*/cloudidsd/recording/backlog.py")
        return sum(trace.size for trace in tracemalloc.take_snapshot().filter_traces([ours]).traces)

    with Recorder(tmp_path) as recorder:
        tracemalloc.start()
        try:
            early, late = held_after(range(40)), held_after(range(40, 700))
        finally:
            tracemalloc.stop()
    assert late - early < 16_000


def test_a_replay_of_a_real_capture_is_stored_once_and_can_be_shown(tmp_path, cloudidsd):
    for _ in range(2):
        found = cloudidsd("replay", "--json", "--state-dir", tmp_path, ROOT / "pcaps/mixed.pcap.gz").stdout
        listed = cloudidsd("alerts", "list", "--json", "--state-dir", tmp_path).stdout
        assert found and sorted(found.splitlines()) == sorted(listed.splitlines())
        assert [state for _, state in announced(tmp_path)].count("closed") == found.count("\n")
    flood = next(key for key, each in stored(tmp_path).items() if each.kind == "syn_flood")
    assert (
        "SYN" in cloudidsd("alerts", "show", flood, "--state-dir", tmp_path).stdout.partition("Evidence:")[2]
    )


def test_a_file_that_is_moved_away_needs_no_signal(tmp_path):
    with Recorder(tmp_path, alerts=sinks(), live=True) as recorder:
        recorder.record(whole_lives([incident(1)]))
        eventually(lambda: len(announced(tmp_path)) == 2)
        (tmp_path / "eve.json").rename(tmp_path / "eve.json-old")
        recorder.record(whole_lives([incident(2)]))
    assert announced(tmp_path, "eve.json-old") == lives([incident(1)])
    assert announced(tmp_path, "eve.json") == lives([incident(2)])


def test_silences_reach_a_running_recorder(tmp_path):
    rule = Suppression(attacker=ip_network("10.0.0.0/8"), port=0, until=time.time_ns() + DAY)
    with Recorder(tmp_path, live=True) as recorder, open_central_log(recorder.state, write=True) as log:
        add_silence(log.database, Suppression(kind="port_scan", until=time.time_ns()), "over already")
        silence = add_silence(log.database, rule, "")
        assert eventually(lambda: recorder.silences) == (rule,)
        lift_silence(log.database, silence.id)
        eventually(lambda: not recorder.silences)


def test_a_reload_may_not_rename_the_sensor(tmp_path):
    with Recorder(tmp_path, live=True) as recorder, pytest.raises(InputError, match="restart"):
        recorder.reconfigure(StorageSettings(), AlertSettings(sensor="other"))


@pytest.fixture
def aging(tmp_path, monkeypatch):
    """Stores one of everything. Gives a function that sets the clock to a day, and one that counts."""
    noon = time.time_ns() // DAY * DAY + DAY // 2

    def set_day(day):
        monkeypatch.setattr(time, "time_ns", lambda: noon + day * DAY)

    def left():
        rows = read_experience(recorder.state).category
        files = [len(list(tmp_path.glob(pattern))) for pattern in ("evidence/*", "eve.json.1")]
        return [len(stored(tmp_path)), len(rows), *files]

    set_day(0)
    with Recorder(tmp_path) as recorder:
        recorder.record(whole_lives([incident(at=0)], b"pcap"))
        recorder.record(Findings([], [verdicts(1)]))
    (tmp_path / "eve.json.1").touch()
    return set_day, left


@pytest.mark.parametrize("keep_days", [1, 90])
@pytest.mark.parametrize("has_calendar", [True, False])
def test_a_clock_that_is_far_ahead_deletes_nothing(tmp_path, aging, keep_days, has_calendar):
    (set_day, left), settings = aging, StorageSettings(keep_days=keep_days)
    if not has_calendar:
        (tmp_path / "days.json").unlink(missing_ok=True)
    for day in (4000, 4000, -9000, 0, 4000):
        set_day(day)
        Recorder(tmp_path, settings).close()
        assert left() == [1, 1, 1, 1]


def test_a_clock_that_leaps_during_a_run_deletes_nothing(tmp_path, aging):
    set_day, left = aging
    with Recorder(tmp_path) as recorder:
        set_day(91)
        recorder.reconfigure(StorageSettings(), AlertSettings())
    assert left() == [1, 1, 1, 1]


@pytest.mark.parametrize("days", [[1, 2, 3, 4], [500, 501, 502, 503]])
def test_age_counts_in_days_of_use_since_storing(tmp_path, aging, days):
    set_day, left = aging
    for day in days:
        assert left() == [1, 1, 1, 1]
        set_day(day)
        Recorder(tmp_path, StorageSettings(keep_days=3)).close()
    assert left() == [0, 0, 0, 0]


def test_the_size_caps_take_low_priority_first_and_marked_incidents_last(tmp_path, monkeypatch):
    monkeypatch.setattr("cloudidsd.storage.retention._TURN_SECONDS", 0)  # the slowest of machines
    small = StorageSettings(log_megabytes=1, evidence_megabytes=1)
    high, marked, ongoing = incident(1), *(incident(number, priority=Priority.LOW) for number in (2, 3))
    with Recorder(tmp_path, small) as recorder:
        recorder.record(whole_lives([high, marked], b"pcap"))
        recorder.record(Findings([opened(ongoing)], []))
        eventually(lambda: len(stored(tmp_path)) == 3)
        with open_central_log(recorder.state, write=True) as log:
            log.mark(log.find(marked.id), Mark.TRUE)
        recorder.record(whole_lives([incident(n, priority=Priority.LOW) for n in range(4, 3000)], b"pcap"))
    kept = stored(tmp_path)
    assert kept.keys() >= {high.id, marked.id, ongoing.id, incident(2999).id}
    assert incident(4).id not in kept
    assert recorder.state.central_log.stat().st_size <= MEGABYTE
    assert recorder.state.evidence_of(high.id).exists()
    assert 100 < len(list(recorder.state.evidence.iterdir())) <= MEGABYTE // 4096


def test_a_hundred_thousand_incidents_leave_disk_and_notifications_bounded(tmp_path, receiver):
    small = StorageSettings(log_megabytes=8, evidence_megabytes=1, eve_megabytes=2, eve_files=2)
    alerts, started = sinks(hook=WebhookSettings(url=receiver.url)), time.monotonic()
    real = incident(0, kind="port_scan")
    with Recorder(tmp_path, small, alerts, live=True) as recorder:
        for first in range(1, 100_001, 2000):
            storm = [
                incident(n, priority=Priority.LOW if n % 100 else Priority.HIGH)
                for n in range(first, first + 2000)
            ]
            recorder.record(
                Findings(
                    [
                        Update(Change.CLOSED, closed(each).incident, b"pcap" * (n % 20 == 0))
                        for n, each in enumerate(storm)
                    ],
                    [],
                )
            )
            if first == 50_001:
                recorder.record(whole_lives([real]))
            eventually(lambda: len(recorder.backlog) < 5000)
        requests, seconds = len(receiver.documents), time.monotonic() - started
    assert recorder.writer.eve_lines == 100_002
    assert real.id in stored(tmp_path)
    assert requests <= 11 + seconds / 5
    assert sum(file.stat().st_blocks * 512 for file in tmp_path.rglob("*")) < (8 + 1 + 3 * 2 + 1) * MEGABYTE
