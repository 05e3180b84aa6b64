"""What `alerts close`, `mark` and `silence` share: ending incidents that are open."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from cloudidsd.storage.incidents import CentralLog, Entry


def elsewhere(entry: "Entry", command: str) -> str:
    from cloudidsd.views.text import printable

    return printable(
        f"a fleet's log cannot reach its sensors; run `cloudidsd alerts {command}` on {entry.sensor}"
    )


def end(log: "CentralLog", entries: "Sequence[Entry]", state_dir: Path | None, config: Path | None) -> None:
    """Once the wish is stored. Returns when the log shows them closed."""
    from cloudidsd.daemon import ending
    from cloudidsd.storage.layout import find_state

    if ending.is_fleet_log(log):
        ending.end_in_fleet(log, entries)
    else:
        ending.end_on_sensor(log, entries, find_state(state_dir), config)
    for entry in entries:
        typer.echo(f"Closed {entry.incident.id}.")
