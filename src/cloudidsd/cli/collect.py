"""cloudidsd collect, and cloudidsd sensors"""

import time
from pathlib import Path
from typing import Annotated

import typer

from cloudidsd.cli import filters
from cloudidsd.cli.run import ConfigFile, given, prepare_process
from cloudidsd.errors import InputError


def collect(
    broker: Annotated[
        str | None, typer.Option(metavar="URL", help="nats:// or tls://. [default: nats://127.0.0.1:4222]")
    ] = None,
    database: filters.Database = None,
    state_dir: Annotated[
        Path | None, typer.Option("--state-dir", metavar="DIR", help="Keep the log here, in SQLite.")
    ] = None,
    metrics: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Or `off`. [default: 127.0.0.1:9465]")
    ] = None,
    config: ConfigFile = None,
) -> None:
    """Gather a fleet's incidents from NATS into one central log, until SIGTERM or Ctrl-C."""
    prepare_process()
    from cloudidsd.daemon.collecting import run_collector
    from cloudidsd.daemon.config import load_config

    database = filters.fleet_database(state_dir, database)
    options = given(collect=given(broker=given(url=broker), database=database, listen=metrics))
    run_collector(load_config(config, options), state_dir)


def sensors(
    forget: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="This sensor has left the fleet. May be repeated."),
    ] = None,
    json: filters.JsonLines = False,
    state_dir: filters.StateDir = None,
    database: filters.Database = None,
) -> None:
    """List a fleet's sensors, those in trouble first."""
    import msgspec

    from cloudidsd.fleet import roster
    from cloudidsd.fleet.schema import FLEET_TABLES, VERSION_TABLE
    from cloudidsd.incidents.wording import span
    from cloudidsd.storage.database import schema_version
    from cloudidsd.views.terminal import print_table
    from cloudidsd.views.text import iso_text, printable

    with filters.open_log(state_dir, database, write=bool(forget)) as log:
        if not schema_version(log.database, FLEET_TABLES, VERSION_TABLE):
            raise InputError(
                f"{log.database.name} is not a fleet's log; name the collector's with --database"
            )
        members, now = roster.members(log.database), time.time_ns()
        if unknown := set(forget or ()) - {member.name for member in members}:
            raise InputError(f"no sensor is named {min(unknown)!r}")
        for name in forget or ():
            roster.forget(log.database, name)
            typer.echo(printable(f"Forgot {name}"))
    if forget:
        return
    members.sort(key=lambda member: member.state(now) == "up")
    if json:
        for each in members:
            facts = {"sensor": each.name, "state": each.state(now), "heard_at": iso_text(each.heard_at)}
            details = msgspec.structs.asdict(each.heartbeat) | {"time": iso_text(each.heartbeat.time)}
            typer.echo(msgspec.json.encode(facts | details))
    elif members:
        rows = []
        for each in members:
            beat, heard = each.heartbeat, f"{span(now - each.heard_at)} ago"
            counts = f"{beat.packets:,}", f"{beat.dropped:,}"
            rows.append((each.name, each.state(now), heard, beat.version, beat.bundle, *counts, beat.problem))
        print_table(("SENSOR", "STATE", "HEARD", "VERSION", "BUNDLE", "PACKETS", "DROPPED", "PROBLEM"), rows)
    else:
        typer.echo("No sensor has been heard.")
