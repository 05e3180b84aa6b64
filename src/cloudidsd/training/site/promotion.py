"""A state directory's learned bundles: numbered files, the highest of which is also the promoted one."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from cloudidsd.errors import InputError
from cloudidsd.model.bundle import SUFFIX, Bundle, load_bundle
from cloudidsd.model.promoted import promoted_path
from cloudidsd.storage.layout import StateDirectory, make_private_folder, open_private

KEPT = 10
_WITHDRAWN = ".withdrawn"


def promote(state: StateDirectory, bundle: Bundle) -> Bundle:
    """Returns it under its numbered name."""
    with _changing(state):
        files = _numbered(state)
        number = int(files[-1].stem) + 1 if files else 1
        bundle = bundle.replace(name=f"{bundle.name}-{number}")
        bundle.save(state.models / f"{number:04}{SUFFIX}", opener=open_private)
        bundle.save(promoted_path(state.path), opener=open_private)
        for old in files[: 1 - KEPT]:
            old.unlink()
    return bundle


def roll_back(state: StateDirectory) -> Bundle | None:
    """Withdraw the promoted bundle. Returns the one before, or None if the default applies again."""
    with _changing(state):
        current = promoted_path(state.path)
        if not current.exists():
            raise InputError(f"no learned bundle is promoted in {state.path}")
        standing = [path for path in _numbered(state) if path.suffix == SUFFIX]
        previous = load_bundle(standing[-2]) if len(standing) > 1 else None
        if previous:
            previous.save(current, opener=open_private)
        else:
            current.unlink()
        if standing:
            standing[-1].rename(standing[-1].with_suffix(_WITHDRAWN))
    return previous


def _numbered(state: StateDirectory) -> list[Path]:
    files = [
        path
        for path in state.models.iterdir()
        if path.stem.isdecimal() and path.suffix in (SUFFIX, _WITHDRAWN)
    ]
    return sorted(files, key=lambda path: int(path.stem))


@contextlib.contextmanager
def _changing(state: StateDirectory) -> Iterator[None]:
    """One change at a time. The daemon only reads here, and holds no lock on this folder."""
    make_private_folder(state.models)
    descriptor = os.open(state.models, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
