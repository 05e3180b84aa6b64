"""A process that has compiled keeps the compiler's memory for good, so it starts again from the cache."""

import os
import signal
import sys
from typing import NoReturn

from numba.core import event

# Set for the second process, which goes on even if the cache could not be written.
RESTARTED = "CLOUDIDSD_RESTARTED"


class Compilation(event.TimingListener):  # type: ignore[misc]
    @property
    def calls_for_restart(self) -> bool:
        return bool(self.done and RESTARTED not in os.environ)


def watch_compilation() -> Compilation:
    compilation = Compilation()
    event.register("numba:compile", compilation)
    return compilation


def restart() -> NoReturn:
    """The process id stays, so a supervisor notices nothing."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # the configuration is about to be read anyway
    os.execve(sys.executable, sys.orig_argv, os.environ | {RESTARTED: "1"})
