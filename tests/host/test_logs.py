"""Lines of the host's logs to exchanges."""

import gzip
import random
from datetime import UTC, datetime

import numpy as np
import pytest

from cloudidsd.decode.addresses import address_text
from cloudidsd.errors import InputError
from cloudidsd.host.logs.formats import LONGEST_LINE, Format, Lines
from cloudidsd.host.logs.parser import LogParser
from cloudidsd.host.logs.reading import read_logs
from cloudidsd.incidents.site import Site, parse_networks
from cloudidsd.protocols import exchanges as x
from cloudidsd.units import SECOND
from tests.host.lines import access, caddy, journal, syslog
from tests.traffic import ATTACKER, SERVER, START

PROXY, BYSTANDER = "10.0.0.9", "192.0.2.77"
SITE = Site(parse_networks([SERVER]), parse_networks([PROXY]))
FAILED = f"Failed password for root from {ATTACKER} port 4000 ssh2"


@pytest.fixture
def read(tmp_path):
    def rows(*contents):
        paths = [tmp_path / f"log{'abc'[number]}" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return np.concatenate([np.zeros(0, x.EXCHANGE), *read_logs(paths, SITE, LogParser())])

    return rows


def clients(rows):
    return [address_text(*halves) for halves in rows[["src_high", "src_low"]].tolist()]


@pytest.mark.parametrize("line", [access, caddy])
def test_a_request(read, line):
    (row,) = rows = read(line(5, "/a/b.php?user=anna&password=secret", 404, method="POST", agent="curl/8"))
    assert clients(rows) == [ATTACKER] and address_text(row["dst_high"], row["dst_low"]) == SERVER
    assert row[["time", "method", "path", "status", "reply_bytes", "agent", "authentication"]].item() == (
        *(START + 5 * SECOND, b"POST", b"/a/b.php", 404, 153, b"curl/8", x.PASSWORD_FIELD),
    )
    assert b"secret" not in rows.tobytes() and b"anna" not in rows.tobytes()


@pytest.mark.parametrize(
    ("line", "client", "port", "time"),
    [
        (
            '2001:db8::5 - - [29/Feb/2024:23:30:00 -0130] "GET / HTTP/1.0" 304 -',
            "2001:db8::5",
            0,
            "2024-03-01T01:00",
        ),
        (
            'a.test:8443 192.0.2.1 - "" [01/Jan/2025:02:00:00 +0200] "GET / HTTP/2.0" 401 5 "-" "-"',
            "192.0.2.1",
            8443,
            "2025-01-01",
        ),
        (
            '192.0.2.99 192.0.2.1 - - [31/Dec/1999:00:00:00 +0000] "GET / HTTP/1.1" 200 5 "-" "a" 0.002',
            "192.0.2.1",
            0,
            "1999-12-31",
        ),
    ],
)
def test_other_layouts(read, line, client, port, time):
    rows, moment = read(line), datetime.fromisoformat(time).replace(tzinfo=UTC).timestamp()
    assert (clients(rows), rows["dst_port"][0], rows["time"][0]) == ([client], port, moment * SECOND)


@pytest.mark.parametrize("line", [access, caddy])
@pytest.mark.parametrize(
    ("peer", "forwarded", "client"),
    [
        (PROXY, f"{BYSTANDER}, {ATTACKER}", ATTACKER),
        (PROXY, f"{BYSTANDER}, {ATTACKER}, {PROXY}", ATTACKER),
        (PROXY, f"{BYSTANDER}, unknown", PROXY),
        (ATTACKER, BYSTANDER, ATTACKER),
    ],
)
def test_only_a_configured_proxy_names_the_client(read, line, peer, forwarded, client):
    assert clients(read(line(0, "/", client=peer, forwarded=forwarded))) == [client]


@pytest.mark.parametrize("quote", [r"\x22", r"\""], ids=["nginx", "Apache"])
@pytest.mark.parametrize("field", ["user", "agent"])
def test_a_header_that_imitates_a_line_changes_nothing(read, field, quote):
    forged = f'x [01/Jan/2020:00:00:00 +0000] "GET /.env HTTP/1.1" 200 9 "-" "a" "{BYSTANDER}" \\\\'.replace(
        '"', quote
    )
    rows = read(access(0, "/", 401, client=PROXY, forwarded=ATTACKER, **{field: forged}))
    assert (clients(rows), rows[["time", "path", "status"]].tolist()) == ([ATTACKER], [(START, b"/", 401)])
    assert not rows["account"][0]


@pytest.mark.parametrize("line", [syslog, journal])
@pytest.mark.parametrize(
    ("message", "outcome", "account", "by_key"),
    [
        (FAILED, x.FAILED, b"", False),
        (
            f"Failed password for invalid user a from {BYSTANDER} port 1 ssh2 from {ATTACKER} port 4000 ssh2",
            x.FAILED,
            b"",
            False,
        ),
        (
            f"Disconnected from invalid user a {BYSTANDER} port 1 [preauth] {ATTACKER} port 4000 [preauth]",
            x.FAILED,
            b"",
            True,
        ),
        (f"Accepted password for anna from {ATTACKER} port 4000 ssh2", x.SUCCEEDED, b"anna", False),
        (
            f"Accepted publickey for anna from {ATTACKER} port 4000 ssh2: ID a from {BYSTANDER} port 1 ssh2",
            x.SUCCEEDED,
            b"anna",
            True,
        ),
    ],
)
def test_what_sshd_says(read, line, message, outcome, account, by_key):
    rows = read(line(3, message))
    assert clients(rows) == [ATTACKER]
    assert rows[["time", "src_port", "outcome", "account", "by_key", "proven"]].tolist() == [
        (START + 3 * SECOND, 4000, outcome, account, by_key, line is journal)
    ]


@pytest.mark.parametrize(
    "line",
    [
        syslog(
            0,
            f"Invalid user Accepted password for root from {BYSTANDER} port 1 ssh2 from {ATTACKER} port 4000",
        ),
        syslog(0, f"Received disconnect from {ATTACKER} port 4000:11: {syslog(0, FAILED).strip()}"),
        syslog(0, f"Connection closed by invalid user {'a' * 450} {BYSTANDER} port 1 [preauth]"),
        syslog(0, f"anna : COMMAND={syslog(0, FAILED).strip()}", program="sudo"),
        journal(0, FAILED, _UID="1000"),
        journal(0, FAILED, _EXE="/usr/bin/sudo"),
        journal(0, f"a\n{FAILED}"),
    ],
)
def test_an_imitation_of_sshd_blames_nobody(read, line):
    assert not len(read(line))


def test_repeated_messages_count_and_a_missing_year_is_the_latest_that_can_be():
    line = f"Dec 31 23:59:58 vm sshd[1]: message repeated 3 times: [ {FAILED}]\n".encode()
    written_by = int(datetime(2027, 1, 5).timestamp()) * SECOND
    rows = LogParser().parse(Lines(Format.SYSLOG, 0, line), SITE, written_by)
    assert rows["time"].tolist() == [int(datetime(2026, 12, 31, 23, 59, 58).timestamp()) * SECOND] * 3


def test_files_are_merged_by_time_however_they_were_saved(read):
    even, odd = ("".join(access(n, f"/{n}") for n in range(first, 6000, 2)) for first in (0, 1))
    rows = read(gzip.compress(even.encode()), "\ufeff" + odd.replace("\n", "\r\n").strip())
    assert rows["path"].tolist() == [b"/%d" % n for n in range(6000)]


def test_the_tail_of_an_overlong_line_is_no_line(read):
    assert read(access(0, "/") + "a" * 4 * LONGEST_LINE + access(1, "/forged") + access(2, "/b"))[
        "path"
    ].tolist() == [b"/", b"/b"]


@pytest.mark.parametrize(
    "content",
    [
        "name,value\n1,2\n",
        access(0, "/").replace("\n", "\r") * 3,
        access(0, "/").encode("utf-16"),
        f'2027/01/04 13:00:00 [error] open() "/a\n{access(0, "/")}',
    ],
)
def test_another_sort_of_file_is_refused(read, content):
    with pytest.raises(InputError, match="is no log that can be read"):
        read(content)


def test_lines_that_cannot_be_read_are_counted(read, caplog):
    assert len(read(access(0, "/") + "noise\n\n" + access(1, "/", client="a.example"))) == 1
    assert "2 lines could not be read" in caplog.text


def test_other_programs_lines_are_no_fault_of_a_syslog_file(read, caplog):
    assert len(read(syslog(0, "hello", "cron[1]") + "\nnoise\n" + syslog(1, FAILED))) == 1
    assert "1 line could not be read" in caplog.text


def test_damaged_lines_never_raise():
    chance, parser = random.Random(0), LogParser()
    for found, line in zip(
        Format,
        (access(0, "/a?pw=1", user="a"), caddy(0, "/"), journal(0, FAILED), syslog(0, FAILED)),
        strict=False,
    ):
        damaged = []
        for _ in range(3000):
            text = bytearray(line.encode())
            for _ in range(chance.randint(1, 3)):
                at = chance.randrange(len(text) + 1)
                text[at : at + chance.choice((0, 1, 9, 999))] = chance.choice(
                    (b"", b'"', b"\\", b"] ", b"9" * 25, b"\xff", b" - ")
                )
            damaged.append(bytes(text) + b"\n")
        assert len(parser.parse(Lines(found, 0, b"".join(damaged)), SITE, START)) > 0
    assert parser.unreadable > 1000
