"""A story through storage, the sinks and the views."""

import json
import time

import pytest
from typer.testing import CliRunner

from cloudidsd.cli import app
from cloudidsd.detect.registry import KINDS
from cloudidsd.incidents.findings import Findings
from cloudidsd.recording.recorder import Recorder
from cloudidsd.sinks.settings import WebhookSettings
from cloudidsd.storage.incidents import open_central_log
from cloudidsd.storage.layout import StateDirectory
from cloudidsd.storage.recollection import recollect
from cloudidsd.units import HOUR
from tests.findings import eventually
from tests.intrusion import HIGH, INTRUDER, LOW, SIGNS, Sensor, attack, sign
from tests.recording.state import sinks, stored
from tests.views.test_report import HOSTILE, Page


@pytest.fixture(autouse=True)
def known_kinds(monkeypatch):
    for name, kind in SIGNS.items():
        monkeypatch.setitem(KINDS, name, kind)


@pytest.fixture
def steps():
    at = {"start": time.time_ns() - HOUR}
    call = sign("calls", 9, peer=INTRUDER, details={"domain": HOSTILE}, **at)
    return (
        attack("port_scan", **at),
        attack("brute_force", 2, got_in=True, **at),
        call,
        sign("listens", 12, **at),
    )


@pytest.fixture
def sensor(steps):
    scan, entry, call, listen = steps
    noise = attack("port_scan", source="192.0.2.1")
    return Sensor().open(scan, noise).close(scan, noise).open(entry, call, listen).close(entry, call)


def run(state, *command):
    return CliRunner().invoke(app, [*command, "--state-dir", str(state)], catch_exceptions=False).stdout


def test_pages_outlast_their_steps_and_end_after_a_crash(tmp_path, sensor, steps, receiver, hurried):
    _, entry, call, _ = steps
    alerts = sinks(hook=WebhookSettings(url=receiver.url))
    with Recorder(tmp_path, alerts=alerts, live=True) as recorder:
        recorder.record(Findings(sensor.updates, []))
        eventually(lambda: len(receiver.alerts()) == 2)
    assert "The story so far: port scan, password guessing (got in), calls." in receiver.alerts()[1]["body"]
    assert f"until you close {steps[3].id}" in run(tmp_path, "alerts", "close", call.id)
    with Recorder(tmp_path, alerts=alerts, live=True):
        eventually(lambda: len(receiver.alerts()) == 4)
    told = [(each["topic"], *each["event"]["alert"]["metadata"]["incident_id"]) for each in receiver.alerts()]
    assert told == [(topic, each.id) for topic in ("opened", "closed") for each in (entry, call)]


def test_every_view_has_the_steps_in_order(tmp_path, sensor, steps):
    with Recorder(tmp_path) as recorder:
        recorder.record(Findings(sensor.updates, []))
    story = steps[1].id
    records = [json.loads(line) for line in run(tmp_path, "alerts", "list", "--json").splitlines()]
    assert [each["alert"]["metadata"].get("story_id") for each in records] == [[story]] * 4 + [None]
    _, shown = run(tmp_path, "alerts", "show", steps[2].id).split(f"Story {story[:10]}: 4 steps in 12 min on")
    rows = shown.splitlines()[1:5]
    assert all(step.id[:10] in row for step, row in zip(steps, rows, strict=True))
    assert [row[0] for row in rows] == [" ", " ", ">", " "] and "\u202e" not in shown
    page = Page(run(tmp_path, "report", "-o", "-", "--priority", "high"))
    assert page.tags.count("li") == 4 and "img" not in page.tags


def test_a_story_goes_on_after_a_restart(tmp_path, sensor, steps):
    with Recorder(tmp_path) as recorder:
        recorder.record(Findings(sensor.close(steps[3]).updates, []))
    restarted = Sensor()
    with open_central_log(StateDirectory(tmp_path)) as log:
        restarted.teller.recall(recollect(log, time.time_ns()))
    restarted.open(call := sign("calls", peer=INTRUDER, priority=LOW, start=time.time_ns()))
    assert (restarted.stories(call), restarted.priorities(call)) == ([steps[1].id], [HIGH])
    assert [each.is_quiet for each in restarted.updates] == [False]
    assert len(stored(tmp_path)) == 5
