"""What `doctor` can say about a state directory."""

import os
import shutil
from contextlib import closing

from cloudidsd.errors import InputError
from cloudidsd.storage.behaviour import BEHAVIOUR_BASE
from cloudidsd.storage.database import CorruptError
from cloudidsd.storage.layout import StateDirectory
from cloudidsd.storage.schema import CENTRAL_LOG
from cloudidsd.storage.settings import MEGABYTE
from cloudidsd.storage.sqlite import Sqlite

LOW_DISK_BYTES = 200 * MEGABYTE


def check_storage(state: StateDirectory) -> list[str]:
    """Each problem in one line that says how to mend it. Changes nothing."""
    problems = []
    try:
        nearest = next(folder for folder in (state.path, *state.path.absolute().parents) if folder.exists())
        if (free := shutil.disk_usage(nearest).free) < LOW_DISK_BYTES:
            problems.append(f"only {free // MEGABYTE} MB are free at {nearest}; make room on that disk")
        databases = {state.central_log: CENTRAL_LOG, state.behaviour: BEHAVIOUR_BASE}
        present = [path for path in databases if path.exists()]
    except OSError as error:
        return [f"{state.path}: {error.strerror}; use sudo, or join the group that owns that directory"]
    for path in present:
        try:
            with closing(Sqlite(path, databases[path], write=False, oldest_readable=1)) as database:
                if database.execute("PRAGMA quick_check(1)")[0][0] != "ok":
                    raise CorruptError(f"{path} is damaged")
        except CorruptError as error:
            problems.append(f"{error}; stop the daemon, move the file away, and start it again")
        except InputError as error:
            problems.append(str(error))
    if not (problems or (nearest.is_dir() and os.access(nearest, os.W_OK))):
        problems.append(f"cannot write in {nearest}; use sudo, or choose another --state-dir")
    return problems
