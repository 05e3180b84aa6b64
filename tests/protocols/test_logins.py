import pytest

from cloudidsd.protocols.exchanges import BEGUN, FAILED, LOGIN, SERVICES, SUCCEEDED, TURNED_AWAY, UNKNOWN
from tests.protocols.reading import columns, datagrams, read, said
from tests.protocols.samples import LOGINS, ONE_TRY, hello, lines, sip, ssh
from tests.traffic import Traffic

OUTCOMES = [(LOGIN, FAILED, b""), (LOGIN, SUCCEEDED, b"alice")]


@pytest.mark.parametrize("service", LOGINS)
def test_a_failure_and_a_success_are_told_apart_and_only_a_real_account_is_named(service):
    record, rows = said(*LOGINS[service])
    assert columns(rows, "kind", "outcome", "account") == OUTCOMES
    assert (SERVICES[record["service"]], record["login"], record["login_failures"]) == (service, SUCCEEDED, 1)
    assert set(rows["id"]) == {record["id"]} and rows["proven"].all() and rows["failures"].tolist() == [0, 1]


@pytest.mark.parametrize("service", ONE_TRY)
def test_databases_take_one_try_in_a_connection(service):
    records, rows = read(Traffic().talk(*ONE_TRY[service][0]).talk(*ONE_TRY[service][1]))
    assert columns(rows, "kind", "outcome", "account") == OUTCOMES
    assert {SERVICES[each] for each in (*records["service"], *rows["service"])} == {service}


@pytest.mark.parametrize("service", ["ftp", "smtp", "pop3", "imap", "redis"])
def test_a_client_cannot_hide_by_sending_a_byte_at_a_time(service):
    pieces = [
        [step] if step[:1] == b"<" else [b"> %c" % byte for byte in step[2:]] for step in LOGINS[service]
    ]
    rows = said(*(piece for step in pieces for piece in step))[1]
    assert columns(rows, "kind", "outcome", "account") == OUTCOMES


def test_a_repeated_password_is_told_from_a_new_one_also_when_all_are_sent_at_once():
    tries = b"".join(b"AUTH %s\r\n" % password for password in (b"old", b"old", b"new"))
    rows = said(b"> " + tries, b"< " + b"-WRONGPASS no\r\n" * 3)[1]
    first, second, third = rows["credential"]
    assert first == second != third and rows["outcome"].tolist() == [FAILED] * 3


@pytest.mark.parametrize(
    "steps",
    [
        lines(b"< 220 ftp", b"> USER a", b"< 331 Go on", b"> FEAT", b"< 530 Log in first"),
        lines(b"< 220 ESMTP", b"> DATA", b"< 354 Go on", b"> AUTH PLAIN AGEAYg==", b"< 535 in a mail"),
        lines(b"< 220 ESMTP", b"> AUTH PLAIN AGEAYg==", b"< 454 Try later"),
        lines(b"< +OK", b"> USER a", b"< +OK", b"> PASS b", b"< -ERR [SYS/TEMP] Try later"),
        lines(b"< * OK", b"> a LOGIN a b", b"< a NO [UNAVAILABLE] Try later"),
        lines(b"> AUTH x", b"< -ERR AUTH <password> called without any password configured"),
        lines(b"> *2\r\n$3\r\nGET\r\n$1\r\nk", b"< $12\r\n-WRONGPASS x"),
    ],
)
def test_other_errors_are_no_failures(steps):
    assert not len(said(*steps)[1])


def test_starttls_keeps_the_service_and_gives_the_name():
    record, _ = said(*lines(b"< 220 ESMTP", b"> STARTTLS", b"< 220 Go on"), b"> " + hello())
    assert (SERVICES[record["service"]], record["name"]) == ("smtp", b"example.org")


def test_sip_counts_only_those_who_heard_a_fresh_challenge():
    assert columns(read(datagrams(Traffic(), *LOGINS["sip"]))[1], "kind", "outcome", "account") == OUTCOMES
    own_challenge = b">" + sip(1, b"", b"", 401, b"mine")[1][1:]
    forged = *sip(1, b"a", b"guessed", 401, b"one"), own_challenge, *sip(2, b"a", b"mine", 403)
    stale = sip(3, b"a", b"one", 401, b"two", stale=b"true")
    assert not len(read(datagrams(Traffic(), *forged, *stale))[1])


NO_KEY, NO_PASSWORD, KEY, PASSWORD = (FAILED, True), (FAILED, False), (SUCCEEDED, True), (SUCCEEDED, False)


@pytest.mark.parametrize("snap", [96, 65_535])
@pytest.mark.parametrize(
    ("server", "sizes", "attempts"),
    [
        (b"OpenSSH_9.2", ">68 <52 >500 <52 >140 <52 >140 <100 >308 <28 >112 <52", [NO_KEY, NO_KEY, KEY]),
        (b"OpenSSH_9.2", ">68 <52 >148 +2 <52 >148 <28", [NO_PASSWORD, PASSWORD]),
        (b"OpenSSH_9.2", ">68 <52 >76 <52 >76 <44 >76 <76", [NO_PASSWORD] * 3),
        (b"OpenSSH_9.2", ">68 <76 >92 <60 >84 <76 >92 <60 >84 <44 >84 <28", [NO_PASSWORD, PASSWORD]),
        (b"OpenSSH_9.2", ">76 <52", [NO_PASSWORD]),
        (b"OpenSSH_9.2", ">92 <52 >140 <100 >308 <28", [KEY]),
        (b"OpenSSH_9.2", ">68 <52 >76 <52 >44 <44 >76 <52", [NO_PASSWORD] * 2),
        (b"OpenSSH_9.2", ">68 <52 >52", [(UNKNOWN, False)]),
        (b"OpenSSH_10.5", ">68 <336 >92 <76 >148 <28", [PASSWORD]),
        (b"OpenSSH_10.5", ">68 <336 >140 <100 >308 <28", [KEY]),
        (b"OpenSSH_10.5", ">68 <336 >500 <76 >92 <76 >148 +2 <76", [NO_KEY, NO_PASSWORD]),
        (b"dropbear_2022.83", ">68 <52 >76 <52 >92 <36 >52 <44", [NO_PASSWORD, PASSWORD]),
    ],
)
def test_ssh_attempts_show_in_sizes(server, sizes, attempts, snap):
    record, rows = said(*ssh(f">44 <44 {sizes}", server=server), snap=snap)
    assert columns(rows, "outcome", "by_key") == attempts
    assert record["login"] == (attempts[-1][0] or BEGUN)
    assert (record["client_banner"], record["server_banner"]) == (
        b"SSH-2.0-OpenSSH_9.2p1",
        b"SSH-2.0-" + server,
    )


def test_ssh_says_when_nothing_was_tried_and_abstains_after_a_gap():
    assert said(*ssh("")[:4])[1]["outcome"].tolist() == [UNKNOWN]
    refused = said(ssh("")[0], b"< Not allowed at this time\r\n")[1]
    assert refused["outcome"].tolist() == [TURNED_AWAY]
    assert not len(said(*ssh(">44 <44 >68 <52 >76"), "< PA 28 lost", b"< " + bytes(52))[1])
