"""What the commands that read the central log share."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cloudidsd.errors import InputError

if TYPE_CHECKING:
    from cloudidsd.storage.incidents import CentralLog

DATABASE_VARIABLE = "CLOUDIDSD_DATABASE"
TABLE_ROWS = 50
MOST_ROWS = 10**12
_LIMIT_HELP = f"0 for all. [default: {TABLE_ROWS} in a table, else all]"

StateDir = Annotated[
    Path | None,
    typer.Option("--state-dir", metavar="DIR", help="[default: the service's, /var/lib/cloudidsd]"),
]
Database = Annotated[
    str | None,
    typer.Option(metavar="URL", help=f"A fleet's log, as postgresql://... [default: ${DATABASE_VARIABLE}]"),
]
Since = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="An age (30m, 12h, 7d), today, yesterday, or a date and time in UTC."),
]
Until = Annotated[str | None, typer.Option(metavar="TIME", help="As for --since.")]
Address = Annotated[str | None, typer.Option(metavar="CIDR", help="The main attacker or target is in here.")]
Attacker = Annotated[str | None, typer.Option(metavar="CIDR", help="The main attacker is in here.")]
Target = Annotated[str | None, typer.Option(metavar="CIDR", help="The main target is in here.")]
Kinds = Annotated[
    list[str] | None,
    typer.Option(
        "--kind", metavar="KIND", help="Such as port_scan, or a category such as dos. May be repeated."
    ),
]
LeastPriority = Annotated[
    str | None, typer.Option("--priority", metavar="low|medium|high", help="This priority or higher.")
]
Sensors = Annotated[list[str] | None, typer.Option("--sensor", metavar="NAME", help="May be repeated.")]
Limit = Annotated[
    int | None, typer.Option("--limit", "-n", min=0, max=MOST_ROWS, metavar="N", help=_LIMIT_HELP)
]
JsonLines = Annotated[bool, typer.Option("--json", help="One object a line.")]


def fleet_database(state_dir: Path | None, database: str | None) -> str | None:
    """The URL of the fleet's log, if the command is about one. An option beats the environment."""
    if state_dir and database:
        raise InputError("choose one of --state-dir and --database")
    return None if state_dir else database or os.environ.get(DATABASE_VARIABLE) or None


def open_log(
    state_dir: Path | None, database: str | None, *, write: bool = False
) -> "AbstractContextManager[CentralLog]":
    if url := fleet_database(state_dir, database):
        from cloudidsd.fleet.postgres import open_fleet_log

        return open_fleet_log(url)
    from cloudidsd.storage.incidents import open_central_log
    from cloudidsd.storage.layout import find_state

    return open_central_log(find_state(state_dir), write=write)


def polled_log(
    state_dir: Path | None, database: str | None
) -> "Callable[[], AbstractContextManager[CentralLog]]":
    if url := fleet_database(state_dir, database):
        from cloudidsd.fleet.postgres import KeptFleetLog

        return KeptFleetLog(url).use
    return lambda: open_log(state_dir, database)
