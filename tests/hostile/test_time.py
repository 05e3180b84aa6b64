"""Whatever the timestamps do, an attack is reported once, with the capture's own times."""

import numpy as np
import pytest

from cloudidsd.capture.frames import NO_TIME, Frames
from cloudidsd.incidents.incident import Change
from cloudidsd.pipeline import Pipeline
from cloudidsd.replaying import replay_frames
from cloudidsd.units import HOUR, MINUTE, SECOND
from tests.traffic import (
    ATTACKER,
    PAGE_LOAD,
    SERVER,
    START,
    Traffic,
    batches,
    default_bundle,
    frames_of,
    rows,
)

DAY, YEAR = 24 * HOUR, 365 * 24 * HOUR
ATTACKS = {
    "port_scan": lambda start=START: Traffic(start).scan(range(1, 1001), at=0, rate=200),
    "syn_flood": lambda start=START: Traffic(start).syn_flood(20_000, at=0, rate=4000),
}


def ordinary(start=START):
    traffic = Traffic(start)
    for number in range(300):
        traffic.dialogue(PAGE_LOAD, f"192.0.2.{1 + number % 100}", at=number / 10)
    return traffic


def incidents(*parts):
    return replay_frames([batch for part in parts for batch in batches(part)], default_bundle()).incidents


def kinds(*parts):
    return [incident.kind for incident in incidents(*parts)]


def stepped(traffic, step):
    frames = traffic.whole()
    frames.index["time"][len(frames.index) // 2 + 1 :] += step
    return frames


@pytest.mark.parametrize("kind", ATTACKS)
@pytest.mark.parametrize("start", [0, 2**31 * SECOND - 2 * SECOND, (2**32 - 10) * SECOND])
def test_1970_2038_and_2106(kind, start):
    (usual,), (incident,) = incidents(ATTACKS[kind]().whole()), incidents(ATTACKS[kind](start).whole())
    assert (incident.kind, incident.explanation) == (kind, usual.explanation)
    for moment in ("first_seen", "last_seen", "opened_at", "updated_at"):
        assert getattr(incident, moment) - start == getattr(usual, moment) - START


@pytest.mark.parametrize("kind", ATTACKS)
@pytest.mark.parametrize("step", [-YEAR, -HOUR, -2 * SECOND, -SECOND // 2, 3 * SECOND])
def test_a_step_of_the_clock_leaves_one_incident(kind, step):
    (usual,), (incident,) = incidents(ATTACKS[kind]().whole()), incidents(stepped(ATTACKS[kind](), step))
    assert incident.kind == kind
    assert incident.packets == pytest.approx(usual.packets, rel=0.05)


@pytest.mark.parametrize("kind", ATTACKS)
@pytest.mark.parametrize("step", [-YEAR, -HOUR])
def test_a_step_back_does_not_stretch_the_attack(kind, step):
    (incident,) = incidents(stepped(ATTACKS[kind](), step))
    assert 0 < incident.last_seen - incident.first_seen < 6 * SECOND
    assert incident.updated_at >= incident.opened_at


@pytest.mark.parametrize("kind", ATTACKS)
@pytest.mark.parametrize("step", [3 * DAY, 30 * YEAR])
def test_after_a_long_gap_the_first_incident_is_closed_and_a_second_opens(kind, step):
    before, after = incidents(stepped(ATTACKS[kind](), step))
    assert (before.kind, after.kind) == (kind, kind)
    assert START <= before.first_seen <= before.updated_at < START + HOUR
    assert START + step <= after.first_seen <= after.last_seen < START + step + MINUTE


@pytest.mark.parametrize("step", [-YEAR, -HOUR, -2 * SECOND, 3 * SECOND, HOUR, 30 * YEAR])
def test_a_step_of_the_clock_raises_no_alarm(step):
    assert kinds(stepped(ordinary(), step)) == []


@pytest.mark.parametrize("kind", ATTACKS)
def test_files_in_the_wrong_order(kind):
    later, earlier = ordinary(START + DAY).whole(), ordinary(START - DAY).whole()
    (incident,) = incidents(later, ATTACKS[kind]().whole(), earlier)
    assert incident.kind == kind
    assert START <= incident.first_seen <= incident.last_seen < START + MINUTE


@pytest.mark.parametrize("kind", ATTACKS)
@pytest.mark.parametrize("skew", [-START, -HOUR, -5 * SECOND])
def test_two_interfaces_whose_clocks_disagree(kind, skew):
    frames = ATTACKS[kind]().whole()
    frames.index["time"][1::2] += skew
    assert kinds(frames) == [kind]


@pytest.mark.parametrize("jitter", [SECOND // 1000, SECOND // 5])
def test_timestamps_out_of_order(jitter):
    for traffic, expected in [(ordinary(), []), *((make(), [kind]) for kind, make in ATTACKS.items())]:
        frames = traffic.whole()
        frames.index["time"] += traffic.random.integers(jitter, size=len(frames.index))
        assert kinds(frames) == expected


def test_packets_out_of_order_raise_no_alarm():
    traffic = ordinary()
    frames = traffic.whole()
    order = np.argsort(np.arange(len(frames.index)) + 3 * traffic.random.random(len(frames.index)))
    assert kinds(Frames(frames.data, frames.index[order])) == []


def test_without_timestamps_a_scan_is_found_and_ordinary_traffic_is_no_flood():
    scan, harmless = ATTACKS["port_scan"]().whole(), ordinary().whole()
    scan.index["time"] = harmless.index["time"] = NO_TIME
    assert (kinds(scan), kinds(harmless)) == (["port_scan"], [])
    assert {row["conn_state"] for row in rows([harmless])} == {"SF"}


@pytest.mark.parametrize("step", [0, -HOUR, YEAR])
def test_on_a_silent_link_incidents_still_open_and_close(step):
    pipeline, nothing = Pipeline(default_bundle()), frames_of([])
    (burst,) = Traffic().scan(range(1, 1001), rate=10_000).frames()
    updates = pipeline.feed(burst).updates
    for second in range(1, 1200):
        updates += pipeline.feed(Frames(nothing.data, nothing.index, START + step + second * SECOND)).updates
    assert [update.change for update in (updates[0], updates[-1])] == [Change.OPENED, Change.CLOSED]
    assert {(update.incident.attacker, update.incident.target) for update in updates} == {(ATTACKER, SERVER)}
