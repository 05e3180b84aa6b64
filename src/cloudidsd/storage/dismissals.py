"""The open incidents that the operator wants ended. Only the detector can end one, so the wish waits here."""

import os
from typing import NamedTuple

from cloudidsd.storage.incidents import CentralLog
from cloudidsd.storage.layout import StateDirectory, open_private
from cloudidsd.storage.search import Mark

_SUFFIX = ".close"


class Dismissals(NamedTuple):
    closed: frozenset[str] = frozenset()
    false_alarms: frozenset[str] = frozenset()


def ask_to_close(state: StateDirectory, incident_id: str) -> None:
    os.close(open_private(state.path / f"{int(incident_id, 16):016x}{_SUFFIX}", os.O_CREAT | os.O_WRONLY))


def take_dismissals(state: StateDirectory, log: CentralLog) -> Dismissals:
    """For the directory's writer. The requests that have been met are deleted."""
    requests = {path.stem: path for path in state.path.glob("[0-9a-f]" * 16 + _SUFFIX)}
    still_open = log.open_ids() if requests else frozenset()
    for key in requests.keys() - still_open:
        requests[key].unlink(missing_ok=True)
    return Dismissals(still_open.intersection(requests), log.open_ids(Mark.FALSE))
