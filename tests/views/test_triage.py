import csv
import io
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import msgspec
import pytest
from typer.testing import CliRunner

from cloudidsd.cli import app
from cloudidsd.errors import InputError
from cloudidsd.incidents.findings import Findings
from cloudidsd.incidents.incident import Change, Priority, Update
from cloudidsd.recording.recorder import Recorder
from cloudidsd.storage.incidents import open_central_log
from cloudidsd.storage.layout import StateDirectory
from cloudidsd.storage.silences import active_silences
from cloudidsd.views.filters import parse_network, parse_time
from tests.findings import SECOND, START, closed, eventually, incident, later, opened, verdicts, whole_lives
from tests.recording.state import sinks

HOUR = 3600 * SECOND
HOSTILE = '=cmd|"/c calc"!A1\x1b]0;title\x07\n[bold]\u202e<b>'
FLOOD = incident(1, attackers=4000)
SCAN = incident(
    2, START + HOUR, kind="port_scan", priority=Priority.LOW, ports=1000, answered_ports=(22, 443),
    attacker="2001:db8:1111:2222:3333:4444:5555:6666", target="2001:db8::2",
    explanation="1,000 ports tried in 4 s, 99% refused, " + "and a good deal more to say " * 3 + "besides",
)  # fmt: skip


def evidence():
    from scapy.layers.inet import ICMP, IP, TCP, UDP
    from scapy.layers.inet6 import IPv6
    from scapy.layers.l2 import Ether
    from scapy.utils import PcapWriter

    link = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
    ends = {"src": FLOOD.attacker, "dst": FLOOD.target}
    packets = [IP(**ends) / TCP(sport=4000, dport=80), IP(**ends) / ICMP(), IP(**ends, frag=3, proto=17)]
    writer = PcapWriter(file := io.BytesIO())
    writer.write([link / packet for packet in (*packets, IPv6(src="::1", dst="::2") / UDP(sport=9, dport=7))])
    return file.getvalue()


@pytest.fixture
def alerts(tmp_path):
    """Runs `cloudidsd alerts ...` on a log of two incidents, and returns what it prints."""
    with Recorder(tmp_path, alerts=sinks()) as recorder:
        recorder.record(whole_lives([FLOOD], evidence()))
        recorder.record(Findings([opened(SCAN)], [verdicts(9, at=START - 5 * HOUR)]))

    def run(*arguments, columns=None):
        command = ["alerts", *arguments, "--state-dir", str(tmp_path)]
        result = CliRunner().invoke(app, command, env={"COLUMNS": columns}, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


def ids(lines):
    return [json.loads(line)["alert"]["metadata"]["incident_id"][0] for line in lines.splitlines()]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", [SCAN, FLOOD]),
        ("--limit 1", [SCAN]),
        ("--since 2023-11-14T23:00", [SCAN]),
        ("--until 2023-11-15T00:00+01:00", [FLOOD]),
        ("--since 12h", []),
        ("--address 192.0.2.77/24", [FLOOD]),
        ("--attacker 192.0.2.10", []),
        ("--target 2001:DB8::2", [SCAN]),
        ("--kind DoS", [FLOOD]),
        ("--kind port-scan,udp_flood --kind syn_flood", [SCAN, FLOOD]),
        ("--priority Medium", [FLOOD]),
        ("--open", [SCAN]),
        ("--sensor web1", [SCAN, FLOOD]),
        ("--sensor 'OR'1'='1", []),
    ],
)
def test_filters(alerts, options, expected):
    assert ids(alerts("list", "--json", *options.split())) == [each.id for each in expected]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("list --since 01/02/2024", "not a time"),
        ("list --since 5", "not a time"),
        ("list --since 1h --until 2h", "not before"),
        ("list --address example.org", "not an address"),
        ("list --kind flood", "syn_flood"),
        ("list --priority urgent", "low, medium, high"),
        ("show ../../etc", "hex digits"),
        (f"mark {FLOOD.id} maybe", "true"),
        (f"mark {FLOOD.id} true --note {'x' * 2001}", "at most 2,000"),
        ("silence --for 1h", "say what to silence"),
        ("silence --port 22 --for 999d", "up to 366d"),
        ("silence --lift nothing", "no silence"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_input_is_named(alerts, arguments, cause):
    with pytest.raises(InputError, match=cause):
        alerts(*arguments.split())


def test_times_and_addresses_as_people_type_them():
    for text in (
        "2023-11-14 22:13:20",
        "2023-11-14 22:13:20 UTC",
        "2023-11-14t22:13:20z",
        "2023-11-14T22:13:20.000000+0000",
    ):
        assert parse_time(text) == START
    for text in ("90m", "1h30m", "1.5 hours ago", " 90 MIN", "-90m"):
        before = time.time_ns()
        assert before <= parse_time(text) + 3 * HOUR // 2 <= time.time_ns()
    assert parse_time("0001-01-01") == 0 < parse_time("9999-01-01") < 2**63
    assert parse_network("::ffff:10.0.0.1") == parse_network(" 10.0.0.1 ")


def test_the_table_fits_80_columns_without_cutting_and_a_pipe_gets_whole_lines(alerts):
    narrow, piped = alerts("list", columns="80"), alerts("list")
    assert max(map(len, narrow.splitlines())) <= 80
    for words in (SCAN.attacker, SCAN.id[:10], SCAN.explanation, "203.0.113.9 +3,999", "still open"):
        assert words in " ".join(narrow.split())
        assert words in piped
    assert len(piped.splitlines()) == 5 and "\x1b" not in piped
    assert alerts("list", "--since", "1h") == "No incidents match.\n"


def test_show_explains_and_lists_the_first_packets(alerts):
    shown = " ".join(alerts("show", FLOOD.id[:6]).split())
    for words in (
        FLOOD.explanation,
        "T1499.001",
        "may be forged",
        "The host got 511 connections in 2 s, counted up to 511. count",
        ".pcap",
    ):
        assert words in shown
    for packet in (
        "203.0.113.9:4000 192.0.2.10:80 SYN 54",
        "ICMP echo-request",
        "UDP fragment at 24",
        "[::2]:7 UDP",
    ):
        assert packet in shown
    scan = " ".join(alerts("show", SCAN.id).split())
    assert "Ports that answered 22, 443" in scan and "No evidence" in scan


def test_a_note_stays_text_everywhere(alerts):
    alerts("mark", FLOOD.id, "False", "--note", HOSTILE)
    alerts("silence", FLOOD.id, "--note", HOSTILE)
    [row] = csv.DictReader(io.StringIO(alerts("list", "--csv", "--marked", "false")))
    assert (row["id"], row["mark"], row["attackers"]) == (FLOOD.id, "false", "4000")
    assert row["note"].startswith("'=cmd")
    for output in (alerts("show", FLOOD.id), alerts("silence"), alerts("list", "--json"), row["note"]):
        assert "[bold]" in output and output.replace("\n", "").isprintable()
    assert "false alarm" in alerts("list")
    alerts("mark", FLOOD.id, "none")
    assert "false alarm" not in alerts("list")


def test_silencing_by_example_covers_its_like_and_no_more(alerts, tmp_path):
    def covered(each):
        with open_central_log(StateDirectory(tmp_path)) as log:
            return any(silence.rule.covers(each) for silence in active_silences(log.database))

    alerts("silence", SCAN.id, "--for", "2h")
    key = alerts("silence", FLOOD.id).splitlines()[1].split()[0]
    assert covered(SCAN) and covered(incident(attacker="198.51.100.3"))
    assert not covered(later(SCAN, attacker="2001:db8::7")) and not covered(later(SCAN, kind="brute_force"))
    assert not covered(incident(target="192.0.2.11"))
    assert not covered(msgspec.structs.replace(SCAN, updated_at=time.time_ns() + 3 * HOUR))
    alerts("silence", "--lift", key)
    assert not covered(FLOOD)


def test_profile(alerts):
    assert "192.0.2.10 serves TCP/443 9 1 0%" in " ".join(alerts("profile", "192.0.2.0/24").split())
    assert "198.51.100.1" not in alerts("profile", "192.0.2.0/24")


def test_follow_shows_each_change_once(alerts, tmp_path):
    command = [
        Path(sys.executable).with_name("cloudidsd"),
        "alerts",
        "list",
        "-f",
        "--json",
        "--state-dir",
        tmp_path,
    ]
    output, new = tmp_path / "output", incident(3, at=0)
    with (
        output.open("w") as file,
        subprocess.Popen([*command, "--priority", "high"], stdout=file) as follower,
    ):
        try:
            eventually(output.read_text)
            with Recorder(tmp_path, alerts=sinks()) as recorder:
                recorder.record(Findings([opened(new)], []))
                eventually(lambda: new.id in output.read_text())
                recorder.record(Findings([Update(Change.GREW, later(new))], []))
                recorder.record(Findings([closed(later(new)), opened(incident(4))], []))
                eventually(lambda: output.read_text().count("\n") >= 4)
        finally:
            follower.terminate()
    assert sorted(ids(output.read_text())) == sorted([FLOOD.id, new.id, new.id, incident(4).id])


def test_a_closed_pipe_ends_a_listing_quietly(alerts, cloudidsd, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        for form in ("table", "json", "csv"):
            arguments = ("alerts", "list", "--format", form, "--state-dir", tmp_path)
            assert (
                cloudidsd(*arguments, capture_output=False, stdout=pipe, stderr=subprocess.PIPE).stderr == ""
            )


def test_alerts_test_tries_every_sink_and_fails_if_one_does(cloudidsd, tmp_path, receiver):
    config = tmp_path / "config.toml"
    config.write_text(f'[alerts.sinks.hook]\ntype = "webhook"\nurl = "{receiver.url}/SECRET"\n')
    done = cloudidsd("alerts", "test", "--config", config)
    assert (done.returncode, done.stdout) == (0, "journal: delivered\nhook: delivered\n")
    assert [alert["topic"] for alert in receiver.alerts()] == ["test"]
    receiver.status = 403
    done = cloudidsd("alerts", "test", "--config", config)
    assert (done.returncode, done.stdout.splitlines()[1]) == (1, "hook: FAILED: HTTP status 403")
