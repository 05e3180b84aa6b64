"""Sees an operator's wish to end incidents through, whoever has to carry it out."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from cloudidsd.errors import InputError
from cloudidsd.fleet.scans import FLEET
from cloudidsd.fleet.schema import VERSION_TABLE
from cloudidsd.storage.incidents import CentralLog, Entry
from cloudidsd.storage.layout import InUseError, StateDirectory

PATIENCE_SECONDS = 15.0
_POLL_SECONDS = 0.1


def is_fleet_log(log: CentralLog) -> bool:
    return log.database.has_table(VERSION_TABLE)


def is_out_of_reach(log: CentralLog, entry: Entry) -> bool:
    """Nothing flows back from a fleet's log to its sensors."""
    return entry.sensor != FLEET and is_fleet_log(log)


def end_on_sensor(
    log: CentralLog, entries: Sequence[Entry], state: StateDirectory, config: Path | None
) -> None:
    """A running daemon finds the wish in storage. Without one, we are the writer for a moment."""

    def stand_in() -> None:
        with suppress(InUseError), state.locked():
            from cloudidsd.daemon.config import load_config
            from cloudidsd.recording.recorder import close_left_open

            settings = load_config(config)
            close_left_open(state, settings.storage, settings.alerts)

    _wait(log, entries, stand_in, "the daemon has not answered; see `cloudidsd doctor`")


def end_in_fleet(log: CentralLog, entries: Sequence[Entry]) -> None:
    """A collector closes the incident of a scanner that has long been quiet, and tells its sinks."""

    def backdate() -> None:  # again and again, since a sighting that comes first undoes it
        keys = [[entry.incident.id] for entry in entries]
        log.database.execute_many("UPDATE scanners SET active_at = 0 WHERE incident = ?", keys)

    _wait(log, entries, backdate, "no collector has answered; start `cloudidsd collect`")


def _wait(log: CentralLog, entries: Sequence[Entry], urge: Callable[[], None], trouble: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while entries := [e for e in entries if log.find(e.incident.id, e.sensor).is_open]:
        if time.monotonic() > deadline:
            raise InputError(f"that is stored, but {entries[0].incident.id} is still open: {trouble}")
        urge()
        time.sleep(_POLL_SECONDS)
