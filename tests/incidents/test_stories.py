import random

import pytest
from msgspec.structs import replace

from cloudidsd.incidents.incident import Change, Direction, State, Update
from cloudidsd.incidents.stories import attackers, teller
from cloudidsd.sinks.notice import notices_of
from cloudidsd.storage.incidents import version_of
from cloudidsd.units import FOREVER
from tests.intrusion import HIGH, INTRUDER, LOW, MEDIUM, OTHER_VM, STRANGER, VM, Sensor, attack, sign

HOUR, DAY = 60, 24 * 60


def pages(sensor, least=HIGH):
    """What a sink of this priority is sent."""
    sent = (
        pair for each in sensor.updates if each.change is not Change.GREW for pair in notices_of(each, "")
    )
    return [(notice.topic, notice.incident.id) for urgency, notice in sent if urgency.rank >= least.rank]


def test_an_intrusion_is_one_story_and_noise_stays_outside():
    scan, guess, noise = (
        attack("port_scan"),
        attack("brute_force", 20),
        attack("brute_force", 21, "192.0.2.1"),
    )
    flood = attack("syn_flood", 22, priority=HIGH)
    sensor = Sensor().open(scan).close(scan).open(guess, noise, flood)
    assert sensor.stories(scan, guess) == [None, None]
    sensor.escalate(guess, got_in=True, priority=HIGH)
    signs = sign("calls", 25, peer=INTRUDER), sign("listens", 26, priority=LOW), sign("uploads", 30)
    sensor.open(*signs)
    assert sensor.stories(scan, guess, *signs, noise, flood) == [guess.id] * 5 + [None] * 2
    assert sensor.priorities(scan, *signs, noise) == [LOW, HIGH, HIGH, HIGH, LOW]
    assert sensor.told[scan.id].state is State.CLOSED
    assert sensor.updates[-1].story_so_far == "port scan, password guessing (got in), calls, listens, uploads"


@pytest.mark.parametrize(
    ("earlier", "priority"),
    [
        (attack("brute_force"), HIGH),
        (attack("brute_force", target=OTHER_VM), HIGH),
        (attack("brute_force", -8 * DAY), LOW),
        (attack("brute_force", source=STRANGER), LOW),
        (attack("brute_force", proven=False), LOW),
        (attack("brute_force", via_proxy=True), LOW),
        (attack("port_scan"), LOW),
        (attack("syn_flood", priority=HIGH), LOW),
    ],
)
@pytest.mark.parametrize("attack_comes_first", [True, False])
def test_a_sign_is_high_if_its_peer_has_provably_attacked_us(earlier, priority, attack_comes_first):
    call = sign("calls", 5, peer=INTRUDER, priority=LOW)
    order = (
        (earlier, call)
        if attack_comes_first or earlier.first_seen < call.first_seen - 1e14
        else (call, earlier)
    )
    assert Sensor().open(*order).priorities(call) == [priority]


def test_a_neighbours_stale_password_is_no_attack():
    visit = sign("listens", 5, peer=OTHER_VM, priority=LOW)
    assert Sensor().open(attack("brute_force", source=OTHER_VM), visit).priorities(visit) == [LOW]


@pytest.mark.parametrize(
    ("signs", "priorities"),
    [
        ([sign("calls")], [MEDIUM]),
        ([sign("calls"), sign("calls", peer=INTRUDER)], [MEDIUM, MEDIUM]),
        ([sign("calls"), sign("uploads", 10 * HOUR)], [HIGH, HIGH]),
        ([sign("calls"), sign("uploads", host=OTHER_VM)], [MEDIUM, MEDIUM]),
        ([sign("calls"), sign("listens", 5, peer=INTRUDER, priority=LOW)], [HIGH, LOW]),
        ([sign("calls"), sign("listens", 2 * HOUR, peer=INTRUDER, priority=LOW)], [MEDIUM, LOW]),
        ([sign("calls"), sign("uploads", priority=LOW)], [MEDIUM, LOW]),
        ([sign(kind, priority=LOW) for kind in ("calls", "listens", "uploads")], [LOW] * 3),
        (
            [
                sign(k, peer=f"192.0.2.{n}", priority=LOW)
                for n, k in enumerate(("calls", "listens", "uploads"))
            ],
            [HIGH] * 3,
        ),
    ],
)
def test_weak_signs_rise_when_they_meet(signs, priorities):
    assert Sensor().open(*signs).priorities(*signs) == priorities


def test_an_old_low_sign_is_no_part_of_a_later_break_in():
    agent, entry = sign("calls", priority=LOW), attack("brute_force", DAY, got_in=True)
    sensor = Sensor().open(agent, entry)
    assert (sensor.stories(agent, entry), sensor.priorities(agent)) == ([agent.id, entry.id], [LOW])


def test_hosts_are_linked_by_a_domain_and_not_by_their_resolver():
    one, same, other = (
        sign("tunnels", host=f"10.0.0.{n}", details={"domain": domain})
        for n, domain in enumerate(("a.example", "a.example", "b.example"))
    )
    assert Sensor().open(one, same, other).stories(one, same, other) == [one.id, one.id, other.id]


def test_a_story_pages_once_for_each_stage_and_ends_with_its_last_step():
    entry, second_entry = attack("brute_force", got_in=True), attack("brute_force", 1, STRANGER, got_in=True)
    call, listen, upload, tunnel = (
        sign(k, 2 + n) for n, k in enumerate(("calls", "listens", "uploads", "tunnels"))
    )
    sensor = Sensor().open(entry, second_entry, call, listen, upload, tunnel)
    loud = [entry.id, call.id, upload.id]
    sensor.close(entry, second_entry, call, listen, upload)
    assert pages(sensor) == pages(sensor, MEDIUM) == [("opened", key) for key in loud]
    assert sensor.tally.paging_until() == dict.fromkeys(loud, FOREVER)
    sensor.close(tunnel)
    assert pages(sensor)[3:] == [("closed", key) for key in loud]
    assert max(sensor.tally.paging_until().values()) < FOREVER
    assert len(pages(sensor, LOW)) == 12 + len(loud)


def test_signs_that_rise_together_page_once_and_end_their_own_alerts():
    call, upload = sign("calls"), sign("uploads", 1)
    sensor = Sensor().open(call, upload)
    assert pages(sensor) == [("opened", upload.id)]
    assert sensor.tally.open_now() == {"low": 0, "medium": 0, "high": 2}
    assert sensor.tally.escalated["calls", "high"] == 1
    sensor.close(upload, call)
    assert pages(sensor, MEDIUM)[2:] == [("closed", call.id), ("closed", upload.id)]
    assert pages(sensor)[1:] == [("closed", upload.id)]


def test_a_move_to_another_host_pages():
    entry, upload = attack("brute_force", got_in=True), sign("uploads", 1)
    move = attack("brute_force", 2, VM, OTHER_VM, direction=Direction.INTERNAL, priority=HIGH)
    sensor = Sensor().open(entry, upload, move)
    sensor.escalate(move, got_in=True)
    assert pages(sensor) == [("opened", entry.id), ("opened", upload.id), ("escalated", move.id)]
    assert sensor.stories(move) == [entry.id]


@pytest.mark.parametrize(("minute", "dismissed", "count"), [(30, False, 1), (90, False, 2), (30, True, 2)])
def test_a_relapse_pages_after_an_hour_or_after_the_operator_closed_it(minute, dismissed, count):
    first, again = sign("uploads", priority=HIGH), sign("uploads", minute, priority=HIGH)
    sensor = Sensor().open(first).close(first, dismissed=dismissed).open(again)
    assert [topic for topic, _ in pages(sensor)].count("opened") == count
    assert sensor.stories(again) == [first.id]


def test_a_false_alarm_raises_nothing():
    entry, call = attack("brute_force", got_in=True), sign("calls", 5, peer=INTRUDER)
    sensor = Sensor().open(entry).close(entry, dismissed=True)
    sensor.teller.forget(entry)
    assert (sensor.open(call).priorities(call), sensor.stories(call)) == ([MEDIUM], [call.id])


def test_forged_sources_push_out_no_guesser_and_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(attackers, "MAX_UNPROVEN", 5)
    monkeypatch.setattr(teller, "MAX_CLOSED_STEPS", 5)
    sensor = Sensor().open(guess := attack("brute_force")).close(guess)
    for number in range(50):
        noise = (
            attack("port_scan", 1, f"192.0.2.{number}"),
            sign("calls", 1, OTHER_VM, f"192.0.2.{number}", LOW),
        )
        sensor.open(*noise).close(*noise)
    assert len(sensor.teller._steps) <= 7 and not sensor.teller._lone
    assert sensor.open(call := sign("calls", 5, peer=INTRUDER)).priorities(call) == [HIGH]


@pytest.mark.parametrize("seed", range(40))
def test_in_any_order_states_only_advance_and_every_page_ends(seed):
    chance, sensor, going = random.Random(seed), Sensor(), []
    for minute in range(0, 600, 10):
        host, peer = chance.choice((VM, OTHER_VM)), f"192.0.2.{chance.randrange(6)}"
        kind = chance.choice(("port_scan", "brute_force", "calls", "listens", "uploads"))
        is_attack = kind in ("port_scan", "brute_force")
        fresh = (
            attack(kind, minute, peer, host)
            if is_attack
            else sign(kind, minute, host, peer, chance.choice((LOW, MEDIUM)))
        )
        sensor.open(fresh)
        going.append(fresh)
        old = replace(going.pop(chance.randrange(len(going))), updated_at=fresh.updated_at + 1)
        if (fate := chance.random()) < 0.6:
            sensor.close(old, dismissed=fate < 0.1)
        elif old.kind == "brute_force" and not old.got_in:
            going.append(sensor.escalate(old, got_in=True, priority=HIGH))
        else:
            sensor.tell(Update(Change.GREW, old))
            going.append(old)
    sensor.close(*going)
    latest = {}
    for update in sensor.updates:
        assert version_of(update.incident) > latest.get(update.incident.id, ())
        latest[update.incident.id] = version_of(update.incident)
    for least in (MEDIUM, HIGH):
        assert set({key: topic for topic, key in pages(sensor, least)}.values()) <= {"closed"}
    assert FOREVER not in sensor.tally.paging_until().values()
