"""Writes the table that says what each recording holds: a row for each attack or harmless file."""

import csv
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from cloudidsd.training.manifest import LabelledCapture

NOT_APPLICABLE = "-"


@dataclass(frozen=True, kw_only=True)
class Row:
    file: str
    label: str = "benign"
    category: str = NOT_APPLICABLE
    kind: str = NOT_APPLICABLE
    attacker: str = NOT_APPLICABLE
    victim: str = NOT_APPLICABLE
    protocol: str = NOT_APPLICABLE
    port: str = NOT_APPLICABLE
    start: str = NOT_APPLICABLE
    pace: str = NOT_APPLICABLE
    background: str = "harmless"
    home: str
    scenario: str
    tool: str
    seed: str
    group: str
    expect: str = "silent"


def rows_of(captures: Iterable[LabelledCapture]) -> list[Row]:
    """The rows that these captures were read from."""
    return [Row(**source.cells) for capture in captures for source in capture.attacks or [capture]]


def write(path: Path, rows: Iterable[Row]) -> None:
    """Replaces the file in one step, so that it can be read while recording goes on."""
    draft = path.with_suffix(".draft")
    with draft.open("w", encoding="utf-8", newline="") as table:
        writer = csv.DictWriter(
            table, [field.name for field in fields(Row)], delimiter="\t", lineterminator="\n"
        )
        writer.writeheader()
        writer.writerows(asdict(row) for row in sorted(rows, key=lambda row: row.file))
    draft.replace(path)
