"""cloudidsd replay"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cloudidsd.cli.reading import OwnerFiles, Traffic, amount_read, traffic_with_progress
from cloudidsd.errors import InputError

if TYPE_CHECKING:
    from cloudidsd.storage.spool import Spool

_COUNTERS = ("packets", "ip_packets", "bytes", "connections", "verdicts", "skipped", "shed")


def replay(
    captures: Traffic = [],  # noqa: B006
    logs: Annotated[
        list[Path] | None,
        typer.Option("--log", metavar="FILE", help="A web server's or sshd's log; may be repeated."),
    ] = None,
    model: Annotated[str, typer.Option(metavar="NAME|PATH", help="The bundle to detect with.")] = "default",
    home_net: Annotated[
        list[str] | None, typer.Option(metavar="CIDR", help="Our own side; may be repeated.")
    ] = None,
    proxy: Annotated[
        list[str] | None, typer.Option(metavar="CIDR", help="Proxies in front of us; may be repeated.")
    ] = None,
    tunnel_source: Annotated[
        list[str] | None,
        typer.Option(metavar="CIDR", help="Open only the tunnels from here; may be repeated. [default: all]"),
    ] = None,
    lists: Annotated[
        list[Path] | None,
        typer.Option("--list", metavar="FILE", help="Addresses and domains to report; may be repeated."),
    ] = None,
    owners: OwnerFiles = None,
    as_json: Annotated[bool, typer.Option("--json", help="One EVE line for each incident.")] = False,
    stats: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the counters as JSON.")] = None,
    state_dir: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Store what is found, as the daemon would.")
    ] = None,
    no_history: Annotated[
        bool, typer.Option("--no-history", help="With --state-dir, store no history of connections.")
    ] = False,
    fail_on_alert: Annotated[
        bool, typer.Option("--fail-on-alert", help="Exit with 1 on any incident.")
    ] = False,
) -> None:
    """Find the attacks in capture files or Zeek's logs, read as one stream."""
    import msgspec

    from cloudidsd.daemon import allocator
    from cloudidsd.decode.addresses import EVERYWHERE
    from cloudidsd.host.logs.merging import with_logs
    from cloudidsd.host.logs.parser import LogParser
    from cloudidsd.host.logs.reading import read_logs
    from cloudidsd.incidents.site import Site, parse_networks
    from cloudidsd.incidents.wording import counted
    from cloudidsd.lists.reading import read_list
    from cloudidsd.model.learned import load_to_run
    from cloudidsd.replaying import replay_into
    from cloudidsd.storage.owners import Owners
    from cloudidsd.storage.spool import Spool

    if not (captures or logs):
        raise InputError("name a capture, or a log with --log")
    site = Site(
        parse_networks(home_net or ()),
        parse_networks(proxy or ()),
        parse_networks(tunnel_source or ()) or EVERYWHERE,
        lists=tuple(map(read_list, lists or ())),
        owners=Owners().read(owners) if owners else None,
    )
    if stats:
        _check_stats(stats, captures, [*(lists or ()), *(logs or ()), *(owners or ())])
    parser = LogParser()
    allocator.expect_batches()
    with Spool() as spool:
        with traffic_with_progress(captures) as batches:
            merged = with_logs(batches, read_logs(logs, site, parser)) if logs else batches
            bundle = load_to_run(model)
            counters = replay_into(spool.keep, merged, bundle, site, state_dir, history=not no_history)
        found = len(spool)
        (_print_lines if as_json else _print_table)(spool)
    if not as_json:
        incidents = counted(found, "incident") if found else "No incidents"
        amount, connections = amount_read(batches, counters)
        inputs = [f"{amount} ({connections})"] * bool(captures) + [counted(parser.lines, "log line")] * bool(
            logs
        )
        print(f"{incidents} in {' and '.join(inputs)}.")
    if stats:
        summary = {name: getattr(counters, name) for name in _COUNTERS} | {"incidents": found}
        if not isinstance(batches, Iterator):
            summary |= {"connections": batches.lines["conn"], "log_lines": dict(batches.lines)}
        stats.write_bytes(msgspec.json.format(msgspec.json.encode(summary)) + b"\n")
    if fail_on_alert and found:
        raise typer.Exit(1)


def _print_lines(spool: "Spool") -> None:
    from cloudidsd.views.eve import eve_line

    for incidents in spool.pages():
        sys.stdout.buffer.writelines(map(eve_line, incidents))


def _print_table(spool: "Spool") -> None:
    from cloudidsd.views.story import stories_among
    from cloudidsd.views.terminal import print_incidents, print_story

    for incidents in spool.pages():
        print_incidents(incidents)
    for story in (stories := stories_among(spool.in_stories())):
        print_story(story)
    if stories:
        print()


def _check_stats(stats: Path, captures: list[Path], others: list[Path]) -> None:
    """Before the work starts."""
    if stats.is_dir() or not stats.parent.is_dir():
        raise InputError(f"cannot write {str(stats)!r}: it is a folder, or its folder is missing")
    from cloudidsd.zeek.files import find_logs

    inputs = [log.path for log in find_logs(captures)] or captures
    if stats.exists() and any(each.exists() and each.samefile(stats) for each in inputs + others):
        raise InputError(f"--stats would overwrite the capture {str(stats)!r}")
