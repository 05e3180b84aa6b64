"""Guessing where the outcomes of logins can be seen."""

import pytest

from cloudidsd.detect.guessing.watchlist import Guessers
from cloudidsd.incidents.incident import Change
from cloudidsd.incidents.site import Site, parse_networks
from cloudidsd.protocols import exchanges as x
from cloudidsd.units import SECOND
from cloudidsd.views.eve import eve_record, severity
from tests.logged import Exchanges
from tests.protocols import samples
from tests.traffic import ATTACKER, CLIENT, SERVER, START, Traffic

HOME = Site(parse_networks([SERVER]))
APP = "10.0.0.7"


def test_a_login_after_guessing_is_a_break_in_at_once_and_names_the_account():
    rows = Exchanges().fail(12, service=x.FTP, user="deploy", password="{n}")
    opened, escalated, *_ = (
        update
        for update in rows.enter(100, service=x.FTP, user="deploy").updates(HOME)
        if update.change is not Change.GREW
    )
    assert (opened.incident.priority, opened.incident.details) == ("low", {"failed_logins": 6})
    incident = escalated.incident
    assert (incident.priority, incident.got_in, incident.updated_at) == ("high", True, START + 100 * SECOND)
    assert eve_record(incident)["alert"]["metadata"]["user"] == ["deploy"] and severity(incident) == 1
    assert "failed 12 logins to FTP (port 21)" in incident.explanation


def test_guessing_over_udp_proves_no_address():
    (incident,) = Exchanges().fail(30, each=30, service=x.SIP, protocol=17, proven=False).incidents(HOME)
    assert (incident.kind, incident.protocol, incident.proven) == ("brute_force", 17, False)


@pytest.mark.parametrize("log_is_first", [True, False])
def test_an_attack_in_packets_and_in_the_log_is_one_incident_counted_once(log_is_first):
    rows, lag = Exchanges(), -0.05 if log_is_first else 0.05
    logged = {"origin": x.HOST_LOG, "user": "deploy"}
    for n in range(21):
        connection, outcome = 1 + n // 4, x.FAILED if n < 20 else x.SUCCEEDED
        rows.login(1 + n, outcome, connection=connection, dst_port=2222)
        rows.login(1 + n + lag, outcome, connection=connection, **logged)
    updates = rows.updates(HOME)
    (escalated,) = (update.incident for update in updates if update.change is Change.ESCALATED)
    assert {update.incident.id for update in updates} == {escalated.id}
    assert (escalated.details, escalated.target_port) == ({"failed_logins": 20, "user": "deploy"}, 2222)


def test_a_break_in_that_the_log_leaves_out_waits_only_a_second():
    rows = Exchanges().fail(12, origin=x.HOST_LOG, user="root").enter(20).enter(60, client=CLIENT)
    (escalated,) = (each.incident for each in rows.updates(HOME) if each.change is Change.ESCALATED)
    assert escalated.updated_at == START + 21 * SECOND


HARMLESS = {
    "a stale password, seen": lambda rows: rows.fail(200, gap=0.01, service=x.REDIS, password="old").enter(
        9, service=x.REDIS
    ),
    "a stale password of a known client": lambda rows: rows.enter(0).fail(50, at=60, gap=60).enter(4000),
    "a pool whose password was rotated": lambda rows: (
        rows.enter(0, service=x.POSTGRESQL, user="app")
        .fail(500, at=1, gap=0.002, service=x.POSTGRESQL, user="app")
        .enter(3, service=x.POSTGRESQL, user="app")
    ),
    "a person who has forgotten it": lambda rows: rows.fail(9, gap=5, each=3).enter(60),
    "a person who mistypes it all day": lambda rows: [
        rows.fail(2, at=n * 60, each=2).enter(n * 60 + 9) for n in range(20)
    ],
    "an agent with many keys, on many connections at once": lambda rows: [
        rows.login(
            n / 100, x.FAILED if n < 80 else x.SUCCEEDED, connection=1 + n % 20, by_key=True, start=START
        )
        for n in range(100)
    ],
    "a fleet that shares a stale password": lambda rows: [
        rows.fail(9, client=f"10.0.0.{n}", service=x.REDIS, password="old") for n in range(1, 40)
    ],
    "a mail server where a tenth fail": lambda rows: [
        rows.login(n, x.SUCCEEDED if n % 10 else x.FAILED, f"64.{n % 250}.{n // 250}.1", service=x.IMAP)
        for n in range(600)
    ],
}


@pytest.mark.parametrize("name", HARMLESS)
def test_ordinary_failures_are_silent(name):
    HARMLESS[name](rows := Exchanges())
    assert rows.incidents(HOME) == []


@pytest.mark.parametrize(("service", "gap"), [(x.POSTGRESQL, 0.01), (x.SSH, 60)])
def test_a_hidden_stale_password_from_before_the_start_wakes_nobody_when_it_is_mended(service, gap):
    rows = Exchanges().fail(30, gap=gap, client=APP, service=service).enter(2000, client=APP, service=service)
    (incident,) = rows.incidents(Site(parse_networks([SERVER, "10.0.0.0/8"])))
    assert (incident.priority, incident.got_in) == ("low", False)


def ssh(traffic, *sizes, gap=0.3):
    for each in sizes:
        traffic.talk(*samples.ssh(each), client=ATTACKER, port=22, at=traffic.now + gap)
    return traffic


OPENING = ">44 <44 >68 <52"
PASSWORD, KEY = f"{OPENING} >148 <28 >112 <628 <44", f"{OPENING} >500 <332 >900 <28 >112 <628"


@pytest.mark.parametrize("pause", ["+2", ""], ids=["refused after a pause", "refused at once, as a key is"])
def test_one_short_command_after_guessing_over_ssh(pause):
    (incident,) = ssh(Traffic(), *[f"{OPENING} >148 {pause} <52"] * 12, PASSWORD).replay(HOME).incidents
    assert (incident.priority, incident.details["failed_logins"], incident.proven) == ("high", 12, True)


def test_keyscans_and_then_a_large_session_are_silent():
    assert ssh(Traffic(), *[""] * 30, KEY + " >1400 <44" * 100, gap=0.05).replay(HOME).incidents == []


@pytest.mark.parametrize(("replies", "is_settled"), [(8, True), (0, False)])
def test_a_connection_without_attempts_overrules_sizes_only_if_both_sides_were_heard(replies, is_settled):
    guessers = Guessers()
    rows = Exchanges().login(0, x.UNKNOWN, src_packets=9, dst_packets=replies).rows()
    (seen,) = guessers.select_exchanges(rows, [x.LOGIN])
    guessers.hear(seen, HOME, lambda party: False)
    assert guessers.overrules(seen) == is_settled


def test_a_stale_key_that_is_mended_is_no_break_in():
    incidents = ssh(Traffic(), *[f"{OPENING} >500 <52"] * 12, KEY + " >1400 <44" * 100).replay(HOME).incidents
    assert not any(incident.got_in for incident in incidents)


def test_a_known_client_that_guesses_is_still_found():
    (incident,) = Exchanges().enter(0).fail(24, at=5, each=6).enter(40).incidents(HOME)
    assert incident.got_in


@pytest.mark.parametrize("routine", [{"by_key": True}, {"user": "backup"}])
def test_routine_logins_from_a_guessers_address_are_no_break_in(routine):
    rows = Exchanges().enter(0, **routine).fail(24, at=5, each=6, user="root").enter(40, **routine)
    (incident,) = rows.incidents(HOME)
    assert not incident.got_in


def test_a_login_through_the_guessers_proxy_is_no_break_in():
    (incident,) = Exchanges().fail(20).enter(30).incidents(Site(proxies=parse_networks([ATTACKER])))
    assert incident.via_proxy and not incident.got_in


def test_guessers_are_grouped_by_network_and_one_of_them_gets_in():
    rows = Exchanges()
    for n in range(200):
        rows.fail(1, at=n, client=f"203.0.113.{n % 25}")
    (incident,) = rows.enter(300, client="203.0.113.99", user="pi").incidents(HOME)
    assert (incident.attacker, incident.attackers, incident.got_in) == ("203.0.113.99", 25, True)
    assert incident.details == {"attacker_network": "203.0.113.0/24", "failed_logins": 200, "user": "pi"}


def test_a_crowd_is_one_incident_and_others_still_log_in():
    rows = Exchanges()
    for n in range(100):
        rows.fail(1, at=10 * n, client=f"32.{n}.0.1", service=x.IMAP)
    (incident,) = rows.enter(1200, client=CLIENT, service=x.IMAP).incidents(HOME)
    assert (incident.attackers, incident.got_in, incident.proven) == (100, False, False)


def test_no_break_in_is_lost_among_thousands_of_guessers():
    rows = Exchanges().fail(10, gap=0.1)
    for n in range(1500):
        rows.fail(6, at=2 + n * 3, gap=0.1, client=f"32.{n % 250}.{n // 250}.1")
    (incident,) = (each for each in rows.enter(5000, user="root").incidents(HOME) if each.got_in)
    assert (incident.attacker, incident.details) == (ATTACKER, {"failed_logins": 10, "user": "root"})


def test_the_minimum_can_be_raised():
    rows = Exchanges().fail(19)
    assert [len(rows.incidents(Site(minimums={"guesses": least}))) for least in (19, 20)] == [1, 0]


def test_an_accounts_name_stays_text():
    (incident,) = Exchanges().fail(12).enter(20, user="a\x1b[2J\nb").incidents()
    assert incident.details["user"] == r"a\x1b[2J\nb"
