"""cloudidsd status"""

from typing import TYPE_CHECKING, Annotated

import typer

from cloudidsd.cli import filters
from cloudidsd.errors import InputError

if TYPE_CHECKING:
    from cloudidsd.storage.layout import StateDirectory
    from cloudidsd.storage.vitals import Vitals

_COLOURS = ("green", "yellow", "red", "magenta")


def status(
    state_dir: filters.StateDir = None,
    sensor_only: Annotated[
        bool, typer.Option("--sensor-only", help="Attacks do not count towards the exit status.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="One object.")] = False,
) -> None:
    """Show whether the sensor is healthy, and which attacks are going on. Exits as a Nagios check does."""
    import msgspec

    from cloudidsd.storage.incidents import open_central_log
    from cloudidsd.storage.layout import find_state
    from cloudidsd.views.status import Level, Status
    from cloudidsd.views.terminal import print_table
    from cloudidsd.views.text import printable

    try:
        with open_central_log(state := find_state(state_dir)) as log:
            found = Status.of(log, _vitals(state), counts_attacks=not sensor_only)
        level, summary = found.level, found.summary()
    except InputError as error:
        found, level, summary = None, Level.UNKNOWN, printable(str(error))
    if as_json:
        typer.echo(
            msgspec.json.encode(found.as_json() if found else {"status": "unknown", "summary": summary})
        )
    else:
        typer.echo(f"{typer.style(level.name, fg=_COLOURS[level], bold=True)}: {summary}")
        if found:
            typer.echo()
            print_table((), found.rows())
    raise typer.Exit(level)


def _vitals(state: "StateDirectory") -> "Vitals | None":
    from cloudidsd.storage.live_file import read_live
    from cloudidsd.storage.vitals import Vitals

    try:
        return read_live(state.vitals, Vitals)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {state.vitals}: {getattr(error, 'strerror', None) or error}") from None
