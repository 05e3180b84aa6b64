import json
import subprocess
import sys
import time
from contextlib import closing

import pytest

from cloudidsd.incidents.incident import Direction, Priority, Program, State
from cloudidsd.storage.incidents import open_central_log
from cloudidsd.storage.layout import StateDirectory
from cloudidsd.storage.live_file import LiveFile
from cloudidsd.storage.search import Mark
from cloudidsd.storage.vitals import Learning, SinkVitals, Vitals
from cloudidsd.units import DAY, HOUR, MINUTE, SECOND
from cloudidsd.views.status import Level, Status
from tests.findings import incident

OK, WARNING, CRITICAL, UNKNOWN = Level
BREAK_IN = {"kind": "brute_force", "got_in": True}


def vitals(age=0, **fields):
    usual = {
        "sensor": "web1",
        "uptime_seconds": 7200,
        "interfaces": ["eth0"],
        "bundle": "default",
        "packets": 9,
    }
    usual |= {
        "packets_per_second": 1234.5,
        "dropped_share": 0,
        "silent_seconds": 0,
        "problems": [],
        "warnings": [],
    }
    usual |= {"sinks": [SinkVitals("eve.json", 3, 0)], "learning": Learning(1, 0, 7200)}
    return Vitals(written_at=time.monotonic() - age, **usual | fields)


@pytest.fixture
def log(tmp_path):
    with open_central_log(StateDirectory(tmp_path), write=True) as log:
        yield log


def store(log, ago, lasted=SECOND, **fields):
    end = time.time_ns() - ago
    log.store([("web1", incident(at=end - lasted, last_seen=end, **fields))])


@pytest.mark.parametrize(
    ("ago", "fields", "level", "is_active"),
    [
        (0, {}, CRITICAL, True),
        (0, {"priority": Priority.MEDIUM}, WARNING, True),
        (0, {"priority": Priority.LOW, "kind": "port_scan"}, OK, True),
        (90 * SECOND, {}, OK, False),
        (0, {"state": State.CLOSED}, OK, False),
        (10 * MINUTE, {"lasted": 5 * HOUR, "connections": 30, "kind": "port_scan"}, CRITICAL, True),
        (HOUR, BREAK_IN, CRITICAL, False),
        (5 * HOUR, BREAK_IN | {"state": State.CLOSED}, WARNING, False),
        (5 * HOUR, BREAK_IN | {"state": State.CLOSED, "dismissed": True}, OK, False),
        (2 * DAY, BREAK_IN | {"state": State.CLOSED}, OK, False),
        (5 * MINUTE, {"kind": "port_scan", "direction": Direction.OUTBOUND}, CRITICAL, False),
        (30 * MINUTE, {"kind": "mining", "direction": Direction.OUTBOUND}, CRITICAL, True),
    ],
)
def test_open_does_not_mean_active(log, ago, fields, level, is_active):
    store(log, ago, **fields)
    status = Status.of(log, vitals())
    assert (status.level, bool(status.active)) == (level, is_active)
    assert Status.of(log, vitals(), counts_attacks=False).level is OK


def test_a_mark_settles_an_intrusion_that_has_ended(log):
    store(log, HOUR, state=State.CLOSED, **BREAK_IN)
    log.mark(log.find(incident().id), Mark.TRUE)
    assert Status.of(log, vitals()).level is OK


@pytest.mark.parametrize(
    ("fields", "level", "words"),
    [
        ({}, OK, "healthy"),
        ({"age": 45}, CRITICAL, "has not reported for 45 s"),
        ({"problems": ["no captured interface is up"]}, CRITICAL, "no captured interface"),
        ({"silent_seconds": 1200}, WARNING, "no packet for 20 min"),
        ({"dropped_share": 0.2}, WARNING, "20% of"),
        ({"warnings": ["sink chat: 500 a|b=1"]}, WARNING, "sink chat: 500 a/b=1"),
    ],
)
def test_the_sensors_health(log, fields, level, words):
    status = Status.of(log, vitals(**fields))
    assert status.level is level and words in status.summary()


def test_the_command(log, tmp_path, cloudidsd):
    def status(*options):
        done = cloudidsd("status", "--state-dir", tmp_path, *options)
        return done.returncode, done.stdout

    store(log, 0, direction=Direction.OUTBOUND, program=Program(process="\x1b[2J[red]"))
    with closing(LiveFile(StateDirectory(tmp_path).vitals, 4096)) as file:
        file.write(vitals())
        code, screen = status()
        assert code == CRITICAL and screen.startswith("CRITICAL: 1 high-priority incident active now\n")
        for words in (
            "1,234 packets a second",
            r"\x1b[2J[red]",
            "1 high, 0 medium",
            "2 of the first 25 hours",
        ):
            assert words in screen
    code, line = status("--json", "--sensor-only")  # the daemon has died, and its file is still there
    assert (code, json.loads(line)["running"], json.loads(line)["last_day"]["high"]) == (CRITICAL, False, 1)
    assert cloudidsd("status", "--state-dir", tmp_path / "none").returncode == UNKNOWN


def test_it_loads_no_numpy():
    script = "import sys, cloudidsd.cli, cloudidsd.views.status; sys.exit('numpy' in sys.modules)"
    assert not subprocess.run([sys.executable, "-c", script]).returncode
