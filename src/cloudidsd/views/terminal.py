"""Incidents at a terminal. All text goes through rich's `Text`, so none of it is read as markup."""

import os
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table
from rich.text import Text

from cloudidsd.incidents.incident import Incident, Priority, State
from cloudidsd.incidents.wording import protocol_name, size, span
from cloudidsd.views import text
from cloudidsd.views.text import printable

if TYPE_CHECKING:
    from cloudidsd.storage.profiles import Profile
    from cloudidsd.views.story import StoryView

SHORT_ID = 10
_HEADINGS = ("PRIORITY", "KIND", "ATTACKER", "TARGET", "FIRST SEEN (UTC)", "LASTED", "ID")
_ESSENTIAL_COLUMNS = 4
_BAR_WIDTH = 12
_GAP = "  "
_INDENT = "    "
_PIPE_WIDTH = 10_000
_STYLES = {Priority.HIGH: "bold red", Priority.MEDIUM: "yellow", Priority.LOW: "cyan"}


def _console() -> Console:
    """Standard output. In a pipe nothing is wrapped, so that grep finds whole sentences."""
    wraps = sys.stdout.isatty() or "COLUMNS" in os.environ
    return Console(highlight=False, markup=False, emoji=False, width=None if wraps else _PIPE_WIDTH)


def print_incidents(
    incidents: Sequence[Incident], *, tags: Sequence[Sequence[str]] = (), heading: bool = True
) -> None:
    """A table in which each incident's row is followed by its explanation. `tags` adds remarks to each."""
    console = _console()
    if not incidents:
        return
    rows = [_cells(incident) for incident in incidents]
    widths = [max(map(len, column)) for column in zip(_HEADINGS, *rows, strict=True)]
    # Addresses are never cut. Where room is short, time and id move to a line of their own.
    narrow = sum(widths) + len(_GAP) * (len(widths) - 1) > console.width
    shown = widths[:_ESSENTIAL_COLUMNS] if narrow else widths
    if heading:
        console.print(Text(_aligned(_HEADINGS, shown), "bold"), soft_wrap=True)
    for number, (incident, cells) in enumerate(zip(incidents, rows, strict=True)):
        block = Text(_aligned(cells, shown))
        block.stylize(_STYLES[incident.priority], 0, len(cells[0]))
        notes = [*text.remarks(incident), *(printable(tag) for tag in (tags[number] if tags else ()) if tag)]
        why = text.explanation(incident)
        if narrow:
            started, lasted, short_id = cells[_ESSENTIAL_COLUMNS:]
            block.append(
                _wrapped(", ".join([f"{started} UTC for {lasted}", f"id {short_id}", *notes]), console), "dim"
            )
        elif notes:
            why = f"[{', '.join(notes)}] {why}"
        console.print(block.append(_wrapped(why, console)), soft_wrap=True)


def print_details(incident: Incident, more: Mapping[str, str]) -> None:
    """Everything about one incident, followed by `more` facts."""
    from cloudidsd.views.drivers import drivers  # the catalog is too heavy for a listing

    console = _console()
    priority = (incident.priority.upper(), _STYLES[incident.priority])
    console.print(Text.assemble(priority, _GAP, (text.headline(incident), "bold")))
    console.print(Text(f"{printable(incident.explanation)}\n"))
    facts = {"Incident": f"{incident.id} ({incident.state.value})", **text.details(incident), **more}
    print_table((), [(label, value) for label, value in facts.items() if value])
    if incident.drivers:
        console.print(Text("\nWhat drove the verdict", "bold"))
        print_table((), drivers(incident))


def print_story(story: "StoryView", current: str = "", sensors: Mapping[str, str] | None = None) -> None:
    """`current` is the id of the step to point at, and `sensors` names those of a fleet by id."""
    console = _console()
    priority = (story.priority.upper(), _STYLES[story.priority])
    console.print(
        Text.assemble("\n", priority, _GAP, (f"Story {story.id[:SHORT_ID]}: {story.title}", "bold"))
    )
    table = Table(box=None, show_header=False, pad_edge=False)
    for _ in range(4):
        table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for row in story.rows:
        step = row.incident
        left = min(int(row.left * _BAR_WIDTH), _BAR_WIDTH - 1)
        width = min(max(round(row.width * _BAR_WIDTH), 1), _BAR_WIDTH - left)
        bar = Text.assemble(
            ("." * left, "dim"),
            ("#" * width, _STYLES[step.priority]),
            ("." * (_BAR_WIDTH - left - width), "dim"),
        )
        notes = ["GOT IN"] * step.got_in + ["still open"] * (step.state is not State.CLOSED)
        notes += [f"on {printable(sensors[step.id])}"] if sensors else []
        what = Text(text.headline(step) + (f" [{', '.join(notes)}]" if notes else ""))
        pointer = ">" if step.id == current else " "
        when = f"{pointer} {text.moment(step.first_seen):%b %d %H:%M:%S}"
        level = Text(step.priority.value, _STYLES[step.priority])
        table.add_row(Text(when), bar, level, Text(printable(step.id[:SHORT_ID]), "dim"), what)
    _print_trimmed(table)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=None, show_header=bool(headings), pad_edge=False)
    cells = [[Text(printable(cell)) for cell in row] for row in rows]
    for heading in headings or [""] * len(cells[0]):
        table.add_column(heading, overflow="fold")
    for row in cells:
        table.add_row(*row)
    _print_trimmed(table)


def print_explained(headings: Sequence[str], rows: Sequence[tuple[Sequence[str], str]]) -> None:
    """A table whose rows may each be followed by a sentence. Their first cell may be a priority."""
    console = _console()
    widths = [max(map(len, column)) for column in zip(headings, *(cells for cells, _ in rows), strict=True)]
    console.print(Text(_aligned(headings, widths), "bold"), soft_wrap=True)
    for cells, sentence in rows:
        block = Text(_aligned(cells, widths) + _wrapped(sentence, console))
        block.stylize(
            next((style for each, style in _STYLES.items() if each == cells[0]), ""), 0, len(cells[0])
        )
        console.print(block, soft_wrap=True)


def _print_trimmed(table: Table) -> None:
    console = _console()
    with console.capture() as captured:
        console.print(table)
    console.file.writelines(f"{line.rstrip()}\n" for line in captured.get().splitlines())


def _cells(incident: Incident) -> list[str]:
    return [
        incident.priority.value,
        printable(incident.kind),
        printable(text.attacker_text(incident)),
        printable(text.target_text(incident)),
        text.clock_text(incident.first_seen),
        span(incident.last_seen - incident.first_seen),
        printable(incident.id[:SHORT_ID]),
    ]


def _aligned(cells: Sequence[str], widths: Sequence[int]) -> str:
    return _GAP.join(cell.ljust(width) for cell, width in zip(cells, widths, strict=False)).rstrip()


def _wrapped(words: str, console: Console) -> str:
    lines = textwrap.wrap(words, max(console.width - len(_INDENT), 1), break_on_hyphens=False)
    return "".join(f"\n{_INDENT}{line}" for line in lines)


def print_profiles(profiles: "Iterable[Profile]") -> None:
    rows = [
        (
            each.host,
            "serves" if each.serves else "uses",
            f"{protocol_name(each.protocol)}/{each.port}".removesuffix("/0"),
            f"{each.rows:,}",
            f"{each.peers:,}",
            f"{each.failed:.0%}",
            size(each.bytes_sent),
            size(each.bytes_received),
        )
        for each in profiles
    ]
    print_table(("HOST", "", "SERVICE", "ROWS", "PEERS", "FAILED", "SENDS", "GETS"), rows)
