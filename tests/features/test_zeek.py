"""`extract --format zeek` against Zeek's own records of the same captures."""

import csv
import io

from cloudidsd.capture.files import read_captures
from cloudidsd.features.extractor import connection_records
from cloudidsd.features.text import RecordText
from cloudidsd.protocols.exchanges import SERVICES

UNSUPPORTED = {"802.11", "gtp", "teredo", "ayiya"}
NO_LOOKUPS = ("137", "5353")  # Zeek calls NetBIOS and multicast announcements DNS too
DURATION_TOLERANCE = 10e-6


def table(text):
    return list(csv.DictReader(io.StringIO(text), delimiter="\t"))


def our_rows(capture):
    text = RecordText("zeek")
    lines = [bytes(text.lines(rows)) for rows in connection_records(read_captures([capture]), "zeek")]
    return table((text.header + b"".join(lines)).decode())


def agrees(theirs, ours):
    for column, value in theirs.items():
        if value in ("?", ours[column]):
            continue
        # What Zeek recognises depends on the scripts that a test loaded, and it knows more protocols.
        if column == "service" and (ours[column] in value.split(",") or value.split(",")[0] not in SERVICES):
            continue
        if column == "service" and theirs["resp_p"] in NO_LOOKUPS:
            continue
        if column != "duration" or "-" in (value, ours[column]):
            return False
        if abs(float(value) - float(ours[column])) > DURATION_TOLERANCE:
            return False
    return True


def differences(folder, trace):
    ours = [row for row in our_rows(folder / f"{trace['name']}.pcap") if row["tunnel_outer"] == "0"]
    for theirs in table((folder / f"{trace['name']}.tsv").read_text()):
        if theirs["tunnel_outer"] == "1":
            continue
        if match := next((row for row in ours if agrees(theirs, row)), None):
            ours.remove(match)
        else:
            yield f"{trace['name']} lacks {' '.join(theirs.values())}"
    if trace["expected"] == "full":
        yield from (f"{trace['name']} adds  {' '.join(row.values())}" for row in ours)


def test_rows_are_zeeks(shared):
    folder = shared / "data/zeek-conn"
    traces = [
        t for t in table((folder / "index.tsv").read_text()) if not UNSUPPORTED & set(t["layers"].split(","))
    ]
    assert len(traces) == 64
    wrong = [line for trace in traces for line in differences(folder, trace)]
    assert not wrong, "\n".join(wrong)
