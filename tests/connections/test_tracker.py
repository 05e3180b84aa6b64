"""When the table reports, what it takes for proof, and what it gives up when it is full."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloudidsd.capture.frames import Frames
from cloudidsd.connections import reports as r
from cloudidsd.connections.tracker import Tracker
from cloudidsd.decode.packets import UDP
from cloudidsd.units import MILLISECOND, SECOND
from tests.connections.reports import reports_of
from tests.seeded import seeded
from tests.traffic import ATTACKER, CLIENT, HANDSHAKE, SERVER, START, Traffic, frames_of, ip, tcp, udp, vxlan

SMALL = 1024
SYN = ip(CLIENT, SERVER, tcp(40_000, 22, "S", seq=100))
SYN_ACK = ip(SERVER, CLIENT, tcp(22, 40_000, "SA", seq=500, ack=101))


def ack(number=501, payload=0):
    return ip(CLIENT, SERVER, tcp(40_000, 22, "A", payload, seq=101, ack=number))


def forged(packet):
    return vxlan("10.0.0.1", SERVER, packet)


def finals(reports):
    return reports[reports["occasion"] & r.FINAL != 0]


def test_one_syn_and_then_silence_is_reported_on_time():
    nothing = frames_of([])
    ticks = [Frames(nothing.data, nothing.index, START + n * 100 * MILLISECOND) for n in range(1, 100)]
    first, last = reports_of([*Traffic().add(SYN, at=0).frames(), *ticks], finish=False)
    assert (first["occasion"] & r.FIRST, first["outcome"]) == (r.FIRST, r.UNANSWERED)
    assert first["time"] - START <= 500 * MILLISECOND
    assert (last["occasion"] & r.FINAL, last["state"]) == (r.FINAL, r.S0)
    assert 5 * SECOND <= last["time"] - START <= 6 * SECOND


@pytest.mark.parametrize(
    ("packets", "is_proven"),
    [
        ([SYN, SYN_ACK, ack()], True),
        ([SYN, SYN, SYN_ACK, SYN_ACK, ack(payload=10)], True),
        ([SYN, ack()], False),
        ([SYN, ack(), ack()], False),
        ([SYN_ACK, ack()], False),
        ([SYN, SYN_ACK, ack(502)], False),
        ([SYN, SYN_ACK, ack(500)], False),
        ([SYN, ack(77), SYN_ACK, ack(78)], False),
        ([forged(SYN), SYN_ACK, ack()], False),
        ([SYN, forged(SYN_ACK), ack()], False),
        ([SYN, SYN_ACK, forged(ack())], False),
        ([SYN, SYN_ACK, ack(), forged(ack(payload=10))], False),
    ],
)
def test_only_an_exact_untunnelled_answer_to_our_syn_ack_proves_an_address(packets, is_proven):
    (final,) = finals(reports_of(Traffic().add(*packets).frames()))
    assert bool(final["marks"] & r.PROVEN) == is_proven


@pytest.mark.parametrize(
    ("script", "outcome"),
    [
        ("> S, < RA, > A", r.REFUSED),
        ("> S, > A, < RA, < R", r.REFUSED),
        ("> S, > PA 10, < RA", r.REFUSED),
        ("> S, < RA, > PA 10, > FA", r.REFUSED),
        ("> PA 1, > PA 1, < R, < R", r.REFUSED),
        ("> S, > A, < SA", r.HALF_OPEN),
        ("> S, > A, < SA, < R", r.HALF_OPEN),
        ("> S, < SA lost, > A, > PA 10", r.ANSWERED),
        ("> S, < SA lost, > A, < SA again, > PA 10", r.ANSWERED),
        ("> S, < SA lost, > A, > PA 10, wait 1, < R", r.ANSWERED),
        (f"{HANDSHAKE}, < SA again", r.ANSWERED),
        (f"{HANDSHAKE}, < R", r.ANSWERED),
    ],
)
def test_blind_packets_do_not_turn_a_probe_into_a_session(script, outcome):
    assert finals(reports_of(Traffic().dialogue(script, port=999).frames()))["outcome"].tolist() == [outcome]


@pytest.mark.parametrize(
    "packet",
    [
        ip(ATTACKER, SERVER, tcp(1, 80, "S")),
        ip(ATTACKER, SERVER, tcp(1, 80, "A")),
        ip(ATTACKER, SERVER, udp(1, 80)),
        ip(ATTACKER, SERVER, udp(1, 80), more=True),
    ],
    ids=["syn", "ack", "udp", "fragment"],
)
@pytest.mark.parametrize("rate", [5000, 1_000_000])
def test_a_full_table_keeps_established_sessions(packet, rate):
    traffic, tracker = Traffic(), Tracker(SMALL, every_end=True)
    for number in range(500):
        traffic.dialogue(f"{HANDSHAKE}, > PA 10, wait 30, < PA 20, > FA, < FA", port=22, at=number / 1000)
    reports = finals(
        reports_of(traffic.flood(packet, 60_000, at=1, rate=rate, src="32.0.0.0/3").frames(), tracker)
    )
    sessions = reports[reports["dst_port"] == 22]
    assert sessions[["state", "src_bytes", "dst_bytes"]].tolist() == [(r.SF, 10, 20)] * 500
    assert tracker.counters["evicted"] > 59_000
    assert (reports["src_packets"] + reports["dst_packets"]).sum() >= 60_000 + 500 * 7


def test_a_flood_that_forges_its_own_progress_does_not_push_out_established_sessions():
    traffic = Traffic()
    for number in range(100):
        traffic.dialogue(f"{HANDSHAKE}, > PA 10, wait 30, < PA 20, > FA, < FA", port=22, at=number / 1000)
    sources = 0x20000000 + np.arange(20_000).repeat(2)
    stream = ip(ATTACKER, SERVER, tcp(40_000, 80, "PA", 1))
    traffic.flood(stream, 40_000, at=1, src=sources, seq=np.tile([1, 2], 20_000))
    reports = finals(reports_of(traffic.frames(), Tracker(SMALL, every_end=True)))
    assert reports[reports["dst_port"] == 22]["state"].tolist() == [r.SF] * 100


def test_a_table_full_of_sessions_still_sees_new_connections():
    traffic = Traffic()
    for _ in range(2 * SMALL):
        traffic.dialogue(HANDSHAKE)
    reports = finals(reports_of(traffic.scan(range(1000, 1200)).frames(), Tracker(SMALL, every_end=True)))
    assert reports[reports["dst_port"] >= 1000]["state"].tolist() == [r.REJ] * 200


@seeded(30)
@given(st.integers(0, 2**32), st.sampled_from([8, 64, SMALL]), st.sampled_from([3, 300, 100_000]))
def test_every_packet_is_in_exactly_one_record_however_full_the_table(seed, capacity, rate):
    traffic, tracker = Traffic(seed=seed), Tracker(capacity, every_end=True)
    for src, dst in ((CLIENT, SERVER), (SERVER, CLIENT)):
        for segment in (udp(1, 1), *(tcp(1, 1, flags, 5) for flags in ("S", "SA", "A", "A", "FA", "R"))):
            ports = {name: traffic.random.integers(1, 30, 500) for name in ("src_port", "dst_port", "seq")}
            traffic.flood(ip(src, dst, segment), 500, at=0, rate=rate, **ports)
    reports = reports_of(traffic.frames(), tracker)
    ended = finals(reports)
    assert (ended["src_packets"] + ended["dst_packets"]).sum() == 7000
    assert (ended["src_packets"] + ended["dst_packets"])[ended["protocol"] == UDP].sum() == 1000
    assert len(ended) == (reports["occasion"] & r.FIRST != 0).sum() == tracker.counters["connections"]
    assert (np.diff(reports["clock"]) >= 0).all()
    assert tracker.share_used() == 0


def test_resting_changes_no_report():
    traffic = Traffic()
    for number, pause in enumerate((3, 17, 58, 61, 119, 250, 299, 305, 700)):
        script = f"{HANDSHAKE}, > PA 9, < PA 9, wait {pause}, > PA 9, < PA 9, > A"
        for port in (22, 443):
            traffic.dialogue(script, port=port, at=0.37 * number)
    whole, rests = traffic.whole(), []

    def each_second(tracker, *, wakes):
        for time in range(START, START + 1100 * SECOND, SECOND):
            is_now = (whole.index["time"] >= time) & (whole.index["time"] < time + SECOND)
            yield Frames(whole.data, whole.index[is_now], time + SECOND - 1)
            rests.append(tracker._table.rests.any())
            tracker._table.rests[:] *= not wakes

    resting, waking = Tracker(SMALL, every_end=True), Tracker(SMALL, every_end=True)
    reports = reports_of(each_second(resting, wakes=False), resting)
    assert np.mean(rests) > 0.5
    assert np.array_equal(reports, reports_of(each_second(waking, wakes=True), waking))
