"""Where compiled kernels are kept: with the installation for everyone, and else by each user.

A cache holds pickles and machine code, so whoever can write one can act as whoever reads it. INSTALLED lies
among the sources, and is as safe as they are. Only `share` writes there.
"""

import os
import stat
from pathlib import Path
from typing import Any

from numba.core import caching

INSTALLED = Path(__file__).with_name("compiled")

_caches: list["KernelCache"] = []


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    _cache_file: Any

    def __init__(self, function: Any) -> None:
        self._impl_class = _Search
        super().__init__(function)
        locator, self.name = self._impl.locator, self._impl.filename_base
        installed = caching.IndexDataCacheFile(str(INSTALLED), self.name, locator.get_source_stamp())
        own = None if isinstance(locator, _Nowhere) else self._cache_file
        self.files = self._cache_file = _Files(installed, own)
        _caches.append(self)


def share() -> None:
    """Adds the user's code for the kernels imported so far to the installation, and drops any other's."""
    INSTALLED.mkdir(exist_ok=True)
    INSTALLED.chmod(0o755)
    for cache in _caches:
        cache.files.share()
    current = tuple(f"{cache.name}." for cache in _caches)
    for file in INSTALLED.iterdir():
        if file.name.startswith(current):
            file.chmod(0o644)
        else:
            file.unlink()


class _Files:
    def __init__(self, installed: Any, own: Any) -> None:
        self._installed, self._own = installed, own

    def load(self, key: Any) -> Any:
        return self._installed.load(key) or (self._own and self._own.load(key))

    def save(self, key: Any, code: Any) -> None:
        if self._own:
            self._own.save(key, code)

    def share(self) -> None:
        for key in self._own._load_index() if self._own else ():
            if code := self._own.load(key):
                self._installed.save(key, code)


def _only_root_can_change(folder: Path) -> bool:
    real = folder.resolve()
    for path in {folder, *folder.parents, real, *real.parents}:
        if os.path.lexists(path):
            found = path.lstat()
            # Others cannot replace an entry of a sticky folder, but they could add one to the cache itself.
            is_fenced = stat.S_ISLNK(found.st_mode) or (found.st_mode & stat.S_ISVTX and path != real)
            if found.st_uid or (found.st_mode & (stat.S_IWGRP | stat.S_IWOTH) and not is_fenced):
                return False
    return True


class _FromEnvironment(caching._CacheLocator):  # type: ignore[misc]
    """A folder that a variable names, which sudo may have kept from another user."""

    def ensure_cache_path(self) -> None:
        self._require_trust()
        super().ensure_cache_path()
        self._require_trust()  # somebody else may have made it meanwhile

    def _require_trust(self) -> None:
        if os.geteuid() == 0 and not _only_root_can_change(Path(self.get_cache_path()).absolute()):
            raise PermissionError


class _Given(_FromEnvironment, caching.UserProvidedCacheLocator):  # type: ignore[misc]
    pass


class _Home(_FromEnvironment, caching.UserWideCacheLocator):  # type: ignore[misc]
    pass


class _Nowhere(caching.InTreeCacheLocator):  # type: ignore[misc]
    """Numba refuses to run where it can write nothing, as in a read-only container."""

    def ensure_cache_path(self) -> None:
        pass


class _Search(caching.CompileResultCacheImpl):  # type: ignore[misc]
    # A finished installation is left as it is: its files may be the package manager's.
    _locator_classes = (_Given, *[caching.InTreeCacheLocator] * (not INSTALLED.is_dir()), _Home, _Nowhere)
