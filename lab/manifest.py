"""The table that says what each recording holds: one row for each attack, or one for a harmless file."""

import csv
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from pathlib import Path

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

    @property
    def is_view(self) -> bool:
        """Whether the file is a part of another one."""
        return self.scenario.endswith((".midstream", ".sent-only", ".received-only"))


def read(path: Path) -> list[Row]:
    with path.open(encoding="utf-8-sig", newline="") as table:
        return [Row(**cells) for cells in csv.DictReader(table, delimiter="\t")]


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
