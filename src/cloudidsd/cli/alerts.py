"""cloudidsd alerts"""

import itertools
import sys
from typing import Annotated, Literal

import typer

from cloudidsd.cli import filters
from cloudidsd.cli.filters import MOST_ROWS, TABLE_ROWS, StateDir
from cloudidsd.cli.run import ConfigFile
from cloudidsd.cli.silence import silence
from cloudidsd.errors import InputError
from cloudidsd.storage.layout import find_state

app = typer.Typer(
    name="alerts",
    help="List, inspect, mark, close and silence incidents, and test the sinks.",
    no_args_is_help=True,
)

FOLLOW_ROWS = 10
IncidentId = Annotated[str, typer.Argument(metavar="ID", help="An incident's id, or its first digits.")]
Sensor = Annotated[str | None, typer.Option(metavar="NAME", help="If several sensors reported this id.")]
Json = Annotated[bool, typer.Option("--json", help="One EVE record a line.")]


@app.command("list")
def list_incidents(
    since: filters.Since = None,
    until: filters.Until = None,
    address: filters.Address = None,
    attacker: filters.Attacker = None,
    target: filters.Target = None,
    kind: filters.Kinds = None,
    priority: filters.LeastPriority = None,
    sensor: filters.Sensors = None,
    only_open: Annotated[bool, typer.Option("--open", help="Only what is still going on.")] = False,
    marked: Annotated[str | None, typer.Option(metavar="true|false|none", help="With this mark.")] = None,
    limit: filters.Limit = None,
    form: Annotated[
        Literal["table", "json", "csv"], typer.Option("--format", case_sensitive=False)
    ] = "table",
    json: Json = False,
    csv: Annotated[bool, typer.Option("--csv", help="The same as --format csv.")] = False,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Go on showing incidents as they open, escalate and close.")
    ] = False,
    state_dir: StateDir = None,
    database: filters.Database = None,
) -> None:
    """List incidents, latest first."""
    from cloudidsd.views import listing
    from cloudidsd.views.filters import parse_search

    if json and csv:
        raise InputError("choose one of --json and --csv")
    form = "json" if json else "csv" if csv else form
    search = parse_search(
        since=since, until=until, address=address, attacker=attacker, target=target,
        kinds=kind, priority=priority, sensors=sensor, only_open=only_open, mark=marked,
    )  # fmt: skip
    if follow:
        output = listing.Listing(form)
        first = FOLLOW_ROWS if limit is None else limit or None
        for entries in listing.follow(filters.polled_log(state_dir, database), search, first):
            output.write(entries)
        return
    limit = TABLE_ROWS if limit is None and form == "table" else limit or None
    with filters.open_log(state_dir, database) as log:
        output = listing.Listing(form)
        entries_found = log.search(search, limit and limit + 1)
        output.write(itertools.islice(entries_found, limit))
        if next(entries_found, None):
            print(f"These are the latest {limit:,}; --limit 0 lists all.", file=sys.stderr)
    if not output.count and form == "table":
        print("No incidents match." if search != parse_search() else "No incidents.")


@app.command()
def show(
    incident_id: IncidentId,
    packets: Annotated[int, typer.Option(min=0, max=MOST_ROWS, metavar="N", help="How many to show.")] = 10,
    json: Json = False,
    sensor: Sensor = None,
    state_dir: StateDir = None,
    database: filters.Database = None,
) -> None:
    """Explain one incident, and show its story and its first packets."""
    from cloudidsd.views.listing import MARK_WORDS, json_line
    from cloudidsd.views.packets import HEADINGS, packet_rows
    from cloudidsd.views.story import story_view
    from cloudidsd.views.terminal import print_details, print_story, print_table
    from cloudidsd.views.text import printable

    with filters.open_log(state_dir, database) as log:
        entry = log.find(incident_id, sensor)
        steps = log.story_of(entry.incident)
    if json:
        sys.stdout.buffer.write(json_line(entry))
        return
    facts = {"Sensor": entry.sensor, "Mark": MARK_WORDS[entry.mark], "Note": entry.note}
    print_details(entry.incident, facts)
    if len(steps) > 1:
        sensors = {step.incident.id: step.sensor for step in steps}
        is_fleet = len(set(sensors.values())) > 1
        story = story_view([step.incident for step in steps])
        print_story(story, entry.incident.id, sensors if is_fleet else None)
    typer.echo()
    if filters.fleet_database(state_dir, database):
        typer.echo("Packets stay on the sensors: run `cloudidsd alerts show` there.")
        return
    evidence = find_state(state_dir).evidence_of(entry.incident.id)
    typer.echo(printable(f"Evidence: {evidence}" if evidence.exists() else "No evidence is kept."))
    if packets and evidence.exists():
        print_table(HEADINGS, packet_rows(evidence, packets))


@app.command()
def mark(
    incident_id: IncidentId,
    verdict: Annotated[
        str, typer.Argument(metavar="true|false|none", help="A real attack, a false alarm, or no opinion.")
    ],
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="Kept with the incident.")] = None,
    sensor: Sensor = None,
    state_dir: StateDir = None,
    database: filters.Database = None,
    config: ConfigFile = None,
) -> None:
    """Say whether an incident was an attack. `false` ends it. `cloudidsd learn` uses the marks."""
    from cloudidsd.cli.ending import elsewhere, end, is_out_of_reach
    from cloudidsd.storage.search import Mark
    from cloudidsd.views.filters import parse_mark
    from cloudidsd.views.listing import MARK_WORDS
    from cloudidsd.views.text import headline

    opinion = parse_mark(verdict)
    with filters.open_log(state_dir, database, write=True) as log:
        entry = log.find(incident_id, sensor)
        log.mark(entry, opinion, note)
        key = entry.incident.id
        typer.echo(f"{key} ({headline(entry.incident)}): {MARK_WORDS[opinion] or 'unmarked'}")
        if opinion is Mark.FALSE and entry.is_open:
            if is_out_of_reach(log, entry):
                raise InputError(
                    f"it is marked here, but stays open: {elsewhere(entry, f'mark {key} false')}"
                )
            end(log, [entry], state_dir, config)


@app.command()
def close(
    incident_id: IncidentId,
    sensor: Sensor = None,
    state_dir: StateDir = None,
    database: filters.Database = None,
    config: ConfigFile = None,
) -> None:
    """End an open incident now. If the attack goes on, a new one opens."""
    from cloudidsd.cli.ending import elsewhere, end, is_fleet_log, is_out_of_reach
    from cloudidsd.storage.dismissals import ask_to_close

    with filters.open_log(state_dir, database, write=True) as log:
        entry = log.find(incident_id, sensor)
        key = entry.incident.id
        if not entry.is_open:
            typer.echo(f"{key} is closed already.")
            for step, *_ in log.story_of(entry.incident):
                if step.link and key in step.link.pages:
                    typer.echo(f"Its page lasts until you close {step.id}, a later step of its story.")
            return
        if is_out_of_reach(log, entry):
            raise InputError(elsewhere(entry, f"close {key}"))
        if not is_fleet_log(log):
            ask_to_close(find_state(state_dir), key)
        end(log, [entry], state_dir, config)


app.command()(silence)


@app.command()
def profile(
    address: Annotated[str | None, typer.Argument(metavar="[CIDR]", help="Only these hosts.")] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=0, metavar="N", help="0 for all.")] = TABLE_ROWS,
    state_dir: StateDir = None,
) -> None:
    """Show what hosts and services ordinarily do, from the behaviour base."""
    from cloudidsd.decode.addresses import EVERYWHERE
    from cloudidsd.incidents.site import within
    from cloudidsd.storage.habits import read_habits
    from cloudidsd.storage.profiles import read_profiles
    from cloudidsd.views.filters import parse_network
    from cloudidsd.views.habits import print_habits
    from cloudidsd.views.terminal import print_profiles

    networks, state = (
        ((network,) if (network := parse_network(address)) else EVERYWHERE),
        find_state(state_dir),
    )
    found = [each for each in read_profiles(state) if within(each.host, networks)]
    hosts = [pair for pair in read_habits(state).hosts.items() if within(pair[0], networks)]
    if hosts:
        print_habits(
            dict(sorted(hosts, key=lambda pair: -pair[1].watched)[: limit or None]), in_full=not limit
        )
        print()
    if not found:
        typer.echo(
            "The behaviour base holds no sample of ordinary traffic"
            + (f" of {network}." if network else " yet.")
        )
        return
    print_profiles(found[: limit or None])
    if 0 < limit < len(found):
        print(f"These are {limit:,} of {len(found):,}; --limit 0 lists all.", file=sys.stderr)


@app.command("test")
def try_every_sink(config: ConfigFile = None) -> None:
    """Send a test alert to every configured sink. Exits with 1 if one fails."""
    from cloudidsd.daemon.config import load_config
    from cloudidsd.sinks.factory import try_sinks

    outcomes = try_sinks(load_config(config).alerts)
    for name, error in outcomes.items():
        typer.echo(f"{name}: FAILED: {error}" if error else f"{name}: delivered")
    if not outcomes:
        typer.echo("No sink is enabled; incidents go to eve.json and the central log only.")
    if any(outcomes.values()):
        raise typer.Exit(1)
