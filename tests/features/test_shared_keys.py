"""The windows of what an attack shares: a source at one host or port, a network, a login service."""

import pytest

from cloudidsd.features.catalog import FEATURE_NAMES
from tests.traffic import ATTACKER, GOODBYE, HANDSHAKE, PAGE_LOAD, SERVER, Traffic

REFUSED = "> S, < RA"
LOGIN = f"{HANDSHAKE}, < PA 40, > PA 900, < PA 1200, {GOODBYE}"


def last(traffic, *names, dst=None):
    rows = [row for row in traffic.rows("csv") if dst in (None, row["dest_ip"])]
    row = max(rows, key=lambda row: float(row["start"]))
    return [float(row[name]) for name in names]


def scan_amid(other_work):
    traffic = Traffic()
    for number in range(other_work):
        traffic.dialogue(PAGE_LOAD, ATTACKER, f"192.0.2.{1 + number % 50}", 443, at=number / 40)
        traffic.dialogue(REFUSED, ATTACKER, "192.0.2.99", 5432, at=number / 40 + 0.01)
    for port in range(1, 41):
        traffic.dialogue(REFUSED, ATTACKER, SERVER, port, at=5 + port / 10)
    return traffic


def test_other_work_changes_none_of_a_scans_long_windows():
    names = [name for name in FEATURE_NAMES if name.startswith("vertical_") and name.endswith("_4h")]
    alone, amid = (
        dict(zip(names, last(scan_amid(work), *names, dst=SERVER), strict=True)) for work in (0, 400)
    )
    assert alone == amid
    assert (alone["vertical_misses_4h"], alone["vertical_retries_4h"], alone["vertical_work_4h"]) == (
        40,
        1,
        0,
    )


@pytest.mark.parametrize(("host", "near"), [("10.1.0.{}", 0.93), ("10.{}.0.1", 0)])
def test_a_sweep_is_counted_at_its_port(host, near):
    traffic = Traffic()
    for number in range(1, 31):
        traffic.dialogue(REFUSED, ATTACKER, host.format(number), 445, at=number / 10)
    names = ("horizontal_misses_2m", "vertical_misses_2m", "horizontal_near_share_2m")
    assert last(traffic, *names) == [30, 1, near]


@pytest.mark.parametrize("pattern", ["10.1.{}.{}", "2001:db8:0:{}::{}"])
def test_failures_are_counted_for_the_targets_network_alone(pattern):
    traffic = Traffic()
    for number in range(60):
        source = pattern.format(9, 1 + number % 5)
        traffic.dialogue("> S", source, pattern.format(number % 2, 1 + number), 80, at=number / 100)
    names = ("network_connections_2m", "network_packets_2m", "target_failed_2m")
    assert last(traffic, *names) == [30, 30, 1]


def test_a_targets_failures_are_counted_apart_by_how_they_fail():
    traffic = Traffic()
    for number in range(12):
        source, at = f"10.1.0.{1 + number % 4}", number / 10
        traffic.dialogue("> S, wait 0.1, > S again", source, SERVER, 7000 + number, at=at)
        traffic.dialogue(REFUSED, f"10.2.0.{1 + number}", SERVER, 443, at=at + 0.01)
        traffic.dialogue("> S, < SA", f"10.3.0.{1 + number}", SERVER, 443, at=at + 0.02)
    traffic.dialogue("> S", "10.1.0.9", SERVER, 9, at=3)
    names = ("failure_connections_2m", "failure_packets_2m", "failure_sources_2m", "target_failed_2m")
    assert last(traffic, *names) == [13, 25, 5, 37]


def test_a_late_answer_takes_its_failure_back():
    traffic = Traffic()
    for number in range(5):
        traffic.dialogue("> S, < SA, wait 0.7, > A, > PA 9", f"10.1.0.{1 + number}", SERVER, 443, at=number)
    traffic.dialogue("> S, < SA", "10.1.0.9", SERVER, 443, at=9)
    assert last(traffic, "failure_connections_2m", "failure_packets_2m") == [1, 1]


@pytest.mark.parametrize(("port", "counts"), [(25, [10, 0]), (443, [0, 0])])
def test_a_subnets_short_sessions_count_at_any_port_but_the_webs(port, counts):
    traffic = Traffic()
    for number in range(10):
        traffic.dialogue(LOGIN, f"10.9.9.{1 + number}", SERVER, port, at=number)
    assert last(traffic, "subnet_newcomers_4h", "service_connections_4h") == counts


def test_a_subnet_counts_all_its_short_logins_and_the_service_only_a_few_of_them():
    traffic = Traffic()
    for number in range(5):
        traffic.dialogue(LOGIN, f"10.{number}.7.1", SERVER, 22, at=number)
    for number in range(20):
        traffic.dialogue(LOGIN, f"10.9.9.{1 + number % 10}", SERVER, 22, at=10 + number)
    names = ("subnet_connections_4h", "subnet_newcomers_4h", "service_connections_4h")
    assert last(traffic, *names) == [20, 10, 5 + 3]


@pytest.mark.parametrize(("third", "streak"), [(LOGIN, 6), (f"{HANDSHAKE}, > PA 20000, {GOODBYE}", 3)])
def test_a_streak_outlasts_the_windows_and_ends_at_a_long_session(third, streak):
    traffic = Traffic()
    for number, script in enumerate([LOGIN, LOGIN, third, LOGIN, LOGIN, LOGIN]):
        traffic.dialogue(script, ATTACKER, SERVER, 22, at=number * 5 * 3600)
    assert last(traffic, "channel_streak", "channel_short_4h") == [streak, 1]
