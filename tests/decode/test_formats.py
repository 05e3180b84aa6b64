"""Every form of capture file that users bring, through `replay --stats`."""

import csv
import json

from typer.testing import CliRunner

from cloudidsd.cli import app
from tests.traffic import CLIENT, SERVER, frames_of, ip, udp, write


def test_packet_counts_are_the_manifests(shared, tmp_path):
    folder, stats = shared / "data/formats", tmp_path / "stats.json"
    manifest = list(csv.DictReader((folder / "manifest.tsv").read_text().splitlines(), delimiter="\t"))
    assert len(manifest) == 39
    for row in manifest:
        result = CliRunner().invoke(app, ["replay", str(folder / row["file"]), "--stats", str(stats)])
        assert result.exit_code == 0, (row["file"], result.exception)
        counted = json.loads(stats.read_text())
        ours, theirs = ((int(each["packets"]), int(each["ip_packets"])) for each in (counted, row))
        assert (row["file"], ours, counted["incidents"]) == (row["file"], theirs, 0)


def test_an_unreadable_link_type_is_named(cloudidsd, tmp_path):
    capture = write(frames_of([ip(CLIENT, SERVER, udp(1, 2))] * 3, 127), tmp_path / "radio.pcap")
    for command in ("replay", "extract"):
        finished = cloudidsd(command, capture)
        assert finished.returncode == 0
        assert finished.stderr.count("link type 127 cannot be read") == 1
