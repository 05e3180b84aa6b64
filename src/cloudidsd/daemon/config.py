"""Reads the configuration: one TOML file, then its drop-ins, then the command line."""

import difflib
import re
import tomllib
from collections.abc import Iterator
from datetime import date, datetime, time
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from cloudidsd.daemon.settings import Config
from cloudidsd.errors import InputError
from cloudidsd.views.text import printable

DEFAULT_CONFIG = Path("/etc/cloudidsd/config.toml")
MAX_FILE_SIZE = 1 << 20
UNKNOWN_KEY = re.compile(r"Object contains unknown field `(.*)`", re.DOTALL)

Table = dict[str, Any]


def drop_in_folder(path: Path) -> Path:
    return path.with_suffix(".d")


def config_files(path: Path | None) -> list[Path]:
    """In the order in which they apply. Only the default file may be missing."""
    main = path or DEFAULT_CONFIG
    try:
        if main.is_dir():
            raise InputError(f"{printable(str(main))} is a folder; name the TOML file")
        folder = drop_in_folder(main)
        found = sorted(folder.iterdir()) if folder.is_dir() else []
        drop_ins = [file for file in found if file.suffix.lower() == ".toml" and file.name[0] != "."]
        return [main, *drop_ins] if path or main.exists() else drop_ins
    except OSError as error:
        raise _unreadable(Path(error.filename), error) from error


def load_config(path: Path | None = None, options: Table | None = None) -> Config:
    """`options` come from the command line, in the shape of the file, and have the last word."""
    layers = [(str(file), _read(file)) for file in config_files(path)]
    layers.append(("the command line", options or {}))
    steps: list[Table] = [{}]
    for _, table in layers:
        steps.append(_merge(steps[-1], table))
    outcome = _convert(steps[-1])
    if isinstance(outcome, Config):
        return outcome
    # A file may be incomplete by itself, so the one to blame is the first after which this fault stands.
    name = next(name for (name, _), step in zip(layers, steps[1:], strict=True) if _convert(step) == outcome)
    raise InputError(printable(f"{name}: {_explain(outcome)}"))


def _unreadable(file: Path, error: OSError) -> InputError:
    advice = "; use sudo, or give the group cloudidsd the right" if isinstance(error, PermissionError) else ""
    return InputError(printable(f"cannot read {file}: {error.strerror}{advice}"))


def _read(file: Path) -> Table:
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_FILE_SIZE + 1)
        if len(content) > MAX_FILE_SIZE:
            raise ValueError(f"it is larger than the limit of {MAX_FILE_SIZE >> 20} MiB")
        return tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise _unreadable(file, error) from error
    except UnicodeDecodeError as error:
        raise InputError(printable(f"{file} is not UTF-8 text, as TOML must be; save it as that")) from error
    except (ValueError, RecursionError) as error:
        raise InputError(printable(f"{file} is not valid TOML: {error}")) from error


def _merge(earlier: Table, later: Table) -> Table:
    """Tables merge and [[repeated]] tables add up. Any other value replaces the one before."""
    merged = earlier | later
    for key in earlier.keys() & later.keys():
        old, new = earlier[key], later[key]
        if isinstance(old, dict) and isinstance(new, dict):
            merged[key] = _merge(old, new)
        elif isinstance(old, list) and isinstance(new, list) and new and isinstance(new[0], dict):
            merged[key] = old + new
    return merged


def _convert(table: Table) -> Config | str:
    try:
        return msgspec.convert(table, Config, builtin_types=(date, datetime, time), str_keys=True)
    except msgspec.ValidationError as error:
        return str(error)


def _explain(fault: str) -> str:
    """msgspec's message, in TOML's words."""
    problem, _, place = fault.partition(" - at `$.")
    place = place.rstrip("`").replace("[...]", ".NAME")
    place = re.sub(r"\[(\d+)]", lambda position: f" (entry {int(position[1]) + 1})", place)
    if unknown := UNKNOWN_KEY.fullmatch(problem):
        known = list(_keys(inspect.type_info(Config)))
        close = difflib.get_close_matches(unknown[1].lower(), [key.rpartition(".")[2] for key in known], 1)
        meant = [key for key in known if [key.rpartition(".")[2]] == close]
        problem = f"unknown key `{unknown[1]}`" + (f"; is it `{'` or `'.join(meant)}`?" if meant else "")
    problem = problem.replace("`object`", "`table`").replace(" | null`", "`")
    return f"{place}: {problem}" if place else problem


def _keys(kind: inspect.Type, prefix: str = "") -> Iterator[str]:
    if isinstance(kind, inspect.StructType):
        for field in kind.fields:
            yield prefix + field.encode_name
            yield from _keys(field.type, f"{prefix}{field.encode_name}.")
    elif isinstance(kind, inspect.UnionType):
        yield from dict.fromkeys(key for member in kind.types for key in _keys(member, prefix))
    elif isinstance(kind, inspect.VarTupleType):
        yield from _keys(kind.item_type, prefix)
    elif isinstance(kind, inspect.DictType):
        yield from _keys(kind.value_type, f"{prefix}NAME.")
