"""Who owns an address, and in which country, by the user's MMDB and iptoasn files. Nothing goes online."""

import functools
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from cloudidsd.errors import InputError
from cloudidsd.storage.iptoasn import open_iptoasn
from cloudidsd.storage.layout import StateDirectory

log = logging.getLogger(__name__)

Lookup = Callable[[str], Mapping[str, Any]]
"""Gives an address's record as an MMDB file has it, or an empty one."""

_MMDB_MARK, _MMDB_METADATA_BYTES = b"\xab\xcd\xefMaxMind.com", 128 << 10
_LONGEST_TEXT = 120


class Owners:
    def __init__(self, state: StateDirectory | None = None) -> None:
        """The state directory keeps the indexes of iptoasn files."""
        self.problems: dict[str, str] = {}
        self._indexes = state.owners if state else None
        self._lookups: dict[Path, Lookup] = {}
        self._stamps: dict[Path, object] = {}
        self._cached = functools.lru_cache(1024)(self._look_up)

    def __call__(self, address: str) -> Mapping[str, str]:
        """`owner` and `country`, each from the first file that knows it. Safe in any thread."""
        return self._cached(address) if self._lookups else {}

    def read(self, paths: Sequence[Path]) -> "Owners":
        self._lookups = {path: self._open(path) for path in paths}
        return self

    def refresh(self, names: Sequence[str]) -> None:
        """Reads the files that have changed. One that cannot be read is logged, and stays as it was."""
        paths, lookups = list(map(Path, names)), dict(self._lookups)
        problems = {name: problem for name, problem in self.problems.items() if Path(name) in paths}
        stamps = {path: _stamp(path) for path in paths}
        for path in (path for path in paths if stamps[path] != self._stamps.get(path)):
            try:
                lookups[path] = self._open(path)
                problems.pop(str(path), None)
            except InputError as error:
                problems[str(path)] = str(error)
                log.error("%s", error)
        if stamps != self._stamps:
            self._lookups = {path: lookups[path] for path in paths if path in lookups}
            self._cached.cache_clear()
        self._stamps, self.problems = stamps, problems

    def _open(self, path: Path) -> Lookup:
        try:
            with path.open("rb") as file:
                file.seek(max(path.stat().st_size - _MMDB_METADATA_BYTES, 0))
                is_mmdb = _MMDB_MARK in file.read(_MMDB_METADATA_BYTES)
            return _open_mmdb(path) if is_mmdb else open_iptoasn(path, self._indexes)
        except OSError as error:
            raise InputError(f"cannot read the owners in {str(path)!r}: {error.strerror or error}") from error
        except InputError as error:
            raise InputError(f"the file of owners {str(path)!r} {error}") from error

    def _look_up(self, address: str) -> Mapping[str, str]:
        found: dict[str, str] = {}
        for lookup in self._lookups.values():
            found = _facts(lookup(address)) | found
        return {key: found[key] for key in ("owner", "country") if key in found}


def _stamp(path: Path) -> object:
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_ctime_ns, status.st_size
    return "missing"


def _open_mmdb(path: Path) -> Lookup:
    import maxminddb

    faults = (maxminddb.InvalidDatabaseError, OSError, ValueError, TypeError, LookupError, RecursionError)
    try:
        # Not mapped into memory, where a download over the file would end the process.
        reader = maxminddb.open_database(path, maxminddb.MODE_FILE)
    except faults as error:
        raise InputError("is a damaged or packed MMDB file; unpack it, or fetch it again") from error

    def lookup(address: str) -> Mapping[str, Any]:
        with suppress(*faults):  # also an IPv6 address in a file of IPv4
            if isinstance(record := reader.get(address), dict):
                return record
        return {}

    return lookup


def _facts(record: Mapping[str, Any]) -> dict[str, str]:
    """MaxMind and DB-IP share their keys. IPinfo has the others."""

    def first(*keys: str) -> str:
        values = (record.get(key) for key in keys)
        texts = (each.get("iso_code") if isinstance(each, dict) else each for each in values)
        return next((str(each)[:_LONGEST_TEXT] for each in texts if each), "")

    number = first("autonomous_system_number", "asn").removeprefix("AS")
    name = first("autonomous_system_organization", "as_name", "organization", "isp")
    owner, country = (
        f"{f'AS{number}' * bool(number)} {name}",
        first("country_code", "country", "registered_country"),
    )
    return {key: value for key, value in (("owner", owner.strip()), ("country", country)) if value}
