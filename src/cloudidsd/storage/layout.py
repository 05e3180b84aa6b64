"""What lies where in a state directory, who may write there, and how commands find it."""

import fcntl
import io
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from cloudidsd.errors import InputError

SERVICE_STATE = Path("/var/lib/cloudidsd")
# The owner writes, its group (operators and log shippers) reads, and nobody else sees anything.
FILE_MODE = 0o640
FOLDER_MODE = 0o750


class InUseError(InputError):
    """Another process is the state directory's writer."""


class StateDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.central_log = path / "incidents.db"
        self.behaviour = path / "behaviour.db"
        self.habits = path / "habits.json"
        self.eve = path / "eve.json"
        self.evidence = path / "evidence"
        self.history = path / "history"
        self.owners = path / "owners"
        self.machine = path / "machine"
        """Holds the host name of the machine whose daemon ran here last."""
        self.models = path / "models"
        self.calendar = path / "days.json"
        self.last_reload = path / "reload.json"
        self.vitals = path / "vitals.json"
        self.blocking = path / "blocking"
        """Exists while the firewall may hold this daemon's blocks."""

    def evidence_of(self, incident_id: str) -> Path:
        return self.evidence / evidence_name(incident_id)

    def claim_for_this_machine(self) -> None:
        replace_file(self.machine, os.fsencode(os.uname().nodename))

    def is_of_this_machine(self) -> bool:
        with suppress(OSError):
            return self.path == SERVICE_STATE or self.machine.read_bytes() == os.fsencode(os.uname().nodename)
        return False

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Make the directory and be its only writer. The lock ends with the process, however that ends."""
        try:
            self.path.mkdir(FOLDER_MODE, parents=True, exist_ok=True)
            # The directory itself carries the lock: that works on a full or read-only disk too.
            descriptor = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)
        except OSError as error:
            raise InputError(f"cannot use {self.path} as the state directory: {error.strerror}") from None
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InUseError(
                    f"another cloudidsd is writing to {self.path}; stop it, or choose another --state-dir"
                ) from None
            yield
        finally:
            os.close(descriptor)


def evidence_name(incident_id: str) -> str:
    # Through a number, so that no id can name another path.
    return f"{int(incident_id, 16):016x}.pcap"


def open_private(path: str | Path, flags: int) -> int:
    """An opener for `open`. A new file is not world-readable, and belongs to its folder's owner."""
    return _open(path, flags, _owner_for(Path(path).parent))


def _open(path: str | Path, flags: int, owner: tuple[int, int] | None) -> int:
    descriptor = os.open(path, flags | os.O_NOFOLLOW, FILE_MODE)
    if owner:
        os.fchown(descriptor, *owner)
    return descriptor


def replace_file(path: Path, content: bytes) -> None:
    """In one step, so that no reader meets half of it. For the directory's one writer."""
    replace_files(path.parent, {path.name: content})


def replace_files(folder: Path, contents: Mapping[str, bytes]) -> None:
    unfinished, owner = f"{folder}/.part", _owner_for(folder)
    for name, content in contents.items():
        with io.FileIO(unfinished, "w", opener=lambda path, flags: _open(path, flags, owner)) as file:
            while content:
                content = content[file.write(content) :]
        os.replace(unfinished, f"{folder}/{name}")  # noqa: PTH105


def make_private_folder(path: Path) -> None:
    path.mkdir(FOLDER_MODE, exist_ok=True)
    if owner := _owner_for(path.parent):
        os.chown(path, *owner, follow_symlinks=False)


def _owner_for(folder: Path) -> tuple[int, int] | None:
    """What root leaves in the service's directory must stay writable for the service."""
    if os.geteuid() == 0 and (status := folder.stat()).st_uid != 0:
        return status.st_uid, status.st_gid
    return None


def user_state() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "cloudidsd"


def default_state() -> Path:
    """Where the daemon writes unless it is told."""
    if given_by_systemd := os.environ.get("STATE_DIRECTORY"):
        return Path(given_by_systemd)
    return SERVICE_STATE if os.geteuid() == 0 else user_state()


def find_state(given: Path | None) -> StateDirectory:
    """The state that an operator's command is about: the given one, else the service's, else the user's."""
    candidates = [given] if given else [SERVICE_STATE, user_state()]
    for state in map(StateDirectory, candidates):
        try:
            state.central_log.stat()
        except PermissionError:
            raise InputError(
                f"may not read {state.path}; use sudo, or join the group that owns that directory"
            ) from None
        except OSError:
            continue
        return state
    raise InputError(
        f"no central log in {' or '.join(map(str, candidates))}; "
        "start the daemon, or name its directory with --state-dir"
    )
