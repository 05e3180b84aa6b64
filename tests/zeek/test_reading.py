import gzip
import json
import random
import re
from datetime import UTC, datetime

import numpy as np
import pytest
from typer.testing import CliRunner

import cloudidsd
from cloudidsd.cli import app
from cloudidsd.connections.reports import STATES
from cloudidsd.decode.addresses import address_text
from cloudidsd.errors import InputError
from cloudidsd.protocols import exchanges as x
from cloudidsd.units import SECOND
from cloudidsd.zeek import files, ordering
from tests.traffic import Traffic
from tests.zeek.logs import HOST, SERVER, START, as_json, as_tsv, conn, dns, read, row, write

LOGS = {
    "conn": [
        conn(3, uid="C3", dst="2001:db8::1", src="2001:db8::2", duration=100.0),
        conn(1),
        conn(4, uid="C4", dst="192.0.2.9", conn_state="REJ", history="Sr", duration=None, orig_bytes=None),
        conn(
            5, uid="C5", dst="192.0.2.8", conn_state="OTH", history="dADa", orig_bytes=2**32, service="x,http"
        ),
    ],
    "dns": [
        dns(0, "WWW.Example.com", ["cdn.example.net", SERVER, "2001:db8::7", "abc.de"]),
        dns(2, "a\\x00\\xffb.example", rcode=None, rtt=None, qtype=16),
        dns(2, "WORKGROUP", port=137),
    ],
    "http": [
        row(
            5,
            "C5",
            port=80,
            method="GET",
            host="Site.example:80",
            uri="/in?u=a&passwd=hunter2",
            status_code=401,
            tags=[],
        )
    ],
    "ssl": [row(3, "C3", server_name="api.example", next_protocol="h2", established=True)],
    "ssh": [row(7, port=22, auth_success=False, auth_attempts=3), row(8, port=22, auth_attempts=0)],
}


def same(one, other):
    return all(np.array_equal(a, b) for a, b in zip(one, other, strict=True))


def test_conn_rows_become_named_records_in_the_order_of_their_ends(tmp_path):
    records, _ = read(write(tmp_path, **LOGS))
    ends = [address_text(*each) for each in records[["dst_high", "dst_low"]].tolist()]
    assert ends == [SERVER, "192.0.2.9", "192.0.2.8", "2001:db8::1"]
    assert (records["time"] - START * SECOND).tolist() == [2.5e9, 4e9, 6.5e9, 103e9]
    assert [STATES[each] for each in records["state"]] == ["SF", "REJ", "OTH", "SF"]
    assert records[["failed", "proven", "midstream", "server_first", "src_bytes", "service"]].tolist() == [
        (False, True, False, False, 500, x.TLS),
        (True, False, False, False, 0, x.TLS),
        (False, False, True, True, 900, x.HTTP),
        (False, True, False, False, 500, x.TLS),
    ]
    assert records[["name", "was_looked_up", "alpn"]].tolist() == [
        (b"www.example.com", True, b""),
        (b"", False, b""),
        (b"site.example", False, b""),
        (b"api.example", False, b"h2"),
    ]


def test_other_rows_become_exchanges_that_keep_no_secret(tmp_path):
    records, exchanges = read(write(tmp_path, **LOGS))
    answered, unanswered, request, login = exchanges
    assert [address_text(*each) for each in answered["addresses"][:2]] == [SERVER, "2001:db8::7"]
    assert answered[["address_count", "answer_count", "answer_bytes"]].tolist() == (2, 4, 41)
    assert unanswered[["name", "status", "query_type"]].tolist() == (b"a?\xffb.example", x.NO_REPLY, 16)
    assert request[["path", "status", "authentication"]].tolist() == (b"/in", 401, x.PASSWORD_FIELD)
    assert request["id"] == records[2]["id"] and b"hunter2" not in exchanges.tobytes()
    assert login[["kind", "service", "outcome"]].tolist() == (x.LOGIN, x.SSH, x.FAILED)


def with_time(convert):
    return lambda name, rows: as_json(name, [each | {"ts": convert(each["ts"])} for each in rows])


FORMS = {
    "json": as_json,
    "iso times": with_time(lambda ts: datetime.fromtimestamp(ts, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")),
    "milliseconds": with_time(lambda ts: round(ts * 1000)),
    "underscores": lambda name, rows: as_json(name, rows).replace('"id.', '"id_'),
    "windows": lambda name, rows: "\ufeff" + as_tsv(name, rows).replace("\n", "\r\n"),
    "another separator": lambda name, rows: as_tsv(name, rows).replace("\t", "|").replace("\\x09", "|"),
    "labels": lambda name, rows: re.sub(r"(?m)^(\d.*)$", r"\1\t-   Malicious   C&C", as_tsv(name, rows)),
    "joined files": lambda name, rows: "".join(as_tsv(name, [each]) for each in rows),
    "cut off": lambda name, rows: as_tsv(name, rows) + "1700000009.0\tC9\t10.0",
    "cut off json": lambda name, rows: as_json(name, rows) + '{"ts": 17',
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_rows(tmp_path, form):
    assert same(read(write(tmp_path / "a", FORMS[form], **LOGS)), read(write(tmp_path / "b", **LOGS)))


def test_logs_are_known_by_content_and_read_once(tmp_path):
    expected = read(write(tmp_path / "plain", **LOGS))
    (odd := tmp_path / "odd").mkdir()
    for number, (name, rows) in enumerate(LOGS.items()):
        (odd / f"{number}.json").write_text(text := as_json(name, rows))
        (odd / f"{number}.json.gz").write_bytes(gzip.compress(text.encode()))
    write(odd, weird=[row(1, name="bad_checksum")], conn_long=[conn(1)])
    (odd / "README").write_text("Notes")
    assert same(read(odd, odd / "0.json"), expected)
    named = [each | {"_path": name} for name, rows in LOGS.items() for each in rows]
    (stream := tmp_path / "all.json").write_text(as_json("", [row(1, _path="files", service=[]), *named]))
    assert same(read(stream), expected)


def test_rows_of_many_files_come_in_order_however_they_are_cut(tmp_path, monkeypatch):
    for module, name, value in (
        (files, "BLOCK", 4096),
        (ordering, "BATCH", 64),
        (ordering, "_LEAST_SORTED", 50),
    ):
        monkeypatch.setattr(module, name, value)
    chance = random.Random(0)
    for hour in range(3):
        for sensor in "ab":
            ends = (hour * 3600 + n * 18 - chance.uniform(0, 300) for n in range(200))
            rows = [conn(end - (length := chance.choice((1, 9000))), duration=length) for end in ends]
            (tmp_path / f"{sensor}{3 - hour}").write_text(as_tsv("conn", rows))
    records, _ = read(tmp_path)
    assert len(records) == 1200 and (np.diff(records["time"]) >= 0).all()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (as_tsv("conn", [conn(1, orig_bytes="many")]), "invalid value 'many'"),
        (as_tsv("conn", [conn(1, src="web1")]), "'web1' in place of an address"),
        (as_tsv("conn", [conn(1)]).replace("id.resp_h", "to"), "without id.resp_h"),
        (as_tsv("conn", [conn(1)]).replace("#fields", "#"), "no #fields line"),
        (as_tsv("weird", [row(1)]), "no row of any that is read"),
        (as_json("conn", [conn(1)]) + "{oops}\n", "is not as Zeek writes it"),
        (as_json("conn", [conn(1), conn(2, orig_bytes="many")]), r"Expected `int \| null`.*orig_bytes"),
        (as_json("conn", [conn(1), conn(2, orig_bytes=-1)]), "is not as Zeek writes it"),
        (as_json("conn", [conn(1), conn(2) | {"id.resp_p": 1 << 16}]), "is not as Zeek writes it"),
        pytest.param(
            as_json("conn", [conn(1)]) + '{"x":' + "[" * 100_000 + "\n", "is not as Zeek writes it", id="deep"
        ),
        ("notes", "holds no Zeek log"),
    ],
)
def test_bad_logs_are_refused_with_the_cause(tmp_path, text, cause):
    (tmp_path / "conn.log").write_text(text)
    with pytest.raises(InputError, match=cause):
        read(tmp_path)


def test_replay_finds_guessing_and_says_what_did_not_run(tmp_path, caplog):
    tries = [row(5 * n, f"C{n}", SERVER, HOST, 22, auth_success=n == 30, auth_attempts=1) for n in range(31)]
    logs = write(tmp_path / "logs", ssh=[each | {"id.orig_p": 1000 + n} for n, each in enumerate(tries)])
    result = CliRunner().invoke(app, ["replay", str(logs), "--stats", str(stats := tmp_path / "stats")])
    assert "GOT IN" in result.stdout and "1 incident in 31 log lines" in result.stdout
    assert json.loads(stats.read_text())["log_lines"] == {"ssh": 31}
    (said,) = (each for each in caplog.messages if "need packets" in each)
    assert "syn_flood" in said and "port_scan" in said and "brute_force" not in said
    assert [each.kind for each in cloudidsd.replay(logs)] == ["brute_force"]
    with pytest.raises(InputError, match="replay captures and Zeek logs apart"):
        cloudidsd.replay(logs, Traffic().scan([1]).write(tmp_path / "scan.pcap"))
