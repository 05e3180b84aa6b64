"""Keeps the configured threat lists and files of owners up to date, in a thread of its own."""

import logging
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import TYPE_CHECKING

from cloudidsd.daemon.settings import ListSettings
from cloudidsd.errors import InputError
from cloudidsd.sinks.base import describe
from cloudidsd.sinks.http import JsonPoster
from cloudidsd.storage.layout import FOLDER_MODE, StateDirectory, open_private
from cloudidsd.storage.owners import Owners
from cloudidsd.views.text import printable

if TYPE_CHECKING:
    from cloudidsd.lists.threats import ThreatList

log = logging.getLogger(__name__)

CHECK_SECONDS = 5.0
RETRY_SECONDS = 3600.0
"""Publishers ask for at most one download an hour."""
_TIMEOUT_SECONDS = 60.0


def path_of(name: str, settings: ListSettings, state: StateDirectory) -> Path:
    """The file, or the copy of what was downloaded. Another URL has another copy."""
    digest = blake2b(settings.url.encode(), digest_size=4).hexdigest()
    return Path(settings.path) if settings.path else state.path / "lists" / f"{name}-{digest}"


class ListKeeper:
    """A list that cannot be read or fetched stays as it was."""

    def __init__(
        self, wanted: Mapping[str, ListSettings], state: StateDirectory, owners: Sequence[str] = ()
    ) -> None:
        self.owners, self._owner_files = Owners(state), owners
        self.lists: tuple[ThreatList, ...] = ()
        self.problems: dict[str, str] = {}
        self._wanted, self._state = wanted, state
        self._read: dict[str, ThreatList] = {}
        self._stamps: dict[str, object] = {}
        self._next_try: dict[Path, float] = {}
        self._closing = threading.Event()
        self.refresh(may_download=False)  # capture begins with what is on disk

    def start(self) -> None:
        threading.Thread(target=self._run, name="lists", daemon=True).start()

    def reconfigure(self, wanted: Mapping[str, ListSettings], owners: Sequence[str] = ()) -> None:
        self._wanted, self._owner_files = wanted, owners

    def close(self) -> None:
        self._closing.set()

    def _run(self) -> None:
        pause = 0.0
        while not self._closing.wait(pause):
            self.refresh()
            pause = CHECK_SECONDS

    def refresh(self, *, may_download: bool = True) -> None:
        self.owners.refresh(self._owner_files)
        wanted = self._wanted
        problems = {name: problem for name, problem in self.problems.items() if name in wanted}
        for name, settings in wanted.items():
            path = path_of(name, settings, self._state)
            try:
                if settings.url and may_download and self._is_due(path, settings):
                    self._download(name, settings, path)
                if self._load(name, path, must_exist=not settings.url):
                    problems.pop(name, None)
            except InputError as error:
                problems[name] = printable(str(error))
                log.error("%s", problems[name])
        self._read = {name: self._read[name] for name in wanted if name in self._read}
        self._stamps = {name: self._stamps[name] for name in wanted if name in self._stamps}
        self.lists, self.problems = tuple(self._read.values()), problems

    def _load(self, name: str, path: Path, *, must_exist: bool) -> bool:
        """Whether the file had changed."""
        from cloudidsd.lists.reading import read_list

        stamp: object = path if must_exist else None
        with suppress(OSError):
            status = path.stat()
            stamp = status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size
        if stamp is None or stamp == self._stamps.get(name):
            return False
        self._stamps[name] = stamp
        (found := read_list(path, name)).warm_up()
        self._read[name] = found
        log.info("the list %r has %d entries", name, len(self._read[name]))
        return True

    def _is_due(self, path: Path, settings: ListSettings) -> bool:
        with suppress(OSError):
            if 0 <= time.time() - path.stat().st_mtime < settings.refresh_hours * 3600:
                return False
        return time.monotonic() >= self._next_try.get(path, 0)

    def _download(self, name: str, settings: ListSettings, path: Path) -> None:
        from cloudidsd.lists.reading import MAX_BYTES, read_list

        self._next_try[path], unfinished = time.monotonic() + RETRY_SECONDS, path.with_suffix(".part")
        try:
            path.parent.mkdir(FOLDER_MODE, exist_ok=True)
            with open(unfinished, "wb", opener=open_private) as file:
                JsonPoster(settings.url, _TIMEOUT_SECONDS).download(file, MAX_BYTES)
            read_list(unfinished, name)  # an error page must not replace the last good copy
            unfinished.replace(path)
        except InputError:
            raise
        except Exception as error:  # its own words may hold the URL, and with that a key
            raise InputError(f"cannot download the list {name!r}: {describe(error)}") from None
        finally:
            with suppress(OSError):
                unfinished.unlink()
