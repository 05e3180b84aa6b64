import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from cloudidsd.training.manifest import read_manifest
from lab import manifest, score
from lab.report import report
from lab.score import Alert

ROOT = Path(__file__).parents[2]
ROWS = manifest.rows_of(read_manifest(ROOT / "pcaps/manifest.tsv"))
SCAN, GUESSING, FLOOD = (row for row in ROWS if row.group == "mixed")


@pytest.fixture
def judge(tmp_path):
    def judge(rows, alerts):
        manifest.write(tmp_path / "manifest.tsv", rows)
        (capture,) = read_manifest(tmp_path / "manifest.tsv", complete=False)
        return score.judge(capture, alerts)

    return judge


def alert(row, **changes):
    attacker = row.attacker.partition("/")[0]
    return replace(Alert(row.kind, attacker, row.victim, "low", float(row.start) + 2), **changes)


def test_each_alert_goes_to_its_attack_and_a_blamed_victim_is_false(judge):
    blamed = alert(FLOOD, kind="host_sweep", attacker=FLOOD.victim, target="198.19.0.1")
    alerts = [alert(FLOOD), alert(FLOOD), alert(SCAN, kind="syn_flood"), blamed]
    result = judge([SCAN, GUESSING, FLOOD], alerts)
    assert [(len(one.alerts), one.right) for one in result.findings] == [(1, False), (0, False), (2, True)]
    assert result.findings[2].delay == 2
    assert result.false == [blamed]
    assert "Attacks: 1 of 3 found, 1 with the right kind and parties" in report([result])


@pytest.mark.parametrize(
    ("changes", "found", "right"),
    [
        ({}, True, True),
        ({"kind": "udp_flood"}, True, False),
        ({"kind": "port_scan"}, False, False),
        ({"attacker": "203.0.113.1"}, False, False),
        ({"target": "203.0.113.1"}, False, False),
    ],
)
def test_found_takes_the_category_and_both_parties(judge, changes, found, right):
    (finding,) = judge([FLOOD], [alert(FLOOD, **changes)]).findings
    assert (bool(finding.found), finding.right, finding.delay) == (found, right, 2 if found else None)


@pytest.mark.parametrize(
    ("crowd", "label", "right"),
    [
        ("0.0.0.0", "198.19.0.0/16", True),
        ("0.0.0.0", "many", True),
        ("0.0.0.0", "198.19.0.1", False),
        ("0.0.0.0", "198.19.0.1/32", False),
        ("::", "2001:db8::/64", True),
        ("::", "2001:db8::5", False),
    ],
)
def test_a_crowd_is_the_right_attacker_unless_the_label_names_one_address(judge, crowd, label, right):
    (finding,) = judge([replace(FLOOD, attacker=label)], [alert(FLOOD, attacker=crowd)]).findings
    assert (bool(finding.found), finding.right) == (right, right)


def test_a_manifest_without_the_labs_own_columns_is_reported(tmp_path):
    (tmp_path / "manifest.csv").write_text("file,label,kind\na.pcap,attack,syn_flood\nb.pcap,benign\n")
    attacked, calm = read_manifest(tmp_path / "manifest.csv", complete=False)
    text = report([score.judge(attacked, [alert(FLOOD)]), score.judge(calm, [])])
    assert "Attacks: 1 of 1 found, 1 with the right kind and parties" in text


def test_a_break_in_is_right_only_at_high_priority(judge):
    row = replace(GUESSING, expect="escalate")
    assert not judge([row], [alert(row)]).findings[0].right
    assert judge([row], [alert(row, priority="high")]).findings[0].right


def test_scoring_replays_the_files_and_names_a_missing_one(tmp_path):
    rows = [row for row in ROWS if row.group in ("syn_flood", "ordinary")]
    manifest.write(tmp_path / "manifest.tsv", rows)
    shutil.copy(ROOT / "pcaps/syn-flood.pcap.gz", tmp_path)
    command = [sys.executable, "-m", "lab", "score", tmp_path / "manifest.tsv", "--jobs", "1"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert "Attacks: 1 of 1 found, 1 with the right kind and parties" in done.stdout
    assert "FAILED ordinary.pcap.gz" in done.stdout
    assert done.returncode == 1


def test_delays_are_counted_by_pace_and_a_miss_is_not_in_time(judge):
    fast, slow = replace(SCAN, pace="300"), replace(SCAN, pace="299")
    early = alert(fast, opened_at=float(fast.start) + 0.5)
    results = [judge([fast], [early]), judge([fast], []), judge([slow], [alert(slow)])]
    lines = [line.split() for line in report(results).splitlines() if line.startswith("scans")]
    assert [line[2:] for line in lines] == [["100", "0/1", "2.00", "2.00"], ["300", "1/2", "0.50", "0.50"]]
