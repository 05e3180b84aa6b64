"""Which bundle the daemon runs: the configured one, else the one learned here, else the default."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

from cloudidsd.errors import InputError
from cloudidsd.model.bundle import Bundle, load_bundle, shipped_bundles
from cloudidsd.model.learned import carried_over
from cloudidsd.model.promoted import promoted_path
from cloudidsd.storage.layout import StateDirectory

DEFAULT = "default"
DIGEST_LENGTH = 12


@dataclass(frozen=True, slots=True)
class Choice:
    bundle: Bundle
    digest: str
    refusal: str = ""
    """Why the learned bundle is not the one."""
    news: str = ""
    """That a learned bundle runs on a newer base than it holds."""


def choose_bundle(configured: str, state: StateDirectory) -> Choice:
    """A configured bundle that is refused raises InputError: the operator asked for that one."""
    if configured or learned_stamp(state) is None:
        return tried_bundle(configured or DEFAULT)
    try:
        return tried_bundle(str(promoted_path(state.path)))
    except InputError as error:
        refusal = f"the learned bundle is refused, so the default one runs: {error}"
        return replace(tried_bundle(DEFAULT), refusal=refusal)


def learned_stamp(state: StateDirectory) -> tuple[int, ...] | None:
    """Changes when a learned bundle is promoted or rolled back. None if there is none."""
    try:
        status = promoted_path(state.path).stat()
    except FileNotFoundError:
        return None
    except OSError:
        return ()
    return status.st_ino, status.st_ctime_ns


def tried_bundle(name: str) -> Choice:
    """A trial shows that packets yield the bundle's features, and compiles its scorer away from capture."""
    bundle, news = carried_over(load_bundle(name))
    bundle.bind().warm_up()
    files = [name, bundle.provenance["base"]] if news else [name]
    try:
        content = b"".join(shipped_bundles().get(each, Path(each)).read_bytes() for each in files)
    except OSError as error:
        raise InputError(f"the bundle {name!r} went away while it was read") from error
    return Choice(bundle, hashlib.sha256(content).hexdigest()[:DIGEST_LENGTH], news=news)
