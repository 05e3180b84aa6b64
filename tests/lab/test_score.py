import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from lab import manifest
from lab.report import report
from lab.score import Alert, judge

ROOT = Path(__file__).parents[2]
SCAN, GUESSING, FLOOD = (row for row in manifest.read(ROOT / "pcaps/manifest.tsv") if row.group == "demo")


def alert(row, **changes):
    attacker = row.attacker.partition("/")[0]
    return replace(Alert(row.kind, attacker, row.victim, "low", float(row.start) + 2), **changes)


def test_each_alert_goes_to_its_attack_and_a_blamed_victim_is_false():
    blamed = alert(FLOOD, kind="host_sweep", attacker=FLOOD.victim, target="198.19.0.1")
    alerts = [alert(FLOOD), alert(FLOOD), alert(SCAN, kind="syn_flood"), blamed]
    result = judge([SCAN, GUESSING, FLOOD], alerts, 0)
    assert [(len(one.alerts), one.right) for one in result.findings] == [(1, False), (0, False), (2, True)]
    assert result.findings[2].delay == 2
    assert result.false == [blamed]
    assert "Attacks: 2 of 3 found, 1 with the right kind and parties" in report([result])


def test_a_break_in_is_right_only_at_high_priority():
    row = replace(GUESSING, expect="escalate")
    assert not judge([row], [alert(row)], 0).findings[0].right
    assert judge([row], [alert(row, priority="high")], 0).findings[0].right


def test_scoring_replays_the_files_and_names_a_missing_one(tmp_path):
    rows = [
        row for row in manifest.read(ROOT / "pcaps/manifest.tsv") if row.group in ("syn_flood", "ordinary")
    ]
    manifest.write(tmp_path / "manifest.tsv", rows)
    shutil.copy(ROOT / "pcaps/syn-flood.pcap.gz", tmp_path)
    command = [sys.executable, "-m", "lab", "score", tmp_path / "manifest.tsv", "--jobs", "1"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert "Attacks: 1 of 1 found, 1 with the right kind and parties" in done.stdout
    assert "FAILED ordinary.pcap.gz" in done.stdout
    assert done.returncode == 1


def test_delays_are_counted_by_pace_and_a_miss_is_not_in_time():
    fast, slow = replace(SCAN, pace="300"), replace(SCAN, pace="299")
    early = alert(fast, opened_at=float(fast.start) + 0.5)
    results = [judge([fast], [early], 0), judge([fast], [], 0), judge([slow], [alert(slow)], 0)]
    lines = [line.split() for line in report(results).splitlines() if line.startswith("scans")]
    assert [line[2:] for line in lines] == [["100", "0/1", "2.00", "2.00"], ["300", "1/2", "0.50", "0.50"]]
