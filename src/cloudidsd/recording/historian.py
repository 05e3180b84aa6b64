"""Writes the history's journals, and has them packed.

record() -> entries in memory -> journal (a thread) -> tables (a process, now and then)
"""

import errno
import logging
import os
import secrets
import shutil
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import suppress

from cloudidsd.connections.reports import STATES
from cloudidsd.incidents.findings import Findings
from cloudidsd.incidents.wording import counted
from cloudidsd.protocols.exchanges import SERVICES
from cloudidsd.recording.faults import Faults
from cloudidsd.storage.database import StorageError
from cloudidsd.storage.history.entries import EntryMaker
from cloudidsd.storage.history.folder import JOURNAL, new_part, parts, size_of, stamp
from cloudidsd.storage.history.journal import ENTRY, Chunk, Header, JournalWriter
from cloudidsd.storage.layout import StateDirectory, make_private_folder
from cloudidsd.storage.settings import MEGABYTE, StorageSettings
from cloudidsd.views.text import printable

log = logging.getLogger(__name__)

TICK_SECONDS = 1.0
PACK_SECONDS = 900.0
PACK_RETRY_SECONDS = 60.0
JOURNAL_BYTES = 20 * MEGABYTE
"""The packer holds one journal in memory at a time."""
_JOURNALS_A_PACKING = 4
_MOST_JOURNALS = 12
_JOURNALS_IN_CAP = 32
_CHUNK_BYTES = MEGABYTE // 4
_MOST_WAITING_BYTES = 2 * MEGABYTE
_STUCK_SECONDS = 3.0
_SPARE_BYTES, _SPARE_SHARE = 64 * MEGABYTE, 0.05
"""The lesser of these stays free on the disk, for incidents."""
_LAST_PACKING_SECONDS = 20.0
_PACKER = (sys.executable, "-P", "-m", "cloudidsd.storage.history.packing")
_PACKER_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    # Freed arrays are used again, where the kernel would have to clear new pages for each.
    "MALLOC_MMAP_THRESHOLD_": str(32 * MEGABYTE),
    "MALLOC_TRIM_THRESHOLD_": str(256 * MEGABYTE),
}


class Historian:
    """Under the state directory's lock. With `live`, `record` never waits and never fails."""

    def __init__(self, state: StateDirectory, faults: Faults, max_connections: int, *, live: bool) -> None:
        self.written = self.dropped = 0
        """Entries."""
        self._state, self._folder, self._faults, self._live = state, state.history, faults, live
        self._settings = StorageSettings()
        self._maker = EntryMaker(max_connections)
        self._header = Header(SERVICES, STATES, "" if live else secrets.token_hex(8))
        self._waiting = deque[Chunk]()
        self._bytes_taken = self._bytes_written = self._drops_logged = 0
        self._journal: JournalWriter | None = None
        self._sealed: list[str] = []
        self._packer: subprocess.Popen[str] | None = None
        self._caught_up_at = self._next_packing = time.monotonic()
        self._cap_changed = self._closing = False
        self._woken = threading.Event()
        self._thread = threading.Thread(target=self._run, name="history", daemon=True)

    @property
    def alive(self) -> bool:
        return self._thread.is_alive() or not self._live

    def start(self) -> None:
        with self._faults.watching("history"):
            self._sealed = [part.name for part in parts(self._folder, JOURNAL)]
        if self._live:
            with suppress(OSError):
                self._state.claim_for_this_machine()
            self._maker.warm_up()
            self._thread.start()

    def reconfigure(self, settings: StorageSettings) -> None:
        self._settings, self._cap_changed = settings, True

    def record(self, findings: Findings) -> None:
        if not ((findings.records or findings.logins) and self._settings.history):
            return
        is_stuck = self._live and time.monotonic() - self._caught_up_at > _STUCK_SECONDS
        for rows in (*findings.records, *findings.logins):
            for chunk in self._maker.take(rows, findings.site):
                size = len(chunk.entries) + len(chunk.texts)
                if is_stuck and self._bytes_taken - self._bytes_written + size > _MOST_WAITING_BYTES:
                    self.dropped += len(chunk.entries) // ENTRY.itemsize
                else:
                    self._waiting.append(chunk)
                    self._bytes_taken += size
        if is_stuck or self._bytes_taken - self._bytes_written < _CHUNK_BYTES:
            return
        if self._live:
            self._woken.set()
        else:
            self._turn()

    def close(self) -> None:
        """Packs what is left. Where that fails, the journals stay for the next start."""
        self._closing = True
        if self._live:
            self._woken.set()
            self._thread.join()
        self._faults.try_all_again()
        self._await_packer()
        self._turn()
        self._seal()
        self._await_packer()
        if self._sealed:
            self._start_packer()
            self._await_packer()
        self.dropped += sum(len(chunk.entries) for chunk in self._waiting) // ENTRY.itemsize
        self._log_drops()

    @property
    def _cap(self) -> int:
        return self._settings.history_megabytes * MEGABYTE

    def _run(self) -> None:
        while not self._closing:
            self._turn()
            self._woken.wait(TICK_SECONDS)
            self._woken.clear()

    def _turn(self) -> None:
        if self._packer and self._packer.poll() is not None:
            self._await_packer()
        if self._waiting and self._faults.worth_trying("history"):
            with self._faults.watching("history"):
                self._write()
                self._log_drops()
        if not self._waiting:
            self._caught_up_at = time.monotonic()
        if not (self._packer or self._closing) and self._is_time_to_pack():
            self._start_packer()

    def _write(self) -> None:
        full = min(JOURNAL_BYTES, self._cap // _JOURNALS_IN_CAP)
        if self._journal and not self._journal.path.exists():
            self._seal()
        while self._waiting:
            if len(self._sealed) >= _MOST_JOURNALS:
                self._make_room()
            journal, chunks, size = self._journal or self._begin_journal(), list[Chunk](), 0
            self._keep_spare_room()
            while self._waiting and size < min(full, _CHUNK_BYTES):
                chunks.append(chunk := self._waiting.popleft())
                size += len(chunk.entries) + len(chunk.texts)
            try:
                journal.append(chunks)
            except OSError as error:
                self._waiting.extendleft(reversed(chunks))
                raise OSError(error.errno, error.strerror, journal.path) from error
            self.written += sum(len(chunk.entries) for chunk in chunks) // ENTRY.itemsize
            self._bytes_written, self._caught_up_at = self._bytes_written + size, time.monotonic()
            if journal.size >= full:
                self._seal()

    def _make_room(self) -> None:
        if not self._live:
            self._await_packer()
            self._start_packer()
            self._await_packer()
        elif self._packer or "history_packing" in self._faults.current:
            raise StorageError("the history comes faster than it is packed")

    def _keep_spare_room(self) -> None:
        disk = shutil.disk_usage(self._folder)
        if disk.free < min(_SPARE_BYTES, disk.total * _SPARE_SHARE):
            raise OSError(errno.ENOSPC, "the disk is nearly full, so the history waits", self._folder)

    def _begin_journal(self) -> JournalWriter:
        make_private_folder(self._folder)
        make_private_folder(self._folder / JOURNAL)
        self._journal = JournalWriter(
            new_part(self._folder, JOURNAL, stamp(time.time_ns())).path, self._header
        )
        if not self._sealed:
            self._next_packing = time.monotonic() + PACK_SECONDS
        return self._journal

    def _seal(self) -> None:
        if self._journal:
            self._journal.close()
            self._sealed.append(self._journal.path.name)
            self._journal = None

    def _is_time_to_pack(self) -> bool:
        is_due = time.monotonic() >= self._next_packing
        if "history_packing" in self._faults.current:
            return is_due
        if is_due:
            self._seal()
        if self._cap_changed:
            self._cap_changed = False
            with self._faults.watching("history"):
                if size_of(self._folder) > self._cap:
                    return True
        return len(self._sealed) >= (1 if is_due else _JOURNALS_A_PACKING)

    def _start_packer(self) -> None:
        if not os.path.lexists(self._folder):  # somebody has deleted the history
            self._sealed = []
            self._note_packing("")
            return
        command = [*_PACKER, str(self._folder), str(self._cap), *self._sealed]
        environment = os.environ | _PACKER_ENVIRONMENT
        environment.pop("NOTIFY_SOCKET", None)
        try:
            self._packer = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=environment,
                errors="replace",
                start_new_session=True,  # Ctrl-C is for us
            )
        except OSError as error:
            self._note_packing(f"cannot start {sys.executable}: {error.strerror}")

    def _await_packer(self) -> None:
        if not (packer := self._packer):
            return
        try:
            said = packer.communicate(timeout=_LAST_PACKING_SECONDS if self._live else None)[0]
        except subprocess.TimeoutExpired:
            packer.kill()
            said = packer.communicate()[0]
        self._packer, lines = None, said.strip().splitlines()
        self._sealed = [name for name in self._sealed if os.path.lexists(self._folder / JOURNAL / name)]
        if packer.returncode:
            self._note_packing(lines[-1] if lines else f"its process ended with {packer.returncode}")
            return
        for line in lines:
            log.error("%s", printable(line))
        self._note_packing("")

    def _note_packing(self, failure: str) -> None:
        self._next_packing = time.monotonic() + (PACK_RETRY_SECONDS if failure else PACK_SECONDS)
        with self._faults.watching("history_packing"):
            if failure:
                raise StorageError(f"cannot pack the history: {failure}")

    def _log_drops(self) -> None:
        if lost := self.dropped - self._drops_logged:
            self._drops_logged += lost
            log.warning("the history lacks %s that could not be written", counted(lost, "record"))
