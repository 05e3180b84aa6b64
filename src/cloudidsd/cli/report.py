"""cloudidsd report"""

import os
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cloudidsd.cli import filters
from cloudidsd.cli.reading import amount_read, traffic_with_progress
from cloudidsd.errors import InputError
from cloudidsd.storage.layout import FILE_MODE, StateDirectory, find_state

if TYPE_CHECKING:
    from cloudidsd.storage.search import Search

STANDARD_OUTPUT = Path("-")


def report(
    captures: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[CAPTURE]...", help="Report on these files, and not on the central log."),
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="`-` is standard output.")
    ] = Path("cloudidsd-report.html"),
    since: filters.Since = None,
    until: filters.Until = None,
    address: filters.Address = None,
    kind: filters.Kinds = None,
    priority: filters.LeastPriority = None,
    sensor: filters.Sensors = None,
    limit: Annotated[
        int, typer.Option(min=1, metavar="N", help="The most incidents to list. Totals count all.")
    ] = 5000,
    model: Annotated[str, typer.Option(metavar="NAME|PATH", help="The bundle for the captures.")] = "default",
    home_net: Annotated[
        list[str] | None, typer.Option(metavar="CIDR", help="Our own side in the captures; may be repeated.")
    ] = None,
    state_dir: filters.StateDir = None,
    database: filters.Database = None,
) -> None:
    """Write one self-contained HTML page about a time range, or about captures."""
    from cloudidsd.views.filters import parse_search
    from cloudidsd.views.report import Source, render_report

    search = parse_search(
        since=since, until=until, address=address, kinds=kind, priority=priority, sensors=sensor
    )
    if captures and (database or state_dir):
        option = "--database" if database else "--state-dir"
        raise InputError(f"report on captures or on a {option}, and not on both")
    _check_output(output)
    if captures:
        page = _report_on_captures(captures, model, home_net or [], search, limit)
    else:
        state = None if filters.fleet_database(state_dir, database) else find_state(state_dir)
        with filters.open_log(state_dir, database) as log:
            page = render_report(log, search, Source(), limit, state)
    _write(page.encode(), output)


def _report_on_captures(
    captures: list[Path], model: str, home_net: list[str], search: "Search", limit: int
) -> str:
    from cloudidsd.incidents.site import Site, parse_networks
    from cloudidsd.model.learned import load_to_run
    from cloudidsd.replaying import replay_frames
    from cloudidsd.storage.incidents import open_central_log
    from cloudidsd.views.report import Source, render_report

    site = Site(home_networks=parse_networks(home_net))
    with traffic_with_progress(captures) as batches:
        found = replay_frames(batches, load_to_run(model), site)
    amount, _ = amount_read(batches, found.statistics)
    source = Source(tuple(capture.name for capture in captures), amount)
    with (
        tempfile.TemporaryDirectory() as scratch,
        open_central_log(StateDirectory(Path(scratch)), write=True) as log,
    ):
        log.store(("", incident) for incident in found.incidents)
        return render_report(log, search, source, limit)


def _check_output(output: Path) -> None:
    """Before the work starts. A slip such as `-o attack.pcap` must not cost the capture."""
    if output == STANDARD_OUTPUT or output.suffix.lower() in (".html", ".htm"):
        return
    if output.is_file() and output.stat().st_size:
        raise InputError(f"{str(output)!r} exists and is not named .html, so it is not overwritten")


def _write(page: bytes, output: Path) -> None:
    from cloudidsd.views.text import printable

    if output == STANDARD_OUTPUT:
        sys.stdout.buffer.write(page)
        return
    with open(output, "wb", opener=lambda path, flags: os.open(path, flags, FILE_MODE)) as file:
        file.write(page)
    print(printable(f"Wrote {output}"), file=sys.stderr)
