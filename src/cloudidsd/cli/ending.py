"""What `alerts close`, `mark` and `silence` share: ending open incidents, whoever has to carry it out."""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import typer

from cloudidsd.errors import InputError
from cloudidsd.fleet.scans import FLEET
from cloudidsd.fleet.schema import VERSION_TABLE
from cloudidsd.storage.incidents import CentralLog, Entry
from cloudidsd.storage.layout import InUseError, StateDirectory, find_state
from cloudidsd.views.text import printable

PATIENCE_SECONDS = 15.0
_POLL_SECONDS = 0.1
_NO_DAEMON = "the daemon has not answered; see `cloudidsd doctor`"
_NO_COLLECTOR = "no collector has answered; start `cloudidsd collect`"


def is_fleet_log(log: CentralLog) -> bool:
    return log.database.has_table(VERSION_TABLE)


def is_out_of_reach(log: CentralLog, entry: Entry) -> bool:
    """Nothing flows back from a fleet's log to its sensors."""
    return entry.sensor != FLEET and is_fleet_log(log)


def elsewhere(entry: Entry, command: str) -> str:
    return printable(
        f"a fleet's log cannot reach its sensors; run `cloudidsd alerts {command}` on {entry.sensor}"
    )


def end(log: CentralLog, entries: Sequence[Entry], state_dir: Path | None, config: Path | None) -> None:
    """Once the wish is stored. Returns when the log shows them closed."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while left := [e.incident.id for e in entries if log.find(e.incident.id, e.sensor).is_open]:
        if time.monotonic() > deadline:
            trouble = _NO_COLLECTOR if is_fleet_log(log) else _NO_DAEMON
            raise InputError(f"that is stored, but {left[0]} is still open: {trouble}")
        if is_fleet_log(log):
            # A collector closes the incident of a scanner that has long been quiet, and tells its sinks.
            # Again and again, since a sighting that comes first undoes it.
            log.database.execute_many("UPDATE scanners SET active_at = 0 WHERE incident = ?", zip(left))
        else:
            _stand_in(find_state(state_dir), config)
        time.sleep(_POLL_SECONDS)
    for entry in entries:
        typer.echo(f"Closed {entry.incident.id}.")


def _stand_in(state: StateDirectory, config: Path | None) -> None:
    """A running daemon finds the wish in storage. Without one, we are the writer for a moment."""
    with suppress(InUseError), state.locked():
        from cloudidsd.daemon.config import load_config
        from cloudidsd.recording.recorder import close_left_open

        settings = load_config(config)
        close_left_open(state, settings.storage, settings.alerts)
