"""cloudidsd exposure"""

import sys

import typer

from cloudidsd.cli import filters


def exposure(
    since: filters.Since = None,
    limit: filters.Limit = None,
    json: filters.JsonLines = False,
    state_dir: filters.StateDir = None,
) -> None:
    """List our ports, their programs, and whether strangers have reached them."""
    from cloudidsd.storage.history.exposure import NONE, present_exposure
    from cloudidsd.storage.layout import find_state
    from cloudidsd.views.exposure import EXPOSURE_HEADINGS, exposure_line, exposure_row, exposure_sentence
    from cloudidsd.views.filters import parse_time

    state = find_state(state_dir)
    ports = present_exposure(state, None if since is None else parse_time(since))
    shown = ports[: filters.TABLE_ROWS if limit is None and not json else limit or None]
    if json:
        sys.stdout.buffer.writelines(map(exposure_line, shown))
    elif shown:
        from cloudidsd.views.terminal import print_explained

        rows = [(exposure_row(each), exposure_sentence(each) * (each.risk != NONE)) for each in shown]
        print_explained(EXPOSURE_HEADINGS, rows)
    else:
        typer.echo("No port of ours has answered. In a replay, --home-net says which addresses are ours.")
    if len(shown) < len(ports):
        print(f"These are {len(shown):,} of {len(ports):,}; --limit 0 lists all.", file=sys.stderr)
    if not state.history.is_dir():
        print(f"{state.path} holds no history, so nothing is known of who reached a port.", file=sys.stderr)
