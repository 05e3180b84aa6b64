import json
import time

import pytest

from cloudidsd.recording.recorder import Recorder
from cloudidsd.response.trust import assess
from cloudidsd.storage.incidents import Entry
from cloudidsd.storage.search import Mark
from cloudidsd.units import HOUR, SECOND
from tests.findings import START, incident, whole_lives

GUESSING = {"kind": "brute_force", "proven": True}


def trust_after(hours, *incidents):
    (trust,) = assess(map(Entry, incidents), START + SECOND + hours * HOUR, 6)
    return pytest.approx((trust.value, trust.proven))


def test_trust_falls_with_each_incident_and_recovers_with_time():
    first, second = incident(1, **GUESSING), incident(2, **GUESSING)
    assert trust_after(0, first) == (0.4, 0.4)
    assert trust_after(0, first, second) == (0.16, 0.16)
    assert trust_after(6, first) == (0.7, 0.7)
    assert trust_after(0, incident(**GUESSING, got_in=True)) == (0.1, 0.1)
    assert trust_after(-5, first) == (0.4, 0.4)  # a clock that was set back


def test_what_can_be_forged_never_touches_the_value_that_blocks():
    assert trust_after(0, *(incident(number) for number in range(10))) == (0.4**10, 1)


def test_crowds_proxies_and_false_alarms_cost_nothing():
    entries = [
        Entry(incident(attackers=900)),
        Entry(incident(via_proxy=True)),
        Entry(incident(), mark=Mark.FALSE),
    ]
    assert assess(entries, START, 6) == []


def test_the_command_shows_the_least_trusted_first(tmp_path, cloudidsd):
    now = time.time_ns()
    scan, old = incident(1, now, kind="port_scan"), incident(3, now - 50 * HOUR, attacker="192.0.2.3")
    with Recorder(tmp_path) as recorder:
        recorder.record(whole_lives([scan, incident(2, now, attacker="2001:db8::2", **GUESSING), old]))
    (tmp_path / "empty.toml").touch()

    def trust(*arguments):
        return cloudidsd(
            "trust", "--state-dir", tmp_path, "--config", tmp_path / "empty.toml", *arguments
        ).stdout

    rows = [line.split()[:4] for line in trust().splitlines()[1:]]
    assert rows == [["2001:db8::2", "0.40", "0.40", "1"], [scan.attacker, "0.70", "1.00", "1"]]
    assert json.loads(trust("--json", "203.0.113.0/24"))["trust"] == pytest.approx(0.7, abs=0.01)
    assert "has trust 1.00" in trust(old.attacker)
