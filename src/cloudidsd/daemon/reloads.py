"""The daemon's answer to its last reload, which a signal cannot carry back."""

import logging
import os
import signal
import time
from contextlib import suppress

import msgspec

from cloudidsd.errors import InputError
from cloudidsd.storage.layout import StateDirectory
from cloudidsd.storage.live_file import LiveFile, read_live

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 240.0  # a new bundle may need compiling; the unit allows 300 s
_POLL_SECONDS = 0.05
_FILE_BYTES = 4096
_REASON_CHARACTERS = 600


class Answer(msgspec.Struct, frozen=True):
    begun_at: float = 0.0
    """On the monotonic clock, before the configuration was read."""
    refusal: str | None = None


class AnswerFile:
    def __init__(self, state: StateDirectory) -> None:
        self._file = LiveFile(state.last_reload, _FILE_BYTES)
        self.write(Answer())

    def write(self, answer: Answer) -> None:
        try:
            self._file.write(Answer(answer.begun_at, answer.refusal and answer.refusal[:_REASON_CHARACTERS]))
        except OSError as error:
            log.warning(
                "cannot write %s: %s; only the log tells how reloads go", self._file.path, error.strerror
            )

    def close(self) -> None:
        self._file.close()


def last_answer(state: StateDirectory) -> Answer | None:
    """None unless a running daemon has left one that can be read."""
    with suppress(OSError, ValueError):
        return read_live(state.last_reload, Answer)
    return None


def reload_daemon(process_id: int, state: StateDirectory) -> None:
    """Raises InputError unless the daemon takes the configuration as it is now."""
    asked_at = time.monotonic()
    try:
        os.kill(process_id, signal.SIGHUP)
        while not (answer := last_answer(state)) or answer.begun_at < asked_at:
            if time.monotonic() > asked_at + PATIENCE_SECONDS:
                raise InputError(f"the daemon has left no answer in {state.last_reload}; see its log")
            time.sleep(_POLL_SECONDS)
            os.kill(process_id, 0)
    except ProcessLookupError:
        raise InputError("the daemon is not running") from None
    if answer.refusal is not None:
        raise InputError(f"reload refused, the old configuration goes on: {answer.refusal}")
