"""Probing, guessing and floods, as HTTP requests show them."""

import numba
import numpy as np
import pytest

from cloudidsd.detect.web import paths
from cloudidsd.incidents.incident import Change
from cloudidsd.incidents.site import Site, parse_networks
from cloudidsd.protocols import exchanges as x
from cloudidsd.units import SECOND
from cloudidsd.views.drivers import drivers
from tests.logged import Exchanges
from tests.traffic import ATTACKER, CLIENT, SERVER, START

HOME = Site(parse_networks([SERVER]))
STEMS = "admin backup config test old db panel shell upload data setup console cms install tmp users".split()  # noqa: SIM905
WORDLIST = [f"/{stem}{end}" for stem in STEMS for end in ("", ".php", ".zip", "/index.jsp")]
FORM = {"method": "POST", "authentication": x.PASSWORD_FIELD, "reply_bytes": 900}


def probe(rows=None, status=404, at=1.0, **more):
    rows = rows or Exchanges()
    for number, path in enumerate(WORDLIST):
        rows.request(at + number / 20, path, status, **more)
    return rows


def guess(status, count=40, gap=0.05, rows=None, **more):
    rows = rows or Exchanges()
    for number in range(count):
        rows.request(number * gap, "/login", status, user="anna", password=f"{number}", **more)
    return rows


def surge(request, rate=300, seconds=6, calm=30, rows=None, **more):
    rows = rows or Exchanges()
    for number in range(calm):
        rows.request(30 - number, "/", client=CLIENT, **more)
    for number in range(rate * seconds):
        rows.request(31 + number / rate, **request(number), **more)
    return rows


@pytest.mark.parametrize("status", [404, 301, 200])
def test_probing_is_found_however_the_site_answers(status):
    opened, *_, closed = probe(status=status, reply_bytes=153).updates(HOME)
    assert opened.incident.opened_at - START < 3 * SECOND
    incident = closed.incident
    assert (incident.kind, incident.priority, incident.attacker, incident.target) == (
        "web_probe",
        "low",
        ATTACKER,
        SERVER,
    )
    assert incident.details == {"paths": len(WORDLIST) - (status == 200)} and incident.bundle == "web_probe"
    assert drivers(incident) and not any(
        sentence.startswith("Its value") for sentence, _ in drivers(incident)
    )


@pytest.mark.parametrize("at", [0, 2, 30])
def test_a_probe_that_is_served_a_sensitive_file_is_high(at):
    (incident,) = probe().request(at, "/.env", reply_bytes=412).incidents(HOME)
    assert (incident.priority, incident.details["served_file"], incident.proven) == ("high", "/.env", True)


NOT_SERVED = {
    "every path gets one page": lambda: probe(status=200, reply_bytes=700).request(
        0, "/.env", reply_bytes=700
    ),
    "every path gets a page of another size": lambda: probe(status=200).request(0, "/.env"),
    "other paths get that page later": lambda: (
        probe().request(0, "/.env", reply_bytes=700).request(1.1, "/x", reply_bytes=703)
    ),
    "it is the front page": lambda: (
        probe().request(0, "/", client=CLIENT, reply_bytes=700).request(2, "/.env", reply_bytes=700)
    ),
    "it is HTML": lambda: probe().request(2, "/.env", is_html=True),
    "it is empty": lambda: probe().request(2, "/.env", reply_bytes=0),
    "it is an example": lambda: probe().request(2, "/.env.example"),
}


@pytest.mark.parametrize("name", NOT_SERVED)
def test_a_stock_page_is_no_sensitive_file(name):
    assert "high" not in [incident.priority for incident in NOT_SERVED[name]().incidents(HOME)]


def test_an_attack_in_packets_and_in_a_log_is_one_incident_counted_once():
    rows = probe(probe(), origin=x.HOST_LOG, id=7, dst_port=0, server="0.0.0.0")
    (incident,) = rows.incidents(HOME)
    assert (incident.details, incident.target, incident.target_port) == ({"paths": len(WORDLIST)}, SERVER, 80)


def test_the_result_does_not_depend_on_the_batches():
    rows = guess(401, rows=probe()).request(9, "/login", user="anna")
    assert rows.updates(HOME, batch_size=1) == rows.updates(HOME)


def test_our_own_proxy_that_passes_a_probe_on_wakes_nobody():
    (incident,) = probe(client=SERVER, server="10.0.0.2").incidents(HOME)
    assert incident.priority == "low" and "site.proxies" in incident.explanation


@pytest.mark.parametrize(("status", "way"), [(401, {}), (200, FORM), (302, FORM), (403, FORM)])
def test_guessing_is_found_whatever_a_wrong_password_gets(status, way):
    (incident,) = guess(status, **way).incidents(HOME)
    assert (incident.kind, incident.priority, incident.got_in) == ("brute_force", "low", False)
    assert incident.details == {"failed_logins": 40, "path": "/login"}


def test_a_basic_login_after_guessing_is_a_break_in_and_names_the_account():
    updates = guess(401).request(60, "/login", user="anna", password="right").updates(HOME)
    (incident,) = (each.incident for each in updates if each.change is Change.ESCALATED)
    assert (incident.priority, incident.details["user"]) == ("high", "anna")
    assert incident.updated_at - START <= 61 * SECOND


def test_a_made_up_account_at_an_open_page_is_no_break_in():
    (incident,) = guess(401).request(3, "/", user="nobody", password="any").incidents(HOME)
    assert not incident.got_in and "nobody" not in repr(incident)


@pytest.mark.parametrize(("redirects", "got_in"), [(1, True), (20, False)])
def test_one_redirect_after_guessing_is_a_break_in_and_a_lock_out_is_not(redirects, got_in):
    rows = guess(200, **FORM)
    for number in range(redirects):
        rows.request(2 + number / 20, "/login", 302, user="anna", password=f"more{number}", **FORM)
        rows.request(2.01 + number / 20, "/next")
    (incident,) = rows.incidents(HOME)
    assert incident.got_in == got_in


def test_a_flood_is_judged_against_the_usual_and_is_high_once_the_server_fails():
    (borne,) = surge(lambda number: {"path": "/"}).incidents(HOME)
    assert (borne.kind, borne.priority, borne.attacker) == ("http_flood", "medium", ATTACKER)
    assert borne.details == {"requests": 1800, "peak_rate": 300, "usual_rate": 1}
    (failing,) = surge(
        lambda number: {"path": "/", "status": 502, "client": f"32.0.{number % 40}.1"}
    ).incidents(HOME)
    assert (failing.priority, failing.attacker, failing.attackers) == ("high", "0.0.0.0", 40)


def test_a_flood_in_packets_and_in_a_log_is_one_incident():
    rows = surge(lambda number: {"path": "/"})
    (incident,) = surge(
        lambda number: {"path": "/"}, rows=rows, origin=x.HOST_LOG, id=7, server="0.0.0.0"
    ).incidents(HOME)
    assert incident.details["requests"] == 1800


def test_a_fast_guesser_is_no_flood_as_well():
    rows = surge(lambda number: {"path": "/login", "status": 401, "user": "anna", "password": f"{number}"})
    assert [incident.kind for incident in rows.incidents(HOME)] == ["brute_force"]


def each(count, gap, request):
    rows = Exchanges()
    for number in range(count):
        rows.request(number * gap, **request(number))
    return rows


HARMLESS = {
    "an album without thumbnails": lambda: each(
        300, 0.01, lambda n: {"path": f"/t/{n}.jpg", "status": 404, "has_referrer": True}
    ),
    "a sync client": lambda: each(
        300,
        0.02,
        lambda n: {
            "path": f"/dav/anna/notes/{n}.txt",
            "status": 404,
            "method": "PROPFIND",
            "user": "anna",
            "password": "p",
        },
    ),
    "a crawler with old links": lambda: each(
        300, 0.5, lambda n: {"path": f"/blog/how-to-do-it-{n}/", "status": 404}
    ),
    "a health check of a missing page": lambda: each(500, 0.1, lambda n: {"path": "/health", "status": 404}),
    "a stale password, seen": lambda: each(
        300,
        0.01,
        lambda n: {"path": "/", "status": 401 if n < 299 else 200, "user": "a", "password": f"{n == 299}"},
    ),
    "a stale password, in a log": lambda: each(
        300, 15, lambda n: {"path": "/metrics", "status": 401 if n < 299 else 200, "user": "a"}
    ),
    "a person who mistypes": lambda: guess(401, 5, 4).request(30, "/login", user="anna"),
    "a flash crowd": lambda: surge(
        lambda n: {"path": f"/{n % 10}.js", "client": f"64.0.{n // 10}.1", "has_referrer": True}
    ),
    "a start amid steady load": lambda: surge(lambda n: {"path": "/"}, rate=110, seconds=30, calm=0),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_ordinary_work_is_silent(name):
    assert HARMLESS[name]().incidents(HOME) == []


@numba.njit
def traits_of(path):
    return paths.describe(path)[0]


@pytest.mark.parametrize(
    ("path", "has", "lacks"),
    [
        ("/app/.git/config", paths.SECRET | paths.HIDDEN, paths.ASSET),
        ("/.gitignore", paths.HIDDEN, paths.SECRET),
        ("/.ssh/id_rsa", paths.SECRET, 0),
        ("/id_rsa.pub", 0, paths.SECRET),
        ("/dump.SQL.gz", paths.SECRET, 0),
        ("/wp-config.php~", paths.SECRET, 0),
        ("/.well-known/security.txt", 0, paths.HIDDEN | paths.LOGIN),
        ("/js/env.js", paths.ASSET, paths.SECRET),
        ("/js/app.env.js", paths.ASSET, paths.SECRET),
        ("/users/sign_in/", paths.LOGIN, 0),
        ("/login/help", 0, paths.LOGIN),
    ],
)
def test_what_a_path_names(path, has, lacks):
    traits = traits_of(np.frombuffer(path.encode() + b"\0", np.uint8))
    assert (traits & has, traits & lacks) == (has, 0)


def test_tokens_in_a_path_are_not_shown():
    assert paths.shown(b"/reset/a1b2c3d4e5/v2/login\x1b") == r"/reset/*/v2/login\x1b"
