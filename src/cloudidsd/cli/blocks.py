"""cloudidsd trust, and cloudidsd blocks"""

import sys
import time
from typing import Annotated

import typer

from cloudidsd.cli import filters
from cloudidsd.cli.run import ConfigFile
from cloudidsd.errors import InputError

app = typer.Typer(name="blocks", help="List and lift the firewall's blocks.", no_args_is_help=True)


def trust(
    address: Annotated[str | None, typer.Argument(metavar="[CIDR]", help="Only these sources.")] = None,
    limit: filters.Limit = None,
    json: filters.JsonLines = False,
    config: ConfigFile = None,
    state_dir: filters.StateDir = None,
    database: filters.Database = None,
) -> None:
    """Show how far each source is trusted, from 1 down to 0, least trusted first."""
    import msgspec

    from cloudidsd.daemon.config import load_config
    from cloudidsd.response.trust import assess, recent_entries
    from cloudidsd.views.filters import parse_network
    from cloudidsd.views.terminal import print_table
    from cloudidsd.views.text import clock_text, iso_text

    sources, now = parse_network(address), time.time_ns()
    half_life = load_config(config).response.half_life_hours
    with filters.open_log(state_dir, database) as log:
        found = assess(recent_entries(log, sources, now, half_life), now, half_life)
    shown = found[: filters.TABLE_ROWS if limit is None and not json else limit or None]
    if json:
        for each in shown:
            values = {"source": each.source, "trust": round(each.value, 4), "proven": round(each.proven, 4)}
            history = {"incidents": each.incidents, "last_seen": iso_text(each.latest.last_seen)}
            typer.echo(msgspec.json.encode(values | history))
    elif shown:
        rows = []
        for each in shown:
            figures = f"{each.value:.2f}", f"{each.proven:.2f}", f"{each.incidents:,}"
            rows.append((each.source, *figures, each.latest.kind, clock_text(each.latest.last_seen)))
        print_table(("SOURCE", "TRUST", "PROVEN", "INCIDENTS", "LATEST", "LAST SEEN (UTC)"), rows)
    else:
        typer.echo(f"No recent incidents: every source{f' in {sources}' if sources else ''} has trust 1.00.")
    if len(shown) < len(found):
        print(f"These are {len(shown):,} of {len(found):,}; --limit 0 lists all.", file=sys.stderr)


@app.command("list")
def list_blocks(json: filters.JsonLines = False) -> None:
    """List the blocks that are in force, as the kernel holds them."""
    import msgspec

    from cloudidsd.incidents.wording import span
    from cloudidsd.response import firewall
    from cloudidsd.units import SECOND
    from cloudidsd.views.terminal import print_table

    blocks = sorted(firewall.read().blocks, key=lambda block: -block.seconds_left)
    if json:
        for block in blocks:
            typer.echo(msgspec.json.encode(block._asdict()))
    elif blocks:
        rows = [(address, span(seconds * SECOND), reason) for address, seconds, reason in blocks]
        print_table(("SOURCE", "ENDS IN", "FOR"), rows)
    else:
        typer.echo("Nobody is blocked.")


@app.command()
def lift(
    addresses: Annotated[list[str] | None, typer.Argument(metavar="[CIDR]...")] = None,
    everyone: Annotated[bool, typer.Option("--all", help="Lift every block.")] = False,
) -> None:
    """Lift blocks. The daemon then leaves those sources alone until their blocks would have ended."""
    from cloudidsd.incidents.site import within
    from cloudidsd.response import firewall
    from cloudidsd.views.filters import parse_network

    if everyone == bool(addresses):
        raise InputError("name the addresses to let in again, or give --all")
    networks = tuple(filter(None, map(parse_network, addresses or ())))
    chosen = [each.address for each in firewall.read().blocks if everyone or within(each.address, networks)]
    if not (chosen or everyone):
        raise InputError(f"nothing in {', '.join(map(str, networks))} is blocked")
    firewall.lift(chosen)
    typer.echo("\n".join(f"Lifted {address}" for address in chosen) or "Nobody is blocked.")


@app.command("drop-in")
def drop_in() -> None:
    """Print the systemd drop-in that lets the service change the firewall."""
    from cloudidsd.daemon.shipped import shipped_text

    typer.echo(shipped_text("response.conf"), nl=False)
