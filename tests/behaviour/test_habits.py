"""What the behaviour base learns, keeps and refuses to learn."""

from dataclasses import replace

import numpy as np
import pytest

from cloudidsd.behaviour import habits as limits
from cloudidsd.behaviour.habits import Habits, Sort
from cloudidsd.behaviour.notetaker import NoteTaker
from cloudidsd.errors import InputError
from cloudidsd.incidents.home import zones_of
from cloudidsd.recording.recorder import Recorder
from cloudidsd.storage.habits import read_habits
from cloudidsd.storage.incidents import open_central_log
from cloudidsd.storage.layout import StateDirectory
from cloudidsd.storage.search import Mark
from cloudidsd.units import SECOND
from lab.hosts.diary import HOST, SITE, START, Peer
from lab.hosts.replay import feed
from lab.hosts.servers import live
from tests.behaviour.hosts import AGENT, DAY, FAR, NAMED, VAULT, found, habits_after, pipeline, play, routine


def stored_run(folder, diary):
    """As one run of the daemon. Returns its incidents."""
    with Recorder(folder) as recorder:
        findings = list(
            feed(diary, pipeline(recorder.habits, replace(SITE, excused=recorder.upkeep.excused)))
        )
        for each in findings:
            recorder.record(each)
    return list(
        {update.incident.id: update.incident for each in findings for update in each.updates}.values()
    )


def nightly_upload(day):
    (host := routine(play(day), 1)).calls(Peer(FAR), [7200], 3e8, 5000, 60)
    return host


def test_it_learns_whom_a_host_calls_and_what_it_serves():
    host = habits_after(2).hosts[HOST]
    learned = {
        sort: set(host.all_of(sort)) for sort in (Sort.CALLS, Sort.PORTS, Sort.RESOLVERS, Sort.SERVICES)
    }
    assert learned == {
        Sort.CALLS: {AGENT.name, VAULT.name},
        Sort.PORTS: {"TCP port 443"},
        Sort.RESOLVERS: {"10.0.0.2"},
        Sort.SERVICES: {"TCP port 443"},
    }
    assert host.usual(Sort.UPLOADS, VAULT.name) == pytest.approx(2e8, rel=0.01) and not host.is_young


def test_an_incident_is_not_learned_until_it_is_marked_false(tmp_path):
    assert stored_run(tmp_path, routine(play(), 2)) == []
    nights = [stored_run(tmp_path, nightly_upload(day)) for day in (2, 3, 4)]
    assert [[each.priority.value for each in night] for night in nights] == [["medium"], ["low"], ["low"]]
    state = StateDirectory(tmp_path)
    assert not any(read_habits(state).hosts[HOST].find(sort, FAR) for sort in (Sort.CALLS, Sort.UPLOADS))

    with open_central_log(state, write=True) as log:
        log.mark(log.find(nights[0][0].id), Mark.FALSE)
    assert stored_run(tmp_path, nightly_upload(5)) == []
    assert read_habits(state).hosts[HOST].find(Sort.UPLOADS, FAR)


def test_a_beacon_that_runs_for_days_stays_one_incident_and_no_habit():
    host, habits = routine(play(2), 4), habits_after(2)
    host.calls(NAMED, host.clockwork(600, 4 * 144, 0.3), 900, 4300)
    (beacon,) = found(host, habits)
    assert beacon.last_seen - beacon.first_seen > 3.8 * DAY * SECOND
    assert habits.hosts[HOST].is_new(NAMED.name)


@pytest.mark.parametrize("leap", [400 * DAY, -400 * DAY])
def test_a_leap_of_the_clock_neither_matures_a_host_nor_keeps_it_young(leap):
    habits = Habits()
    ages = [habits.of(HOST, START + at * SECOND).age // SECOND for at in (0, 60, leap, leap + 60)]
    assert ages[3] - ages[2] == 60 and ages[3] < DAY / 8


def test_the_result_does_not_depend_on_the_batches():
    server = live("web", 5, 1.3)
    server.calls(NAMED, 1.1 * DAY + server.clockwork(60, 100, 0.5), 900, 4300)
    assert found(server, step=600 * SECOND) == found(server) != []


def test_a_busy_gateway_makes_few_notes_and_they_include_a_beacons():
    host = play()
    rows = host.calls(NAMED, np.arange(200_000) / 2000, 900, 40_000)
    rows["name"] = np.char.add(host.random.integers(5000, size=len(rows)).astype("S4"), b".example.org")
    host.calls(Peer(FAR), host.clockwork(5, 19), 900, 4300)
    records, exchanges = host.rows()
    notes = np.concatenate(NoteTaker().take(records, exchanges, zones_of(SITE)))
    assert len(notes) < len(records) / 25
    assert (notes["series"]["count"][records["name"][notes["row"]] == b""] >= 12).any()


def test_passing_addresses_push_out_only_each_other(monkeypatch):
    monkeypatch.setattr(limits, "MAX_HOSTS", 16)
    habits = habits_after(2)
    for number in range(200):
        host = habits.of(f"10.9.0.{number}", START + 3 * DAY * SECOND)
    for number in range(1000):
        host.learn(Sort.CALLS, str(number))
    assert HOST in habits.hosts and len(habits.hosts) <= 16
    assert len(host.all_of(Sort.CALLS)) == limits.MAX_OF_A_SORT


@pytest.mark.parametrize("damage", [b"", b'{"format":1,"hosts":{"x":{"last_seen":0}}}', b'{"format":1,"ho'])
def test_a_damaged_file_is_set_aside(tmp_path, damage):
    (tmp_path / "habits.json").write_bytes(damage)
    with Recorder(tmp_path) as recorder:
        assert not recorder.habits.hosts
    assert [path.read_bytes() for path in tmp_path.glob("habits.json*")] == [damage]


def test_a_later_format_is_refused_and_left_alone(tmp_path):
    (tmp_path / "habits.json").write_text('{"format": 2, "hosts": []}')
    with pytest.raises(InputError, match="format 2"):
        Recorder(tmp_path)


def test_the_profile_says_that_a_host_is_young(tmp_path, cloudidsd):
    stored_run(tmp_path, routine(play(), 1))
    shown = " ".join(cloudidsd("alerts", "profile", "--state-dir", tmp_path).stdout.split())
    assert "young, so only what needs no history" in shown and f"200.0 MB to {VAULT.name}" in shown
