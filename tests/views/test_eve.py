import itertools
import json
import subprocess
import sys

import pytest

from cloudidsd.detect.registry import KINDS
from cloudidsd.incidents.incident import Direction, Priority
from cloudidsd.sinks.eve_file import EveFile
from cloudidsd.storage.settings import StorageSettings
from cloudidsd.views.eve import eve_line, severity
from tests.findings import example, incident


def record(**fields):
    return json.loads(eve_line(incident(**fields), "web1"))


def test_a_record_has_suricatas_keys_and_the_published_community_id():
    found = record(
        attacker="128.232.110.120", attacker_port=34855, target="66.35.250.204", answered_ports=(22, 80)
    )
    alert = found.pop("alert")
    assert found.pop("flow_id") < 2**53
    assert found == {
        "timestamp": "2023-11-14T22:13:21.000000+0000", "event_type": "alert", "host": "web1", "proto": "TCP",
        "src_ip": "128.232.110.120", "src_port": 34855, "dest_ip": "66.35.250.204", "dest_port": 80,
        "community_id": "1:LQU9qZlK+B5F3KDmev6m5PMibrg=",
    }  # fmt: skip
    metadata = alert.pop("metadata")
    assert set(alert) == {"action", "gid", "signature_id", "rev", "signature", "category", "severity"}
    assert all(isinstance(value, str) for values in metadata.values() for value in values)
    assert metadata.items() >= {
        "incident_id": [incident().id], "state": ["open"], "direction": ["inbound"], "priority": ["high"],
        "category": ["dos"], "kind": ["syn_flood"], "mitre_technique_id": ["T1499.001"],
        "via_proxy": ["false"],
        "answered_ports": ["22", "80"], "drivers": ["count=511", "serror_rate=1"], "connections": ["5000"],
    }.items()  # fmt: skip


def test_the_community_id_is_the_first_examples():
    published = example(src_ip="128.232.110.120", src_port=34855, dest_ip="66.35.250.204")
    found = record(attacker="0.0.0.0", attacker_port=0, examples=(published, example()))
    assert (found["community_id"], found["src_port"]) == ("1:LQU9qZlK+B5F3KDmev6m5PMibrg=", 0)
    first, second = found["alert"]["metadata"]["examples"]
    assert "128.232.110.120:34855 to 66.35.250.204:80" in first and "203.0.113.9:40000" in second


def test_details_are_metadata_and_replace_none_of_its_keys():
    details = {"misses": 0, "refused_share": 0.5, "priority": "low"}
    metadata = record(details=details)["alert"]["metadata"]
    assert [metadata[name] for name in details] == [["0"], ["0.5"], ["high"]]


@pytest.mark.parametrize("kind", [*KINDS, "from_a_later_version"])
def test_every_kind_has_a_local_signature(kind):
    assert 1_000_000 <= record(kind=kind)["alert"]["signature_id"] <= 1_999_999


def test_every_protocol_makes_a_record_and_icmp_has_no_ports():
    for protocol, (attacker, target) in itertools.product(
        range(256), [("10.0.0.1", "10.0.0.2"), ("::1", "fd00::2")]
    ):
        assert record(protocol=protocol, attacker=attacker, target=target, attacker_port=8)["community_id"]
    ping = record(protocol=1, attacker_port=8, target_port=0)
    assert (ping["proto"], ping["icmp_type"], ping["icmp_code"], ping["src_port"]) == ("ICMP", 8, 0, 0)


@pytest.mark.parametrize(("at", "year"), [(0, "1970"), (-(10**10), "1969"), (2**32 * 10**9, "2106")])
def test_times_far_from_today(at, year):
    assert record(at=at)["timestamp"].startswith(year)


def test_only_a_proven_single_outsider_gets_the_severity_that_bans():
    bannable = {"proven": True, "direction": Direction.INBOUND}
    assert severity(incident(**bannable)) == 1
    doubts = [{"proven": False}, {"via_proxy": True}, {"attackers": 2}, {"priority": Priority.MEDIUM}]
    doubts += [{"protected": "platform"}]
    doubts += [{"direction": direction} for direction in Direction if direction is not Direction.INBOUND]
    assert {severity(incident(**bannable | doubt)) for doubt in doubts} == {2}
    assert severity(incident(**bannable, priority=Priority.LOW)) == 3


def test_writing_records_and_listing_need_no_heavy_library():
    modules = "cloudidsd.views.eve, cloudidsd.views.listing, cloudidsd.views.filters"
    check = f"import sys, {modules}; print({{'numpy', 'rich', 'scapy', 'jinja2'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"


@pytest.mark.parametrize("torn", [b"", b'{"half', b"x" * 200_000], ids=["whole", "torn", "long"])
def test_after_a_crash_half_a_line_goes_and_no_line_is_written_twice(tmp_path, torn):
    path = tmp_path / "eve.json"
    path.write_bytes(b"1\n2\n3\n" + torn)
    EveFile(path).append([b"2\n", b"3\n", b"4\n"], StorageSettings(), maybe_written=True)
    assert path.read_bytes() == b"1\n2\n3\n4\n"


def test_rotation_keeps_the_latest_files_and_leaves_other_tools_files_alone(tmp_path):
    (tmp_path / "eve.json.1.gz").write_bytes(b"z")
    for letter in b"abcde":
        line = bytes([letter]) * 600_000 + b"\n"
        EveFile(tmp_path / "eve.json").append([line], StorageSettings(eve_megabytes=1, eve_files=2))
    first_bytes = {file.name: file.read_bytes()[:1] for file in tmp_path.iterdir()}
    assert first_bytes == {"eve.json": b"e", "eve.json.1": b"d", "eve.json.2": b"c", "eve.json.1.gz": b"z"}
