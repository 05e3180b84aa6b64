"""The features that tell a young flood from a burst or an outage."""

import pytest

from cloudidsd.features.catalog import COLUMN
from cloudidsd.training.captures import snapshots_of
from cloudidsd.units import SECOND
from tests.traffic import CLIENT, PAGE_LOAD, SERVER, START, Traffic, ip, udp


def calls(script, rate, seconds, traffic=None, at=0):
    traffic = traffic or Traffic()
    for number in range(round(rate * seconds)):
        traffic.dialogue(script, at=at + (number + 0.5 * bool(number)) / rate)
    return traffic


def value(traffic, name, moment):
    """In the latest snapshot of the server by then."""
    snapshots = snapshots_of(traffic.add(ip(SERVER, CLIENT, udp(1, 2)), at=60).frames())
    return snapshots.features[snapshots.subjects["time"] <= START + moment * SECOND][-1, COLUMN[name]]


@pytest.mark.parametrize(("moment", "pace"), [(0.8, 0), (0.9, 100), (3, 100)])
def test_a_pace_shows_once_it_has_lasted(moment, pace):
    assert value(calls("> S, < RA", 100, 5), "target_failed_pace", moment) == pace


def test_a_burst_does_not_raise_the_pace():
    traffic = calls("> S, < RA", 5000, 0.1, calls("> S, < RA", 100, 5), at=2)
    assert [value(traffic, name, 2.6) for name in ("target_failed_pace", "target_packet_pace")] == [100, 100]


def test_a_pause_leaves_nothing_of_what_came_before():
    traffic = calls("> S, < RA", 100, 1, calls("> S, < RA", 100, 2), at=10)
    assert value(traffic, "target_failed_pace", 10.6) == 0


def test_late_answers_are_taken_out_of_the_pace():
    assert value(calls("> S, < SA, wait 0.6, > A", 100, 5), "target_failed_pace", 3) == 0


@pytest.mark.parametrize(
    ("sequel", "unretried"),
    [("", 80), ("wait 1, > S again", 0), ("> R", 0), ("wait 0.5, > R", 0), ("wait 0.9, > A", 0)],
)
def test_a_handshake_is_unretried_if_its_client_says_no_more(sequel, unretried):
    assert value(calls(f"> S, < SA, {sequel}", 100, 5), "target_forsaken", 3) == unretried


@pytest.mark.parametrize(("rate", "growth"), [(100, 1), (400, 4)])
def test_growth_compares_with_the_usual_rate(rate, growth):
    traffic = calls("> S, < SA", rate, 2, calls(PAGE_LOAD, 100, 20), at=20)
    assert value(traffic, "target_growth", 21) == pytest.approx(growth, rel=0.05)
