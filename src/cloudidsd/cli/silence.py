"""cloudidsd alerts silence"""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from cloudidsd.cli import filters
from cloudidsd.cli.run import ConfigFile
from cloudidsd.errors import InputError

if TYPE_CHECKING:
    from cloudidsd.storage.silences import Silence

LONGEST_DAYS = 366


def silence(
    incident_id: Annotated[
        str | None,
        typer.Argument(metavar="[ID]", help="Silence incidents like this one: its kind and parties."),
    ] = None,
    attacker: filters.Attacker = None,
    target: filters.Target = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65_535, metavar="N", help="The target's port.")
    ] = None,
    kind: filters.Kinds = None,
    lasting: Annotated[
        str | None, typer.Option("--for", metavar="TIME", help="Such as 30m, 12h or 7d. [default: 1d]")
    ] = None,
    note: Annotated[str, typer.Option(metavar="TEXT", help="Why, for the next person.")] = "",
    lift: Annotated[str | None, typer.Option(metavar="SILENCE", help="End this silence now.")] = None,
    state_dir: filters.StateDir = None,
    database: filters.Database = None,
    config: ConfigFile = None,
) -> None:
    """End incidents that match all conditions, and suppress more for a while. Alone, lists silences."""
    from cloudidsd.cli.ending import elsewhere, end, is_out_of_reach
    from cloudidsd.incidents.site import Suppression
    from cloudidsd.storage.silences import active_silences, add_silence, lift_silence
    from cloudidsd.units import DAY
    from cloudidsd.views.filters import duration, parse_kinds, parse_network

    adding = bool(incident_id or attacker or target or kind) or port is not None
    if not adding and (lasting or note):
        raise InputError("say what to silence: an incident's id, --attacker, --target, --port or --kind")
    if adding and lift:
        raise InputError("--lift takes no conditions")
    length = duration(lasting or "1d")
    if not length or length > LONGEST_DAYS * DAY:
        raise InputError(
            f"--for takes a time such as 30m, 12h or 7d, up to {LONGEST_DAYS}d, and not {lasting!r}"
        )

    with filters.open_log(state_dir, database, write=adding or bool(lift)) as log:
        if lift:
            lift_silence(log.database, lift)
            typer.echo("Lifted.")
            return
        if not adding:
            _print(active_silences(log.database))
            return
        kinds: tuple[str | None, ...] = parse_kinds(kind or ())
        if incident_id:
            entry = log.find(incident_id)
            model = entry.incident
            if is_out_of_reach(log, entry):
                raise InputError(elsewhere(entry, f"silence {model.id}"))
            # A spoofed flood has no one attacker, and a sweep no one target. One of the two always binds.
            attacker = attacker or (model.attacker if model.attackers <= 1 else None)
            target = target or (model.target if model.targets <= 1 or not attacker else None)
            kinds = kinds or (model.kind,)
        until = time.time_ns() + length
        rules = [
            Suppression(parse_network(attacker), parse_network(target), port, each, until)
            for each in kinds or (None,)
        ]
        with log.database.transaction():
            added = [add_silence(log.database, rule, note) for rule in rules]
        _print(added)
        covered = [each for each in log.still_open() if any(rule.covers(each.incident) for rule in rules)]
        beyond = {each.sensor: each for each in covered if is_out_of_reach(log, each)}
        end(log, [each for each in covered if each.sensor not in beyond], state_dir, config)
    for each in beyond.values():
        typer.echo(f"{each.incident.id} stays open: {elsewhere(each, 'silence')}", err=True)


def _print(silences: "list[Silence]") -> None:
    from cloudidsd.views.terminal import print_table
    from cloudidsd.views.text import clock_text

    if not silences:
        typer.echo("No silence is in force.")
        return
    rows = []
    for key, rule, note in silences:
        conditions = {"kind": rule.kind, "from": rule.attacker, "to": rule.target, "port": rule.port}
        covers = " ".join(f"{word} {value}" for word, value in conditions.items() if value is not None)
        rows.append((key, clock_text(rule.until or 0), covers, note))
    print_table(("SILENCE", "UNTIL (UTC)", "COVERS", "NOTE"), rows)
